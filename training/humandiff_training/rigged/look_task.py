"""Teaching the look denoiser."""

from collections.abc import Sequence
from dataclasses import asdict

import torch
from torch import Tensor, nn

from humandiff.diffusion import add_noise
from humandiff.rigged.look import LookDenoiser, LookSettings, join_look
from humandiff_training.caption_bank import CaptionBank


class LookTask:
    def __init__(
        self,
        codes: Tensor,  # [figures, D], on the training device
        code_sizes: Sequence[int],
        figure_of_caption: Tensor,  # [C]
        palettes: Tensor,  # [C, 8, 3]
        captions: CaptionBank,
        settings: LookSettings,
    ) -> None:
        self._looks = join_look(codes[figure_of_caption], palettes.to(codes))
        self._sizes, self._captions, self._settings = code_sizes, captions, settings

    def create_network(self) -> LookDenoiser:
        return LookDenoiser(self._sizes, **asdict(self._settings))

    def losses(self, network: nn.Module, batch_size: int, generator: torch.Generator) -> dict[str, Tensor]:
        indices, text = self._captions.draw(batch_size, generator)
        clean = self._looks[indices]
        noisy, times = add_noise(clean, generator)
        # Late steps have small errors, but theirs are the ones that show as blur: weigh them up, as min-SNR does.
        weights = (times * torch.pi / 2).tan().pow(-2).clamp(1, 5)
        errors = ((network(noisy, times, text) - clean).square() * weights[:, None]).mean(0) / 100
        code_size = sum(self._sizes)
        return {"figure": errors[:code_size].sum(), "palette": errors[code_size:].sum()}
