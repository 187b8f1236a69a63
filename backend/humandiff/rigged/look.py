"""The look: a figure's code followed by its palette."""

from collections.abc import Sequence

import torch
from torch import Tensor

from humandiff.figure import DYES
from humandiff.gaussians import Gaussians
from humandiff.rigged.codec import Codec
from humandiff.skinning import Rig

# Stretches a colour so that noise hides it at about the same time as it hides a garment.
_PALETTE_GAIN = 7.0
Person = tuple[Gaussians, Rig]


def look_parts(code_sizes: Sequence[int]) -> list[int]:
    """The sizes of the body, each of its parts, and each dye."""
    return [*code_sizes, *[3] * len(DYES)]


def join_look(codes: Tensor, palettes: Tensor) -> Tensor:  # [..., D], [..., 8, 3] -> [..., D + 24]
    return torch.cat([codes, _PALETTE_GAIN * (palettes.flatten(-2) - 0.5)], dim=-1)


def decode_look(look: Tensor, codec: Codec) -> Person:  # [D + 24]
    code, palette = look.cpu().split([sum(codec.sizes), 3 * len(DYES)])
    figure = codec.decode(code)
    return figure.gaussians((palette.view(-1, 3) / _PALETTE_GAIN + 0.5).clamp(0, 1)), figure.rig()
