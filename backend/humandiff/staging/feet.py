"""Moving a body and its two feet separately, with the legs bending in between."""

from torch import Tensor

from humandiff.rigged.footlock import reach_with_legs
from humandiff.rigged.poses import ANKLES, THIGHS, TOES, UP, Poses, envelope, leg_length, rotate
from humandiff.skinning import Skinning

_LONGEST_REACH, _DEEPEST_SINKING = 0.98, 0.15  # of the leg's length
_SINKING_FRAMES = 8


def place_feet(
    poses: Poses,
    toes: Tensor,  # [T, 2, 3], metres: where the toe joints are to be
    rest_joints: Tensor,  # [J, 3], metres
) -> Poses:
    """The feet keep their rotations, and the hips sink where a leg would be too short."""
    ankles = toes - rotate(poses.rotations[:, ANKLES], rest_joints[TOES] - rest_joints[ANKLES])
    positions, leg = poses.positions(rest_joints), leg_length(rest_joints)
    reaches = (positions[:, ANKLES] - positions[:, THIGHS]).norm(dim=-1).clamp_min(_LONGEST_REACH * leg)
    spans = positions[:, THIGHS] - ankles
    highest = (reaches**2 - spans[..., :2].square().sum(-1)).clamp_min(0).sqrt()
    sinking = (spans[..., 2] - highest).amax(1).clamp(0, _DEEPEST_SINKING * leg)
    poses = poses.moved(-envelope(sinking, _SINKING_FRAMES)[:, None] * UP)
    # Each pass stops short of straightening a knee.
    return reach_with_legs(reach_with_legs(poses, ankles, rest_joints), ankles, rest_joints)


def in_footsteps(original: Skinning, rest_joints: Tensor) -> Poses:
    """The same performance by another body, which treads where the first one did, on ground of any height."""
    poses, toes = Poses.from_motion(original.motion), original.joint_positions[:, TOES]
    growth = (rest_joints - original.rig.rest_joints)[:, 2]
    standing = original.rig.rest_joints[0, 2] - original.rig.rest_joints[TOES, 2].mean()
    uprightness = ((poses.root_positions[:, 2] - toes[..., 2].amin(1)) / standing).clamp(0, 1)
    lifted = poses.moved(growth[0] * uprightness[:, None] * UP)
    return place_feet(lifted, toes + growth[TOES, None] * UP, rest_joints)
