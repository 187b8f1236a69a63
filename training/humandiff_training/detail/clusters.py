"""Children straight from the surface: a parent's share of it is cut into clusters, and each is made a Gaussian."""

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from humandiff.detail.children import CHANGES, GAINS, LIMITS, even_split
from humandiff.detail.parents import Parents
from humandiff.rotations import principal_axes, quats_to_matrices

_ROUNDS = 7
_TONE_WIDTHS = 2.0  # a colour e times as light counts as this many widths away, so that clusters follow strands
_OVERLAP = 2.1  # a cluster's deviations are widened by this, so that neighbours close into a surface
_FEWEST = 3.0  # points' worth of an even, flat cluster that steadies each real one
_DARKEST = 0.02
_REACHED = 0.95  # of a limit


def fit_children(parents: Parents, samples: Tensor, count: int) -> Tensor:
    """From each parent's points, normals and colours, [3, P, S, 3], to `Families.changes` [P, count, 14]."""
    points, normals, colours = samples
    frames, widths = quats_to_matrices(parents.frames), parents.shapes[:, 0, None, None].exp()
    places = (points - parents.means[:, None]) @ frames / widths  # [P, S, 3], in widths
    gains = ((colours + _DARKEST) / (parents.colors[:, None] + _DARKEST)).log()
    members, centres = _clusters(torch.cat([places, _TONE_WIDTHS * gains.mean(2, keepdim=True)], 2), count)
    sizes, middles = members.sum(2, keepdim=True), centres[..., :3]
    scatters = _scatters(members, places - members.mT @ middles)
    scatters = scatters + _FEWEST * scatters.sum(1, keepdim=True) / places.shape[1]
    changes = _shapes(scatters / (sizes[..., None] + _FEWEST), _scatters(members + 1e-3, normals @ frames))

    starts = even_split(count)
    u, v, changes["lift"] = ((middles * widths) @ frames.mT @ parents.spans.inverse()).unbind(2)
    changes |= {"u": u - starts[0], "v": v - starts[1], "size": changes["size"] - starts[2]}
    changes["along"] -= parents.shapes[:, 1:2]
    changes["diagonal"] -= parents.shapes[:, 2:3]
    changes["light"] = centres[..., 3] / _TONE_WIDTHS
    stacked = torch.stack([changes.get(name, torch.zeros_like(u)) for name in CHANGES], 2)
    return (stacked / LIMITS).clamp(-_REACHED, _REACHED).atanh() * LIMITS / GAINS


def _clusters(points: Tensor, count: int) -> tuple[Tensor, Tensor]:  # [P, S, 4] -> members [P, count, S], centres
    """Lloyd's method from an even split, so that a child has about the same place in every family."""
    mean = points.mean(1, keepdim=True)
    flat = (points - mean)[..., :2]
    variances, axes = torch.linalg.eigh(flat.mT @ flat / points.shape[1])
    starts = 2 * even_split(count)[:2].T @ (axes * variances.clamp_min(0).sqrt()[:, None]) @ axes.mT
    centres = points.take_along_dim(torch.cdist(starts, flat).argmin(2, keepdim=True), 1)
    for _ in range(_ROUNDS):
        members = one_hot(torch.cdist(points, centres).min(2).indices, count).float().mT
        sizes = members.sum(2, keepdim=True)
        centres = torch.where(sizes > 0, members @ points / sizes, centres)
    return members, centres


def _scatters(members: Tensor, vectors: Tensor) -> Tensor:  # [P, count, S], [P, S, 3] -> [P, count, 3, 3]
    return (members @ (vectors[..., None] * vectors[..., None, :]).flatten(2)).unflatten(2, (3, 3))


def _shapes(covariances: Tensor, facings: Tensor) -> dict[str, Tensor]:  # [P, count, 3, 3] twice
    """Flat along the meshes, even where a cluster spans two layers of hair: it would stand up as a spike."""
    normals = quats_to_matrices(principal_axes(facings.flatten(0, 1))[1])[..., 0].view(*facings.shape[:2], 3)
    halfway = normalize(normals * normals[..., 2:].sign() + torch.tensor([0, 0, 1.0]), dim=2)
    plane = torch.eye(3)[:2] - 2 * halfway[..., :2, None] * halfway[..., None, :]  # X and Y, tilted
    xx, xy, _, yy = (plane @ covariances @ plane.mT).flatten(2).unbind(2)
    mean, gap = (xx + yy) / 2, torch.hypot((xx - yy) / 2, xy).clamp_min(1e-9)
    long, broad = (torch.stack([mean + gap, mean - gap]).clamp_min(1e-6) * _OVERLAP**2).log() / 2
    stretch = (long - broad) / 2
    shapes = {"size": (long + broad) / 2, "along": stretch * (xx - yy) / (2 * gap), "diagonal": stretch * xy / gap}
    return shapes | {"tilt_x": -halfway[..., 1] / halfway[..., 2], "tilt_y": halfway[..., 0] / halfway[..., 2]}
