"""Skin weights that keep cloth and hair from tearing."""

import numpy as np
from scipy.spatial import KDTree

from humandiff.skeleton import JOINT, JOINT_NAMES
from humandiff_training.wardrobe.anatomy import anatomy
from humandiff_training.wardrobe.samples import smoothstep

_STRIDE = 0.75  # metres that the legs part, for each metre below the hips, in a long step


def smoothed_weights(points: np.ndarray, normals: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`weights` [G, 31] without steps between neighbours, and how much each still differs from them [G].

    Neighbours must face the same way, or a sleeve would stick to the side of the shirt.
    """
    places = np.column_stack([points, 0.02 * normals])
    neighbours = KDTree(places).query(places, 9)[1]
    for _ in range(4):
        weights = weights[neighbours].mean(1)
    return weights, np.abs(weights[neighbours] - weights[:, None]).sum(2).mean(1) / 2


def hair_weights(points: np.ndarray) -> np.ndarray:  # [G, 3] -> [G, 31]
    """The head carries the roots, and the chest whatever reaches the shoulders."""
    weights = np.zeros((len(points), len(JOINT_NAMES)))
    hanging = smoothstep(anatomy().head, anatomy().neck - 0.1, points[:, 2])
    weights[:, JOINT["Head"]], weights[:, JOINT["Spine1"]] = 1 - hanging, hanging
    return weights


def skirt_weights(points: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """Below the hips, replace `fitted` [G, 31] with weights that pass from leg to leg smoothly around the skirt."""
    body = anatomy()
    x, y, z = points.T
    left = 0.5 + 0.5 * np.sin(np.pi / 2 * x / np.hypot(x, y + 0.02).clip(1e-6))
    shins = 0.75 * smoothstep(body.knee + 0.05, body.knee - 0.25, z)
    legs = np.zeros_like(fitted)
    for side, share in (("Left", left), ("Right", 1 - left)):
        legs[:, JOINT[f"{side}UpLeg"]], legs[:, JOINT[f"{side}Leg"]] = share * (1 - shins), share * shins
    free = smoothstep(body.hip + 0.02, body.crotch - 0.05, z)[:, None]
    return (1 - free) * fitted + free * legs


def skirt_stretch(points: np.ndarray) -> np.ndarray:  # [G]
    """The gap that a long step opens between neighbouring Gaussians, as a share of their spacing."""
    x, y, z = points.T
    radii = np.hypot(x, y + 0.02).clip(0.1)
    # The derivative of the left leg's share around the skirt: greatest at the front and back, and nil at the sides.
    slopes = np.pi / 4 * np.cos(np.pi / 2 * x / radii) * np.abs(y + 0.02) / radii**2
    return slopes * _STRIDE * np.clip(anatomy().hip - z, 0, 0.6)
