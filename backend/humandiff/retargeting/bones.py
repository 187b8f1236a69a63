"""Pose single bones of the figure after an actor's. The data set's takes and a user's motion both go through these."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from humandiff.rigged.motion_features import DRIVERS, MOVING_JOINTS
from humandiff.rigged.poses import THIGHS, Poses, rotate, smooth, swing, swing_vectors
from humandiff.rotations import matrices_from_axes, matrices_to_quats, rotvecs_to_matrices

LEFT, FORWARD = torch.tensor([1.0, 0.0, 0.0]), torch.tensor([0.0, -1.0, 0.0])
_FOREARM_TWIST_SHARE = 0.5  # of the hand's twist, or the skin pinches at the wrist


def bone(joints: Tensor, start: int) -> Tensor:  # [J, 3] -> [3], of length 1
    """Along a limb, each joint's child is the next joint."""
    return normalize(joints[start + 1] - joints[start], dim=-1)


def align(direction: Tensor, across: Tensor, to_direction: Tensor, to_across: Tensor) -> Tensor:  # -> [..., 3, 3]
    return matrices_from_axes(to_direction, to_across) @ matrices_from_axes(direction, across).mT


def hinged(upper: Tensor, rest_direction: Tensor, directions: Tensor) -> Tensor:  # [T, 3, 3], [3], [T, 3] -> [T, 3, 3]
    """The lower bone of a limb, pointing along `directions` with no twist against the upper one."""
    return upper @ swing(rest_direction, rotate(upper.mT, directions))


def eased(angles: Tensor) -> Tensor:  # radians, within ±π
    """Past a joint's range a twist eases back to none, so that it is continuous where the angle wraps around."""
    return angles * ((torch.pi - angles.abs()) / 1.2).clamp_max(1)


def split_wrist(wrists: Tensor, rest_forearm: Tensor) -> tuple[Tensor, Tensor]:  # [T, 3, 3], [3] -> [T, 3] twice
    """The hand's rotation against the forearm, as the rotation vectors of a bend and of a twist."""
    quats = matrices_to_quats(wrists)
    twists = 2 * torch.atan2(quats[:, 1:] @ rest_forearm, quats[:, 0])
    twists = torch.atan2(smooth(twists.sin(), 1), smooth(twists.cos(), 1))
    return swing_vectors(rest_forearm, rotate(wrists, rest_forearm)), smooth(eased(twists), 1)[:, None] * rest_forearm


def join_wrist(lower: Tensor, bends: Tensor, twists: Tensor) -> tuple[Tensor, Tensor]:  # -> forearm, hand: [T, 3, 3]
    forearm = lower @ rotvecs_to_matrices(_FOREARM_TWIST_SHARE * twists)
    return forearm, lower @ rotvecs_to_matrices(bends) @ rotvecs_to_matrices(twists)


def shrug(arms: Tensor, outwards: float) -> Tensor:  # [..., 3], directions as the chest sees them -> [..., 3, 3]
    """A collar bone that rises with the arm, as a real one does. Without it a raised arm crushes the shoulder."""
    angles = 0.55 * ((arms[..., 2:] + 1) / 2).clamp_min(0) ** 1.5 - 0.1
    return rotvecs_to_matrices(outwards * angles * FORWARD)


def hang_from_hips(rotations: Tensor, hips: Tensor, rest_joints: Tensor) -> Poses:  # [T, J, 3, 3], [T, 3]
    """The point between the hip joints follows the actor's: roots lie at different heights over it."""
    rotations = rotations[:, [MOVING_JOINTS[driver] for driver in DRIVERS]]
    return Poses(rotations, hips + rotate(rotations[:, 0], rest_joints[0] - rest_joints[THIGHS].mean(0)))
