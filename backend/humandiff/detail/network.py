"""The network that turns each Gaussian into a few finer ones."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from humandiff.detail.children import CHANGES, Children, Families, place_children
from humandiff.detail.layout import COMPLEXIONS, FACE, Layout
from humandiff.detail.parents import FEATURES, Parents
from humandiff.detail.tables import pack_table, unpack_table
from humandiff.figure import GAUSSIANS

_CODE_GAIN = 10.0  # a code is met in few steps, so it must learn faster than the layers
# For `pack_table`. Rounding shows most in hair's touches, and above all in their light; least in the collar's.
_COARSENESS = {"slot_codes": 0.2, "style_codes": 0.95, "marks": 0.6}
_COARSENESS |= {f"touches.{group}": each for group, each in enumerate((0.2, 0.3, 1.6, 0.3))}
_LIGHT_EMPHASIS = 2.0
_UNTOUCHED = ("depth", "logit", "warmth", "tint", "grey")
TOUCHED = torch.tensor([column for column, name in enumerate(CHANGES) if name not in _UNTOUCHED])
_LIGHT, _MARK_GAIN = torch.tensor([CHANGES.index("light")]), 0.25


@dataclass(frozen=True)
class SplitSettings:
    hair_children: int = 32  # for each Gaussian of hair, a beard or a hat
    face_children: int = 16
    collar_children: int = 12
    hand_children: int = 8  # and of glasses
    children: int = 6  # of other clothes, and shoes
    width: int = 128
    depth: int = 3
    slot_code: int = 24
    style_code: int = 14

    @property
    def counts(self) -> tuple[int, ...]:
        """For each of `Layout.groups`."""
        return self.hair_children, self.face_children, self.collar_children, self.hand_children, self.children


class Splitter(nn.Module):
    """One small network for every Gaussian. It also reads a code for the slot, and one for the slot in that style."""

    def __init__(self, layout: Layout, settings: SplitSettings) -> None:
        super().__init__()
        self.settings, self._layout = settings, layout
        # Where a strand or a seam lies in each style, which is more than a code can tell through shared layers.
        # The last group, of clothes, has too many styles and slots to afford that.
        self.touches = nn.ParameterList(
            torch.zeros(rows, count * len(TOUCHED))
            for rows, count in zip(layout.group_sizes[:-1], settings.counts[:-1], strict=True)
        )
        # How each complexion lightens or darkens each of the face's children.
        self.marks = nn.Parameter(torch.zeros(layout.group_sizes[FACE], COMPLEXIONS, settings.face_children))
        self.slot_codes = nn.Parameter(torch.zeros(GAUSSIANS, settings.slot_code))
        self.style_codes = nn.Parameter(torch.zeros(sum(layout.group_sizes), settings.style_code))
        self.first = nn.Linear(FEATURES + settings.slot_code + settings.style_code, settings.width)
        self.layers = nn.ModuleList(nn.Linear(settings.width, settings.width) for _ in range(settings.depth))
        heads = [nn.Linear(settings.width, count * len(CHANGES)) for count in settings.counts]
        self.heads = nn.ModuleList(heads)
        for head in heads:
            nn.init.zeros_(head.weight)
            nn.init.zeros_(head.bias)

    def forward(self, parents: Parents) -> Children:
        return place_children(parents, self._families(parents), self._layout.is_hair)

    def _families(self, parents: Parents) -> list[Families]:
        """One for each group."""
        styles = self.style_codes.index_select(0, parents.style_rows) * parents.style_strengths[:, None]
        codes = torch.cat([self.slot_codes.index_select(0, parents.slots), styles], 1)
        x = self.first(torch.cat([parents.features, _CODE_GAIN * codes], 1))
        for layer in self.layers:
            x = x + layer(silu(x))
        x, families = silu(x), []
        for group, (head, count) in enumerate(zip(self.heads, self.settings.counts, strict=True)):
            rows = (self._layout.groups[parents.slots] == group).nonzero()[:, 0]
            own = self._layout.group_rows[parents.style_rows[rows]]
            changes = head(x.index_select(0, rows)).view(len(rows), count, len(CHANGES))
            if group < len(self.touches):
                touches = parents.style_strengths[rows, None] * self.touches[group].index_select(0, own)
                changes = changes.index_add(2, TOUCHED, touches.view(len(rows), count, len(TOUCHED)))
            if group == FACE:
                marks = self.marks.index_select(0, own)
                lights = _MARK_GAIN * parents.features[rows, None, -COMPLEXIONS:].float() @ marks
                changes = changes.index_add(2, _LIGHT, lights.mT)
            families.append(Families(rows, changes))
        return families

    def tensors(self) -> dict[str, Tensor]:
        """The tables packed, and the rest in 16 bits."""
        tensors: dict[str, Tensor] = {}
        for name, tensor in self.state_dict().items():
            if name in _COARSENESS:
                emphasis = torch.ones(tensor.shape[-1])
                if name.startswith("touches"):
                    emphasis.view(-1, len(TOUCHED))[:, TOUCHED == _LIGHT] = _LIGHT_EMPHASIS
                packed = pack_table(tensor, _COARSENESS[name], emphasis)
                tensors |= {f"{name}/{key}": each for key, each in packed.items()}
            else:
                tensors[name] = tensor.half()
        return tensors

    def load_tensors(self, tensors: Mapping[str, Tensor]) -> None:
        state = {}
        for name, tensor in self.state_dict().items():
            packed = {key.removeprefix(f"{name}/"): each for key, each in tensors.items() if key.startswith(f"{name}/")}
            state[name] = unpack_table(packed, tensor.shape) if packed else tensors[name].float()
        self.load_state_dict(state, assign=True)
