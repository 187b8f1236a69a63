"""The network that denoises a window of motion features, given text and any frames that are already known."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from humandiff.rigged.motion_features import FEATURES
from humandiff.text import TextFeatures
from humandiff.transformer import TextTransformer

PATCH = 4  # frames a token
_REACH = 9  # tokens, about one stride


@dataclass(frozen=True)
class MotionSettings:
    width: int = 256
    depth: int = 6
    window: int = 128  # frames, a multiple of 16
    text_width: int = 512
    # The spread of the diffused features. Neighbouring frames repeat each other, so at 1 the noise would hide the
    # action only during the sampler's first step, and the text would have no time to choose it.
    signal: float = 0.35
    smoothing: float = 0.0  # frames; the sigma of a filter on sampled features, which training does not use


class MotionDenoiser(nn.Module):
    mean: Tensor
    spread: Tensor
    taper: Tensor

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        self.settings = MotionSettings(**settings)
        width, tokens = self.settings.width, self.settings.window // PATCH
        self.embed = nn.Linear(PATCH * (FEATURES + 1), width)
        self.trunk = TextTransformer(tokens, width, self.settings.depth, self.settings.text_width)
        # Both tell a token who its neighbours are. Left to attention to learn, strides come out uneven for a long time.
        self.neighbours = nn.Conv1d(width, width, _REACH, padding="same", groups=width)
        phases = torch.arange(tokens)[:, None] * torch.linspace(0.05, 1.6, width // 4)
        with torch.no_grad():
            self.trunk.positions[:, : width // 2] = torch.cat([phases.sin(), phases.cos()], dim=-1)
        self.head = nn.Linear(width, 2 * PATCH * FEATURES)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        self.register_buffer("mean", torch.zeros(FEATURES))
        self.register_buffer("spread", torch.ones(FEATURES))
        taper = torch.sin((torch.arange(2 * PATCH) + 0.5) * math.pi / (2 * PATCH)) ** 2
        self.register_buffer("taper", taper[:, None])

    def normalise(self, features: Tensor) -> Tensor:  # [..., FEATURES], into the space that is diffused
        return (features - self.mean) * (self.settings.signal / self.spread)

    def denormalise(self, x: Tensor) -> Tensor:
        return x * (self.spread / self.settings.signal) + self.mean

    def forward(
        self,
        noisy: Tensor,  # [B, window, FEATURES]
        times: Tensor,  # [B]
        text: TextFeatures,
        clean: Tensor,  # [B or 1, window, FEATURES], normalised; read only where `known`
        known: Tensor,  # [B or 1, window], bool
    ) -> Tensor:  # x0, [B, window, FEATURES]
        signal, angles = self.settings.signal, times[:, None, None] * math.pi / 2
        unit_noisy = noisy * ((signal * angles.cos()) ** 2 + angles.sin() ** 2).rsqrt()
        flags = known[..., None].expand(len(noisy), -1, -1)
        frames = torch.cat([torch.where(flags, clean / signal, unit_noisy), 3.0 * flags], dim=-1)
        tokens = self.embed(frames.unflatten(1, (-1, PATCH)).flatten(2))
        tokens = self.trunk(tokens + self.neighbours(tokens.mT).mT, times, text)
        with torch.autocast(noisy.device.type, enabled=False):  # bfloat16's rounding is millimetres of jitter
            return signal * self._overlap(self.head(tokens.float()).unflatten(-1, (2 * PATCH, FEATURES)))

    def _overlap(self, patches: Tensor) -> Tensor:  # [B, tokens, 2 · PATCH, FEATURES] -> [B, window, FEATURES]
        """Each token draws its own frames and half of each neighbour's. Cross-fading them leaves no seams."""

        def add(tapered: Tensor) -> Tensor:
            early, late = (half.flatten(-3, -2) for half in tapered.chunk(2, dim=-2))
            edge = PATCH // 2
            return pad(early, (0, 0, -edge, edge)) + pad(late, (0, 0, edge, -edge))

        return add(patches * self.taper) / add(self.taper.expand(patches.shape[1], -1, -1))
