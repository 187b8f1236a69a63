"""The trunk of both `rigged` denoisers: a transformer that attends to CLIP's token features."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from humandiff.text import TextFeatures

_HEAD_WIDTH = 32
_TIME_FREQUENCIES = 32


def time_embedding(times: Tensor) -> Tensor:  # [B] -> [B, 64]
    frequencies = torch.logspace(0, math.log10(200), _TIME_FREQUENCIES, device=times.device)
    angles = times[:, None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], dim=-1)


def _attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None) -> Tensor:  # [B, L, C] each
    query, key, value = (part.unflatten(-1, (-1, _HEAD_WIDTH)).transpose(1, 2) for part in (query, key, value))
    return functional.scaled_dot_product_attention(query, key, value, attn_mask=mask).transpose(1, 2).flatten(2)


def _norm(x: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:])


class _Block(nn.Module):
    def __init__(self, width: int, expansion: int) -> None:
        super().__init__()
        self.qkv = nn.Linear(width, 3 * width)
        self.self_out = nn.Linear(width, width)
        self.query = nn.Linear(width, width)
        self.cross_out = nn.Linear(width, width)
        self.mlp = nn.Sequential(nn.Linear(width, expansion * width), nn.GELU(), nn.Linear(expansion * width, width))
        self.modulation = nn.Parameter(torch.zeros(4, 1, width))

    def forward(self, x: Tensor, modulation: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
        self_scale, self_shift, mlp_scale, mlp_shift = (modulation + self.modulation).unbind(1)
        x = x + self.cross_out(_attend(self.query(_norm(x)), keys, values, mask))
        query, key, value = self.qkv(torch.addcmul(self_shift, _norm(x), 1 + self_scale)).chunk(3, dim=-1)
        x = x + self.self_out(_attend(query, key, value))
        return x + self.mlp(torch.addcmul(mlp_shift, _norm(x), 1 + mlp_scale))


class TextTransformer(nn.Module):
    """Maps [B, length, width] to the same, normalised. It adds learnt positions itself.

    The blocks share one projection of the time and of the text, which keeps the bundled weights small.
    """

    def __init__(self, length: int, width: int, depth: int, text_width: int = 512, expansion: int = 3) -> None:
        super().__init__()
        self.positions = nn.Parameter(0.3 * torch.randn(length, width))
        self.time = nn.Sequential(nn.Linear(2 * _TIME_FREQUENCIES, width), nn.SiLU())
        self.modulation = nn.Linear(width, 4 * width)
        nn.init.zeros_(self.modulation.weight)
        nn.init.zeros_(self.modulation.bias)
        self.text = nn.Sequential(nn.Linear(text_width, width), nn.GELU(), nn.Linear(width, 2 * width))
        self.blocks = nn.ModuleList(_Block(width, expansion) for _ in range(depth))

    def forward(self, x: Tensor, times: Tensor, text: TextFeatures) -> Tensor:
        time = self.time(time_embedding(times))
        modulation = self.modulation(time).unflatten(-1, (4, 1, -1))  # [B, 4, 1, width]
        keys, values = self.text(_norm(text.tokens)).chunk(2, dim=-1)
        x = x + self.positions + time[:, None]
        for block in self.blocks:
            x = block(x, modulation, keys, values, text.mask[:, None, None, :])
        return _norm(x)
