"""Repeating a loop, whose next frame would be its first again, moved and turned by one cycle."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from humandiff.errors import HumanDiffError
from humandiff.rigged.placing import turned
from humandiff.rigged.poses import UP, Poses, rotate, turn_between, yaw_matrices

_HIDDEN_TURN = math.radians(5)  # a second; it slides a planted foot by under 3 cm a second
_HIDDEN_TRAVEL = 0.03  # metres a second


def cycle_step(loop: Poses) -> tuple[float, Tensor]:  # radians about the origin, and then [3] metres
    """What carries one cycle to the next. Each end is continued by half a frame, where the two must meet."""
    if len(loop.root_positions) < 3:
        raise HumanDiffError("A loop needs at least three frames. Make it longer, or raise the frame rate.")

    def ends(values: Tensor) -> tuple[Tensor, Tensor]:
        return values[1].lerp(values[0], 1.5), values[-2].lerp(values[-1], 1.5)

    (facing_before, facing_after), (before, after) = ends(loop.rotations[:, 0]), ends(loop.root_positions)
    turn = turn_between(facing_before, facing_after)
    return float(turn), (after - yaw_matrices(turn) @ before) * (1 - UP)


def repeated(loop: Poses, frames: int, first: int = 0) -> Poses:
    """`frames` poses of the endless motion, from its frame `first`."""
    turn, travel = cycle_step(loop)
    indices, length = torch.arange(first, first + frames), len(loop.root_positions)
    cycles, phases = indices // length, indices % length
    turns = yaw_matrices(turn * torch.arange(int(cycles[-1]) + 1))
    offsets = pad(rotate(turns, travel).cumsum(0), (0, 0, 1, 0))
    roots = rotate(turns[cycles], loop.root_positions[phases]) + offsets[cycles]
    return Poses(turns[cycles, None] @ loop.rotations[phases], roots)


def closed(loop: Poses, fps: float, first: int = 0) -> Poses:
    """Whole cycles and one more frame, which is the first one moved but not turned.

    Animation curves can repeat with an offset, and cannot add up a turn. So this takes as many cycles as come
    nearest to whole turns, and steers away what is left over.
    """
    turn, length = cycle_step(loop)[0], len(loop.root_positions)
    count = 1
    while abs(excess := math.remainder(count * turn, math.tau)) > _HIDDEN_TURN * count * length / fps:
        count += 1
    shares = torch.linspace(0, 1, count * length + 1)
    poses = turned(repeated(loop, len(shares), first), -excess * shares)
    travel = poses.root_positions[-1] - poses.root_positions[0]
    # Errors would add up, to a climb or to a figure that creeps from its spot.
    error = travel if travel.norm() < _HIDDEN_TRAVEL * len(shares) / fps else travel * UP
    return poses.moved(-shares[:, None] * error)
