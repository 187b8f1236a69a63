"""Reading a text: from CLIP's feature of each word alone to one token for each part of a code."""

import torch
from torch import Tensor, nn

from humandiff.text import TextFeatures
from humandiff.transformer import HEAD_WIDTH, attend, norm

_NEIGHBOURS = 2  # on each side
_FADING = (0.5, 0.12, 0.03)  # of attention's logits, for each word of distance
_OTHER_SIDE = 3.0  # a head that looks one way sees the other way fade this much faster


class _Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.neighbours = nn.Parameter(0.3 * torch.randn(2 * _NEIGHBOURS + 1, width))
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        self.mlp = nn.Sequential(nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))

    def forward(self, x: Tensor, mask: Tensor, bias: Tensor) -> Tensor:  # [B, L, C], [B, L, 1], [B, heads, L, L]
        padded = nn.functional.pad(norm(x) * mask, (0, 0, _NEIGHBOURS, _NEIGHBOURS))
        for shift, weight in enumerate(self.neighbours):
            x = torch.addcmul(x, padded[:, shift : shift + x.shape[1]], weight)
        query, key, value = self.qkv(norm(x)).chunk(3, dim=-1)
        x = x + self.out(attend(query, key, value, bias))
        return x + self.mlp(norm(x))


class Reader(nn.Module):
    """It knows only how far apart words are, and not where they stand, so a text may be of any length."""

    def __init__(self, parts: int, width: int, text_width: int, own_width: int, depth: int) -> None:
        super().__init__()
        self.words = nn.Linear(text_width, own_width)
        self.layers = nn.ModuleList(_Layer(own_width) for _ in range(depth))
        self.memory = nn.Linear(own_width, 2 * width)
        self.queries = nn.Parameter(torch.randn(parts, width))
        self.mlp = nn.Sequential(nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))

    def forward(self, text: TextFeatures) -> Tensor:  # [B, parts, width]
        x, visible = self.words(text.tokens), text.mask[:, None, None, :]
        bias = _distance_bias(x.shape[2] // HEAD_WIDTH, x.shape[1], x.device).where(visible, -torch.inf)
        for layer in self.layers:
            x = layer(x, text.mask[..., None], bias)
        keys, values = self.memory(norm(x)).chunk(2, dim=-1)
        found = attend(self.queries.expand(len(x), -1, -1), keys, values, visible)
        return norm(found + self.mlp(norm(found + 0.3 * self.queries)))


def _distance_bias(heads: int, length: int, device: torch.device) -> Tensor:  # [heads, L, L]
    """Heads look back and ahead in turn, each pair further than the last."""
    positions = torch.arange(length, device=device)
    ahead = positions - positions[:, None]
    ways = (ahead if head % 2 else -ahead for head in range(heads))
    return torch.stack(
        [-_FADING[head // 2 % len(_FADING)] * way.maximum(-_OTHER_SIDE * way) for head, way in enumerate(ways)]
    )
