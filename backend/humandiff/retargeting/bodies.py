"""Carry a clip's motion from one figure to another."""

import torch
from torch import Tensor

from humandiff.rigged.footlock import lift_flesh, reach_with_legs, sole_points
from humandiff.rigged.poses import ANKLES, FPS, THIGHS, UP, Poses, envelope, leg_length
from humandiff.skinning import Motion


def motion_for_body(motion: Motion, source_rest_joints: Tensor, rest_joints: Tensor, fps: float) -> Motion:
    """The feet retrace the source's steps at the new size. No contact is guessed, so a loop stays a loop."""
    if torch.equal(source_rest_joints, rest_joints):
        return motion
    source = Poses.from_motion(motion)
    scale = leg_length(rest_joints) / leg_length(source_rest_joints)
    soles = sole_points(source, source_rest_joints) * scale
    poses = Poses(source.rotations, source.root_positions * scale)

    own = sole_points(poses, rest_joints)
    shifts = (soles - own)[:, :, 1]  # [T, 2, 3]: each toe goes to its place, and each sole to its height
    shifts[..., 2] = soles[..., 2].amin(-1) - own[..., 2].amin(-1)
    positions = poses.positions(rest_joints)
    targets = positions[:, ANKLES] + shifts
    # The body goes with the feet, and sinks where one of them would still be out of reach.
    poses = poses.moved(shifts.mean(1))
    spans = (positions[:, ANKLES] - positions[:, THIGHS]).norm(dim=-1).clamp_min(0.99 * leg_length(rest_joints))
    excess = ((targets - poses.positions(rest_joints)[:, THIGHS]).norm(dim=-1) - spans).amax(1).clamp_min(0)
    poses = poses.moved(-envelope(excess, max(round(4 * fps / FPS), 1))[:, None] * UP)
    poses = reach_with_legs(lift_flesh(poses, rest_joints), targets, rest_joints)
    return poses.moved((motion.root_positions[0] - poses.root_positions[0]) * (1 - UP)).to_motion()
