"""Stand a motion on the floor and hold its planted feet still, on a skeleton of any size.

Every correction is a smooth curve over the whole clip, so a foot neither snaps on landing nor on leaving.
Contacts are [T, 2, 2]: frame, side (left, right), and point (heel, toe).
"""

import numpy as np
import torch
from scipy.linalg import solveh_banded
from torch import Tensor
from torch.nn.functional import normalize, pad

from humandiff.rigged.poses import (
    ANKLES,
    FPS,
    KNEES,
    THIGHS,
    TOES,
    UP,
    Poses,
    both_sides,
    envelope,
    leg_length,
    rotate,
    smooth,
    swing,
    swing_vectors,
)
from humandiff.rotations import rotvecs_to_matrices
from humandiff.skeleton import JOINT

FEWEST_FRAMES = 8  # that the lock can work on
_SEAT_HEIGHT = 0.45  # metres
_HEEL_BEHIND_ANKLE = 0.04  # metres
_TOE_LENGTH = 0.07  # metres
_HAND_LENGTH = 0.17  # metres
_SWING_CLEARANCE = 0.03  # metres under a moving toe; any less reads as sliding
_LOW_TOE, _DRAGGING = 0.026, 0.5  # metres over its rest height, and metres a second
_ROUNDS = 3
_HOLD = 4000.0  # how much a planted foot's slip outweighs leaving the foot where it was
_PRESS = 60.0  # how much a wrong height does
_STIFFNESS = 15.0  # how much a bend in a correction's curve does
_LONGEST_REACH = 0.998  # of the leg's length; at 1 the knee would pop
_FLESH = {  # metres from a joint to the skin that would touch the floor
    **dict.fromkeys([JOINT["Hips"], JOINT["Spine"], JOINT["Spine1"], JOINT["Head"]], 0.09),
    **dict.fromkeys([*KNEES, *both_sides("Arm")], 0.045),
    **dict.fromkeys([*both_sides("ForeArm"), *both_sides("Hand")], 0.035),
}


def _sole_offsets(rest_joints: Tensor) -> tuple[Tensor, Tensor]:  # [2, 2, 3] from the ankles, and rest heights [2, 2]
    """The points that a foot rolls over: the back of the heel, and the toe joint."""
    heels = rest_joints[ANKLES] * (1 - UP) + torch.tensor([0.0, _HEEL_BEHIND_ANKLE, 0.0])
    points = torch.stack([heels, rest_joints[TOES]], dim=1)
    return points - rest_joints[ANKLES][:, None], points[..., 2]


def sole_points(poses: Poses, rest_joints: Tensor) -> Tensor:  # [T, 2, 2, 3], with z = 0 when on the floor
    offsets, heights = _sole_offsets(rest_joints)
    ankles = poses.positions(rest_joints)[:, ANKLES, None]
    return ankles + rotate(poses.rotations[:, ANKLES, None], offsets) - heights[..., None] * UP


def detect_contacts(points: Tensor, height: float = 0.025, speed: float = 0.45) -> Tensor:  # metres, metres a second
    """Which of `sole_points` are low and slow."""
    (velocities,) = torch.gradient(points[..., :2], dim=0)
    return smooth((points[..., 2] < height) & (velocities.norm(dim=-1) * FPS < speed), 0.9) > 0.5


def ground(poses: Poses, contacts: Tensor, rest_joints: Tensor) -> Poses:
    """Raise or lower the whole body, so that the lowest sole is on the floor whenever a foot is planted."""
    planted = contacts.flatten(1).any(1)
    if not planted.any():
        return poses
    lowest = sole_points(poses, rest_joints)[..., 2].flatten(1).amin(1)
    frames = np.arange(len(planted))
    gaps = torch.from_numpy(np.interp(frames, frames[planted.numpy()], lowest[planted].numpy()))
    return poses.moved(-smooth(gaps, 4)[:, None] * UP)


def lock_feet(poses: Poses, contacts: Tensor, rest_joints: Tensor, own_seat: bool = False) -> Poses:
    """A toe that still drags once the feet are locked is held too, and they are locked afresh.

    A sitter is put at `_SEAT_HEIGHT`, unless they have their `own_seat`.
    """
    contacts = contacts.clone()
    for _ in range(_ROUNDS):
        locked = _lock_once(poses, contacts, rest_joints, own_seat)
        toes = locked.positions(rest_joints)[:, TOES]
        low = toes[..., 2] < rest_joints[TOES, 2] + _LOW_TOE
        dragging = low[1:] & low[:-1] & (toes[..., :2].diff(dim=0).norm(dim=-1) * FPS > _DRAGGING)
        if not dragging.any():
            break
        contacts[1:, :, 1] |= dragging
        contacts[:-1, :, 1] |= dragging
    return locked


