"""A figure's visible Gaussians as the network reads them: each in its own plane, with its surroundings."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import torch
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn.functional import normalize, pad

from humandiff.detail.layout import COMPLEXIONS, FACE, Layout
from humandiff.gaussians import Gaussians
from humandiff.rotations import matrices_to_quats, quats_to_matrices
from humandiff.skinning import Rig

_NEIGHBOURS = 14
_TIE = 2e-5  # metres; a neighbour this near to losing its place fades, or a crowd's rounding would swap it
_PROBES, _PROBE_RADIUS = 6, 1.6  # places round a Gaussian, in its own deviations, where its neighbours are summed up
FEATURES = 8 * _PROBES + 19 + COMPLEXIONS
FAINTEST = 0.02  # a Gaussian of less opacity has no children
_DARK = 0.08  # added before comparing colours, as ratios of dark ones are mostly noise


@dataclass(frozen=True, eq=False)
class Parents:
    slots: Tensor  # [P]
    style_rows: Tensor  # [P]
    style_strengths: Tensor  # [P]
    features: Tensor  # [P, FEATURES], ending with the complexion
    means: Tensor  # [P, 3], metres
    frames: Tensor  # [P, 4], wxyz: Z is the surface's normal
    spans: Tensor  # [P, 3, 3], metres: its rows are a deviation along the frame's X and Y, and a width along its Z
    shapes: Tensor  # [P, 4], logarithms: the width, the stretch along X and along the diagonal, and the thickness
    opacities: Tensor  # [P]
    colors: Tensor  # [P, 3]
    skin_joints: Tensor  # [P, 4]
    skin_weights: Tensor  # [P, 4]
    skin_slopes: Tensor  # [P, 2, 4], how the weights change with a deviation along X and Y

    def __len__(self) -> int:
        return len(self.slots)

    def __getitem__(self, rows: Tensor) -> "Parents":
        return Parents(*(getattr(self, field.name).index_select(0, rows) for field in fields(self)))


def join(groups: Sequence[Parents]) -> Parents:
    return Parents(*(torch.cat([getattr(group, field.name) for group in groups]) for field in fields(Parents)))


def describe(gaussians: Gaussians, rig: Rig, layout: Layout) -> Parents:
    slots = (gaussians.opacities > FAINTEST).nonzero()[:, 0]
    means, colors, opacities = gaussians.means[slots], gaussians.colors[slots], gaussians.opacities[slots]
    rows, strengths = layout.styles(gaussians)
    quats, scales = layout.steadied(gaussians, rows, strengths)
    frames, shapes, planes = _planes(quats[slots], scales[slots], layout, slots)
    widths = shapes[:, :1, None].exp()
    spans = torch.cat([planes @ frames[:, :2], widths * frames[:, 2:]], 1)

    ranks = torch.arange(2, _NEIGHBOURS + 3).clamp_max(len(slots)).numpy()
    tree = KDTree(means.numpy(), balanced_tree=False)
    gaps, found = map(torch.from_numpy, tree.query(means.numpy(), ranks, workers=torch.get_num_threads()))
    near, presences = found[:, :-1], ((gaps[:, -1:] - gaps[:, :-1]) / _TIE).clamp_max(1).float()  # [P, K] twice
    inverse = torch.cat([_inverse(planes) @ frames[:, :2], frames[:, 2:] / widths], 1)
    places = (means[near] - means[:, None]) @ inverse.mT  # [P, K, 3], in deviations
    normals = frames[:, 2][near] @ frames.mT
    tones = (colors + _DARK).log()
    contrasts = (tones[near] - tones[:, None]).tanh()

    joints, weights = rig.skin_joints[slots], rig.skin_weights[slots]
    changes = rig.dense_weights().flatten()[slots[near][:, :, None] * len(rig.rest_joints) + joints[:, None]]
    changes -= weights[:, None]
    # A neighbour off the plane, or with quite other weights, is on another limb or another layer.
    trust = torch.exp(-0.15 * places.square().sum(2) - places[..., 2].square()) * (changes.abs().sum(2) < 0.7)
    trust *= presences
    trusted = (places[..., :2] * trust[..., None]).mT
    slopes = _inverse(trusted @ places[..., :2] + 0.3 * torch.eye(2)) @ trusted @ changes

    tilts = normals[..., :2] * normals[..., 2:].mul(4).tanh()  # whichever side a neighbour calls its front
    around = torch.cat([places[..., 2:].tanh(), tilts, contrasts, (shapes[:, 0][near] - shapes[:, :1])[..., None]], 2)
    stretches = slopes.norm(dim=2) / (100 * widths[:, 0])  # weight for each centimetre
    own = [shapes[:, :1] + 5, 2 * shapes[:, 1:3], shapes[:, 3:] - shapes[:, :1] + 1.3, opacities[:, None], tones + 1]
    own += [frames[:, :, 2], frames[:, 2, :2], 5 * slopes.norm(dim=2), (10 * stretches).tanh()]
    own += [(3 * stretches).tanh().sum(1, keepdim=True), weights.amax(1, keepdim=True)]
    own += [(layout.groups[slots, None] == FACE) * layout.complexion(gaussians)]
    features = torch.cat([_probed(places, around, presences), *own], 1)
    rows, strengths, quats = rows[slots], strengths[slots], matrices_to_quats(frames.mT)
    return Parents(
        slots, rows, strengths, features, means, quats, spans, shapes, opacities, colors, joints, weights, slopes
    )


def _planes(quats: Tensor, scales: Tensor, layout: Layout, slots: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Rows of frames [P, 3, 3], shapes [P, 4], and the spread within each plane [P, 2, 2].

    A Gaussian's own axes flip and spin from one figure to the next, so the frame is tied to its slot.
    """
    axes, logs = quats_to_matrices(quats).mT, scales.clamp_min(1e-5).log()
    z = axes[:, 2] * torch.where((axes[:, 2] * layout.outward[slots]).sum(1, keepdim=True) < 0, -1, 1)
    y = normalize(torch.linalg.cross(z, layout.across[slots]), dim=1)
    frames = torch.stack([torch.linalg.cross(y, z), y, z], 1)
    cos, sin = (frames[:, :2] * axes[:, :1]).sum(2).T
    turn = torch.stack([cos * cos - sin * sin, 2 * cos * sin], 1)
    width, stretch = (logs[:, :1] + logs[:, 1:2]) / 2, (logs[:, :1] - logs[:, 1:2]) / 2
    (a, b), even = (width.exp() * stretch.sinh() * turn).T, (width.exp() * stretch.cosh())[:, 0]
    planes = torch.stack([even + a, b, b, even - a], 1).view(-1, 2, 2)
    return frames, torch.cat([width, stretch * turn, logs[:, 2:]], 1), planes


def _inverse(matrices: Tensor) -> Tensor:  # [P, 2, 2]
    a, b, c, d = matrices.flatten(1).T
    return (torch.stack([d, -b, -c, a]) / (a * d - b * c)).T.reshape(-1, 2, 2)


def _probed(places: Tensor, values: Tensor, presences: Tensor) -> Tensor:  # [P, K, 3], [P, K, 7] -> [P, 8 × probes]
    """How crowded each probe is, and the mean of its neighbours' values, whatever order those come in."""
    angles = torch.arange(_PROBES) * 2 * torch.pi / _PROBES
    probes = _PROBE_RADIUS * torch.stack([angles.cos(), angles.sin()])
    distances = places[..., :2].square().sum(2, keepdim=True) + 0.5 * places[..., 2:].square() + _PROBE_RADIUS**2
    shares = (2 * places[..., :2] @ probes - distances).mul(0.7).clamp_min(-30).exp() * presences[..., None]
    sums = shares.mT @ pad(values, (0, 1), value=1)
    return torch.cat([3 * sums[..., :-1] / (sums[..., -1:] + 0.1), 2 * sums[..., -1:] - 1.5], 2).flatten(1)
