"""The network that denoises a short code under text: a person's look, or an action's plan."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from humandiff.diffusion import SamplingSettings, draw_noise, sample
from humandiff.text import TextFeatures
from humandiff.transformer import Memory, Transformer, attend, norm


@dataclass(frozen=True)
class CodeSettings:
    width: int = 192
    depth: int = 4
    text_width: int = 512


@dataclass(frozen=True, eq=False)
class Reading:
    """What the network makes of a batch of texts, whatever the noise."""

    tokens: Tensor  # [B, parts, width]
    memory: Memory

    def repeated(self, times: int) -> "Reading":
        tokens, keys, values, mask = (x.repeat_interleave(times, dim=0) for x in (self.tokens, *self.memory))
        return Reading(tokens, (keys, values, mask))


class CodeDenoiser(nn.Module):
    """One token for each part of the code, so that each finds its own words among CLIP's token features."""

    ownership: Tensor

    def __init__(self, part_sizes: Sequence[int], **settings: Any) -> None:
        super().__init__()
        self.settings = CodeSettings(**settings)
        sizes, width = torch.tensor(part_sizes), self.settings.width
        self.size = int(sizes.sum())
        self.register_buffer("ownership", torch.eye(len(sizes)).repeat_interleave(sizes, dim=1), persistent=False)
        self.text = nn.Sequential(
            nn.Linear(self.settings.text_width, 2 * width), nn.GELU(), nn.Linear(2 * width, 2 * width)
        )
        self.queries = nn.Parameter(torch.randn(len(sizes), width))
        self.reader = nn.Sequential(nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))
        self.embed = nn.Parameter(0.5 * torch.randn(self.size, width) * sizes.repeat_interleave(sizes)[:, None].rsqrt())
        self.trunk = Transformer(len(sizes), width, self.settings.depth, reads_text=True)
        self.head = nn.Linear(width, self.size)
        nn.init.zeros_(self.head.weight)

    def read(self, text: TextFeatures) -> Reading:
        keys, values = self.text(norm(text.tokens)).chunk(2, dim=-1)
        memory = keys, values, text.mask[:, None, None, :]
        found = attend(self.queries.expand(len(keys), -1, -1), *memory)
        return Reading(found + self.reader(norm(found + 0.3 * self.queries)), memory)

    def guess(self, reading: Reading) -> Tensor:  # [B, size]
        """The mean code for the text. Most noisy codes give their answer away, so this is what teaches it to read."""
        return self._code(reading.tokens)

    def forward(self, noisy: Tensor, times: Tensor, reading: Reading) -> Tensor:  # [B, size] -> x0, [B, size]
        tokens = (noisy[:, None] * self.ownership) @ self.embed + 0.5 * reading.tokens
        return self._code(self.trunk(tokens, times, reading.tokens.mean(1), reading.memory))

    def _code(self, tokens: Tensor) -> Tensor:  # [B, parts, width] -> [B, size]
        return ((self.ownership.T @ tokens) * self.head.weight).sum(-1) + self.head.bias


@torch.no_grad()
def sample_codes(
    network: CodeDenoiser,
    text: TextFeatures,  # a batch of one
    generators: Sequence[torch.Generator],  # on the CPU, one for each code
    sampling: SamplingSettings,
    on_step: Callable[[], None] | None = None,
) -> Tensor:  # [B, size]
    read = cache(lambda text: network.read(text).repeated(len(generators)))
    noise = draw_noise(generators, network.size)
    return sample(lambda noisy, times, text: network(noisy, times, read(text)), noise, text, sampling, on_step)
