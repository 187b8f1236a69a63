"""Teaching a code denoiser: the look's, or the plan's."""

from collections.abc import Sequence
from dataclasses import asdict

import torch
from torch import Tensor, nn

from humandiff.diffusion import add_noise
from humandiff.rigged.code_denoiser import CodeDenoiser, CodeSettings
from humandiff_training.rigged.traits import TraitLoss, Traits
from humandiff_training.rigged.word_bank import WordBank

_GROUPS = 6
_READ_FOR_EACH = 2  # captions for each code that is denoised: reading is the harder part to learn
_NOISE_SKEW = 1.3  # only under heavy noise is the text needed
_GUESS_WEIGHT, _TRAIT_WEIGHT = 0.3, 1.0


class CodeTask:
    def __init__(
        self,
        codes: Tensor,  # [items, choices, size], on the training device; any of an item's choices will do
        traits: Sequence[Traits],  # of each item
        item_of_caption: Tensor,  # [C]
        part_sizes: Sequence[int],
        captions: WordBank,
        settings: CodeSettings,
    ) -> None:
        self._codes, self._items = codes, item_of_caption.to(codes.device)
        self._sizes, self._captions, self._settings = part_sizes, captions, settings
        self._traits = TraitLoss(traits, settings.width, codes.device)

    def create_network(self) -> CodeDenoiser:
        return CodeDenoiser(self._sizes, **asdict(self._settings))

    def losses(self, network: nn.Module, batch_size: int, generator: torch.Generator) -> dict[str, Tensor]:
        assert isinstance(network, CodeDenoiser)
        indices, texts = self._captions.draw_groups(_READ_FOR_EACH * batch_size, _GROUPS, generator)
        items, reading = self._items[indices], torch.cat([network.read(text) for text in texts])
        choices = torch.randint(self._codes.shape[1], items.shape, generator=generator, device=items.device)
        codes, denoised = self._codes[items, choices], slice(None, None, _READ_FOR_EACH)
        noisy, times = add_noise(codes[denoised], generator, _NOISE_SKEW)
        errors = network(noisy, times, reading[denoised]) - codes[denoised]
        # Late steps have small errors, but theirs are the ones that show as blur: weigh them up, as min-SNR does.
        weights = (times * torch.pi / 2).tan().pow(-2).clamp(1, 5)
        return {
            "x0": (errors.square() * weights[:, None]).mean(),
            "guess": _GUESS_WEIGHT * (network.guess(reading) - codes).square().mean(),
            "traits": _TRAIT_WEIGHT * self._traits(reading, items),
        }
