"""Windows of the takes' frames, drawn on the training device."""

import torch
from torch import Tensor

from humandiff.errors import HumanDiffError
from humandiff.rigged.motion_features import FEATURES, HEIGHT, RATES
from humandiff_training.motions.takes import SHORTEST_TAKE, Take, Takes
from humandiff_training.motions.variations import play
from humandiff_training.progress import track
from humandiff_training.rigged.watched_points import WatchedPoints

_RETIMING = 0.1  # windows play up to this much faster or slower
_LEAD_IN = 6  # frames of a short action that a clip may open without
_UNPROMPTED_SHARE = 0.1


class MotionWindows:
    """Its methods take indices into `takes`, which must be of `split`, or of train where `split` has none."""

    def __init__(self, takes: Takes, split: str, window: int, device: str | torch.device) -> None:
        longest_window = int((SHORTEST_TAKE - 4) / (1 + _RETIMING)) // 16 * 16
        if window % 16 or not 16 <= window <= longest_window:
            raise HumanDiffError(
                f"The motion window is {window} frames. Make it a multiple of 16, up to {longest_window}."
            )
        split = split if any(takes.weights(split)) else "train"
        weights = torch.tensor(takes.weights(split)).lerp(
            torch.tensor(takes.unprompted_weights(split)), _UNPROMPTED_SHARE
        )
        used = {index: takes[index] for index in weights.nonzero()[:, 0].tolist()}
        features = [take.features for take in track(used.values(), "Preparing motions", len(used))]
        self.mean, self.spread = _statistics(features, weights[list(used)])
        self.rest_joints, self.weights = takes.rest_joints, weights.to(device)
        self.points = WatchedPoints(takes.rest_joints, device)
        self.positions = torch.arange(window, device=device)
        self._frames = torch.cat(features).to(device)
        lengths, openings = torch.zeros(2, len(takes), dtype=torch.long)
        lengths[list(used)] = torch.tensor([len(each) for each in features])
        openings[list(used)] = torch.tensor([_last_opening(take, window) for take in used.values()])
        self._firsts, self._lengths, self._openings = (
            x.to(device) for x in (lengths.cumsum(0) - lengths, lengths, openings)
        )

    def draw_takes(self, count: int, generator: torch.Generator) -> Tensor:  # [B]
        return torch.multinomial(self.weights, count, replacement=True, generator=generator)

    def draw(self, takes: Tensor, anywhere: Tensor | bool, generator: torch.Generator) -> Tensor:
        """A retimed window [B, window, FEATURES] of each of `takes` [B]: at an opening, or `anywhere` [B] in it."""
        pace, place = torch.rand(2, len(takes), generator=generator, device=takes.device)
        pace = 1 + _RETIMING * (2 * pace - 1)
        last_start = self._lengths[takes] - 4 - pace * (len(self.positions) - 1)
        opening = last_start.minimum(self._openings[takes])
        starts = 1 + place * torch.where(torch.as_tensor(anywhere, device=takes.device), last_start, opening)
        times = starts[:, None] + pace[:, None] * self.positions
        return play(self._frames, self._firsts[takes, None] + times.long(), times.frac(), pace[:, None, None])


def _last_opening(take: Take, window: int) -> int:
    """The last frame at which a clip may open: a short action has to happen in the window, not just before it."""
    if take.gesture:
        return _last_opening(take.gesture, window)
    if take.kind.cyclic or take.steering:
        return len(take.features)
    return _LEAD_IN if take.kind.ends else max(round(len(take.captured) / take.pace) - window, _LEAD_IN)


def _statistics(features: list[Tensor], weights: Tensor) -> tuple[Tensor, Tensor]:  # [FEATURES] twice
    mean = weights @ torch.stack([each.mean(0) for each in features])
    spread = (weights @ torch.stack([(each - mean).square().mean(0) for each in features])).sqrt()
    # Without a floor, a channel that hardly moves would have its noise blown up.
    floor = torch.full((FEATURES,), 0.2)
    floor[RATES], floor[HEIGHT] = 0.01, 0.05
    return mean, spread.maximum(floor)
