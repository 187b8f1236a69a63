"""A beanie, a baseball cap and a shaved head, as domes over the skull."""

import numpy as np

from humandiff_training.wardrobe.anatomy import anatomy, skin_above
from humandiff_training.wardrobe.meshes import Mesh, skin_mesh
from humandiff_training.wardrobe.rays import Scene, unit
from humandiff_training.wardrobe.sewing import joined, tube

_AZIMUTHS = np.linspace(-180, 180, 96, endpoint=False)  # degrees from the middle of the forehead
_RINGS = 24


def beanie() -> Mesh:
    skull, outward = _skull({0: 9, 50: 7, 90: -1, 130: -18, 180: -25})
    gaps = np.interp(np.arange(_RINGS), (0, 1, 5, 6, _RINGS), (0.015, 0.02, 0.021, 0.016, 0.03))
    knit = skull + gaps[:, None, None] * outward
    return joined(tube(knit[6:], _head()), tube(knit[:7], _head(), 0.7))


def cap() -> Mesh:
    skull, outward = _skull({0: 9, 50: 7, 90: 1, 130: -8, 180: -12})
    crown = skull + 0.017 * outward
    front = np.abs(_AZIMUTHS) < 70
    root, across = crown[0, front], _AZIMUTHS[front, None] / 70
    tip = root + np.sqrt(1 - across**2) * np.array([0, -0.07, -0.008]) - across**2 * np.array([0, 0, 0.008])
    # Each row goes out along the top of the peak and back beneath it.
    top = np.stack([root + share * (tip - root) for share in np.linspace(0, 1, 5)], 1)
    peak = np.concatenate([top, top[:, ::-1]], 1)
    return joined(tube(crown, _head()), tube(peak, _head(), 0.8))


def shaved_head() -> Mesh:
    hairline = {0: 19, 30: 20, 42: 17, 52: 0, 66: -14, 76: -24, 84: -10, 106: -10, 122: -32, 145: -46, 180: -48}
    skull, outward = _skull(hairline)
    return tube(skull + 0.0045 * outward, _head())


def _head() -> np.ndarray:
    return skin_above(anatomy().head - 0.03)


def _skull(rim: dict[int, int]) -> tuple[np.ndarray, np.ndarray]:  # [R, A, 3] twice
    """Rings of the scalp, from the `rim`'s elevation at each azimuth up to the crown, and the way out from each."""
    centre = anatomy().left_eye * [0, 1, 1] + [0, 0.07, 0.028]
    lowest = np.interp(np.abs(_AZIMUTHS), list(rim), list(rim.values()))
    up, around = np.radians(np.linspace(lowest, 90, _RINGS)), np.radians(_AZIMUTHS)
    outward = unit(np.stack([np.cos(up) * np.sin(around), -np.cos(up) * np.cos(around), np.sin(up)], -1))
    rays = outward.reshape(-1, 3)
    radii = Scene([skin_mesh(np.ones((1, 1, 4)))]).distances(np.broadcast_to(centre, rays.shape), rays)
    return centre + radii.reshape(_RINGS, -1, 1) * outward, outward
