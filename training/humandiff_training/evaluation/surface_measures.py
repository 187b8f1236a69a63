"""Strays, holes and sharpness: whether a clip's Gaussians make a clean surface."""

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn.functional import pad

from humandiff.camera import orbit_camera
from humandiff.clip import Clip
from humandiff.gaussians import Gaussians
from humandiff.rendering import render
from humandiff.rendering.kernels import helper, kernel
from humandiff.rigged.poses import Poses, rotate
from humandiff.stored_frames import StoredFrames
from humandiff.video import Studio

SIZE = 512
_AZIMUTHS = (0, 90, 180)
VISIBLE = 0.3  # opacity
_NEIGHBOURS, _NEAR = 5, 0.04  # a Gaussian with fewer than so many others within so many metres is a stray
_LIKELY = 8
_MARGIN = 3  # pixels


def visible_tracks(clip: Clip) -> Tensor:  # [T, V, 3], metres
    """Where the visible Gaussians are in every frame. Skinning only their means is ten times as fast as `frame`."""
    visible = clip.canonical.opacities > VISIBLE
    if isinstance(clip.deformation, StoredFrames):
        return clip.deformation.means[:, visible]
    if clip.skinning.offsets is not None:
        return torch.stack([clip.frame(frame).means[visible] for frame in range(len(clip))])
    rig, rotations = clip.skinning.rig, Poses.from_motion(clip.skinning.motion).rotations
    shifts = clip.skinning.joint_positions - rotate(rotations, rig.rest_joints)
    transforms = torch.cat([rotations.mT, shifts[:, :, None]], dim=2).flatten(1, 2)  # [T, 4·J, 3]
    points = pad(clip.canonical.means[visible], (0, 1), value=1.0)
    weighted = (rig.dense_weights()[visible, :, None] * points[:, None]).flatten(1)  # [V, 4·J]
    return (transforms.mT.flatten(0, 1) @ weighted.T).unflatten(0, (-1, 3)).mT


def strays(clip: Clip) -> float:
    """The share of visible Gaussians that are strays, in the worst frame."""
    tracks = visible_tracks(clip).contiguous().numpy()
    if tracks.shape[1] <= _LIKELY:
        return 1.0
    likely = KDTree(tracks[0], balanced_tree=False).query(tracks[0], _LIKELY)[1]
    return max(_count_strays(means, likely) for means in tracks) / len(likely)


@kernel
def _count_strays(means: np.ndarray, likely: np.ndarray) -> int:  # [V, 3], and [V, K] indices into it
    """Most keep the neighbours that they have in the first frame, so only the others need a search."""
    everyone, count = np.arange(len(means)), 0
    for index in range(len(means)):
        count += not (_has_company(means, index, likely[index]) or _has_company(means, index, everyone))
    return count


@helper
def _has_company(means: np.ndarray, index: int, others: np.ndarray) -> bool:
    x, y, z, found = means[index, 0], means[index, 1], means[index, 2], 0
    for other in others:
        found += (means[other, 0] - x) ** 2 + (means[other, 1] - y) ** 2 + (means[other, 2] - z) ** 2 <= _NEAR**2
        if found > _NEIGHBOURS:  # itself among them
            return True
    return False


def holes(clip: Clip) -> float:
    """The share of pixels inside the silhouette that can be seen through, mid-motion from three sides."""
    frame, path = len(clip) // 2, Studio(clip, SIZE).path
    gaussians = clip.frame(frame)
    alphas = [render(gaussians, path.camera(frame, azimuth, SIZE))[1].numpy() for azimuth in _AZIMUTHS]
    inside = np.concatenate([alpha[_inside(alpha)] for alpha in alphas])
    return float(np.mean(inside < 0.9)) if len(inside) else 1.0


def sharpness(canonical: Gaussians) -> float:
    """The root mean square image gradient over the standing figure and its outline, against grey."""
    squares = []
    for azimuth in _AZIMUTHS:
        image, alpha = render(canonical, orbit_camera((0, 0, 0.95), 3.9, azimuth, SIZE, SIZE, fov_degrees=30))
        gradients = torch.gradient(image + 0.5 * (1 - alpha[..., None]), dim=(0, 1))
        squares.append(torch.stack(gradients).square().sum((0, 3))[alpha > 0.05])
    return float(torch.cat(squares).mean().sqrt().nan_to_num())


def _inside(alpha: np.ndarray) -> np.ndarray:
    return ndimage.binary_erosion(ndimage.binary_closing(alpha > 0.5, iterations=_MARGIN), iterations=_MARGIN)
