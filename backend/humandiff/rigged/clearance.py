"""Keep arms out of the torso and the body out of the floor. A figure may be much wider than the captured actor."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from humandiff.gaussians import Gaussians
from humandiff.rigged.footlock import reach_with_legs
from humandiff.rigged.poses import ANKLES, KNEES, TOES, UP, Poses, both_sides, envelope, rotate, smooth
from humandiff.rotations import rotvecs_to_matrices
from humandiff.skeleton import JOINT
from humandiff.skinning import Rig

_ROUNDS = 4
_ARMS = both_sides("Arm")
_PROBES = [[JOINT[side + name] for name in ("ForeArm", "Hand", "HandIndex1")] for side in ("Left", "Right")]
_SLICES = (("Hips", -0.04, 0.22), ("LowerBack", 0.05, 0.16), ("Spine", 0.03, 0.16), ("Spine1", -0.02, 0.15))
_SLICE_DEPTH, _ARM_FLESH = 0.03, 0.03  # metres
_ABOVE_FEET = [joint for joint in JOINT.values() if joint not in (*ANKLES, *TOES)]
_NEAR_FLOOR, _GIVE = 0.3, 0.008  # metres: a joint's height, and how far flesh and cloth flatten
_HIGHEST_LIFT = 0.07  # metres; what hangs lower than this is a skirt, which cannot hold the body up
_CALF = 0.6  # of the knee's height
_THINNING = 3


@dataclass(frozen=True, eq=False)
class Volume:
    """A barrel that the middle of an arm stays out of."""

    joint: int  # that it moves with
    centre: Tensor  # [3], metres from the joint
    radii: Tensor  # [3], metres


def torso_volumes(gaussians: Gaussians, rig: Rig) -> list[Volume]:
    """Barrels around level slices of a clothed figure: each of `_SLICES` is a joint, a height over it, and a reach."""
    on_arm = rig.skin_joints.gather(1, rig.skin_weights.argmax(1, keepdim=True))[:, 0] >= JOINT["LeftShoulder"]
    points = gaussians.means[(gaussians.opacities > 0.3) & ~on_arm]
    volumes = []
    for name, height, reach in _SLICES:
        offsets = points - rig.rest_joints[JOINT[name]]
        outline = offsets[(offsets[:, 2] - height).abs() < _SLICE_DEPTH, :2]
        if len(outline) > 20:
            low, high = outline.quantile(torch.tensor([0.02, 0.98]), dim=0)
            centre, radii = (low + high) / 2, (high - low) / 2 + _ARM_FLESH
            volumes.append(Volume(JOINT[name], torch.tensor([0, centre[1], height]), torch.tensor([*radii, reach])))
    return volumes


def clear_figure(poses: Poses, gaussians: Gaussians, rig: Rig) -> Poses:
    return _clear_floor(clear_arms(poses, rig.rest_joints, torso_volumes(gaussians, rig)), gaussians, rig)


def _clear_floor(poses: Poses, gaussians: Gaussians, rig: Rig) -> Poses:
    """Raise a figure that kneels or lies until its own surface rests on the floor. Each foot rises only as it needs."""
    positions = poses.positions(rig.rest_joints)
    is_low = positions[:, _ABOVE_FEET, 2].amin(1) < _NEAR_FLOOR
    if not is_low.any():
        return poses
    outline = (gaussians.opacities > 0.3).nonzero()[::_THINNING, 0]
    points, weights = pad(gaussians.means[outline], (0, 1), value=1), rig.dense_weights()[outline]
    ups = poses.rotations[is_low, :, 2]  # [T, J, 3]: skinning for heights alone is one product
    rows = torch.cat([ups, positions[is_low, :, 2:] - (ups * rig.rest_joints).sum(-1, keepdim=True)], dim=-1)
    columns = (weights[:, :, None] * points[:, None]).flatten(1).T
    below_calf, on_left = points[:, 2] < _CALF * rig.rest_joints[KNEES, 2].mean(), points[:, 0] > 0
    depths = torch.zeros(len(positions), 3)  # of the body, the left foot and the right
    for part, members in enumerate((~below_calf, below_calf & on_left, below_calf & ~on_left)):
        if members.any():
            own = columns[:, members]
            depths[is_low, part] = torch.cat([-(block @ own).amin(1) for block in rows.flatten(1).split(1024)])
    lifts = envelope((depths - _GIVE).clamp(0, _HIGHEST_LIFT), 6)[..., None] * UP
    return reach_with_legs(poses.moved(lifts[:, 0]), positions[:, ANKLES] + lifts[:, 1:], rig.rest_joints)


def clear_arms(poses: Poses, rest_joints: Tensor, volumes: Sequence[Volume]) -> Poses:
    """Swing each arm about its shoulder, just far enough that its elbow, forearm and hand are outside the volumes."""
    positions = poses.positions(rest_joints)
    shoulders = positions[:, _ARMS, None]
    probes = positions[:, torch.tensor(_PROBES)] - shoulders
    probes = torch.cat([probes, probes[:, :, :2].mean(2, keepdim=True)], dim=2)  # [T, 2, 4, 3]
    swings = torch.zeros(len(probes), 2, 3)
    for _ in range(_ROUNDS):
        levers = rotate(rotvecs_to_matrices(swings)[:, :, None], probes)
        pushes = _pushes((shoulders + levers).flatten(1, 2), poses.rotations, positions, volumes).view_as(levers)
        if not pushes.any():
            break
        turns = torch.linalg.cross(levers, pushes) / levers.square().sum(-1, keepdim=True).clamp_min(0.04)
        swings = smooth(swings + 0.5 * turns.sum(2), 1.5)
    rotations = poses.rotations.clone()
    for side, (arm, probed) in enumerate(zip(_ARMS, _PROBES, strict=True)):
        limb = slice(arm, probed[-1] + 2)  # through to the thumb
        rotations[:, limb] = rotvecs_to_matrices(swings[:, side])[:, None] @ rotations[:, limb]
    return Poses(rotations, poses.root_positions)


def _pushes(points: Tensor, rotations: Tensor, positions: Tensor, volumes: Sequence[Volume]) -> Tensor:  # [T, P, 3]
    """The longest move, square to the spine, that takes each point out of one of the volumes."""
    longest = torch.zeros_like(points)
    for volume in volumes:
        frames = rotations[:, volume.joint]
        local = ((points - positions[:, volume.joint, None]) @ frames - volume.centre) / volume.radii
        around = local * torch.tensor([1.0, 1.0, 0.0])
        depths = ((1 - local[..., 2:] ** 4).clamp_min(0).sqrt() - around.norm(dim=-1, keepdim=True)).clamp_min(0)
        pushes = (normalize(around, dim=-1) * depths * volume.radii) @ frames.mT
        longest = torch.where(pushes.norm(dim=-1, keepdim=True) > longest.norm(dim=-1, keepdim=True), pushes, longest)
    return longest
