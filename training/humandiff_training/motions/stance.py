"""A plain standing pose, to steady the legs under a gesture and to come to rest in."""

import math

import torch
from torch import Tensor

from humandiff.rigged.motion_features import AXES, CONTACTS, HEIGHT, MOVING_JOINTS, RATES, encode
from humandiff.rigged.poses import ANKLES, KNEES, THIGHS, Poses, both_sides, swing, yaw_matrices

_DIRECTIONS = {  # of the left side's bones
    "UpLeg": (0.0, -0.04, -1.0),
    "Leg": (0.0, 0.1, -1.0),
    "Arm": (0.2, 0.06, -1.0),
    "ForeArm": (0.15, -0.25, -1.0),
}
_TOE_OUT = 0.1  # radians
_STEADINESS = 0.8  # the rest of the actor's own stance and sway is kept
_RELAXING = 24  # frames


def standing_poses(rest_joints: Tensor, frames: int) -> Poses:
    rotations = torch.eye(3).repeat(len(rest_joints), 1, 1)
    for name, direction in _DIRECTIONS.items():
        for joint, outwards in zip(both_sides(name), (1, -1), strict=True):
            wanted = torch.tensor(direction) * torch.tensor([outwards, 1, 1])
            rotations[joint] = swing(rest_joints[joint + 1] - rest_joints[joint], wanted)
    rotations[both_sides("Hand")] = rotations[both_sides("ForeArm")]
    rotations[ANKLES] = yaw_matrices(torch.tensor([_TOE_OUT, -_TOE_OUT]))
    return Poses(rotations.repeat(frames, 1, 1, 1), rest_joints[0].repeat(frames, 1))


def _standing(rest_joints: Tensor) -> Tensor:  # [FEATURES]
    return encode(standing_poses(rest_joints, 2), torch.ones(2, 2, 2), rest_joints)[0]


def steady(features: Tensor, rest_joints: Tensor) -> Tensor:  # [T, FEATURES] -> the same
    """Keep the upper body, over feet that stay side by side. Actors wander and straddle while they gesture."""
    shares = torch.zeros(features.shape[1])
    shares[AXES].view(-1, 6)[[MOVING_JOINTS.index(joint) for joint in (0, *THIGHS, *KNEES, *ANKLES)]] = _STEADINESS
    shares[RATES], shares[HEIGHT], shares[CONTACTS] = 1, _STEADINESS, 1
    return features.lerp(_standing(rest_joints), shares)


def relax(features: Tensor, start: int, rest_joints: Tensor) -> Tensor:  # [T, FEATURES] -> the same
    """From frame `start`, ease into standing: a span that is cut in mid-step would otherwise freeze there."""
    progress = ((torch.arange(len(features)) - start) / _RELAXING).clamp(0, 1)[:, None]
    relaxed = features.lerp(_standing(rest_joints), (1 - torch.cos(progress * math.pi)) / 2)
    # The foot that bears the weight stays, and the other steps up to it.
    bearing = features[max(start - 4, 0) : start + 1, CONTACTS].view(-1, 2, 2).sum((0, 2)).argmax()
    relaxed[start : start + _RELAXING, CONTACTS] = (torch.arange(4) // 2 == bearing).float()
    return relaxed
