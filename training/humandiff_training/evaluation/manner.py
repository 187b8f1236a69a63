"""How an action is done: with which limb, which way and how fast. These are definitions, not fitted judges.

Everything is measured on joint positions [T, J, 3], in metres, at 30 frames a second.
"""

import math

import numpy as np
import torch
from torch import Tensor

from humandiff.rigged.poses import ANKLES, FPS, THIGHS, both_sides, leg_length

_HIGHER = 0.08  # metres
_TURNED = math.radians(30)
_TRAVELLING = 0.2  # metres a second
_SLOW, _FAST = 0.85, 1.15  # of the action's usual speed
_SEATED = (0.45, 0.65)  # metres: hip joints lie about 0.1 m above the seat
_ENDS = 10  # frames, over which the hips' sway averages out


def manner(positions: Tensor, usual_speed: float | None = None) -> dict[str, str]:
    """`usual_speed` is the `ground_speed` of real takes of the action."""
    angles = headings(positions)
    steps = positions[:, 0, :2].diff(dim=0)
    forwards = float((steps[:, 0] * angles[1:].sin() - steps[:, 1] * angles[1:].cos()).mean()) * FPS
    hands = positions[:, both_sides("Hand"), 2].quantile(0.9, dim=0)
    feet, hips = positions[:, ANKLES, 2].amax(0), positions[:, THIGHS, 2].mean(1)
    seen = {
        "hand": _sign(float(hands[0] - hands[1]), _HIGHER, "left", "right"),
        "foot": _sign(float(feet[0] - feet[1]), _HIGHER, "left", "right"),
        "turn": _sign(float(angles[-_ENDS:].mean() - angles[:_ENDS].mean()), _TURNED, "left", "right"),
        "direction": _sign(forwards, _TRAVELLING, "forward", "backward"),
        "seat": "chair" if _SEATED[0] <= hips.min() and hips.max() <= _SEATED[1] else "none",
    }
    if usual_speed:
        pace = ground_speed(positions) / usual_speed
        is_going = float(steps.norm(dim=-1).mean()) * FPS > _TRAVELLING  # standing still is not a slow walk
        seen["pace"] = "none" if not is_going else "slow" if pace < _SLOW else "fast" if pace > _FAST else "usual"
    return seen


def headings(positions: Tensor) -> Tensor:  # [T], radians
    """Of the hips: 0 faces −Y, and a turn to the left adds. Whole turns are kept."""
    x, y, _ = (positions[:, THIGHS[0]] - positions[:, THIGHS[1]]).T
    return torch.from_numpy(np.unwrap(torch.atan2(y, x).numpy()))


def ground_speed(positions: Tensor) -> float:  # leg lengths a second
    return float(positions[:, 0, :2].diff(dim=0).norm(dim=-1).mean()) * FPS / leg_length(positions[0])


def _sign(value: float, margin: float, positive: str, negative: str) -> str:
    return positive if value > margin else negative if value < -margin else "none"
