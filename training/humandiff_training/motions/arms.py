"""Keep arms out of the body. A clothed figure is wider at the hips, for its shoulders, than a marker skeleton."""

import roma
import torch
from torch import Tensor
from torch.nn.functional import normalize

from humandiff.rigged.poses import THIGHS, Poses, rotate, smooth
from humandiff.skeleton import JOINT

# Ellipsoids that the middle of an arm stays out of, each tied to a joint: its centre from there and its radii, in
# units of the distance between the hip joints. They leave room for the arm's own flesh and for clothes.
_BODY = (
    ("Hips", (0.0, 0.0, -0.15), (1.17, 0.8, 1.7)),
    ("Spine", (0.0, -0.2, 0.0), (0.98, 0.75, 1.4)),
)
_ROUNDS = 4


def clear_arms(poses: Poses, rest_joints: Tensor) -> Poses:
    """Swing each arm about its shoulder, just far enough that its elbow, forearm and hand are outside the torso."""
    unit = (rest_joints[THIGHS[0]] - rest_joints[THIGHS[1]]).norm()
    rotations = poses.rotations.clone()
    positions = poses.positions(rest_joints)
    for side in ("Left", "Right"):
        arm, elbow, wrist, knuckle = (JOINT[side + name] for name in ("Arm", "ForeArm", "Hand", "HandIndex1"))
        shoulders = positions[:, arm, None]
        probes = positions[:, [elbow, wrist, knuckle]] - shoulders
        probes = torch.cat([probes, probes[:, :2].mean(1, keepdim=True)], dim=1)  # [T, 4, 3]
        swings = torch.zeros(len(probes), 3)
        for _ in range(_ROUNDS):
            levers = rotate(roma.rotvec_to_rotmat(swings)[:, None], probes)
            pushes = _pushes(shoulders + levers, poses.rotations, positions, unit)
            turns = torch.linalg.cross(levers, pushes) / levers.square().sum(-1, keepdim=True).clamp_min(0.04)
            swings = smooth(swings + 0.5 * turns.sum(1), 1.5)
        limb = slice(arm, knuckle + 2)  # through to the thumb
        rotations[:, limb] = roma.rotvec_to_rotmat(swings)[:, None] @ rotations[:, limb]
    return Poses(rotations, poses.root_positions)


def _pushes(points: Tensor, rotations: Tensor, positions: Tensor, unit: Tensor) -> Tensor:  # [T, P, 3] -> the same
    """The longest move, square to the spine, that takes each point out of one of the ellipsoids."""
    longest = torch.zeros_like(points)
    for name, centre, radii in _BODY:
        frames, size = rotations[:, JOINT[name], None], torch.tensor(radii) * unit
        local = (rotate(frames.mT, points - positions[:, JOINT[name], None]) - torch.tensor(centre) * unit) / size
        around = local * torch.tensor([1.0, 1.0, 0.0])
        depths = ((1 - local[..., 2:] ** 4).clamp_min(0).sqrt() - around.norm(dim=-1, keepdim=True)).clamp_min(0)
        pushes = rotate(frames, normalize(around, dim=-1) * depths * size)
        longest = torch.where(pushes.norm(dim=-1, keepdim=True) > longest.norm(dim=-1, keepdim=True), pushes, longest)
    return longest
