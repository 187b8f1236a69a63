"""A window's plan: a few numbers that say where the body stays in it, how far it moves, and how fast.

One denoiser draws plans from text, and another draws frames from a plan. Told this much, the second learns many times
faster than from text, and the first is small enough to see a great many captions.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from humandiff.rigged.motion_features import AXES, CONTACTS, HEIGHT, VELOCITY, YAW_RATE
from humandiff_training.rigged.motion_windows import MotionWindows
from humandiff_training.rigged.watched_points import WatchedPoints

_FITTED_WINDOWS, _BATCH = 6000, 200
_STILL = 1e-4  # a spread below which its square root is too steep to learn from
_OPENINGS = 32  # of each take, for the plan denoiser to learn from


@dataclass(frozen=True, eq=False)
class PlanBasis:
    mean: Tensor  # [S], of the summaries
    axes: Tensor  # [S, plan size]

    @classmethod
    def fit(cls, windows: MotionWindows, size: int) -> "PlanBasis":
        """Principal components, half whitened: the small ones hold what tells a wave from a greeting."""
        generator = torch.Generator(windows.weights.device).manual_seed(0)
        batches = windows.draw_takes(min(_FITTED_WINDOWS, _OPENINGS * len(windows.weights)), generator).split(_BATCH)
        drawn = (windows.draw(takes, False, generator) for takes in batches)
        summaries = torch.cat([_summaries(features, windows.points(features)) for features in drawn])
        variances, axes = (each.flip(-1)[..., :size] for each in torch.linalg.eigh(summaries.T.cov()))
        variances = variances.clamp_min(1e-4 * variances[0])
        return cls(summaries.mean(0), (axes * variances**-0.25 / variances.sqrt().mean().sqrt()).contiguous())

    def plans(self, features: Tensor, points: WatchedPoints) -> Tensor:  # [B, T, FEATURES] -> [B, plan size]
        with torch.autocast(features.device.type, enabled=False):
            return (_summaries(features, points(features)) - self.mean) @ self.axes

    def openings(self, windows: MotionWindows, takes: Tensor) -> Tensor:  # [N] -> [N, openings, plan size]
        generator = torch.Generator(takes.device).manual_seed(0)
        drawn = (windows.draw(batch, False, generator) for batch in takes.repeat_interleave(_OPENINGS).split(_BATCH))
        return torch.cat([self.plans(features, windows.points) for features in drawn]).unflatten(0, (-1, _OPENINGS))


def _summaries(features: Tensor, points: Tensor) -> Tensor:  # [B, T, FEATURES], [B, T, 3, P] -> [B, S]
    """Each curve's mean, trend, spread and speed. The gains put a difference that a viewer notices near 0.1."""
    curves = torch.cat(
        [
            points.flatten(2),
            40 * features[..., VELOCITY],
            25 * features[..., YAW_RATE],
            2 * features[..., HEIGHT],
            0.2 * features[..., CONTACTS],
            0.12 * features[..., AXES],
        ],
        dim=-1,
    )
    mean = curves.mean(1)
    falling = torch.linspace(0, math.pi, curves.shape[1], device=curves.device).cos()[:, None]
    spread = (curves - mean[:, None]).square().mean(1).clamp_min(_STILL**2).sqrt()
    speed = curves.diff(dim=1).abs().mean(1).clamp_min(_STILL / 10)
    # Square roots, so that a small gesture differs from stillness as much as a large one does from it.
    return torch.cat([mean, (curves * falling).mean(1), 0.7 * spread.sqrt(), 1.6 * speed.sqrt()], dim=-1)
