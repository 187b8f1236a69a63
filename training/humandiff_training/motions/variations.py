"""New motions from captured ones: retimed, steered, or with a gesture laid over them.

All of it works on motion features. The result's feet are not locked yet.
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from humandiff.rigged.motion_features import CONTACTS, RATES, VELOCITY, YAW_RATE, accumulate, decode, encode
from humandiff.rigged.poses import UP, Poses, leg_length, rotate, smooth, swing
from humandiff.skeleton import JOINT
from humandiff_training.motions.stance import standing_poses

_CHEST, _HEAD = JOINT["Spine1"], JOINT["Head"]
_NECK = slice(JOINT["Neck"], _HEAD + 1)
_RESTING = 0.2  # metres: a hand that stays this near to where it hangs takes no part in a gesture
_WRIST_AT_EAR = (-0.115, -0.045, -0.08)  # metres from the head joint, for the right hand
_ELBOW_AT_EAR = (-0.45, -0.35, -1.0)  # the direction in which it points


def play(frames: Tensor, rows: Tensor, fractions: Tensor, pace: Tensor | float) -> Tensor:  # -> [..., FEATURES]
    """`frames` [N, FEATURES] at `fractions` [...] past `rows` [...], from 1 to N − 3, played at `pace`."""
    t = fractions[..., None]
    # Catmull-Rom: linear interpolation would put a kink at every source frame.
    played = frames[rows - 1] * (-t * (1 - t) ** 2 / 2)
    played.addcmul_(frames[rows], 1 + t**2 * (1.5 * t - 2.5))
    played.addcmul_(frames[rows + 1], t * (0.5 + t * (2 - 1.5 * t)))
    played.addcmul_(frames[rows + 2], -(t**2) * (1 - t) / 2)
    played[..., RATES] *= pace
    played[..., CONTACTS].clamp_(0, 1)
    return played


def retimed(features: Tensor, pace: float) -> Tensor:  # [T, FEATURES] -> [about T / pace, FEATURES]
    times = torch.arange(1, len(features) - 3, pace)
    return play(features, times.long(), times.frac(), pace)


def steered(features: Tensor, radius: float, rest_joints: Tensor) -> Tensor:
    """Along a circle of `radius` metres: to the left if it is positive."""
    features = features.clone()
    features[:, YAW_RATE] += features[:, VELOCITY].norm(dim=-1).mean() * leg_length(rest_joints) / radius
    return features


def with_gesture(features: Tensor, gesture: Tensor, rest_joints: Tensor) -> Tensor:  # [T, FEATURES] each
    """The gesture's head and busy arms, on the chest of `features`. An idle arm goes on swinging, or resting."""
    frames = min(len(features), len(gesture))
    poses, upper = decode(features[:frames], rest_joints)[0], decode(gesture[:frames], rest_joints)[0]
    standing = standing_poses(rest_joints, 1)
    # They turn with the chest but do not lean with it, or a sitter would gesture at the floor.
    turn = poses.rotations[:, _CHEST] @ upper.rotations[:, _CHEST].mT
    carried = (swing(turn[..., 2], UP) @ turn)[:, None] @ upper.rotations
    rotations = poses.rotations.clone()
    rotations[:, _NECK] = carried[:, _NECK]
    raised = _hands_from_chest(upper, rest_joints) - _hands_from_chest(standing, rest_joints)
    distances = raised.norm(dim=-1).quantile(0.8, dim=0)
    for side, distance in zip(("Left", "Right"), distances, strict=True):
        if distance > max(_RESTING, 0.45 * distances.max()) or distance == distances.max():
            arm = slice(JOINT[f"{side}Shoulder"], JOINT[f"{side}HandIndex1"] + 2)
            rotations[:, arm] = carried[:, arm]
    return _with_rotations(features[:frames], rotations, rest_joints)


def with_phone(features: Tensor, rest_joints: Tensor, side: str) -> Tensor:  # [T, FEATURES] -> the same
    """The "Left" or "Right" hand holds a phone to the ear, wherever the head goes."""
    poses = decode(features, rest_joints)[0]
    arm, elbow, wrist = (JOINT[side + name] for name in ("Arm", "ForeArm", "Hand"))
    flip = torch.tensor([1.0 if side == "Right" else -1.0, 1.0, 1.0])
    rotations = poses.rotations.clone()
    rotations[:, arm - 1] = rotations[:, _CHEST]
    positions = Poses(rotations, poses.root_positions).positions(rest_joints)
    target = positions[:, _HEAD] + rotate(rotations[:, _HEAD], flip * torch.tensor(_WRIST_AT_EAR))
    reach = smooth(target - positions[:, arm], 1.5)
    rest_upper, rest_lower = rest_joints[elbow] - rest_joints[arm], rest_joints[wrist] - rest_joints[elbow]
    span, axes = reach.norm(dim=-1, keepdim=True), normalize(reach, dim=-1)
    along = (span**2 + rest_upper.square().sum() - rest_lower.square().sum()) / (2 * span)
    hint = rotate(rotations[:, _CHEST], flip * torch.tensor(_ELBOW_AT_EAR))
    outwards = normalize(hint - (hint * axes).sum(-1, keepdim=True) * axes, dim=-1)
    upper = along * axes + (rest_upper.square().sum() - along**2).clamp_min(0).sqrt() * outwards
    hinge, rest_hinge = torch.linalg.cross(upper, reach), torch.linalg.cross(rest_upper, rest_lower)
    rotations[:, arm] = _frames(upper, hinge) @ _frames(rest_upper, rest_hinge).T
    rotations[:, elbow : wrist + 1] = (_frames(reach - upper, hinge) @ _frames(rest_lower, rest_hinge).T)[:, None]
    return _with_rotations(features, rotations, rest_joints)


def _frames(along: Tensor, across: Tensor) -> Tensor:  # [..., 3] twice, square to each other -> [..., 3, 3]
    along, across = normalize(along, dim=-1), normalize(across, dim=-1)
    return torch.stack([along, across, torch.linalg.cross(along, across)], dim=-1)


def _hands_from_chest(poses: Poses, rest_joints: Tensor) -> Tensor:  # [T, 2, 3], metres
    positions = poses.positions(rest_joints)
    hands = positions[:, [JOINT["LeftHand"], JOINT["RightHand"]]] - positions[:, _CHEST, None]
    return rotate(poses.rotations[:, _CHEST, None].mT, hands)


def _with_rotations(features: Tensor, rotations: Tensor, rest_joints: Tensor) -> Tensor:
    poses, contacts = decode(features, rest_joints)
    heading = accumulate(features[:, YAW_RATE])[:, 0]
    return encode(Poses(rotations, poses.root_positions), contacts, rest_joints, heading)
