"""The network that denoises a short code under text: a person's look, or an action's plan."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from humandiff.diffusion import SamplingSettings, draw_noise, sample
from humandiff.rigged.reader import Reader
from humandiff.text import TextFeatures
from humandiff.transformer import Transformer


@dataclass(frozen=True)
class CodeSettings:
    width: int = 192
    depth: int = 4
    reader_width: int = 128
    reader_depth: int = 2
    text_width: int = 512


class CodeDenoiser(nn.Module):
    """One token for each part of the code, so that each finds its own words in the text."""

    def __init__(self, part_sizes: Sequence[int], **settings: Any) -> None:
        super().__init__()
        self.settings = CodeSettings(**settings)
        sizes, width = torch.tensor(part_sizes), self.settings.width
        self._sizes, self.size = list(part_sizes), sum(part_sizes)
        self.reader = Reader(
            len(sizes), width, self.settings.text_width, self.settings.reader_width, self.settings.reader_depth
        )
        self.embed = nn.Parameter(0.5 * torch.randn(self.size, width) * sizes.repeat_interleave(sizes)[:, None].rsqrt())
        self.trunk = Transformer(len(sizes), width, self.settings.depth)
        self.head = nn.Linear(width, self.size)
        nn.init.zeros_(self.head.weight)

    def read(self, text: TextFeatures) -> Tensor:  # word by word -> [B, parts, width]
        """What the network makes of a batch of texts, whatever the noise."""
        return self.reader(text)

    def guess(self, reading: Tensor) -> Tensor:  # [B, size]
        """The mean code for the text. Most noisy codes give their answer away, so this too teaches it to read."""
        return self._code(reading)

    def forward(self, noisy: Tensor, times: Tensor, reading: Tensor) -> Tensor:  # [B, size] -> x0, [B, size]
        parts = zip(noisy.split(self._sizes, 1), self.embed.split(self._sizes), strict=True)
        tokens = torch.stack([numbers @ rows for numbers, rows in parts], 1) + 0.5 * reading
        return self._code(self.trunk(tokens, times, reading.mean(1)))

    def _code(self, tokens: Tensor) -> Tensor:  # [B, parts, width] -> [B, size]
        parts = zip(tokens.unbind(1), self.head.weight.split(self._sizes), strict=True)
        return torch.cat([token @ rows.T for token, rows in parts], 1) + self.head.bias


@torch.no_grad()
def sample_codes(
    network: CodeDenoiser,
    text: TextFeatures,  # a batch of one
    generators: Sequence[torch.Generator],  # on the CPU, one for each code
    sampling: SamplingSettings,
    on_step: Callable[[], None] | None = None,
) -> Tensor:  # [B, size]
    read = cache(lambda text: network.read(text).repeat_interleave(len(generators), dim=0))
    noise = draw_noise(generators, network.size)
    return sample(lambda noisy, times, text: network(noisy, times, read(text)), noise, text, sampling, on_step)
