"""Skin weights that keep cloth and hair from tearing."""

import numpy as np
from scipy.spatial import KDTree

from humandiff.skeleton import JOINT
from humandiff_training.wardrobe.anatomy import anatomy, armpit_distances, trunk_skin
from humandiff_training.wardrobe.body import reference_body
from humandiff_training.wardrobe.samples import smoothstep
from humandiff_training.wardrobe.sewing import skin_binding

_ARMPIT_ROUNDS = 30
_THIGH_FRONT = 0.12  # metres before the hips
_STRIDE = 0.75  # metres that the legs part, for each metre below the hips, in a long step


def smoothed_weights(points: np.ndarray, normals: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`weights` [G, 31] without steps between neighbours, and how fast they still change, for each metre [G].

    Neighbours must face the same way, or a sleeve would stick to the side of the shirt.
    """
    places = np.column_stack([points, 0.02 * normals])
    distances, neighbours = KDTree(places).query(places, 9)
    for _ in range(4):
        weights = weights[neighbours].mean(1)
    # A raised arm stretches its armpit threefold, unless the side and the sleeve give too.
    near = smoothstep(0.16, 0.07, armpit_distances(points))
    rows = np.flatnonzero(near)
    for _ in range(_ARMPIT_ROUNDS):
        weights[rows] += near[rows, None] * (weights[neighbours[rows]].mean(1) - weights[rows])
    return weights, np.abs(weights[neighbours] - weights[:, None]).sum((1, 2)) / 2 / distances.sum(1)


def hanging(points: np.ndarray) -> np.ndarray:  # [G, 3] -> [G, 1]
    """How far hair has passed from the head to the trunk that it lies on."""
    return smoothstep(anatomy().head + 0.02, anatomy().neck - 0.04, points[:, 2:])


def hair_weights(points: np.ndarray, hangs: bool) -> np.ndarray:  # [G, 3] -> [G, 31]
    """The head carries the roots. Hair that `hangs` moves with the skin beneath it, and so cannot sink into it."""
    lying = hanging(points) * hangs
    weights = lying * (skin_binding(points, trunk_skin(), 48) @ reference_body().weights)
    weights[:, [JOINT["Head"]]] += 1 - lying
    return weights


def skirt_weights(points: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """Below the hips, replace `fitted` [G, 31] with weights that pass from leg to leg smoothly around the skirt."""
    body = anatomy()
    (_, y, z), left = points.T, _left_share(points)
    # On someone seated, the front sags onto the thighs and falls over the knees, where it would stand like a hoop.
    shins = 0.75 * smoothstep(body.knee + 0.05, body.knee - 0.25, z - 0.12 * smoothstep(0, -0.14, y))
    sag = (-y - _THIGH_FRONT).clip(0) / (body.hip - z - y).clip(0.1) * smoothstep(body.knee + 0.05, body.knee + 0.2, z)
    legs = np.zeros_like(fitted)
    for side, share in (("Left", left), ("Right", 1 - left)):
        legs[:, JOINT[f"{side}UpLeg"]], legs[:, JOINT[f"{side}Leg"]] = share * (1 - shins), share * shins
    legs *= 1 - sag[:, None]
    legs[:, JOINT["Hips"]] = sag
    free = smoothstep(body.hip + 0.06, body.crotch - 0.07, z)[:, None]
    return (1 - free) * fitted + free * legs


def skirt_stretch(points: np.ndarray) -> np.ndarray:  # [G]
    """The gap that a long step opens between neighbouring Gaussians, as a share of their spacing."""
    step = np.array([0.005, 0, 0])
    slopes = (stride_moves(points + step) - stride_moves(points - step)) / (2 * step[0])
    return np.hypot(1, slopes) - 1


def stride_moves(points: np.ndarray) -> np.ndarray:  # [G], metres
    """How far a long step carries each point of a skirt forwards."""
    return (_left_share(points) - 0.5) * _STRIDE * (anatomy().hip - points[:, 2]).clip(0)


def _left_share(points: np.ndarray) -> np.ndarray:
    """Nearly even from the outside of one leg to the outside of the other, so that all the cloth shares a stride."""
    legs = reference_body().joints[[JOINT[name] for name in ("LeftFoot", "LeftLeg", "LeftUpLeg")]]
    across = (points[:, 0] / (np.interp(points[:, 2], legs[:, 2], legs[:, 0]) + 0.06)).clip(-1, 1)
    return 0.5 + 0.5 * (1.15 * across - 0.15 * across**7)
