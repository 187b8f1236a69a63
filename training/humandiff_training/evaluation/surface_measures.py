"""Strays, holes and sharpness: whether a clip's Gaussians make a clean surface."""

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial import KDTree

from humandiff.camera import orbit_camera
from humandiff.clip import Clip
from humandiff.gaussians import Gaussians
from humandiff.rendering import render
from humandiff.video import Studio

SIZE = 512
_AZIMUTHS = (0, 90, 180)
_VISIBLE = 0.3  # opacity
_NEIGHBOURS, _NEAR = 5, 0.04  # a Gaussian with fewer than so many others within so many metres is a stray
_MARGIN = 3  # pixels


def strays(clip: Clip) -> float:
    """The share of visible Gaussians that are strays, in the worst frame."""
    visible = clip.canonical.opacities > _VISIBLE
    rest = clip.canonical.means[visible].numpy()
    first_neighbours = KDTree(rest).query(rest, _NEIGHBOURS + 1)[1]
    worst = 0
    for frame in range(len(clip)):
        means = clip.frame(frame).means[visible].numpy()
        # Most keep the neighbours that they have at rest, so only the others need a search.
        offsets = means[first_neighbours] - means[:, None]
        doubtful = means[np.einsum("nkc,nkc->nk", offsets, offsets).max(1) > _NEAR**2]
        if len(doubtful) > worst:
            distances = KDTree(means, balanced_tree=False).query(doubtful, _NEIGHBOURS + 1)[0]
            worst = max(worst, int((distances[:, -1] > _NEAR).sum()))
    return worst / len(rest)


def holes(clip: Clip) -> float:
    """The share of pixels inside the silhouette that can be seen through, mid-motion from three sides."""
    frame, path = len(clip) // 2, Studio(clip, SIZE).path
    gaussians = clip.frame(frame)
    alphas = [render(gaussians, path.camera(frame, azimuth, SIZE))[1].numpy() for azimuth in _AZIMUTHS]
    return float(np.mean(np.concatenate([alpha[_inside(alpha)] for alpha in alphas]) < 0.9))


def sharpness(canonical: Gaussians) -> float:
    """The root mean square image gradient over the standing figure and its outline, against grey."""
    squares = []
    for azimuth in _AZIMUTHS:
        image, alpha = render(canonical, orbit_camera((0, 0, 0.95), 3.9, azimuth, SIZE, SIZE, fov_degrees=30))
        gradients = torch.gradient(image + 0.5 * (1 - alpha[..., None]), dim=(0, 1))
        squares.append(torch.stack(gradients).square().sum((0, 3))[alpha > 0.05])
    return float(torch.cat(squares).mean().sqrt())


def _inside(alpha: np.ndarray) -> np.ndarray:
    return ndimage.binary_erosion(ndimage.binary_closing(alpha > 0.5, iterations=_MARGIN), iterations=_MARGIN)
