"""The look: a figure's code followed by its palette, and the network that denoises it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from humandiff.diffusion import SamplingSettings, sample
from humandiff.figure import DYES
from humandiff.gaussians import Gaussians
from humandiff.rigged.codec import Codec
from humandiff.skinning import Rig
from humandiff.text import TextFeatures
from humandiff.transformer import TextTransformer

# Stretches a colour so that noise hides it at about the same time as it hides a garment.
_PALETTE_GAIN = 7.0


@dataclass(frozen=True)
class LookSettings:
    width: int = 192
    depth: int = 4
    text_width: int = 512


def join_look(codes: Tensor, palettes: Tensor) -> Tensor:  # [..., D], [..., 8, 3] -> [..., D + 24]
    return torch.cat([codes, _PALETTE_GAIN * (palettes.flatten(-2) - 0.5)], dim=-1)


class LookDenoiser(nn.Module):
    """One token for the body, each part and each dye, so that each finds its own words in the prompt."""

    ownership: Tensor

    def __init__(self, code_sizes: Sequence[int], **settings: Any) -> None:
        super().__init__()
        self.settings = LookSettings(**settings)
        sizes, width = torch.tensor([*code_sizes, *[3] * len(DYES)]), self.settings.width
        self.size = int(sizes.sum())
        self.register_buffer("ownership", torch.eye(len(sizes)).repeat_interleave(sizes, dim=1), persistent=False)
        self.embed = nn.Parameter(0.5 * torch.randn(self.size, width) * sizes.repeat_interleave(sizes)[:, None].rsqrt())
        self.trunk = TextTransformer(len(sizes), width, self.settings.depth, self.settings.text_width)
        self.head = nn.Linear(width, self.size)
        nn.init.zeros_(self.head.weight)

    def forward(self, noisy: Tensor, times: Tensor, text: TextFeatures) -> Tensor:  # [B, size] -> x0, [B, size]
        tokens = self.trunk((noisy[:, None] * self.ownership) @ self.embed, times, text)
        return (self.head(tokens) * self.ownership).sum(1)


def generate_look(
    network: LookDenoiser,
    codec: Codec,
    text: TextFeatures,  # a batch of one
    generator: torch.Generator,
    sampling: SamplingSettings,
    on_step: Callable[[], None] | None = None,
) -> tuple[Gaussians, Rig]:
    (look,) = sample(network, torch.randn(1, network.size, generator=generator), text, sampling, on_step).cpu()
    code, palette = look.split([sum(codec.sizes), 3 * len(DYES)])
    figure = codec.decode(code)
    return figure.gaussians((palette.view(-1, 3) / _PALETTE_GAIN + 0.5).clamp(0, 1)), figure.rig()
