"""From motion features to a motion on a given body and floor, and the edits that place it."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from humandiff.rigged.footlock import detect_contacts, lock_feet, sole_points
from humandiff.rigged.motion_features import CONTACTS, YAW_RATE, decode, encode
from humandiff.rigged.poses import ANKLES, UP, Poses, ease, rotate, smooth, steps, turn_between, yaw_matrices
from humandiff.rotations import make_continuous
from humandiff.skinning import Motion

_SETTLING = 12  # frames over which a take leaves the exact pose that it starts from
_SWAY_SECONDS = 0.5  # what the hips do more quickly than this is not travel


def features_to_poses(features: Tensor, rest_joints: Tensor) -> Poses:  # [T, FEATURES], [J, 3]
    """With the feet locked. They start at the origin, facing −Y."""
    return at_origin(lock_feet(*decode(without_spin(features, rest_joints), rest_joints), rest_joints))


def features_to_motion(features: Tensor, rest_joints: Tensor) -> Motion:
    return features_to_poses(features, rest_joints).to_motion()


def poses_to_features(poses: Poses, rest_joints: Tensor) -> Tensor:  # [T, FEATURES]
    return encode(poses, detect_contacts(sole_points(poses, rest_joints)), rest_joints)


def at_origin(poses: Poses) -> Poses:
    return poses.moved(-poses.root_positions[0] * (1 - UP))


def turned(poses: Poses, angles: Tensor) -> Poses:  # angles: [T] or [], radians
    """Each frame, and the step that leaves it, turned about the vertical."""
    turns = yaw_matrices(angles.expand(len(poses.rotations)))
    moves = rotate(turns, steps(poses.root_positions))
    return Poses(turns[:, None] @ poses.rotations, poses.root_positions[0] + moves.cumsum(0) - moves)


def without_spin(features: Tensor, rest_joints: Tensor) -> Tensor:
    """The least bias in the yaw rate adds up, and would turn a standing figure as if on a turntable."""
    across = decode(features, rest_joints)[0].rotations[:, ANKLES, :, 0]  # [T, 2, 3], each foot's X axis
    spins = torch.linalg.cross(across, steps(across))[..., 2]
    # Feet that turn together are that bias, where one foot turning alone is a pivot.
    shared = spins.gather(1, spins.abs().argmin(1, keepdim=True)) * (features[:, CONTACTS] > 0.5).all(1, keepdim=True)
    features = features.clone()
    features[:, YAW_RATE] -= smooth(shared, 4)
    return features


def going_on_from(poses: Poses, start: Motion) -> Motion:
    """`poses`, moved and turned so that they begin in exactly the last pose of `start`."""
    last = Motion(normalize(start.rotations[-1:], dim=-1), start.root_positions[-1:])
    poses = turned(poses, turn_between(poses.rotations[0, 0], Poses.from_motion(last).rotations[0, 0]))
    motion = poses.moved((last.root_positions[0] - poses.root_positions[0]) * (1 - UP)).to_motion()
    shares = torch.cat([torch.ones(1), ease(_SETTLING).flip(0), torch.zeros(len(motion))])[: len(motion)]
    return bent_towards(motion, 0, last, shares)


def bent_towards(motion: Motion, frame: int, pose: Motion, shares: Tensor) -> Motion:  # shares: [T]
    """Add to each frame its share of the small difference between `motion`'s `frame` and the one frame of `pose`."""
    there = motion.rotations[frame]
    wanted = make_continuous(torch.stack([there, pose.rotations[0]]))[1]
    rotations = normalize(motion.rotations + shares[:, None, None] * (wanted - there), dim=-1)
    offset = pose.root_positions[0] - motion.root_positions[frame]
    return Motion(rotations, motion.root_positions + shares[:, None] * offset)


def without_travel(motion: Motion, fps: float, cycle_travel: Tensor | None = None) -> Motion:
    """On the spot where it starts, as on a treadmill. The hips keep their sway. A loop gives its travel, [3] metres."""
    path, reach = motion.root_positions * (1 - UP), round(4 * _SWAY_SECONDS * fps) + 1
    frames = torch.arange(-reach, len(path) + reach)
    if cycle_travel is None:  # carried on past both ends, or a figure that starts at a run would lurch
        ends = frames.clamp(0, len(path) - 1)
        extended = 2 * path[ends] - path[(2 * ends - frames).clamp(0, len(path) - 1)]
    else:
        extended = path[frames % len(path)] + (frames // len(path))[:, None] * cycle_travel
    travel = smooth(extended, _SWAY_SECONDS * fps / 2)[reach:-reach]
    return Motion(motion.rotations, motion.root_positions - travel + travel[0])
