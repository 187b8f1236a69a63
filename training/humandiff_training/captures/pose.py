"""Fitting the skeleton's motion and the body's shape to keypoints."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from humandiff import skeleton
from humandiff.rigged.motion_features import MOVING_JOINTS
from humandiff.rigged.poses import Poses, swing_vectors
from humandiff.rotations import matrices_from_axes, rotvecs_to_matrices
from humandiff.skeleton import JOINT, JOINT_NAMES
from humandiff_training.captures.body_model import SHAPES, body_model
from humandiff_training.captures.keypoints import NAMES, Track

_STEPS = 300
_KEYPOINT_ERROR, _FIRST_ERROR = 0.02, 0.3  # metres; much beyond, a keypoint counts as wrong
_ACCELERATION = 15.0  # metres a second squared that are usual
# Radians that a joint usually turns about X, Y and Z, by the end of its name. Hinges are treated apart.
_RANGES = {"Hips": (9, 9, 9), "UpLeg": (1, 0.5, 0.4), "Foot": (0.4, 0.2, 0.3), "Arm": (0.9, 0.9, 0.9)}
_RANGES |= {"Hand": (0.1, 0.1, 0.1), "Shoulder": (0.05, 0.2, 0.15)}
_SPINE_RANGE, _OFF_HINGE = (0.2, 0.15, 0.2), 0.08
MOVES = torch.zeros(len(JOINT_NAMES), 1).index_fill(0, torch.tensor(MOVING_JOINTS), 1)


@dataclass(frozen=True, eq=False)
class Performer:
    shape: Tensor  # [SHAPES]
    poses: Poses

    @property
    def rest_joints(self) -> Tensor:
        return body_model().joints(self.shape)


def transforms(poses: Poses, rest_joints: Tensor) -> Tensor:  # -> [T, J, 3, 4], from rest to posed
    offsets = poses.positions(rest_joints)[..., None] - poses.rotations @ rest_joints[..., None]
    return torch.cat([poses.rotations, offsets], dim=-1)


def skinned(points: Tensor, weights: Tensor, moves: Tensor) -> Tensor:  # [P, 3], [P, J], [T, J, 3, 4] -> [T, P, 3]
    blended = (weights @ moves.flatten(2)).unflatten(2, (3, 4))
    return (blended[..., :3] * points[:, None]).sum(-1) + blended[..., 3]


def fit_pose(track: Track, fps: float) -> Performer:
    model, targets = body_model(), torch.from_numpy(track.points).float()
    confidences = torch.from_numpy(track.confidences).float()
    confidences = confidences.maximum(0.02 * confidences.amax(0))  # an interpolated keypoint is better than none
    facing, turns = _first_guess(track, targets)
    roots = torch.from_numpy(track.middle("hip")).float()
    shape, (whitening, hinges, straight) = torch.zeros(SHAPES), _priors(model.joints.basis[0])
    rates = ((turns, 0.05), (roots, 0.01), (shape, 0.08))
    optimiser = torch.optim.Adam(
        [{"params": [each.requires_grad_()], "lr": rate} for each, rate in rates], betas=(0.9, 0.95)
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, _STEPS)

    def poses() -> Poses:
        return Poses(facing[:, None] @ skeleton.world_rotations(rotvecs_to_matrices(turns * MOVES)), roots)

    for step in range(_STEPS):
        tolerance = _KEYPOINT_ERROR * (_FIRST_ERROR / _KEYPOINT_ERROR) ** max(1 - 2 * step / _STEPS, 0)
        points = skinned(model.keypoints(shape), model.keypoint_weights, transforms(poses(), model.joints(shape)))
        misses = (points - targets).square().sum(-1) / tolerance**2
        loss = (confidences * misses.log1p()).sum() * (tolerance / _KEYPOINT_ERROR) ** 2
        loss += 0.15 * (whitening @ turns[..., None]).square().sum() + 0.1 * len(turns) * shape.square().sum()
        loss += 100 * (straight - (turns * hinges).sum(-1)).relu().square().sum()
        loss += 0.3 * (points.diff(n=2, dim=0) * fps**2 / _ACCELERATION).square().sum(-1).log1p().sum()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        return Performer(shape.detach(), Poses(poses().rotations, roots.detach()))


def _first_guess(track: Track, targets: Tensor) -> tuple[Tensor, Tensor]:
    """The trunk's rotations [T, 3, 3], and joints' turns [T, J, 3] that point the thighs and upper arms."""
    spine, across = (
        torch.from_numpy(v).float() for v in (track.middle("shoulder") - track.middle("hip"), track.across())
    )
    facing = matrices_from_axes(spine, across).roll(-1, -1)
    rest, turns = body_model().keypoints.basis[0], torch.zeros(len(targets), len(JOINT_NAMES), 3)
    for side in ("Left", "Right"):
        for joint, ends in (("UpLeg", ("hip", "knee")), ("Arm", ("shoulder", "elbow"))):
            start, end = (NAMES.index(f"{side.lower()}_{name}") for name in ends)
            bones = (facing.mT @ (targets[:, end] - targets[:, start])[..., None])[..., 0]
            turns[:, JOINT[side + joint]] = swing_vectors(rest[end] - rest[start], bones)
    return facing, turns


def _priors(rest_joints: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each joint: what scales its turn to usual ones [J, 3, 3], its hinge or 0 [J, 3], and where that locks [J]."""
    ranges = [next((r for end, r in _RANGES.items() if name.endswith(end)), _SPINE_RANGE) for name in JOINT_NAMES]
    whitening = torch.diag_embed(1 / torch.tensor(ranges, dtype=torch.float32))
    hinges, straight = torch.zeros(len(JOINT_NAMES), 3), torch.zeros(len(JOINT_NAMES))
    for name in ("LeftLeg", "RightLeg", "LeftForeArm", "RightForeArm"):
        joint = JOINT[name]
        bend = swing_vectors(rest_joints[joint] - rest_joints[joint - 1], rest_joints[joint + 1] - rest_joints[joint])
        hinge = normalize(bend, dim=0) if "Arm" in name else torch.tensor([1.0, 0.0, 0.0])
        along = hinge[:, None] * hinge
        whitening[joint] = along / 1.5 + (torch.eye(3) - along) / _OFF_HINGE
        hinges[joint], straight[joint] = hinge, -bend @ hinge - 0.05
    return whitening, hinges, straight
