"""Stand a copied motion on the floor, and keep its feet planted."""

import math

import torch
from torch import Tensor

from humandiff.rigged.footlock import FEWEST_FRAMES, detect_contacts, ground, lock_feet, sole_points
from humandiff.rigged.motion_features import headings
from humandiff.rigged.poses import ANKLES, FPS, UP, Poses, rotate, smooth, swing, yaw_matrices
from humandiff.rigged.resampling import resample
from humandiff.skinning import Motion

_FLESH = 0.04  # metres under a joint that lies on the floor
_PROOF_OF_TILT = 15  # frames; a user's feet are not turned for the whole clip on the strength of one step


def stand(poses: Poses, rest_joints: Tensor, fewest_frames: int = 3) -> Poses:
    """Level the feet and find the floor, from the frames in which the actor stands on a foot."""
    planted = detect_contacts(sole_points(poses, rest_joints), height=0.1, speed=0.25).all(-1)  # [T, 2]
    rotations = poses.rotations.clone()
    for side, ankle in enumerate(ANKLES):
        ups = rotations[planted[:, side], ankle, 2]  # the world's up, as the foot sees it
        ups = ups[ups[:, 2] > 0.85]
        if len(ups) >= fewest_frames:
            rotations[:, ankle : ankle + 2] @= swing(UP, ups.median(0).values)
    poses = Poses(rotations, poses.root_positions)
    points = sole_points(poses, rest_joints)
    return ground(poses, detect_contacts(points, height=0.08, speed=0.6), rest_joints)


def settle(poses: Poses, rest_joints: Tensor, source_fps: float, fps: float, count: int) -> Motion:
    """`count` frames at `fps` that start at the origin, facing −Y, with locked feet."""
    motion = poses.to_motion()
    coarse = _at_rate(motion, source_fps / FPS, max(math.ceil((count - 1) * FPS / fps) + 1, FEWEST_FRAMES))
    locked = _lock(coarse, rest_joints)
    if fps == FPS:
        poses = Poses(locked.rotations[:count], locked.root_positions[:count])
    else:
        # The lock works at one rate. Only its corrections are resampled, so that a faster capture keeps its detail.
        change = Poses(locked.rotations @ coarse.rotations.mT, locked.root_positions - coarse.root_positions)
        change, poses = _at_rate(change.to_motion(), FPS / fps, count), _at_rate(motion, source_fps / fps, count)
        poses = Poses(change.rotations @ poses.rotations, poses.root_positions + change.root_positions)
    turn = yaw_matrices(-headings(locked.rotations[:64, 0])[0])
    return Poses(
        turn @ poses.rotations, rotate(turn, poses.root_positions - poses.root_positions[0] * (1 - UP))
    ).to_motion()


def _at_rate(motion: Motion, stride: float, count: int) -> Poses:
    """Past its end the motion holds its last pose."""
    if stride % 1 and len(motion) > 1:
        return Poses.from_motion(resample(motion, stride, count))
    frames = (torch.arange(count) * int(stride)).clamp_max(len(motion) - 1)
    return Poses.from_motion(Motion(motion.rotations[frames], motion.root_positions[frames]))


def _lock(poses: Poses, rest_joints: Tensor) -> Poses:
    soles = sole_points(poses, rest_joints)[..., 2].flatten(1).amin(1)
    lowest = torch.minimum(soles, poses.positions(rest_joints)[..., 2].amin(1) - _FLESH + rest_joints[:, 2].min())
    poses = poses.moved(-lowest.quantile(0.1) * UP)
    # A walk on the spot is locked as the walk that it stands for, or its sliding feet would be lifted off the floor.
    travel = _missing_travel(poses, rest_joints)
    moving = stand(poses if travel is None else poses.moved(travel), rest_joints, _PROOF_OF_TILT)
    locked = lock_feet(moving, detect_contacts(sole_points(moving, rest_joints)), rest_joints, own_seat=True)
    return locked if travel is None else locked.moved((poses.root_positions - locked.root_positions) * (1 - UP))


def _missing_travel(poses: Poses, rest_joints: Tensor) -> Tensor | None:  # [T, 3], metres
    """How far the floor passes under a figure that stays in place. None for one that travels, or stands."""
    points = sole_points(poses, rest_joints).flatten(1, 2)  # [T, 4, 3]
    weights = (-points[..., 2:] / 0.005).softmax(1) * (points[..., 2:] < 0.03)
    (moves,) = torch.gradient(points * (1 - UP), dim=0)
    belt = smooth((weights * moves).sum(1), 10) / smooth(weights.sum(1), 10).clamp_min(0.05)
    sliding = belt.norm(dim=-1).median() * FPS
    travelling = smooth(poses.root_positions[:, :2].diff(dim=0), 10).norm(dim=-1).mean() * FPS
    return -belt.cumsum(0) if sliding > max(0.2, 4 * travelling) else None
