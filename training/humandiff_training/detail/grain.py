"""Losses on strands and the grain of skin, which are finer than the codec's error.

A loss on pixels is least where there are none. These ask for the right kind of grain, wherever each strand falls.
"""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from humandiff.rotations import quats_to_matrices
from humandiff_training.detail.album import Painting

_OCTAVES, _PATCH = 3, 8  # a patch's side, in each octave's pixels
_FAINTEST, _STRONGEST = 0.5 / 255, 0.07  # contrasts of grain; one that is stronger is an outline


def grain_distances(drawn: Tensor, real: Tensor) -> Tensor:  # [B, 3, H, W] twice -> [B]
    """How unlike the patches' contrasts are, by size and direction. Outlines are left out, or they would fray."""
    distances = []
    for ours, theirs in zip(_contrasts(drawn), _contrasts(real), strict=True):
        is_grain = ours.maximum(theirs).amax(1, keepdim=True) < _STRONGEST
        distances.append(((ours.sqrt() - theirs.sqrt()).abs() * is_grain).mean((1, 2, 3)))
    return torch.stack(distances).mean(0)


def _contrasts(pictures: Tensor) -> list[Tensor]:  # [B, 3, H, W] -> each octave's [B, 4, h, w]
    """Of thin lines in four directions."""
    x, octaves = pictures.mean(1, keepdim=True), []
    for _ in range(_OCTAVES):
        sides = [x[..., 1:-1, 2:] + x[..., 1:-1, :-2], x[..., 2:, 1:-1] + x[..., :-2, 1:-1]]
        sides += [x[..., 2:, 2:] + x[..., :-2, :-2], x[..., 2:, :-2] + x[..., :-2, 2:]]
        energies = avg_pool2d((torch.cat(sides, 1) / 2 - x[..., 1:-1, 1:-1]).square(), _PATCH)
        octaves.append((energies + _FAINTEST**2).sqrt())
        x = avg_pool2d(x, 2)
    return octaves


def cross_flow(painting: Painting) -> Tensor:
    """From -1, where the hair's Gaussians lie along the real picture's strands, to 1, where all lie across."""
    gaussians, camera = painting.gaussians, painting.camera
    with torch.no_grad():
        down, right = torch.gradient(painting.pictures[1, :3], dim=(1, 2))
        slopes = _directions(right, down).sum(1)
        slopes = avg_pool2d(avg_pool2d(slopes, _PATCH), 3, 1, 1, count_include_pad=False)
        slopes = slopes[:2] / (slopes[2] + 3 * _FAINTEST**2) * (slopes[2] < _STRONGEST**2)
        slopes = slopes * slopes.norm(dim=0)  # trust a faint direction less
        x, y, z = camera.project(gaussians.means).T
        patches = (torch.stack([y, x]) / (z * _PATCH)).floor().long()
        inside = ((patches >= 0) & (patches < slopes.shape[1])).all(0)
        seen = (inside & painting.is_hair).nonzero()[:, 0]
    axes = camera.viewmat[:2, :3] @ quats_to_matrices(gaussians.quats[seen])
    spreads = _directions(*(axes * gaussians.scales[seen, None]).unbind(1)).sum(2)
    return (spreads[:2] / spreads[2] * slopes[:, patches[0, seen], patches[1, seen]]).sum() / inside.sum().clamp_min(1)


def _directions(x: Tensor, y: Tensor) -> Tensor:  # [...] twice -> [3, ...]
    """Vectors with their angles doubled, so that opposite ones add up; and their squared lengths."""
    return torch.stack([x * x - y * y, 2 * x * y, x * x + y * y])
