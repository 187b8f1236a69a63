"""What the refinement knows of the cube's slots, and how it tells which style each part of a figure wears."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from humandiff.figure import from_spreads, to_spreads
from humandiff.gaussians import Gaussians

HAIR, FACE, _COLLAR, _HANDS, _CLOTHES = range(5)
GROUPS = {"hair": HAIR, "beard": HAIR, "hat": HAIR, "face": FACE, "hands": _HANDS, "glasses": _HANDS}
GROUPS |= {"upper": _CLOTHES, "lower": _CLOTHES, "feet": _CLOTHES}
COMPLEXIONS = 28
_SIGNATURE_SLOTS = 192
_SPREAD_STEP = 2e-4  # metres
# A part's share of one style, from where that style's detail starts to show to where it shows in full.
_MIXED, _PURE = 0.35, 0.75


def signature(gaussians: Gaussians, slots: Tensor) -> Tensor:  # a part's slots [G] -> [192 × 6]
    """How some of a part's Gaussians are turned and stretched, which tells garments apart on any body."""
    slots = slots[torch.linspace(0, len(slots) - 1, _SIGNATURE_SLOTS).long()]
    scales = gaussians.scales[slots]
    return to_spreads(gaussians.quats[slots], scales / scales.mean(1, keepdim=True).clamp_min(1e-9) - 1).flatten()


def face_tones(gaussians: Gaussians, slots: Tensor) -> Tensor:  # [G]
    """Lightness over the skin's own, whatever its dye. Only the whites of the eyes are far lighter."""
    colors = gaussians.colors[slots]
    return (colors / colors.median(0).values.clamp_min(0.01)).mean(1).clamp_max(1.3)


@dataclass(frozen=True, eq=False)
class Layout:
    slots: dict[str, Tensor]  # by part, [G]
    signatures: dict[str, Tensor]  # by part, [S, 192 × 6]: one for each style that training saw
    outward: Tensor  # [N, 3], where a slot's surface usually faces
    across: Tensor  # [N, 3], where it faces least often
    collar: Tensor  # the upper body's slots that a portrait shows
    usual_spreads: Tensor  # [hair's style rows, 6], metres
    complexions: Tensor  # [1 + COMPLEXIONS, the face's slots]: the mean of faces' tones, then the ways they differ

    @cached_property
    def groups(self) -> Tensor:  # [N]
        """Which of `SplitSettings.counts` each slot's children number."""
        groups = torch.zeros(len(self.outward), dtype=torch.long)
        for part, slots in self.slots.items():
            groups[slots] = GROUPS[part]
        return groups.index_fill(0, self.collar, _COLLAR)

    @cached_property
    def style_groups(self) -> Tensor:
        """The group of each row among the style codes."""
        return torch.cat([self.groups[self.slots[part]].repeat(len(known)) for part, known in self.signatures.items()])

    @cached_property
    def group_sizes(self) -> list[int]:
        return self.style_groups.bincount().tolist()

    @cached_property
    def group_rows(self) -> Tensor:
        """Each of those rows' place within its group."""
        rows = torch.zeros_like(self.style_groups)
        for group, size in enumerate(self.group_sizes):
            rows[self.style_groups == group] = torch.arange(size)
        return rows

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

    def complexion(self, gaussians: Gaussians) -> Tensor:  # [COMPLEXIONS]
        """Which eyebrows, wrinkles and stubble the face has."""
        tones = face_tones(gaussians, self.slots["face"]) - self.complexions[0]
        return (self.complexions[1:] @ tones).clamp(-4, 4)

    def steadied(self, gaussians: Gaussians, rows: Tensor, strengths: Tensor) -> tuple[Tensor, Tensor]:
        """Quats and scales, with those of hair and hats drawn to their style's usual ones.

        Their children are placed to the millimetre, and would swing with the codec's error.
        """
        slots = (self.groups == HAIR).nonzero()[:, 0]
        own = to_spreads(gaussians.quats[slots], gaussians.scales[slots])
        usual, weights = self.usual_spreads[self.group_rows[rows[slots]]], gaussians.opacities[slots] * strengths[slots]
        size = weights @ own[:, :3].sum(1) / (weights @ usual[:, :3].sum(1)).clamp_min(1e-9)
        quats, scales = from_spreads(own.lerp(size * usual, weights[:, None]))
        return gaussians.quats.index_put((slots,), quats), gaussians.scales.index_put((slots,), scales)

    def tensors(self) -> dict[str, Tensor]:
        tensors = {f"slots.{part}": slots.short() for part, slots in self.slots.items()}
        tensors |= {f"signatures.{part}": known.half() for part, known in self.signatures.items()}
        steps = (self.usual_spreads / _SPREAD_STEP).round().clamp(-127, 127)
        tensors |= {"collar": self.collar.short(), "usual_spreads": steps.to(torch.int8)}
        return tensors | {name: getattr(self, name).half() for name in ("outward", "across", "complexions")}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor]) -> "Layout":
        parts = sorted(name.removeprefix("slots.") for name in tensors if name.startswith("slots."))
        return cls(
            {part: tensors[f"slots.{part}"].long() for part in parts},
            {part: tensors[f"signatures.{part}"].float() for part in parts},
            tensors["outward"].float(),
            tensors["across"].float(),
            tensors["collar"].long(),
            tensors["usual_spreads"] * _SPREAD_STEP,
            tensors["complexions"].float(),
        )
