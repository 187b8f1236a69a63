"""A camera path that follows a figure smoothly and keeps all of it in a square picture, from any azimuth."""

import math

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from humandiff.camera import Camera, orbit_camera
from humandiff.clip import Clip
from humandiff.gaussians import Gaussians

_FOV_DEGREES, _ELEVATION_DEGREES = 24.0, 9.0
_FILL = 0.97  # of the picture's side, at the tightest
_FOLLOW_SECONDS, _ZOOM_SECONDS = 0.9, 1.2  # how far the camera looks ahead and back
_MIN_DISTANCE = 2.5  # metres; keeps a crouching figure in proportion
_AZIMUTHS = range(0, 360, 30)


class CameraPath:
    def __init__(self, clip: Clip) -> None:
        centres, radii = _bounding_spheres(clip)
        lows, highs = (centres - radii[:, None]).min(1), (centres + radii[:, None]).max(1)
        follow, zoom = (min(round(seconds * clip.fps), 1000) for seconds in (_FOLLOW_SECONDS, _ZOOM_SECONDS))
        ground = _smooth(_extend((lows + highs)[:, :2] / 2, follow), follow)
        heights = (_envelope(highs[:, 2], zoom) - _envelope(-lows[:, 2], zoom)) / 2
        self.targets = np.column_stack([ground, heights])  # [T, 3], metres
        needed = [_distances(centres - self.targets[:, None], radii, azimuth) for azimuth in _AZIMUTHS]
        self.distances = _envelope(np.max(needed, axis=0).clip(min=_MIN_DISTANCE), zoom)  # [T], metres

    def camera(self, frame: int, azimuth: float, size: int) -> Camera:
        target, distance = self.targets[frame].tolist(), float(self.distances[frame])
        return orbit_camera(target, distance, azimuth, size, size, _ELEVATION_DEGREES, _FOV_DEGREES)


def _bounding_spheres(clip: Clip) -> tuple[np.ndarray, np.ndarray]:  # [T, S, 3] and [S], metres
    """Spheres about the joints, which spare us from posing every Gaussian of every frame."""
    if clip.joint_positions is None:
        extremes = torch.stack([_extremes(_visible_means(clip.frame(index))) for index in range(len(clip))])
        return extremes.numpy(force=True), np.full(extremes.shape[1], 0.05)
    distances, nearest = torch.cdist(_visible_means(clip.frame(0)), clip.joint_positions[0]).min(1)
    radii = distances.new_zeros(clip.joint_positions.shape[1]).scatter_reduce(0, nearest, distances, "amax")
    return clip.joint_positions.numpy(force=True), radii.numpy(force=True)


def _visible_means(gaussians: Gaussians) -> Tensor:
    return gaussians.means[gaussians.opacities >= 0.1 * gaussians.opacities.max()]


def _extremes(points: Tensor) -> Tensor:  # [N, 3] -> [27, 3], the farthest towards a cube's faces, edges and corners
    steps = points.new_tensor([-1, 0, 1])
    return points[(torch.cartesian_prod(steps, steps, steps) @ points.T).argmax(1)]


def _distances(offsets: np.ndarray, radii: np.ndarray, azimuth: float) -> np.ndarray:  # [T, S, 3] from the target
    rotation = orbit_camera((0, 0, 0), 1, azimuth, 1, 1, _ELEVATION_DEGREES).viewmat[:3, :3].numpy()
    x, y, z = np.einsum("ij,tsj->its", rotation, offsets)
    slope = _FILL * math.tan(math.radians(_FOV_DEGREES) / 2)
    return ((np.maximum(abs(x), abs(y)) + radii) / slope - z).max(1)


def _envelope(values: np.ndarray, reach: int) -> np.ndarray:  # [T]
    """A smooth curve that is nowhere below the values: all that it averages at a frame are maxima over that frame."""
    return _smooth(sliding_window_view(np.pad(values, 2 * reach, mode="edge"), 2 * reach + 1).max(-1), reach)


def _extend(track: np.ndarray, reach: int) -> np.ndarray:  # [T, 2] -> [T + 2·reach, 2]
    """Carry on past both ends, so that the camera is already moving with a figure that starts at a run."""
    return np.pad(track, ((reach, reach), (0, 0)), mode="reflect", reflect_type="odd")


def _smooth(padded: np.ndarray, reach: int) -> np.ndarray:  # [T + 2·reach, ...] -> [T, ...]
    window = np.hanning(2 * reach + 3)[1:-1]
    return sliding_window_view(padded, len(window), axis=0) @ (window / window.sum())
