"""Whether a sequence shows its actions in order, and whether joins and loop seams jolt.

Everything is measured on joint positions [T, J, 3], in metres, at 30 frames a second.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor

from humandiff.rigged.poses import rotate, yaw_matrices
from humandiff_training.evaluation.action_judge import ActionJudge
from humandiff_training.evaluation.manner import headings

# Frames to either side. The narrow window is keenest on a pop; the wide one also covers a join's two ends.
REACHES = {"narrow": 4, "wide": 16}
_CHANGING = 8  # frames to either side of a join, which belong to neither action
_SEATED = ("sit", "sit_down")
Jolts = dict[str, tuple[int, int, float]]  # by window: how many joins, how many jolt, and how many would by chance


def parts_seen(judge: ActionJudge, positions: Tensor, joins: Sequence[int], asked: Sequence[str]) -> list[str]:
    """The family of each part. A clip without a join between each two actions is cut evenly."""
    if len(joins) != len(asked) - 1:
        joins = [len(positions) * part // len(asked) for part in range(1, len(asked))]
    seen: list[str] = []
    was_seated = None
    for (start, end), wanted in zip(pairwise([-_CHANGING, *joins, len(positions) + _CHANGING]), asked, strict=True):
        family, gesture = judge.see(positions[start + _CHANGING : end - _CHANGING])
        # Sitting down or standing up can be over within the join, and "sits down, then waves" may wave from the seat.
        implied = {(False, "sit"): "sit_down", (True, "idle"): "stand_up", (True, "sit"): gesture}
        seen.append(wanted if was_seated is not None and implied.get((was_seated, family)) == wanted else family)
        was_seated = family in _SEATED
    return seen


def jolts(positions: Tensor, joins: Sequence[int]) -> Jolts:
    """A window jolts if the joints' mean acceleration exceeds the clip's 99th percentile anywhere in it."""
    accelerations = positions.diff(n=2, dim=0).norm(dim=-1).mean(1)  # row i is at frame i + 1
    peaks = accelerations > accelerations.quantile(0.99)
    counts = {}
    for name, reach in REACHES.items():
        anywhere = peaks.unfold(0, min(2 * reach + 1, len(peaks)), 1).any(1).float().mean()
        at_joins = [bool(peaks[max(join - 1 - reach, 0) : join + reach].any()) for join in joins]
        counts[name] = len(joins), sum(at_joins), len(joins) * float(anywhere)
    return counts


def jolt_summary(clips: Sequence[Jolts]) -> dict[str, dict[str, float]]:
    summary = {}
    for name in REACHES:
        joins, jolting, by_chance = (sum(column) for column in zip(*(clip[name] for clip in clips), strict=True))
        if joins:
            shares = {"jolting": jolting / joins, "random_windows": by_chance / joins}
            summary[name] = {"joins": joins, **shares, "ratio": jolting / by_chance if jolting else 0.0}
    return summary


def across_seam(positions: Tensor) -> tuple[Tensor, int]:
    """A loop's second half followed by its first, and the frame at which it starts again.

    Over the seam the hips take the mean of the steps before and after it, so unlike steps still show.
    """
    angles, ground = headings(positions), positions[:, 0] * torch.tensor([1.0, 1.0, 0.0])
    turn = yaw_matrices(angles[-1] - angles[0] + (angles[-1] - angles[-2] + angles[1] - angles[0]) / 2)
    step = (ground[-1] - ground[-2] + rotate(turn, ground[1] - ground[0])) / 2
    again, half = rotate(turn, positions - ground[0]) + ground[-1] + step, len(positions) // 2
    return torch.cat([positions[half:], again[:half]]), len(positions) - half
