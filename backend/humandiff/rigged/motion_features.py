"""What the motion denoiser sees of a frame: the same numbers wherever the figure is, and whatever its size.

Rotations are global within the heading frame, not relative to their parents, so joint positions are linear in them and
an error in the spine does not swing the arms.
"""

import numpy as np
import torch
from torch import Tensor

from humandiff.rigged.poses import Poses, leg_length, rotate, smooth, steps, yaw_matrices
from humandiff.rotations import matrices_from_axes
from humandiff.skeleton import JOINT_NAMES, PARENTS

# The other joints keep their rest rotation relative to their parent. Toes bend in `footlock`.
_RIGID = ("HipJoint", "ToeBase", "FingerBase", "Index1", "Thumb")
MOVING_JOINTS = [joint for joint, name in enumerate(JOINT_NAMES) if not name.endswith(_RIGID)]

VELOCITY = slice(0, 2)  # of the root along the floor, to the next frame, in leg lengths
YAW_RATE = slice(2, 3)  # radians to the next frame
HEIGHT = slice(3, 4)  # of the root over its rest height, in leg lengths
CONTACTS = slice(4, 8)  # 0 or 1: left heel, left toe, right heel, right toe
AXES = slice(8, 8 + 6 * len(MOVING_JOINTS))  # each moving joint's X and Z axis
FEATURES = AXES.stop
RATES = slice(VELOCITY.start, YAW_RATE.stop)


def _driver(joint: int) -> int:
    return MOVING_JOINTS.index(joint) if joint in MOVING_JOINTS else _driver(PARENTS[joint])


DRIVERS = [_driver(joint) for joint in range(len(PARENTS))]  # for each joint, the moving joint that turns it


def headings(hips: Tensor) -> Tensor:  # [T, 3, 3] -> [T], radians, unwrapped
    """Where the figure faces, without the sway of each step."""
    # This vector shrinks to nothing as the hips turn upside down, so a flip takes its heading from nearby frames.
    facing = smooth(torch.stack([hips[:, 0, 0] + hips[:, 1, 1], hips[:, 1, 0] - hips[:, 0, 1]], dim=-1), 3)
    return smooth(torch.from_numpy(np.unwrap(torch.atan2(facing[:, 1], facing[:, 0]).numpy())), 4)


def encode(
    poses: Poses,
    contacts: Tensor,  # [T, 2, 2]
    rest_joints: Tensor,  # [J, 3], metres
    heading: Tensor | None = None,  # [T], radians; by default the hips'. Any choice decodes to the same motion
) -> Tensor:  # [T, FEATURES]
    leg = leg_length(rest_joints)
    heading = headings(poses.rotations[:, 0]) if heading is None else heading
    to_heading = yaw_matrices(-heading)
    rotations = to_heading[:, None] @ poses.rotations[:, MOVING_JOINTS]
    parts = [
        rotate(to_heading, steps(poses.root_positions))[:, :2] / leg,
        steps(heading)[:, None],
        (poses.root_positions[:, 2:] - rest_joints[0, 2]) / leg,
        contacts.flatten(1).float(),
        torch.cat([rotations[..., 0], rotations[..., 2]], dim=-1).flatten(1),
    ]
    return torch.cat(parts, dim=-1)


def moving_rotations(features: Tensor) -> Tensor:  # [..., FEATURES] -> [..., M, 3, 3], in the heading frame
    x_axes, z_axes = features[..., AXES].unflatten(-1, (-1, 2, 3)).unbind(-2)
    z, x, y = matrices_from_axes(z_axes, x_axes).unbind(-1)
    return torch.stack([x, y, z], dim=-1)


def decode(features: Tensor, rest_joints: Tensor) -> tuple[Poses, Tensor]:  # [T, FEATURES] -> poses, contacts [T, 2, 2]
    """The poses start over the origin, facing −Y."""
    leg = leg_length(rest_joints)
    from_heading = yaw_matrices(accumulate(features[:, YAW_RATE])[:, 0])
    travel = accumulate(rotate(from_heading[:, :2, :2], features[:, VELOCITY]))
    root_positions = torch.cat([travel * leg, features[:, HEIGHT] * leg + rest_joints[0, 2]], dim=-1)
    rotations = from_heading[:, None] @ moving_rotations(features)
    return Poses(rotations[:, DRIVERS], root_positions), features[:, CONTACTS].unflatten(-1, (2, 2)) > 0.5


def poses_and_changes(features: Tensor) -> tuple[Tensor, Tensor]:  # [T, FEATURES] -> [T, S] twice
    poses = torch.cat([moving_rotations(features).flatten(1), 8 * features[:, HEIGHT]], dim=-1)
    return poses, torch.gradient(smooth(poses, 0.8), dim=0)[0]


def states(features: Tensor) -> Tensor:  # [T, FEATURES] -> [T, S]
    """Frames that are near each other here look and move alike, so that one can follow on from the other."""
    poses, changes = poses_and_changes(features)
    rates = smooth(torch.cat([40 * features[:, VELOCITY], 10 * features[:, YAW_RATE]], dim=-1), 1.5)
    return torch.cat([poses, 4 * changes, rates, 0.3 * features[:, CONTACTS]], dim=-1)


def accumulate(rates: Tensor) -> Tensor:
    return rates.cumsum(0) - rates