def _lock_once(poses: Poses, contacts: Tensor, rest_joints: Tensor, own_seat: bool) -> Poses:
    poses = ground(_flatten_feet(poses, contacts), contacts, rest_joints)
    points = sole_points(poses, rest_joints)
    planted = contacts.any(-1)  # [T, 2]
    held = contacts[1:] & contacts[:-1]
    moves = points[..., :2].diff(dim=0)
    slips = torch.where(held[..., 1:], moves[:, :, 1], moves[:, :, 0] * held[..., :1])  # [T - 1, 2, 2]
    holding = held.any(-1)

    # Slip that the feet share is the body's travel being wrong for these legs, so the body takes it back.
    shared = smooth(slips.sum(1), 6) / smooth(holding.sum(1, keepdim=True), 6).clamp_min(0.3)
    travel = pad(-shared.cumsum(0), (0, 1, 1, 0))
    poses = poses.moved(travel)
    slips = slips - shared[:, None]

    shifts = torch.zeros(len(points), 2, 3)
    for side in (0, 1):
        shifts[:, side, :2] = _cancel_slip(slips[:, side], holding[:, side])
        moved = points[:, side] + (travel + shifts[:, side])[:, None]
        shifts[:, side, 2] = _fit_height(moved, planted[:, side])
    targets = poses.positions(rest_joints)[:, ANKLES] + shifts
    poses = _lower_to_reach(poses if own_seat else _seat(poses, planted, rest_joints), targets, planted, rest_joints)
    poses = reach_with_legs(lift_flesh(poses, rest_joints), targets, rest_joints)
    # Bending the legs can have put a knee under the floor.
    return bend_toes(_bend_wrists(lift_flesh(poses, rest_joints), rest_joints), rest_joints)


def _flatten_feet(poses: Poses, contacts: Tensor) -> Poses:
    feet = poses.rotations[:, ANKLES]
    flatness = smooth(contacts.all(-1), 2.5)[..., None] ** 2
    rotations = poses.rotations.clone()
    rotations[:, ANKLES] = rotvecs_to_matrices(flatness * swing_vectors(feet[..., 2], UP)) @ feet
    return Poses(rotations, poses.root_positions)


def _cancel_slip(slips: Tensor, holding: Tensor) -> Tensor:  # [T - 1, 2], [T - 1] -> [T, 2], metres
    """The smallest smooth shift along the floor that keeps one foot still while it is held."""
    hold = _HOLD * holding.double().numpy()
    bands = _stiff_bands(len(hold) + 1)
    bands[0] += np.pad(hold, (0, 1)) + np.pad(hold, (1, 0))
    bands[1, :-1] -= hold
    pulls = np.diff(np.pad(hold[:, None] * slips.numpy(), ((1, 1), (0, 0))), axis=0)
    return torch.from_numpy(solveh_banded(bands, pulls, lower=True))


def _fit_height(points: Tensor, planted: Tensor) -> Tensor:  # [T, 2, 3], [T] -> [T], metres
    """The smallest smooth lift that has one foot on the floor while it is planted, and clear of it while it swings."""
    heights = points[..., 2].amin(-1)
    speeds = torch.gradient(points[:, 1, :2], dim=0)[0].norm(dim=-1) * FPS
    clearances = _SWING_CLEARANCE * ((speeds - 0.2) / 0.4).clamp(0, 1)
    wanted = torch.where(planted, -heights, torch.maximum(-heights, clearances - points[:, 1, 2])).double().numpy()
    pressed, lifts = planted.numpy(), np.zeros(len(planted))
    for _ in range(3):  # a swinging foot is pushed only in the frames in which it is too low
        pressed = pressed | (lifts < wanted)
        bands = _stiff_bands(len(planted))
        bands[0] += _PRESS * pressed
        lifts = solveh_banded(bands, _PRESS * pressed * wanted, lower=True)
    fitted = torch.from_numpy(lifts).float()
    return fitted + envelope((-heights - fitted).clamp_min(0), 3)


def _stiff_bands(frames: int) -> np.ndarray:  # [3, T]
    """The lower bands of the normal equations of Σ x² + stiffness · (second difference of x)²."""
    rows = np.full(frames - 2, _STIFFNESS)
    return np.stack([np.convolve(rows, taps) for taps in ([1, 4, 1], [-2, -2, 0], [1, 0, 0])]) + np.eye(3, 1)


def _seat(poses: Poses, planted: Tensor, rest_joints: Tensor) -> Poses:
    """Put a sitter at chair height, whatever their size. Only a seat can hold a trunk up behind the feet."""

    def ramp(values: Tensor, start: float, end: float) -> Tensor:
        return ((values - start) / (end - start)).clamp(0, 1)

    positions, leg = poses.positions(rest_joints), leg_length(rest_joints)
    heights = positions[:, THIGHS, 2].mean(1)
    behind = (positions[:, JOINT["Spine"], :2] - positions[:, ANKLES, :2].mean(1)).norm(dim=-1)
    speeds = torch.gradient(poses.root_positions[:, :2], dim=0)[0].norm(dim=-1) * FPS
    seated = ramp(heights / leg, 0.42, 0.5) * ramp(heights / leg, 0.85, 0.7) * ramp(behind / leg, 0.18, 0.28)
    seated *= ramp(poses.rotations[:, JOINT["Spine"], 2, 2], 0.5, 0.7) * ramp(speeds, 0.6, 0.3) * planted.any(1)
    return poses.moved(smooth(seated * (_SEAT_HEIGHT + _FLESH[JOINT["Hips"]] - heights), 4)[:, None] * UP)


