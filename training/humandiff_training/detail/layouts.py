"""Surveying figures for a `Layout`: what is usual for each slot, each style and the face."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import torch

from humandiff.detail.layout import COMPLEXIONS, GROUPS, HAIR, Layout, face_tones, signature
from humandiff.figure import GAUSSIANS, to_spreads
from humandiff.rotations import quats_to_matrices
from humandiff.skeleton import JOINT, PARENTS
from humandiff.skinning import Rig
from humandiff_training.detail.studio import Studio
from humandiff_training.progress import track
from humandiff_training.wardrobe.workshop import Order

_CANDIDATES = 6
_COLLAR_SLOTS = 448
_FAINT_COMPLEXION = 0.1


def varied_figures(studio: Studio, count: int) -> list[int]:
    """Training figures, each the one of a few whose pieces have been seen least, so that rare ones are learnt too."""
    indices, seen, chosen = studio.dataset.indices("train"), Counter[Order](), []
    size = min(max(len(indices) // count, 1), _CANDIDATES)
    for first in range(0, min(count * size, len(indices)), size):
        outfits = {index: studio.person(index).outfit.items() for index in indices[first : first + size]}
        chosen.append(max(outfits, key=lambda index: sum(1 / (1 + seen[order]) for order in outfits[index])))
        seen.update(outfits[chosen[-1]])
    return chosen


def fit_layout(studio: Studio, indices: Sequence[int]) -> Layout:
    slots = studio.dataset.parts
    found: dict[str, dict[object, list[torch.Tensor]]] = {part: defaultdict(list) for part in slots}
    scatter, away = torch.zeros(GAUSSIANS, 3, 3), torch.zeros(GAUSSIANS, 3)
    from_head = torch.zeros(len(slots["upper"]))
    spreads: dict[tuple[str, object], list[torch.Tensor]] = defaultdict(list)
    tones = []
    for index in track(indices, "Surveying figures", len(indices)):
        gaussians, rig = studio.dyed(index)
        for part, assets in studio.person(index).worn.items():
            found[part][assets].append(signature(gaussians, slots[part]))
            if GROUPS[part] == HAIR:
                spreads[part, assets].append(to_spreads(gaussians.quats[slots[part]], gaussians.scales[slots[part]]))
        tones.append(face_tones(gaussians, slots["face"]))
        normals = quats_to_matrices(gaussians.quats)[:, :, 2] * (gaussians.opacities[:, None] + 0.01)
        scatter += normals[:, :, None] * normals[:, None]
        away += gaussians.opacities[:, None] * (gaussians.means - _cores(rig))
        from_head += (gaussians.means[slots["upper"]] - rig.rest_joints[JOINT["Head"]]).norm(dim=1)
    across, _, outward = torch.linalg.eigh(scatter)[1].unbind(2)
    outward = outward * torch.where((outward * away).sum(1, keepdim=True) < 0, -1, 1)
    unworn = signature(gaussians, slots["face"])[None]
    signatures = {
        part: torch.stack([torch.stack(each).mean(0) for each in styles.values()]) if styles else unworn
        for part, styles in sorted(found.items())
    }
    usual = [
        torch.stack(spreads[part, style] or [torch.zeros(len(slots[part]), 6)]).mean(0)
        for part in signatures
        if GROUPS[part] == HAIR
        for style in found[part] or [None]
    ]
    collar = slots["upper"][from_head.argsort()[:_COLLAR_SLOTS]]
    layout = Layout(slots, signatures, outward, across, collar, torch.cat(usual), _complexions(torch.stack(tones)))
    return Layout.from_tensors(layout.tensors())  # as exact as it is stored


def _complexions(tones: torch.Tensor) -> torch.Tensor:  # [figures, G] -> [1 + COMPLEXIONS, G]
    """Principal components, scaled to about 1 unless they are too faint to trust."""
    mean = tones.mean(0, keepdim=True)
    _, sizes, directions = torch.linalg.svd((tones - mean) / len(tones) ** 0.5, full_matrices=False)
    directions = (directions / (sizes[:, None] + _FAINT_COMPLEXION))[:COMPLEXIONS]
    return torch.cat([mean, directions, torch.zeros(COMPLEXIONS - len(directions), mean.shape[1])])


def _cores(rig: Rig) -> torch.Tensor:  # [N, 3]
    """The middle of the bones that carry each Gaussian."""
    ends = rig.rest_joints.clone()
    ends[list(PARENTS[1:])] = rig.rest_joints[1:]
    return rig.dense_weights() @ (rig.rest_joints + ends) / 2
