"""Make a short span last. Padding it with its last frame would teach the denoiser to freeze.

All of it works on motion features, in which travel and turning are rates, so a repeated loop goes on from where it is.
"""

import math

import torch
from torch import Tensor

from humandiff.rigged.motion_features import CONTACTS, RATES, YAW_RATE, poses_and_changes, states
from humandiff.rigged.poses import smooth

_SHORTEST_LOOP = 15  # frames; a sprint's two steps take a little longer
_LONGEST_BLEND = 16  # frames
_LEAST_COVERED = 0.45  # of a span's movement, or a pause would make the best loop of all
_STILL = 0.33  # of a span's mean movement
_PAUSE = 6  # frames of stillness that are kept
_DRIFT = math.radians(12)  # a loop that turns less than this was meant to go straight
_SETTLING = 2.0  # frames


def trim(features: Tensor) -> Tensor:  # [T, FEATURES] -> [T or fewer, FEATURES]
    """Drop the waiting before and after the action."""
    activity = smooth(poses_and_changes(features)[1].norm(dim=-1), 3)
    active = (activity >= _STILL * activity.mean()).nonzero()
    return features[max(int(active[0]) - _PAUSE, 0) : int(active[-1]) + 1 + _PAUSE]


def find_loop(features: Tensor, still: bool = False) -> tuple[int, int]:  # [T, FEATURES]
    """Frames (start, end) that look and move alike, and that hold between them much of what happens.

    In a `still` action movement is a disturbance, so the loop need only be long.
    """
    (poses, changes), each = poses_and_changes(features), states(features)
    activity = (torch.ones(len(poses)) if still else changes.norm(dim=-1) + 1e-6).cumsum(0)
    covered = (activity[None] - activity[:, None]) / activity[-1]
    # Leaving the action out costs in proportion to how far the action takes the body.
    distances = (each - each.median(0).values).norm(dim=-1)
    reach = distances.median() if still else distances.max()
    costs = torch.cdist(each, each) + 0.5 * reach * (1 - covered)
    too_short = ~torch.ones_like(costs, dtype=torch.bool).triu(min(_SHORTEST_LOOP, len(features) - 1))
    costs += 100 * (_LEAST_COVERED * (0.6 if still else 1) - covered).clamp_min(0)
    if still:
        strayed, frames = distances.cumsum(0), torch.arange(len(poses))
        costs += (strayed[None] - strayed[:, None]) / (frames[None] - frames[:, None]).clamp_min(1)
    start, end = divmod(int(costs.masked_fill(too_short, math.inf).argmin()), len(features))
    return start, end


def repeat(features: Tensor, frames: int, still: bool = False) -> Tensor:  # [T, FEATURES] -> [frames, FEATURES]
    """Play up to the end of the best loop, then that loop over and over."""
    start, end = find_loop(features, still)
    blend = end - start if still else min(_LONGEST_BLEND, end - start)
    ease = (1 - torch.cos(torch.arange(blend) / blend * math.pi))[:, None] / 2
    mismatch = features[start] - features[end]
    mismatch[CONTACTS] = 0
    first = features[:end].clone()
    first[-blend:] += ease * mismatch
    loop = first[start:].clone()
    if still:
        loop[:, RATES] -= loop[:, RATES].mean(0)
    if loop[:, YAW_RATE].sum().abs() < _DRIFT:
        loop[:, YAW_RATE] -= loop[:, YAW_RATE].mean()
    opening = loop if still else first
    repeated = torch.cat([opening, loop.repeat(frames // len(loop) + 1, 1)])

    # The poses now meet at each seam. Smoothing just there makes their speeds meet too.
    seams = torch.zeros(len(repeated), 1)
    seams[len(opening) :: len(loop)] = 1
    nearness = smooth(seams, 2)
    return repeated.lerp(smooth(repeated, 1.2), nearness / nearness.max())[:frames]


def settle(features: Tensor, frames: int) -> Tensor:  # [T, FEATURES] -> [frames, FEATURES]
    """Coast to rest from the last frame, and stay."""
    remaining = torch.exp(-torch.arange(1, frames - len(features) + 1) / _SETTLING)[:, None]
    tail = features[-1] + (features[-1] - features[-2]) * (1 - remaining) / math.expm1(1 / _SETTLING)
    tail[:, RATES] = features[-1, RATES] * remaining
    tail[:, CONTACTS] = features[-1, CONTACTS]
    return torch.cat([features, tail])
