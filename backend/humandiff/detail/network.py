"""The network that turns each Gaussian into a few finer ones."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, silu

from humandiff.detail.layout import Layout
from humandiff.detail.parents import FEATURES, Parents
from humandiff.figure import GAUSSIANS
from humandiff.gaussians import Gaussians

# How far a child may differ from its starting point, so that none can become a spike, a floater or a pinhole.
# Its place in the parent's deviations; then logarithms of its width, two stretches and thickness; its tilt about two
# axes, as tangents of half the angle; its opacity's logit; logarithms of its colour's gains; and an added grey.
_LIMITS = (1.6, 1.6, 1.2, 1.0, 1.0, 1.0, 1.2, 0.7, 0.7, 6.0, 1.5, 0.8, 0.8, 0.5)
_GAINS = (1.0, 1.0, 0.5, 1.0, 1.0, 1.0, 1.0, 0.5, 0.5, 4.0, 0.5, 0.2, 0.2, 0.1)
_OPAQUE = 3.5  # a logit
_CODE_GAIN = 10.0  # a code is met in few steps, so it must learn faster than the layers
_LONGEST_STRETCH = 1.2  # half the logarithm of length over breadth
_FLAT = -1.1  # the most thickness over breadth, as a logarithm; Blender draws a Gaussian as a flat quad
_RING = 0.72  # deviations from the parent's centre


@dataclass(frozen=True)
class SplitSettings:
    fine_children: int = 8  # for each Gaussian of the head and hands
    children: int = 6  # for each of the clothes and shoes
    width: int = 128
    depth: int = 3
    slot_code: int = 24
    style_code: int = 14


@dataclass(frozen=True, eq=False)
class Children:
    gaussians: Gaussians
    parents: Tensor  # [C], rows among the parents
    skin_weights: Tensor  # [C, 4], for the parent's joints


class Splitter(nn.Module):
    """Reads a Gaussian's surroundings, a learnt code for its slot, and another for that slot in the style worn."""

    def __init__(self, layout: Layout, settings: SplitSettings) -> None:
        super().__init__()
        self.settings, self._counts = settings, (settings.fine_children, settings.children)
        self._group = torch.zeros(GAUSSIANS, dtype=torch.long)
        self._group[torch.cat([layout.slots[part] for part in ("upper", "lower", "feet")])] = 1
        self.slot_codes = nn.Parameter(torch.zeros(GAUSSIANS, settings.slot_code))
        self.style_codes = nn.Parameter(torch.zeros(layout.style_rows, settings.style_code))
        self.first = nn.Linear(FEATURES + settings.slot_code + settings.style_code, settings.width)
        self.layers = nn.ModuleList(nn.Linear(settings.width, settings.width) for _ in range(settings.depth))
        heads = [nn.Linear(settings.width, count * len(_LIMITS)) for count in self._counts]
        for head in heads:
            head.weight.data *= 0.05
            head.bias.data *= 0
        self.heads = nn.ModuleList(heads)

    def forward(self, parents: Parents) -> Children:
        styles = self.style_codes.index_select(0, parents.style_rows) * parents.style_strengths[:, None]
        codes = _CODE_GAIN * torch.cat([self.slot_codes.index_select(0, parents.slots), styles], 1)
        x = self.first(torch.cat([parents.features.float(), codes], 1))
        for layer in self.layers:
            x = x + layer(silu(x))
        outputs, owners, starts = [], [], []
        for group, (head, count) in enumerate(zip(self.heads, self._counts, strict=True)):
            rows = (self._group[parents.slots] == group).nonzero()[:, 0]
            outputs.append(head(x.index_select(0, rows)).view(-1, len(_LIMITS)))
            owners.append(rows.repeat_interleave(count))
            starts.append(_even_split(count).repeat(1, len(rows)))
        limits, gains = torch.tensor([_LIMITS, _GAINS])[..., None]
        changes = limits * (torch.cat(outputs).T.contiguous() * (gains / limits)).tanh()
        return _children(parents, torch.cat(owners), torch.cat(starts, 1), changes)

    def tensors(self) -> dict[str, Tensor]:
        """The codes in 8 bits, with a scale for each column, and the rest in 16."""
        state = {name: tensor.half() for name, tensor in self.state_dict().items()}
        for name in ("slot_codes", "style_codes"):
            codes = getattr(self, name).detach()
            scales = codes.abs().amax(0).clamp_min(1e-8) / 127
            state[name], state[f"{name}_scales"] = (codes / scales).round().to(torch.int8), scales
        return state

    def load_tensors(self, tensors: Mapping[str, Tensor]) -> None:
        scaled = {name: tensors[name] * tensors[f"{name}_scales"] for name in ("slot_codes", "style_codes")}
        self.load_state_dict({name: scaled.get(name, tensors[name]) for name in self.state_dict()})


def _even_split(count: int) -> Tensor:  # [3, count]
    """One child in the middle and the others in a ring: their places, and the logarithm of their share of the width."""
    angles = torch.arange(count) * 2 * torch.pi / max(count - 1, 1)
    radii = _RING * (torch.arange(count) > 0)
    return torch.stack([radii * angles.cos(), radii * angles.sin(), torch.full((count,), count**-0.42).log()])


def _children(parents: Parents, owners: Tensor, starts: Tensor, changes: Tensor) -> Children:
    """Components come first, as in [3, C], where torch is fastest."""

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
        skin_weights = normalize(torch.stack(weights, 1).clamp_min(1e-8), p=1, dim=1)
    gaussians = Gaussians(
        torch.stack(means, 1),
        torch.stack(quats, 1) * (1 + tilt_x.square() + tilt_y.square()).rsqrt()[:, None],
        torch.stack(scales, 1).exp(),
        parents.opacities[owners] * (_OPAQUE + logit).sigmoid(),
        torch.stack(colors, 1).clamp(0, 1),
    )
    return Children(gaussians, owners, skin_weights)
