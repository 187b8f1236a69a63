"""Closing a motion into a cycle: cut where it nearly repeats, draw the seam anew, and lock the feet all round."""

import math

import torch
from torch import Tensor

from humandiff.rigged.clearance import clear_figure
from humandiff.rigged.footlock import lock_feet
from humandiff.rigged.look import Person
from humandiff.rigged.motion_features import CONTACTS, YAW_RATE, decode, states
from humandiff.rigged.motion_sampling import MotionSampler
from humandiff.rigged.placing import at_origin, bent_towards, turned, without_spin
from humandiff.rigged.poses import FPS, UP, Poses, ease, turn_between, yaw_matrices
from humandiff.skinning import Motion

_SLACK = 24  # frames, half a slow stride: how much longer or shorter a cycle may be cut, before it is retimed
_MOST_RETIMING = 0.4
_RETIMING_COST = 3.0  # in the units of `states`, for each unit of the log of the change in speed
_SHORTEST_GAP, _LONGEST_GAP, _GAP_PER_MISMATCH = 14, 32, 3.0  # frames
_RUN_UP = 96  # frames of the cycle that go before and after it, so that the foot lock has no ends
_LEAST_SPEED = 0.15  # metres a second; a cycle that travels more slowly returns to its spot
_LEAST_TURN = math.radians(40)  # a cycle that turns less than this goes straight


def spare_frames(frames: int) -> int:
    """How many frames beyond a loop's own `find_cycle` can use."""
    return _SLACK + min(_SLACK, math.ceil(_MOST_RETIMING * frames)) + 1


def find_cycle(features: Tensor, frames: int) -> tuple[int, int, float]:  # [T, FEATURES]
    """Frames (start, end), about `frames` apart, that look and move alike, and how far they differ."""
    slack = min(_SLACK, math.ceil(_MOST_RETIMING * frames))
    starts, ends = torch.arange(min(_SLACK, len(features))), torch.arange(frames - slack, len(features))
    ends = ends[: 2 * slack + _SLACK]
    lengths, each = ends - starts[:, None], states(features)
    mismatches = torch.cdist(each[starts], each[ends])
    costs = mismatches + _RETIMING_COST * (lengths.clamp_min(1) / frames).log().abs()
    row, column = divmod(int(costs.masked_fill((lengths - frames).abs() > slack, math.inf).argmin()), len(ends))
    return int(starts[row]), int(ends[column]), float(mismatches[row, column])


def close_cycle(
    features: Tensor, frames: int, sampler: MotionSampler, plan: Tensor | None, generator: torch.Generator
) -> tuple[Tensor, int]:
    """A cycle's features [about `frames`, FEATURES], and the frame of `features` at which it starts."""
    start, end, mismatch = find_cycle(features, frames)
    longest = min(_LONGEST_GAP, (end - start) // 2, sampler.network.settings.window // 4)
    gap = min(round(_SHORTEST_GAP + _GAP_PER_MISMATCH * mismatch), longest)
    # A short cycle shows several times in the denoiser's window, so its seam must be passable already.
    difference = features[start] - features[end]
    difference[CONTACTS] = 0
    cycle = features[start:end].clone()
    cycle[-gap:] += ease(gap)[:, None] * difference
    return sampler.redraw_end(cycle, gap, plan, generator), start


def stage_cycle(cycle: Tensor, person: Person, in_place: bool) -> Poses:  # [T, FEATURES] -> T + 1 poses
    """With the feet locked. The last pose is the next cycle's first, but for a small error."""
    rest_joints = person[1].rest_joints
    rows = torch.arange(-_RUN_UP, len(cycle) + _RUN_UP) % len(cycle)
    one = slice(_RUN_UP, _RUN_UP + len(cycle) + 1)
    cycle = without_spin(cycle[rows], rest_joints)[one][:-1]
    cycle[:, YAW_RATE] -= _unwanted_turn(cycle[:, YAW_RATE].sum(), in_place) / len(cycle)
    poses = clear_figure(lock_feet(*decode(cycle[rows], rest_joints), rest_joints), *person)[one]
    return at_origin(turned(poses, -cycle[rows[:_RUN_UP], YAW_RATE].sum()))


def seal(poses: Poses, in_place: bool) -> Motion:  # T + 1 poses
    """Make the last pose exactly the first, moved and turned by one cycle."""
    shares = torch.linspace(0, 1, len(poses.rotations))
    turn = turn_between(poses.rotations[0, 0], poses.rotations[-1, 0])
    unwanted = _unwanted_turn(turn, in_place)
    poses = turned(poses, -shares * unwanted)
    place = poses.root_positions[0] + (poses.root_positions[-1] - poses.root_positions[0]) * (1 - UP) * _travels(poses)
    first = Poses(yaw_matrices(turn - unwanted) @ poses.rotations[:1], place[None])
    return bent_towards(poses.to_motion(), -1, first.to_motion(), shares)


def _travels(poses: Poses) -> bool:
    distance = (poses.root_positions[-1] - poses.root_positions[0])[:2].norm()
    return bool(distance * FPS / len(poses.rotations) > _LEAST_SPEED)


def _unwanted_turn(turn: Tensor, in_place: bool) -> Tensor:  # radians
    """Repeated, a slight turn would carry a walker round in a circle. A cycle in place must end facing as it began."""
    beyond_whole_turns = (turn + math.pi) % (2 * math.pi) - math.pi
    return beyond_whole_turns * (in_place or beyond_whole_turns.abs() < _LEAST_TURN)
