"""The trunk of the `rigged` denoisers."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

HEAD_WIDTH = 32
_TIME_FREQUENCIES = 32
_EXPANSION = 3


def time_embedding(times: Tensor) -> Tensor:  # [B] -> [B, 64]
    frequencies = torch.logspace(0, math.log10(200), _TIME_FREQUENCIES, device=times.device)
    angles = times[:, None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], dim=-1)


def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None) -> Tensor:  # [B, L, C] each
    query, key, value = (part.unflatten(-1, (-1, HEAD_WIDTH)).transpose(1, 2) for part in (query, key, value))
    return functional.scaled_dot_product_attention(query, key, value, attn_mask=mask).transpose(1, 2).flatten(2)


def norm(x: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:])


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.qkv = nn.Linear(width, 3 * width)
        self.self_out = nn.Linear(width, width)
        self.mlp = nn.Sequential(nn.Linear(width, _EXPANSION * width), nn.GELU(), nn.Linear(_EXPANSION * width, width))
        self.modulation = nn.Parameter(torch.zeros(4, 1, width))

    def forward(self, x: Tensor, modulation: Tensor) -> Tensor:
        self_scale, self_shift, mlp_scale, mlp_shift = (modulation + self.modulation).unbind(1)
        query, key, value = self.qkv(torch.addcmul(self_shift, norm(x), 1 + self_scale)).chunk(3, dim=-1)
        x = x + self.self_out(attend(query, key, value))
        return x + self.mlp(torch.addcmul(mlp_shift, norm(x), 1 + mlp_scale))


class Transformer(nn.Module):
    """Maps [B, length, width] to the same, normalised. It adds learnt positions itself.

    The blocks share one projection of the time and the condition, which keeps the bundled weights small.
    """

    def __init__(self, length: int, width: int, depth: int) -> None:
        super().__init__()
        self.positions = nn.Parameter(0.3 * torch.randn(length, width))
        self.time = nn.Linear(2 * _TIME_FREQUENCIES, width)
        self.modulation = nn.Linear(width, 4 * width)
        nn.init.zeros_(self.modulation.weight)
        nn.init.zeros_(self.modulation.bias)
        self.blocks = nn.ModuleList(_Block(width) for _ in range(depth))

    def forward(self, x: Tensor, times: Tensor, condition: Tensor) -> Tensor:
        """`condition`, [B, width], scales and shifts every block together with `times`, [B]."""
        time = self.time(time_embedding(times))
        modulation = self.modulation(functional.silu(time + condition)).unflatten(-1, (4, 1, -1))  # [B, 4, 1, width]
        x = x + self.positions + (functional.silu(time) + condition)[:, None]
        for block in self.blocks:
            x = block(x, modulation)
        return norm(x)
