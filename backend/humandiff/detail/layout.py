"""What the refinement knows of the cube's slots, and how it tells which style each part of a figure wears."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from humandiff.figure import SYMMETRIC_COLUMNS, SYMMETRIC_ROWS
from humandiff.gaussians import Gaussians
from humandiff.rotations import quats_to_matrices

_SIGNATURE_SLOTS = 192
# A part's share of one style, from where that style's detail starts to show to where it shows in full.
_MIXED, _PURE = 0.35, 0.75


def signature(gaussians: Gaussians, slots: Tensor) -> Tensor:  # a part's slots [G] -> [192 × 6]
    """How some of a part's Gaussians are turned and stretched, which tells garments apart on any body."""
    slots = slots[torch.linspace(0, len(slots) - 1, _SIGNATURE_SLOTS).long()]
    axes, scales = quats_to_matrices(gaussians.quats[slots]), gaussians.scales[slots]
    spreads = (axes * (scales / scales.mean(1, keepdim=True).clamp_min(1e-9) - 1)[:, None]) @ axes.mT
    return spreads[:, SYMMETRIC_ROWS, SYMMETRIC_COLUMNS].flatten()


@dataclass(frozen=True, eq=False)
class Layout:
    slots: dict[str, Tensor]  # by part, [G]
    signatures: dict[str, Tensor]  # by part, [S, 192 × 6]: one for each style that training saw
    outward: Tensor  # [N, 3], where a slot's surface usually faces
    across: Tensor  # [N, 3], where it faces least often

    @property
    def style_slots(self) -> Tensor:
        """The slot of each row among the style codes."""
        return torch.cat([self.slots[part].repeat(len(styles)) for part, styles in self.signatures.items()])

    @cached_property
    def is_hair(self) -> Tensor:  # [N], bool
        return torch.isin(torch.arange(len(self.outward)), torch.cat([self.slots["hair"], self.slots["beard"]]))

    def face_likeness(self, gaussians: Gaussians) -> float:
        """Near 1 for a figure in this layout's order, whose faces all share their Gaussians, and near 0 otherwise."""
        return float(torch.cosine_similarity(signature(gaussians, self.slots["face"]), self.signatures["face"][0], 0))

    def styles(self, gaussians: Gaussians) -> tuple[Tensor, Tensor]:
        """Each slot's row among the style codes, and how strongly it counts: a blend of garments has no one style."""
        rows, strengths, first = torch.zeros(len(gaussians), dtype=torch.long), torch.zeros(len(gaussians)), 0
        for part, known in self.signatures.items():
            slots, gram = self.slots[part], known @ known.T
            ridge = 0.01 * gram.diagonal().diag()  # some styles differ only in their pattern
            share, style = torch.linalg.solve(gram + ridge, known @ signature(gaussians, slots)).max(0)
            rows[slots] = first + style * len(slots) + torch.arange(len(slots))
            strengths[slots] = ((share - _MIXED) / (_PURE - _MIXED)).clamp(0, 1)
            first += len(known) * len(slots)
        return rows, strengths

    def tensors(self) -> dict[str, Tensor]:
        tensors = {f"slots.{part}": slots.short() for part, slots in self.slots.items()}
        tensors |= {f"signatures.{part}": known.half() for part, known in self.signatures.items()}
        return tensors | {"outward": self.outward.half().contiguous(), "across": self.across.half().contiguous()}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor]) -> "Layout":
        parts = sorted(name.removeprefix("slots.") for name in tensors if name.startswith("slots."))
        return cls(
            {part: tensors[f"slots.{part}"].long() for part in parts},
            {part: tensors[f"signatures.{part}"].float() for part in parts},
            tensors["outward"].float(),
            tensors["across"].float(),
        )
