"""Teaching a code denoiser: the look's, or the plan's."""

from collections.abc import Sequence
from dataclasses import asdict

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from humandiff.diffusion import add_noise
from humandiff.rigged.code_denoiser import CodeDenoiser, CodeSettings, Reading
from humandiff_training.caption_bank import CaptionBank

_GROUPS = 4
_NOISE_SKEW = 1.3  # only under heavy noise is the text needed
_GUESS_WEIGHT = 0.5


class CodeTask:
    def __init__(
        self,
        codes: Tensor,  # [items, choices, size], on the training device; any of an item's choices will do
        item_of_caption: Tensor,  # [C]
        part_sizes: Sequence[int],
        captions: CaptionBank,
        settings: CodeSettings,
    ) -> None:
        self._codes, self._items = codes, item_of_caption.to(codes.device)
        self._sizes, self._captions, self._settings = part_sizes, captions, settings

    def create_network(self) -> CodeDenoiser:
        return CodeDenoiser(self._sizes, **asdict(self._settings))

    def losses(self, network: nn.Module, batch_size: int, generator: torch.Generator) -> dict[str, Tensor]:
        assert isinstance(network, CodeDenoiser)
        indices, texts = self._captions.draw_groups(batch_size, _GROUPS, generator)
        choices = torch.randint(self._codes.shape[1], indices.shape, generator=generator, device=indices.device)
        clean = self._codes[self._items[indices], choices]
        noisy, times = add_noise(clean, generator, _NOISE_SKEW)
        reading = _joined([network.read(text) for text in texts])
        # Late steps have small errors, but theirs are the ones that show as blur: weigh them up, as min-SNR does.
        weights = (times * torch.pi / 2).tan().pow(-2).clamp(1, 5)
        return {
            "x0": ((network(noisy, times, reading) - clean).square() * weights[:, None]).mean(),
            "guess": _GUESS_WEIGHT * (network.guess(reading) - clean).square().mean(),
        }


def _joined(readings: Sequence[Reading]) -> Reading:
    longest = max(reading.memory[0].shape[1] for reading in readings)
    keys, values, masks = zip(*(reading.memory for reading in readings), strict=True)
    padded = [torch.cat([pad(x, (0, 0, 0, longest - x.shape[1])) for x in each]) for each in (keys, values)]
    mask = torch.cat([pad(mask, (0, longest - mask.shape[-1])) for mask in masks])
    return Reading(torch.cat([reading.tokens for reading in readings]), (padded[0], padded[1], mask))
