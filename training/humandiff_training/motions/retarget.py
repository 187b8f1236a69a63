"""Carry a recording from its actor's skeleton to the reference skeleton, and mend what the capture got wrong.

A user's own motion is copied faithfully, by `humandiff.retargeting`. Takes are there to be learnt from, so each file's
marker bias is taken out of the knees, the head and the wrists, which needs the known skeleton and its T-pose.
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from humandiff.retargeting.bones import (
    FORWARD,
    LEFT,
    align,
    bone,
    hang_from_hips,
    hinged,
    join_wrist,
    shrug,
    split_wrist,
)
from humandiff.retargeting.footing import stand
from humandiff.rigged.poses import THIGHS, UP, Poses, leg_length, rotate, smooth, swing_vectors
from humandiff.rotations import rotvecs_to_matrices
from humandiff.skeleton import JOINT
from humandiff_training.motions.arms import clear_arms
from humandiff_training.motions.bvh import Recording

_WRIST_BEND_LIMIT = 0.7  # radians; captured wrists are noisy, and a few flap far past what a wrist can do
_STRAIGHT_KNEE, _LARGEST_KNEE_BIAS = 0.08, 0.3  # radians


def retarget(recording: Recording, rest_joints: Tensor) -> Poses:
    """The recording's frames after its T-pose, standing on the floor."""
    actor_joints = recording.positions[0]
    rotations = recording.rotations[1:] @ recording.rotations[0].mT  # [T, J, 3, 3], away from the T-pose
    for side, outwards in (("Left", 1.0), ("Right", -1.0)):
        _copy_leg(rotations, side, actor_joints, rest_joints)
        _copy_arm(rotations, side, outwards, actor_joints, rest_joints)
        _straighten_knee(rotations, side, rest_joints)
    _level_head(rotations)

    hips = recording.positions[1:, THIGHS].mean(1) * (leg_length(rest_joints) / leg_length(actor_joints))
    return clear_arms(stand(hang_from_hips(rotations, hips, rest_joints), rest_joints), rest_joints)


def _copy_leg(rotations: Tensor, side: str, actor_joints: Tensor, rest_joints: Tensor) -> None:
    for joint in (JOINT[f"{side}UpLeg"], JOINT[f"{side}Leg"]):
        rotations[:, joint] @= align(bone(rest_joints, joint), LEFT, bone(actor_joints, joint), LEFT)


def _straighten_knee(rotations: Tensor, side: str, rest_joints: Tensor) -> None:
    """Many captured knees never come within 15° of straight, which makes a standing figure look half seated."""
    thigh, shin = JOINT[f"{side}UpLeg"], JOINT[f"{side}Leg"]
    thighs, shins = (rotate(rotations[:, joint], bone(rest_joints, joint)) for joint in (thigh, shin))
    bends = swing_vectors(thighs, shins)
    angles = bends.norm(dim=-1, keepdim=True)
    bias = (angles.quantile(0.02) - _STRAIGHT_KNEE).clamp(0, _LARGEST_KNEE_BIAS)
    excess = normalize(bends, dim=-1) * torch.minimum(bias * (1 - angles / 1.6).clamp_min(0), angles)
    rotations[:, thigh] = rotvecs_to_matrices(excess / 2) @ rotations[:, thigh]
    rotations[:, shin] = rotvecs_to_matrices(-excess / 2) @ rotations[:, shin]


def _level_head(rotations: Tensor) -> None:
    """A marker headband sits differently on each actor, so that some seem to stare at the sky throughout."""
    upright = rotations[:, JOINT["Spine1"], 2, 2] > 0.9
    if upright.sum() < len(upright) / 4:
        return
    tilt = swing_vectors(UP, rotations[upright, JOINT["Head"], 2].median(0).values).clamp(-0.5, 0.5)
    tilt *= torch.tensor([0.9 if tilt[0] > 0 else 0.5, 0.7, 0.0])  # looking down is more often meant
    for name, share in (("Neck", 0.2), ("Neck1", 0.7), ("Head", 1.0)):
        rotations[:, JOINT[name]] @= rotvecs_to_matrices(share * tilt)


def _copy_arm(rotations: Tensor, side: str, outwards: float, actor_joints: Tensor, rest_joints: Tensor) -> None:
    collar, arm, forearm, hand, palm = (
        JOINT[side + name] for name in ("Shoulder", "Arm", "ForeArm", "Hand", "FingerBase")
    )
    actor_arm, actor_forearm = bone(actor_joints, arm), bone(actor_joints, forearm)
    rest_arm, rest_forearm = bone(rest_joints, arm), bone(rest_joints, forearm)

    # Each source has its own elbow hinge, so it is read from the motion. The guess serves an arm that never bends.
    forearms = rotate(rotations[:, arm].mT @ rotations[:, forearm], actor_forearm)
    hinge = torch.linalg.cross(actor_arm, forearms.mean(0) + 0.02 * FORWARD)
    rest_hinge = torch.linalg.cross(rest_arm, rest_forearm)
    upper = rotations[:, arm] @ align(rest_arm, rest_hinge, actor_arm, hinge)
    lower = hinged(upper, rest_forearm, rotate(rotations[:, forearm], actor_forearm))

    # The thumb points forward in the T-pose, and at rest it is turned in from the elbow's plane.
    thumb = 0.7 * LEFT * -outwards + 0.7 * UP
    wrist = lower.mT @ rotations[:, palm] @ align(rest_forearm, thumb, actor_forearm, FORWARD)
    bends, twists = split_wrist(wrist, rest_forearm)
    angles = bends.norm(dim=-1, keepdim=True)
    bends = smooth(normalize(bends, dim=-1) * _WRIST_BEND_LIMIT * torch.tanh(0.8 * angles / _WRIST_BEND_LIMIT), 1)

    rotations[:, arm] = upper
    rotations[:, forearm], rotations[:, hand] = join_wrist(lower, bends, twists)
    chest = rotations[:, JOINT["Spine1"]]
    rotations[:, collar] = chest @ shrug(rotate(chest.mT @ upper, rest_arm), outwards)  # collars were not captured