def _lower_to_reach(poses: Poses, targets: Tensor, planted: Tensor, rest_joints: Tensor) -> Poses:
    leg = leg_length(rest_joints)
    spans = (targets - poses.positions(rest_joints)[:, THIGHS]).norm(dim=-1)
    excess = ((spans - 0.995 * leg) * planted).amax(1).clamp(0, 0.06 * leg)
    return poses.moved(-envelope(excess, 8)[:, None] * UP)


def lift_flesh(poses: Poses, rest_joints: Tensor) -> Poses:
    depths = torch.tensor(list(_FLESH.values())) - poses.positions(rest_joints)[:, list(_FLESH), 2]
    return poses.moved(envelope(depths.amax(1).clamp_min(0), 6)[:, None] * UP)


def reach_with_legs(poses: Poses, targets: Tensor, rest_joints: Tensor) -> Poses:  # targets: [T, 2, 3]
    """Two-bone inverse kinematics for both legs. The feet keep their rotation."""
    positions = poses.positions(rest_joints)
    hips, knees, ankles = positions[:, THIGHS], positions[:, KNEES], positions[:, ANKLES]
    thigh, shin = (knees - hips).norm(dim=-1, keepdim=True), (ankles - knees).norm(dim=-1, keepdim=True)
    span, wanted = (ankles - hips).norm(dim=-1, keepdim=True), (targets - hips).norm(dim=-1, keepdim=True)
    slack = (_LONGEST_REACH * (thigh + shin) - span).clamp_min(1e-4)
    span = torch.where(wanted > span, span + slack * torch.tanh((wanted - span) / slack), wanted).clamp_min(0.05)

    # The knee stays in its plane. A straight leg has none, so the thigh's own hinge breaks the tie.
    hinges = torch.linalg.cross(knees - hips, ankles - knees) / (thigh * shin) + 0.3 * poses.rotations[:, THIGHS, :, 0]
    axes = normalize(targets - hips, dim=-1)
    along = (span**2 + thigh**2 - shin**2) / (2 * span)
    outwards = normalize(torch.linalg.cross(axes, hinges), dim=-1)
    new_thighs = along * axes + (thigh**2 - along**2).clamp_min(0).sqrt() * outwards

    rotations = poses.rotations.clone()
    rotations[:, THIGHS] = swing(knees - hips, new_thighs) @ rotations[:, THIGHS]
    rotations[:, KNEES] = swing(ankles - knees, span * axes - new_thighs) @ rotations[:, KNEES]
    return Poses(rotations, poses.root_positions)


def _bend_wrists(poses: Poses, rest_joints: Tensor) -> Poses:
    """A hand that would go through the floor lies on it."""
    positions = poses.positions(rest_joints)
    rotations = poses.rotations.clone()
    for wrist, knuckle in zip(both_sides("Hand"), both_sides("HandIndex1"), strict=True):
        pointing = normalize(positions[:, knuckle] - positions[:, wrist], dim=-1)
        steepest = ((positions[:, wrist, 2] - _FLESH[wrist]) / _HAND_LENGTH).clamp(0, 1).asin()
        angles = (-pointing[:, 2].clamp(-1, 1).asin() - steepest).clamp_min(0)
        # The fingers turn the way that the chest leans when they point straight down.
        along = normalize((pointing + 0.5 * poses.rotations[:, JOINT["Spine1"], :, 2]) * (1 - UP), dim=-1)
        bends = smooth(angles[:, None] * torch.linalg.cross(along, UP.expand_as(along)), 1)
        hand = slice(wrist, knuckle + 2)  # through to the thumb
        rotations[:, hand] = rotvecs_to_matrices(bends)[:, None] @ rotations[:, hand]
    return Poses(rotations, poses.root_positions)


def bend_toes(poses: Poses, rest_joints: Tensor) -> Poses:
    """Toes lie along the floor when the heel lifts, and straighten as the foot leaves it."""
    feet = poses.rotations[:, ANKLES]
    heights = sole_points(poses, rest_joints)[:, :, 1, 2].clamp_min(0)
    pitches = torch.atan2(feet[..., 2, 1], feet[..., 2, 2])  # positive with the toes pointing down
    room = (heights / _TOE_LENGTH).clamp_max(1) * torch.pi / 2
    bends = smooth((pitches - room).clamp(0, 1.1) * feet[..., 2, 1].clamp(0, 0.1) * 10, 0.7)
    rotations = poses.rotations.clone()
    rotations[:, TOES] = feet @ rotvecs_to_matrices(pad(-bends[..., None], (0, 2)))
    return Poses(rotations, poses.root_positions)
