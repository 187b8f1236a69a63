"""The U-Net's layers. Features are [B, J, D, D, D, C]: clips, frames, voxels and channels."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

_GROUPS = 32


@dataclass(frozen=True, eq=False)
class Condition:
    vector: Tensor  # [B, E], the diffusion time and the pooled text
    tokens: Tensor  # [B, L, E]
    mask: Tensor  # [B, L], True at real tokens


def zeroed(layer: nn.Module) -> nn.Module:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def attend(query: Tensor, key: Tensor, value: Tensor, head_width: int, mask: Tensor | None = None) -> Tensor:
    """[B, L, C] each; `mask` [B or 1, L or 1, L] says which keys each query sees."""
    query, key, value = (part.unflatten(-1, (-1, head_width)).transpose(1, 2) for part in (query, key, value))
    mask = None if mask is None else mask[:, None]
    return functional.scaled_dot_product_attention(query, key, value, mask).transpose(1, 2).flatten(2)


def layer_norm(x: Tensor) -> Tensor:
    with torch.autocast(x.device.type, enabled=False):  # which would widen every feature map to 32 bits
        return functional.layer_norm(x, x.shape[-1:])


def _as_volumes(x: Tensor) -> Tensor:  # -> [B·J, C, D, D, D]
    return x.flatten(0, 1).movedim(-1, 1)


def _as_clips(volumes: Tensor, like: Tensor) -> Tensor:
    return volumes.movedim(1, -1).unflatten(0, like.shape[:2])


def halve(x: Tensor) -> Tensor:
    half = x.shape[2] // 2
    return x.reshape(-1, half, 2, half, 2, half, 2, x.shape[-1]).mean((2, 4, 6)).unflatten(0, x.shape[:2])


def double(x: Tensor) -> Tensor:
    side = 2 * x.shape[2]
    copies = x.flatten(0, 1)[:, :, None, :, None, :, None].expand(-1, -1, 2, -1, 2, -1, 2, -1)
    return copies.reshape(*x.shape[:2], side, side, side, -1)


class Norm(nn.Module):
    """Within one frame: over groups of channels and all voxels, or over each voxel's channels."""

    def __init__(self, width: int, grouped: bool) -> None:
        super().__init__()
        self.groups = nn.GroupNorm(_GROUPS, width) if grouped else None

    def forward(self, x: Tensor) -> Tensor:
        return layer_norm(x) if self.groups is None else _as_clips(self.groups(_as_volumes(x)), x)


class Convolution(nn.Module):
    """Over each frame's voxels."""

    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.layer = nn.Linear(inputs, outputs) if kernel == 1 else nn.Conv3d(inputs, outputs, kernel, padding="same")

    def forward(self, x: Tensor) -> Tensor:
        return self.layer(x) if isinstance(self.layer, nn.Linear) else _as_clips(self.layer(_as_volumes(x)), x)


class Residual(nn.Module):
    """ADM's block, with scale-shift conditioning. `resize` is −1 to halve the cube's side and 1 to double it."""

    def __init__(self, inputs: int, outputs: int, condition: int, kernel: int, grouped: bool, resize: int) -> None:
        super().__init__()
        self.resize = resize
        self.first_norm, self.first = Norm(inputs, grouped), Convolution(inputs, outputs, kernel)
        self.modulation = nn.Linear(condition, 2 * outputs)
        self.second_norm, self.second = Norm(outputs, grouped), zeroed(Convolution(outputs, outputs, kernel))
        self.skip = nn.Identity() if inputs == outputs else nn.Linear(inputs, outputs)

    def forward(self, x: Tensor, condition: Condition) -> Tensor:
        hidden = functional.silu(self.first_norm(x))
        if self.resize:
            x, hidden = map(double if self.resize > 0 else halve, (x, hidden))
        scale, shift = self.modulation(condition.vector)[:, None, None, None, None].chunk(2, dim=-1)
        hidden = self.second_norm(self.first(hidden)) * (1 + scale) + shift
        return self.skip(x) + self.second(functional.silu(hidden))


class SpatialAttention(nn.Module):
    """Each voxel attends to its frame's voxels and to the text's tokens, as in GaussianCube."""

    def __init__(self, width: int, condition: int, head_width: int, grouped: bool) -> None:
        super().__init__()
        self.head_width = head_width
        self.norm, self.qkv = Norm(width, grouped), nn.Linear(width, 3 * width)
        self.text = nn.Linear(condition, 2 * width)
        self.out = zeroed(nn.Linear(width, width))

    def forward(self, x: Tensor, condition: Condition) -> Tensor:
        frames = x.shape[1]
        query, key, value = self.qkv(self.norm(x)).flatten(2, 4).flatten(0, 1).chunk(3, dim=-1)
        text_key, text_value = self.text(condition.tokens).repeat_interleave(frames, 0).chunk(2, dim=-1)
        mask = functional.pad(condition.mask, (key.shape[1], 0), value=True).repeat_interleave(frames, 0)[:, None]
        key, value = torch.cat([key, text_key], 1), torch.cat([value, text_value], 1)
        return x + self.out(attend(query, key, value, self.head_width, mask)).reshape(x.shape)


class TemporalAttention(nn.Module):
    """Each voxel attends to itself in the other frames. It starts as the identity."""

    def __init__(self, width: int, frames: int, head_width: int) -> None:
        super().__init__()
        self.head_width = head_width
        # Smooth in time, so that attending to the neighbouring frames is easy to learn.
        angles = torch.linspace(0, torch.pi, frames)[:, None] * torch.rand(width) * frames / 2
        self.positions = nn.Parameter((angles + 2 * torch.pi * torch.rand(width)).cos())
        self.qkv = nn.Linear(width, 3 * width)
        self.out = zeroed(nn.Linear(width, width))

    def forward(self, x: Tensor) -> Tensor:
        tracks = layer_norm(x.movedim(1, -2).flatten(0, 3))  # [B·D³, J, C]
        # A GPU's attention works in tiles far longer than J, so several voxels share one, masked from each other.
        owners = torch.arange(math.gcd(len(tracks), 8) * x.shape[1], device=x.device) // x.shape[1]
        tiles = (tracks + self.positions.to(tracks)).reshape(-1, len(owners), x.shape[-1])
        query, key, value = self.qkv(tiles).chunk(3, dim=-1)
        attended = attend(query, key, value, self.head_width, (owners[:, None] == owners)[None])
        # Adding the positions again tells the spatial layers which frame they have, before attention has learnt to.
        change = self.out(attended.view_as(tracks) + self.positions.to(attended))
        return x + change.unflatten(0, (len(x), *x.shape[2:5])).movedim(-2, 1)
