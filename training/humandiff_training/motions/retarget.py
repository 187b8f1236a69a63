"""Carry a recording from its actor's skeleton to the reference skeleton.

Limbs copy the direction of the actor's bones and the plane in which they bend. The spine, head and feet copy their
rotation away from the T-pose, because the two skeletons place those joints differently inside the same flesh.
"""

import roma
import torch
from torch import Tensor
from torch.nn.functional import normalize

from humandiff.rigged.footlock import detect_contacts, ground, sole_points
from humandiff.rigged.motion_features import DRIVERS, MOVING_JOINTS
from humandiff.rigged.poses import ANKLES, THIGHS, UP, Poses, leg_length, rotate, smooth, swing, swing_vectors
from humandiff.rotations import matrices_from_axes
from humandiff.skeleton import JOINT
from humandiff_training.motions.arms import clear_arms
from humandiff_training.motions.bvh import Recording

_LEFT, _FORWARD = torch.tensor([1.0, 0.0, 0.0]), torch.tensor([0.0, -1.0, 0.0])
_WRIST_BEND_LIMIT = 0.7  # radians; captured wrists are noisy, and a few flap far past what a wrist can do
_STRAIGHT_KNEE, _LARGEST_KNEE_BIAS = 0.08, 0.3  # radians
_FOREARM_TWIST_SHARE = 0.5  # of the hand's twist, or the skin pinches at the wrist


def retarget(recording: Recording, rest_joints: Tensor) -> Poses:
    """The recording's frames after its T-pose, standing on the floor."""
    t_pose = Poses(recording.poses.rotations[:1], recording.poses.root_positions[:1])
    actor_joints = t_pose.positions(recording.rest_joints)[0]
    actor = recording.poses.rotations[1:] @ t_pose.rotations.mT  # [T, J, 3, 3], away from the T-pose

    rotations = actor.clone()
    for side, outwards in (("Left", 1.0), ("Right", -1.0)):
        _copy_leg(rotations, side, actor_joints, rest_joints)
        _copy_arm(rotations, side, outwards, actor_joints, rest_joints)
        _straighten_knee(rotations, side, rest_joints)
    _level_head(rotations)
    rotations = rotations[:, MOVING_JOINTS][:, DRIVERS]

    # The point between the hip joints follows the actor's: the roots lie at different heights over it.
    scale = leg_length(rest_joints) / leg_length(actor_joints)
    hips = Poses(recording.poses.rotations[1:], recording.poses.root_positions[1:]).positions(recording.rest_joints)
    root_offsets = rotate(rotations[:, 0], rest_joints[0] - rest_joints[THIGHS].mean(0))
    poses = Poses(rotations, hips[:, THIGHS].mean(1) * scale + root_offsets)
    return clear_arms(_stand(poses, rest_joints), rest_joints)


def _bone(joints: Tensor, start: int) -> Tensor:
    """Along a limb, each joint's child is the next joint."""
    return normalize(joints[start + 1] - joints[start], dim=-1)


def _align(direction: Tensor, across: Tensor, to_direction: Tensor, to_across: Tensor) -> Tensor:
    return matrices_from_axes(to_direction, to_across) @ matrices_from_axes(direction, across).mT


def _copy_leg(rotations: Tensor, side: str, actor_joints: Tensor, rest_joints: Tensor) -> None:
    for joint in (JOINT[f"{side}UpLeg"], JOINT[f"{side}Leg"]):
        rotations[:, joint] @= _align(_bone(rest_joints, joint), _LEFT, _bone(actor_joints, joint), _LEFT)


def _straighten_knee(rotations: Tensor, side: str, rest_joints: Tensor) -> None:
    """Many captured knees never come within 15° of straight, which makes a standing figure look half seated."""
    thigh, shin = JOINT[f"{side}UpLeg"], JOINT[f"{side}Leg"]
    thighs, shins = (rotate(rotations[:, joint], _bone(rest_joints, joint)) for joint in (thigh, shin))
    bends = swing_vectors(thighs, shins)
    angles = bends.norm(dim=-1, keepdim=True)
    bias = (angles.quantile(0.02) - _STRAIGHT_KNEE).clamp(0, _LARGEST_KNEE_BIAS)
    excess = normalize(bends, dim=-1) * torch.minimum(bias * (1 - angles / 1.6).clamp_min(0), angles)
    rotations[:, thigh] = roma.rotvec_to_rotmat(excess / 2) @ rotations[:, thigh]
    rotations[:, shin] = roma.rotvec_to_rotmat(-excess / 2) @ rotations[:, shin]


