"""Tracing the children of every hairstyle, beard and hat from its meshes.

Pictures show each of their Gaussians too seldom for its children to find their own locks. Training starts from these.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

import torch
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn.functional import normalize

from humandiff.detail.layout import GROUPS, HAIR, Layout
from humandiff.detail.network import TOUCHED
from humandiff.detail.parents import Parents, describe
from humandiff.figure import DYES
from humandiff.skeleton import JOINT_NAMES
from humandiff.skinning import Motion, Skinning
from humandiff_training.detail.clusters import fit_children
from humandiff_training.detail.reference import Reference
from humandiff_training.detail.studio import Studio
from humandiff_training.progress import track

_RAYS, _POINTS = 30, 18  # for each child
_WEARERS = 3  # of each piece: what a hat or a collar covers on one may show on the next
_WELL_SEEN = 0.3  # the share of a parent's rays that find it
_OTHER_DYE = 0.01  # metres away, so that a child keeps to its parent's dye
_PALETTE = torch.full((len(DYES), 3), 0.55)


def trace_hair(studio: Studio, indices: Sequence[int], layout: Layout, count: int) -> Tensor:
    """The first of `Splitter.touches`, for `count` children."""
    touches, seen = torch.zeros(layout.group_sizes[HAIR], count * len(TOUCHED)), torch.zeros(layout.group_sizes[HAIR])
    generator = torch.Generator().manual_seed(0)
    for reference, part, parents, dyes in _worn_pieces(studio, indices, layout):
        rows = layout.group_rows[parents.style_rows]
        rays = _RAYS * count * (seen[rows] < _WELL_SEEN)
        samples, found = _sample(reference, part, parents, rays, dyes, generator)
        shares, firsts = found / (_RAYS * count), found.cumsum(0) - found
        better = ((rays > 0) & (shares > seen[rows]) & (found >= count)).nonzero()[:, 0]
        if len(better):
            chosen = firsts[better, None] + torch.arange(_POINTS * count) % found[better, None]
            changes = fit_children(parents[better], samples[:, chosen], count)
            touches[rows[better]], seen[rows[better]] = changes[..., TOUCHED].flatten(1), shares[better]
    return touches


def _worn_pieces(
    studio: Studio, indices: Sequence[int], layout: Layout
) -> Iterator[tuple[Reference, str, Parents, Tensor]]:
    """On people at rest: their meshes, the part, and its Gaussians with their dyes."""
    tried = Counter[object]()
    for index in track(indices, "Tracing hair", len(indices)):
        worn = studio.person(index).worn.items()
        if not (pieces := [piece for piece in worn if GROUPS[piece[0]] == HAIR and tried[piece] < _WEARERS]):
            continue
        tried.update(pieces)
        figure, dyes = studio.dataset.figure(index)[0], studio.dataset.arrays(index)["dye"]
        still = Motion(torch.tensor([1.0, 0, 0, 0]).expand(1, len(JOINT_NAMES), 4), figure.rest_joints[:1])
        reference = studio.reference(index, _PALETTE, Skinning(figure.rig(), still))
        everyone = describe(figure.gaussians(_PALETTE), figure.rig(), layout)
        for part, _ in pieces:
            if len(parents := everyone[torch.isin(everyone.slots, layout.slots[part]).nonzero()[:, 0]]):
                yield reference, part, parents, dyes[parents.slots]


def _sample(
    reference: Reference, part: str, parents: Parents, rays: Tensor, dyes: Tensor, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """What `rays` [P] from all sides find, in the order of the nearest parents, and how much each of those has.

    A sample is a point, its normal and its colour: [3, S, 3].
    """
    aims = torch.arange(len(parents)).repeat_interleave(rays)
    aims = aims[torch.randperm(len(aims), generator=generator)]
    offsets, directions = torch.randn(2, len(aims), 3, generator=generator)
    targets = parents.means[aims] + 0.6 * parents.shapes[aims, :1].exp() * offsets
    *samples, met = map(torch.from_numpy, reference.probe(part, targets.numpy(), normalize(directions).numpy()))
    tree = KDTree(torch.cat([parents.means, _OTHER_DYE * dyes[:, None]], 1).numpy())
    owners = torch.from_numpy(tree.query(torch.cat([samples[0], _OTHER_DYE * met[:, None]], 1).numpy())[1])
    return torch.stack(samples)[:, owners.argsort(stable=True)], owners.bincount(minlength=len(parents))
