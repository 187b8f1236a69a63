"""The 4D U-Net of section 3.3: GaussianCube's 3D U-Net, with temporal attention after each block."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from humandiff.errors import HumanDiffError
from humandiff.text import TextFeatures
from humandiff.transformer import time_embedding
from humandiff.unet4d import layers
from humandiff.unet4d.cube import CHANNELS, share_over_time
from humandiff.unet4d.layers import Condition

_TABLE_PACE = 8  # Adam moves every number equally fast, and a table's entries have further to go than a layer's weights


@dataclass(frozen=True)
class NetworkSettings:
    """The defaults are the paper's. Each sequence has an entry for each level, finest first."""

    widths: tuple[int, ...] = (128, 256, 384, 512)
    blocks: tuple[int, ...] = (3, 3, 3, 3)
    kernels: tuple[int, ...] = (3, 3, 3, 3)
    attention_levels: int = 2  # how many of the coarsest levels have spatial attention, which reads the text
    head_width: int = 64
    condition_width: int = 512
    temporal: bool = True  # Table 5
    # The rest are not in the paper, and let a small network learn in minutes. See docs/paper.md.
    group_norm: bool = True  # otherwise layer norm, which needs no change of memory layout
    residual_resizing: bool = True  # otherwise levels are joined by plain averaging and copying
    patch: int = 1  # the finest level's cell is this many voxels across
    voxel_width: int = 0  # if set, each cell learns where it is and each voxel how to read its cell
    signal: float = 1.0  # the cube's deviation, in units of the noise's

    def __post_init__(self) -> None:
        if not len(self.widths) == len(self.blocks) == len(self.kernels) >= self.attention_levels:
            raise HumanDiffError(
                "widths, blocks and kernels disagree. Give each one entry a level, and at least attention_levels."
            )
        if any(width % math.lcm(32, self.head_width) for width in (*self.widths, self.condition_width)):
            raise HumanDiffError("A width cannot be split. Make each a multiple of 32 and of head_width.")
        if not all(kernel % 2 for kernel in self.kernels):
            raise HumanDiffError("A kernel has no middle. Make each one odd.")

    @property
    def coarsest_cell(self) -> int:  # voxels across
        return self.patch << (len(self.widths) - 1)


class _Block(nn.Module):
    def __init__(self, settings: NetworkSettings, frames: int, level: int, inputs: int, resize: int = 0) -> None:
        super().__init__()
        s, width = settings, inputs if resize else settings.widths[level]
        self.residual = layers.Residual(inputs, width, s.condition_width, s.kernels[level], s.group_norm, resize)
        attends = not resize and level >= len(s.widths) - s.attention_levels
        self.spatial = (
            layers.SpatialAttention(width, s.condition_width, s.head_width, s.group_norm) if attends else None
        )
        self.temporal = layers.TemporalAttention(width, frames, s.head_width) if s.temporal else None

    def forward(self, x: Tensor, condition: Condition) -> Tensor:
        x = self.residual(x, condition)
        if self.spatial is not None:
            x = self.spatial(x, condition)
        return x if self.temporal is None else self.temporal(x)


class _Conditioning(nn.Module):
    def __init__(self, text_width: int, width: int, head_width: int) -> None:
        super().__init__()
        self.head_width = head_width
        self.time = nn.Sequential(nn.Linear(64, width), nn.SiLU(), nn.Linear(width, width))
        self.text = nn.Sequential(nn.Linear(text_width, width), nn.SiLU(), nn.Linear(width, width))
        self.query, self.keys_and_values = nn.Parameter(torch.randn(1, 1, width)), nn.Linear(width, 2 * width)

    def forward(self, log_snrs: Tensor, text: TextFeatures) -> Condition:
        tokens = layers.layer_norm(self.text(layers.layer_norm(text.tokens)))
        keys, values = self.keys_and_values(tokens).chunk(2, dim=-1)
        query = self.query.to(keys).repeat(len(keys), 1, 1)
        pooled = layers.attend(query, keys, values, self.head_width, text.mask[:, None])
        return Condition(functional.silu(self.time(time_embedding(log_snrs / 40)) + pooled[:, 0]), tokens, text.mask)


