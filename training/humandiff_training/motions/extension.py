"""Make a short span last. Padding it with its last frame would teach the denoiser to freeze.

All of it works on motion features, in which travel and turning are rates, so a repeated loop goes on from where it is.
"""

import math

import torch
from torch import Tensor

from humandiff.rigged.motion_features import CONTACTS, HEIGHT, RATES, VELOCITY, YAW_RATE, moving_rotations
from humandiff.rigged.poses import smooth

_SHORTEST_LOOP = 15  # frames; a sprint's two steps take a little longer
_LONGEST_BLEND = 16  # frames
_DRIFT = math.radians(12)  # a loop that turns less than this was meant to go straight
_SETTLING = 2.0  # frames


def find_loop(features: Tensor) -> tuple[int, int]:  # [T, FEATURES]
    """Frames (start, end) that look and move alike, and that hold between them most of what happens."""
    poses = torch.cat([moving_rotations(features).flatten(1), 8 * features[:, HEIGHT]], dim=-1)
    (changes,) = torch.gradient(smooth(poses, 0.8), dim=0)
    rates = smooth(torch.cat([40 * features[:, VELOCITY], 10 * features[:, YAW_RATE]], dim=-1), 1.5)
    states = torch.cat([poses, 4 * changes, rates, 0.3 * features[:, CONTACTS]], dim=-1)
    activity = (changes.square().sum(-1) + 1e-6).cumsum(0)
    covered = (activity[None] - activity[:, None]) / activity[-1]
    # Leaving the action out costs in proportion to how far the action takes the body.
    costs = torch.cdist(states, states) + 0.5 * (states - states.mean(0)).norm(dim=-1).max() * (1 - covered)
    too_short = ~torch.ones_like(costs, dtype=torch.bool).triu(min(_SHORTEST_LOOP, len(features) - 1))
    start, end = divmod(int(costs.masked_fill(too_short, math.inf).argmin()), len(features))
    return start, end


def repeat(features: Tensor, frames: int) -> Tensor:  # [T, FEATURES] -> [frames, FEATURES]
    """Play up to the end of the best loop, then that loop over and over."""
    start, end = find_loop(features)
    blend = min(_LONGEST_BLEND, end - start)
    ease = (1 - torch.cos(torch.arange(blend) / blend * math.pi))[:, None] / 2
    mismatch = features[start] - features[end]
    mismatch[CONTACTS] = 0
    first = features[:end].clone()
    first[-blend:] += ease * mismatch
    loop = first[start:].clone()
    if loop[:, YAW_RATE].sum().abs() < _DRIFT:
        loop[:, YAW_RATE] -= loop[:, YAW_RATE].mean()
    repeated = torch.cat([first, loop.repeat(frames // len(loop) + 1, 1)])

    # The poses now meet at each seam. Smoothing just there makes their speeds meet too.
    seams = torch.zeros(len(repeated), 1)
    seams[end :: len(loop)] = 1
    nearness = smooth(seams, 2)
    return repeated.lerp(smooth(repeated, 1.2), nearness / nearness.max())[:frames]


def settle(features: Tensor, frames: int) -> Tensor:  # [T, FEATURES] -> [frames, FEATURES]
    """Coast to rest from the last frame, and stay."""
    remaining = torch.exp(-torch.arange(1, frames - len(features) + 1) / _SETTLING)[:, None]
    tail = features[-1] + (features[-1] - features[-2]) * (1 - remaining) / math.expm1(1 / _SETTLING)
    tail[:, RATES] = features[-1, RATES] * remaining
    tail[:, CONTACTS] = features[-1, CONTACTS]
    return torch.cat([features, tail])
