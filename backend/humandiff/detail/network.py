"""The network that turns each Gaussian into a few finer ones."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot, silu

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
_LONGEST_STRAND = 0.0045  # metres, as a deviation; a longer one would stand out of a curved head
_FLAT = -1.1  # the most thickness over breadth, as a logarithm; Blender draws a Gaussian as a flat quad
_RING = 0.72  # deviations from the parent's centre
_SHRINKING = -0.42  # a child's width, as a power of how many share a parent
_GROUPS = (("hair", "beard"), ("face", "hat"), ("hands", "glasses"), ("upper", "lower", "feet"))
_TABLES, _STEPS_PER_DEVIATION = ("slot_codes", "style_codes", "touches"), 5
_FIRST_TOUCHES = 0.01  # a grain for training to strengthen
_TOUCHED, _TOUCH_GAIN = torch.tensor([0, 1, 3, 4, 5, 10]), 4.0  # place, width, stretches and light


@dataclass(frozen=True)
class SplitSettings:
    fine_children: int = 8  # for each Gaussian of the head and hands
    children: int = 6  # for each of the clothes and shoes
    width: int = 128
    depth: int = 3
    slot_code: int = 24
    style_code: int = 14
    # What each child of hair, and of the face, is cut into; see `Splitter.cut`.
    hair_pieces: int = 4
    face_pieces: int = 2

    @property
    def splits(self) -> list[tuple[int, int]]:
        """For each of `_GROUPS`, a Gaussian's children and each child's pieces."""
        return [*((self.fine_children, each) for each in (self.hair_pieces, self.face_pieces, 1)), (self.children, 1)]


@dataclass(frozen=True, eq=False)
class Children:
    gaussians: Gaussians
    parents: Tensor  # [C], rows among the parents
    skin_weights: Tensor  # [C, 4], for the parent's joints


class Splitter(nn.Module):
    """One small network for every Gaussian. It also reads a code for the slot, and one for the slot in that style."""

    def __init__(self, layout: Layout, settings: SplitSettings) -> None:
        super().__init__()
        self.settings = settings
        self._starts = [_even_split(count, pieces) for count, pieces in settings.splits]
        self._group = torch.zeros(GAUSSIANS, dtype=torch.long)
        for group, parts in enumerate(_GROUPS):
            self._group[torch.cat([layout.slots[part] for part in parts])] = group
        self._longest = torch.where(layout.is_hair & (settings.hair_pieces > 1), _LONGEST_STRAND, torch.inf).log()
        in_group = one_hot(self._group[layout.style_slots], len(_GROUPS))
        self._touch_rows = (in_group.cumsum(0) * in_group).sum(1) - 1  # each style code's row in its group's table
        # Where a strand or a freckle lies in each style, which is more than a code can tell through shared layers.
        self.touches = nn.ParameterList(
            torch.zeros(rows * (pieces > 1), count * pieces * len(_TOUCHED))
            for rows, (count, pieces) in zip(in_group.sum(0).tolist(), settings.splits, strict=True)
        )
        self.slot_codes = nn.Parameter(torch.zeros(GAUSSIANS, settings.slot_code))
        self.style_codes = nn.Parameter(torch.zeros(len(in_group), settings.style_code))
        self.first = nn.Linear(FEATURES + settings.slot_code + settings.style_code, settings.width)
        self.layers = nn.ModuleList(nn.Linear(settings.width, settings.width) for _ in range(settings.depth))
        heads = [nn.Linear(settings.width, count * pieces * len(_LIMITS)) for count, pieces in settings.splits]
        self.heads = nn.ModuleList(heads)
        for head in heads:
            nn.init.zeros_(head.weight)
            nn.init.zeros_(head.bias)

    def forward(self, parents: Parents) -> Children:
        styles = self.style_codes.index_select(0, parents.style_rows) * parents.style_strengths[:, None]
        codes = torch.cat([self.slot_codes.index_select(0, parents.slots), styles], 1)
        x = self.first(torch.cat([parents.features, _CODE_GAIN * codes], 1))
        for layer in self.layers:
            x = x + layer(silu(x))
        x, outputs, owners, starts = silu(x), [], [], []
        for group, (head, table, start) in enumerate(zip(self.heads, self.touches, self._starts, strict=True)):
            rows = (self._group[parents.slots] == group).nonzero()[:, 0]
            output = head(x.index_select(0, rows)).view(-1, len(_LIMITS))
            if len(table):
                touches = table.index_select(0, self._touch_rows[parents.style_rows[rows]])
                touches = _TOUCH_GAIN * parents.style_strengths[rows, None] * touches
                output = output.index_add(1, _TOUCHED, touches.view(-1, len(_TOUCHED)))
            outputs.append(output)
            owners.append(rows.repeat_interleave(start.shape[1]))
            starts.append(start.repeat(1, len(rows)))
        limits, gains = torch.tensor([_LIMITS, _GAINS])[..., None]
        changes = limits * (torch.cat(outputs).T.contiguous() * (gains / limits)).tanh()
        return _children(parents, torch.cat(owners), torch.cat(starts, 1), changes, self._longest[parents.slots])

    def cut(self, layout: Layout, settings: SplitSettings) -> "Splitter":
        """A network that starts from this uncut one's result, with each child cut into the pieces of `settings`."""
        network, state = Splitter(layout, settings), self.state_dict()
        for group, (_, pieces) in enumerate(settings.splits):
            state[f"heads.{group}.weight"] = state[f"heads.{group}.weight"].repeat(pieces, 1)
            state[f"heads.{group}.bias"] = state[f"heads.{group}.bias"].repeat(pieces)
            state[f"touches.{group}"] = _FIRST_TOUCHES * torch.randn_like(network.touches[group])
        network.load_state_dict(state)
        return network

    def tensors(self) -> dict[str, Tensor]:
        """The tables rounded and deflated, to about 4 bits a number, and the rest in 16."""
        state = {name: tensor.half() for name, tensor in self.state_dict().items()}
        for name, table in self._tables().items():
            steps = table.square().mean(0).sqrt().nan_to_num().clamp_min(1e-8) / _STEPS_PER_DEVIATION
            levels = (table / steps).round().clamp(-127, 127).to(torch.int8).numpy()
            packer = zlib.compressobj(strategy=zlib.Z_HUFFMAN_ONLY)
            packed = bytearray(packer.compress(levels.tobytes()) + packer.flush())
            state[name], state[f"{name}_steps"] = torch.frombuffer(packed, dtype=torch.uint8), steps
        return state

    def load_tensors(self, tensors: Mapping[str, Tensor]) -> None:
        state = {name: tensors[name] for name in self.state_dict()}
        for name, table in self._tables().items():
            unpacked = zlib.decompressobj().decompress(state[name].numpy().data, table.numel() + 1)
            levels = np.frombuffer(unpacked, np.int8).reshape(table.shape)
            state[name] = torch.from_numpy(levels * tensors[f"{name}_steps"].numpy())
        self.load_state_dict({name: tensor.float() for name, tensor in state.items()}, assign=True)

    def _tables(self) -> dict[str, Tensor]:
        return {name: tensor for name, tensor in self.state_dict().items() if name.startswith(_TABLES)}


def _even_split(count: int, pieces: int) -> Tensor:  # [3, pieces × count]
    """One child in the middle and the others in a ring: their places, and the logarithm of their share of the width."""
    places = torch.polar(_RING * (torch.arange(count) > 0), torch.arange(count) * 2 * torch.pi / max(count - 1, 1))
    uncut, width = count**_SHRINKING, (count * pieces) ** _SHRINKING
    turns = torch.arange(pieces)[:, None] * 2 * torch.pi / pieces + torch.arange(count)
    places = (places + torch.polar(torch.tensor(0.8 * (uncut**2 - width**2) ** 0.5), turns)).flatten()
    return torch.stack([places.real, places.imag, torch.full(places.shape, width).log()])


def _children(parents: Parents, owners: Tensor, starts: Tensor, changes: Tensor, longest: Tensor) -> Children:
    """Components come first, as in [3, C], where torch is fastest. `longest` [P] is a logarithm of metres."""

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
    stretch = stretch.minimum((longest[owners] - width).clamp_min(0))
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