class UNet4D(nn.Module):
    """Eq. 4. It sees standardised cubes: `standardise` makes them, with the data's statistics that it carries."""

    mean: Tensor  # [N, 14]
    deviation: Tensor  # [N, 14]
    body_size: Tensor  # [], metres

    def __init__(self, settings: NetworkSettings, side: int, frames: int, text_width: int) -> None:
        super().__init__()
        self.settings, self.side, self.frames, self.text_width = settings, side, frames, text_width
        self.recompute = False  # activation checkpointing
        s, voxels, cell = settings, side**3, settings.patch**3
        self.register_buffer("mean", torch.zeros(voxels, CHANNELS))
        self.register_buffer("deviation", torch.ones(voxels, CHANNELS))
        self.register_buffer("body_size", torch.ones(()))
        self.conditioning = _Conditioning(text_width, s.condition_width, s.head_width)
        outer_kernel, width = s.kernels[0] if s.patch == 1 else 1, s.widths[0]
        self.stem = layers.Convolution(cell * CHANNELS, width, outer_kernel)

        levels, skips = range(len(s.widths)), [width]
        self.down, self.up = nn.ModuleList(), nn.ModuleList()
        self.halving, self.doubling = nn.ModuleDict(), nn.ModuleDict()
        for level in levels:
            if level > 0:
                skips.append(width)
                if s.residual_resizing:
                    self.halving[str(level)] = _Block(s, frames, level - 1, width, resize=-1)
            for _ in range(s.blocks[level]):
                self.down.append(_Block(s, frames, level, width))
                skips.append(width := s.widths[level])
        self.middle = nn.ModuleList(_Block(s, frames, levels[-1], width) for _ in range(2))
        for level in reversed(levels):
            for _ in range(s.blocks[level] + 1):
                self.up.append(_Block(s, frames, level, width + skips.pop()))
                width = s.widths[level]
            if level > 0 and s.residual_resizing:
                self.doubling[str(level)] = _Block(s, frames, level, width, resize=1)

        self.head_norm = layers.Norm(width, s.group_norm)
        self.head = layers.Convolution(width, cell * (s.voxel_width or CHANNELS), outer_kernel)
        if s.voxel_width:
            self.cell_positions = nn.Parameter(0.06 * torch.randn(*[side // s.patch] * 3, width))
            self.voxel_gains = nn.Parameter(torch.zeros(*[side // s.patch] * 3, cell, s.voxel_width))
            self.readout = layers.zeroed(nn.Linear(s.voxel_width, CHANNELS))
        else:
            layers.zeroed(self.head)

    def standardise(self, cubes: Tensor) -> Tensor:  # [..., N, 14]
        return (cubes - self.mean) * (self.settings.signal / self.deviation)

    def unstandardise(self, cubes: Tensor) -> Tensor:  # [..., N, 14]
        return torch.addcmul(self.mean, cubes, self.deviation / self.settings.signal)

    def forward(self, noisy: Tensor, times: Tensor, text: TextFeatures) -> Tensor:  # [B, J, N, 14], [B] -> x0
        s, angles = self.settings, times.clamp(1e-4, 1 - 1e-4) * math.pi / 2
        signals, noises = s.signal * angles.cos(), angles.sin()
        condition = self.conditioning(2 * (signals / noises).log(), text)
        x = self.stem(self._to_cells(noisy / signals.hypot(noises)[:, None, None, None]))
        if s.voxel_width:
            x = x + (_TABLE_PACE * self.cell_positions).to(x)
        x = self.head_norm(self._levels(x, condition))
        if s.voxel_width:
            gains = (1 + _TABLE_PACE * self.voxel_gains).flatten(-2)
            x = self.head(x)
            x = self.readout((x * gains.to(x)).unflatten(-1, (-1, s.voxel_width))).flatten(-2)
        else:
            x = self.head(functional.silu(x))
        return share_over_time(self._to_voxels(x).float()) * s.signal

    def _levels(self, x: Tensor, condition: Condition) -> Tensor:
        def run(block: nn.Module, x: Tensor) -> Tensor:
            if self.recompute and torch.is_grad_enabled():
                return checkpoint(block, x, condition, use_reentrant=False)
            return block(x, condition)

        down, up, skips = iter(self.down), iter(self.up), [x]
        for level, blocks in enumerate(self.settings.blocks):
            if level > 0:
                skips.append(x := run(self.halving[str(level)], x) if self.halving else layers.halve(x))
            for _ in range(blocks):
                skips.append(x := run(next(down), x))
        for block in self.middle:
            x = run(block, x)
        for level, blocks in reversed(list(enumerate(self.settings.blocks))):
            for _ in range(blocks + 1):
                x = run(next(up), torch.cat([x, skips.pop()], dim=-1))
            if level > 0:
                x = run(self.doubling[str(level)], x) if self.doubling else layers.double(x)
        return x

    def _to_cells(self, cubes: Tensor) -> Tensor:  # [B, J, N, C] -> [B, J, d, d, d, patch³ · C]
        patch, cells = self.settings.patch, self.side // self.settings.patch
        split = cubes.reshape(-1, cells, patch, cells, patch, cells, patch * CHANNELS)
        return split.permute(0, 1, 3, 5, 2, 4, 6).reshape(*cubes.shape[:2], cells, cells, cells, -1)

    def _to_voxels(self, x: Tensor) -> Tensor:
        patch, cells = self.settings.patch, self.side // self.settings.patch
        split = x.reshape(-1, cells, cells, cells, patch, patch, patch * CHANNELS)
        return split.permute(0, 1, 4, 2, 5, 3, 6).reshape(*x.shape[:2], -1, CHANNELS)