def _level_head(rotations: Tensor) -> None:
    """A marker headband sits differently on each actor, so that some seem to stare at the sky throughout."""
    upright = rotations[:, JOINT["Spine1"], 2, 2] > 0.9
    if upright.sum() < len(upright) / 4:
        return
    tilt = swing_vectors(UP, rotations[upright, JOINT["Head"], 2].median(0).values).clamp(-0.5, 0.5)
    tilt *= torch.tensor([0.9 if tilt[0] > 0 else 0.5, 0.7, 0.0])  # looking down is more often meant
    for name, share in (("Neck", 0.2), ("Neck1", 0.7), ("Head", 1.0)):
        rotations[:, JOINT[name]] @= roma.rotvec_to_rotmat(share * tilt)


def _copy_arm(rotations: Tensor, side: str, outwards: float, actor_joints: Tensor, rest_joints: Tensor) -> None:
    collar, arm, forearm, hand, palm = (
        JOINT[side + name] for name in ("Shoulder", "Arm", "ForeArm", "Hand", "FingerBase")
    )
    actor_arm, actor_forearm = _bone(actor_joints, arm), _bone(actor_joints, forearm)
    rest_arm, rest_forearm = _bone(rest_joints, arm), _bone(rest_joints, forearm)

    # Each source has its own elbow hinge, so it is read from the motion. The guess serves an arm that never bends.
    forearms = rotate(rotations[:, arm].mT @ rotations[:, forearm], actor_forearm)
    hinge = torch.linalg.cross(actor_arm, forearms.mean(0) + 0.02 * _FORWARD)
    rest_hinge = torch.linalg.cross(rest_arm, rest_forearm)
    upper = rotations[:, arm] @ _align(rest_arm, rest_hinge, actor_arm, hinge)
    lower = upper @ swing(rest_forearm, rotate(upper.mT @ rotations[:, forearm], actor_forearm))

    # The thumb points forward in the T-pose, and at rest it is turned in from the elbow's plane.
    thumb = 0.7 * _LEFT * -outwards + 0.7 * UP
    wrist = lower.mT @ rotations[:, palm] @ _align(rest_forearm, thumb, actor_forearm, _FORWARD)
    bends = swing_vectors(rest_forearm, rotate(wrist, rest_forearm))
    twists = roma.rotmat_to_rotvec(roma.rotvec_to_rotmat(-bends) @ wrist) @ rest_forearm
    twists = torch.atan2(smooth(twists.sin(), 1), smooth(twists.cos(), 1))
    # Past a wrist's range the twist eases back to none, so that it is continuous where the angle wraps around.
    twists = smooth(twists * ((torch.pi - twists.abs()) / 1.2).clamp_max(1), 1)[:, None] * rest_forearm
    angles = bends.norm(dim=-1, keepdim=True)
    bends = smooth(normalize(bends, dim=-1) * _WRIST_BEND_LIMIT * torch.tanh(0.8 * angles / _WRIST_BEND_LIMIT), 1)

    rotations[:, arm] = upper
    rotations[:, forearm] = lower @ roma.rotvec_to_rotmat(_FOREARM_TWIST_SHARE * twists)
    rotations[:, hand] = lower @ roma.rotvec_to_rotmat(bends) @ roma.rotvec_to_rotmat(twists)

    # Collar bones were not captured. They rise with the arm, as real ones do, or a raised arm crushes the shoulder.
    chest = rotations[:, JOINT["Spine1"]]
    raised = rotate(chest.mT @ upper, rest_arm)[:, 2]
    shrugs = 0.55 * ((raised + 1) / 2).clamp_min(0) ** 1.5 - 0.1
    rotations[:, collar] = chest @ roma.rotvec_to_rotmat(outwards * shrugs[:, None] * _FORWARD)


def _stand(poses: Poses, rest_joints: Tensor) -> Poses:
    """Level the feet and find the floor, from the frames in which the actor stands on a foot."""
    planted = detect_contacts(sole_points(poses, rest_joints), height=0.1, speed=0.25).all(-1)  # [T, 2]
    rotations = poses.rotations.clone()
    for side, ankle in enumerate(ANKLES):
        ups = rotations[planted[:, side], ankle, 2]  # the world's up, as the foot sees it
        ups = ups[ups[:, 2] > 0.85]
        if len(ups) >= 3:
            rotations[:, ankle : ankle + 2] @= swing(UP, ups.median(0).values)
    poses = Poses(rotations, poses.root_positions)
    points = sole_points(poses, rest_joints)
    return ground(poses, detect_contacts(points, height=0.08, speed=0.6), rest_joints)
