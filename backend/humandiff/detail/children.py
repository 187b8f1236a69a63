"""A Gaussian's children, as bounded changes from an even split of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

from humandiff.detail.parents import Parents
from humandiff.gaussians import Gaussians

# How far a child may differ from its starting point, so that none can become a spike, a floater or a pinhole; then
# how much one unit of a network's output changes it.
_RANGES = {
    **dict.fromkeys(["u", "v"], (2.5, 1.0)),  # its place in the parent's plane, in deviations
    "lift": (1.5, 0.5),
    "size": (1.2, 1.0),  # this and the next three are logarithms
    **dict.fromkeys(["along", "diagonal"], (1.6, 1.0)),  # stretches
    "depth": (1.2, 1.0),
    **dict.fromkeys(["tilt_x", "tilt_y"], (0.9, 0.5)),  # tangents of half the angle
    "logit": (6.0, 4.0),  # of its opacity
    "light": (1.5, 0.5),  # this and the next two are logarithms of its colour's gains
    **dict.fromkeys(["warmth", "tint"], (0.8, 0.2)),
    "grey": (0.5, 0.1),  # is added
}
CHANGES = tuple(_RANGES)
LIMITS, GAINS = torch.tensor(list(_RANGES.values())).T
_OPAQUE = 3.5  # a logit
_LONGEST_STRETCH = 1.2  # half the logarithm of length over breadth
_LONGEST_STRAND = 0.0045  # metres, as a deviation; a longer one would stand out of a curved head
_FLAT = -1.1  # the most thickness over breadth, as a logarithm; Blender draws a Gaussian as a flat quad
_GOLDEN_ANGLE = math.pi * (3 - 5**0.5)


@dataclass(frozen=True, eq=False)
class Families:
    rows: Tensor  # [R], among the parents
    changes: Tensor  # [R, children, 14], as a network gives them: before their gains and limits


@dataclass(frozen=True, eq=False)
class Children:
    gaussians: Gaussians
    parents: Tensor  # [C], rows among the parents
    skin_weights: Tensor  # [C, 4], for the parent's joints


@cache
def even_split(count: int) -> Tensor:  # [3, count]
    """A sunflower's seeds within one deviation: their places, and the logarithm of their share of the width."""
    ranks = torch.arange(float(count))
    places = torch.polar(((ranks + 0.5) / count).sqrt(), ranks * _GOLDEN_ANGLE)
    places -= places.mean()
    return torch.stack([places.real, places.imag, torch.full((count,), -0.45 * math.log(count))])


def place_children(parents: Parents, families: Sequence[Families], is_hair: Tensor) -> Children:
    """`is_hair` [N] is by slot. Components come first here, as in [3, C], where torch is fastest."""
    owners = torch.cat([each.rows.repeat_interleave(each.changes.shape[1]) for each in families])
    starts = torch.cat([even_split(each.changes.shape[1]).repeat(1, len(each.rows)) for each in families], 1)
    changes = torch.cat([each.changes.flatten(0, 1).T for each in families], 1)
    changes = LIMITS[:, None] * (changes * (GAINS / LIMITS)[:, None]).tanh()
    is_strand = is_hair[parents.slots][owners] & (starts[2] < 0)  # an only child is no strand
    longest = torch.where(is_strand, math.log(_LONGEST_STRAND), torch.inf)

    def inherited(values: Tensor) -> tuple[Tensor, ...]:
        return values.reshape(len(values), -1).T.contiguous().index_select(1, owners).unbind()

    u, v, lift, size, along, diagonal, depth, tilt_x, tilt_y, logit, light, warmth, tint, grey = changes.unbind()
    u, v = u + starts[0], v + starts[1]
    spans, slopes = inherited(parents.spans), inherited(parents.skin_slopes)
    means = [
        mean + u * spans[i] + v * spans[3 + i] + lift * spans[6 + i] for i, mean in enumerate(inherited(parents.means))
    ]

    width, parent_along, parent_diagonal, thickness = inherited(parents.shapes)
    width, along, diagonal = width + starts[2] + size, along + parent_along, diagonal + parent_diagonal
    stretch = _LONGEST_STRETCH * ((along.square() + diagonal.square() + 1e-6).sqrt() / _LONGEST_STRETCH).tanh()
    stretch = stretch.minimum((longest - width).clamp_min(0))
    scales = [width + stretch, width - stretch, (thickness + starts[2] + depth).minimum(width - stretch + _FLAT)]

    spin = torch.atan2(diagonal, along + 1e-6) / 4
    cos, sin = spin.cos(), spin.sin()
    a, b, c, d = cos, tilt_x * cos + tilt_y * sin, tilt_y * cos - tilt_x * sin, sin  # the spin, then the tilt
    w, x, y, z = inherited(parents.frames)
    quats = [w * a - x * b - y * c - z * d, w * b + x * a + y * d - z * c]
    quats += [w * c - x * d + y * a + z * b, w * d + x * c - y * b + z * a]

    gains = (light + warmth, light + tint, light - warmth)
    colors = [color * gain.exp() + grey for color, gain in zip(inherited(parents.colors), gains, strict=True)]
    with torch.no_grad():
        weights = [each + u * slopes[i] + v * slopes[4 + i] for i, each in enumerate(inherited(parents.skin_weights))]
        shares = torch.stack(weights).clamp_min(1e-8)
        skin_weights = (shares / shares.sum(0)).T.contiguous()
    gaussians = Gaussians(
        torch.stack(means, 1),
        torch.stack(quats, 1) * (1 + tilt_x.square() + tilt_y.square()).rsqrt()[:, None],
        torch.stack(scales, 1).exp(),
        parents.opacities[owners] * (_OPAQUE + logit).sigmoid(),
        torch.stack(colors, 1).clamp(0, 1),
    )
    return Children(gaussians, owners, skin_weights)
