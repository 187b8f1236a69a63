"""Teaching the motion denoiser: what it is told of a window, and losses on what a viewer notices."""

import math
from dataclasses import asdict

import torch
from torch import Tensor, nn

from humandiff.diffusion import add_noise
from humandiff.rigged.motion_denoiser import Direction, MotionDenoiser, MotionSettings
from humandiff.rigged.motion_features import AXES, CONTACTS, FEATURES, RATES, VELOCITY, YAW_RATE
from humandiff.rigged.poses import leg_length
from humandiff_training.rigged.motion_windows import MotionWindows
from humandiff_training.rigged.plans import PlanBasis
from humandiff_training.rigged.watched_points import SOLES

_NOISE_SKEW = 1.3  # a window's frames repeat each other, so only heavy noise hides the shape of its movement
_PLAN_NOISE = 0.3  # at most; a plan drawn from text is not exactly any window's
_UNPLANNED_SHARE = 0.07
_PLAN_WEIGHT = 3.0
# Shares of windows that go on from known frames, that open a new action after them, and that fill a gap between them,
# in one take or between two. The rest are drawn from their plan alone.
_GOES_ON, _OPENS, _GAP, _GAP_BETWEEN = 0.23, 0.22, 0.07, 0.03
_SHORTEST_BLEND, _BLEND_PER_METRE, _LONGEST_BLEND = 12, 60, 32  # frames
# The error at which each loss reaches 1: metres, metres a frame, and metres a frame².
_POSITION_UNIT, _VELOCITY_UNIT, _ACCELERATION_UNIT, _SLIP_UNIT = 0.15, 0.022, 0.012, 0.012


class MotionTask:
    def __init__(self, windows: MotionWindows, basis: PlanBasis, settings: MotionSettings) -> None:
        self._windows, self._basis, self._settings = windows, basis, settings
        self._positions, self._leg = windows.positions, leg_length(windows.rest_joints)
        self._points = windows.points
        self._emphasis = torch.ones(FEATURES, device=windows.positions.device)
        self._emphasis[: AXES.start] = 3  # a few channels carry the whole body's travel and footing

    def create_network(self) -> nn.Module:
        network = MotionDenoiser(**asdict(self._settings))
        network.mean.copy_(self._windows.mean)
        network.spread.copy_(self._windows.spread)
        return network

    def losses(self, network: nn.Module, batch_size: int, generator: torch.Generator) -> dict[str, Tensor]:
        assert isinstance(network, MotionDenoiser)
        features, plans, opens, known = self.draw(batch_size, generator)
        clean = network.normalise(features)
        noisy, times = add_noise(clean, generator, _NOISE_SKEW)
        planned, blur = self._uniform(generator, 2, batch_size)
        noise = torch.randn(plans.shape, generator=generator, device=plans.device)
        plans = plans + _PLAN_NOISE * blur[:, None] * noise
        is_planned = planned > _UNPLANNED_SHARE
        x0 = network(noisy, times, Direction(plans, is_planned, opens, clean, known))
        with torch.autocast(features.device.type, enabled=False):
            # Fine detail cannot be known under heavy noise, where asking for it only adds noise to the gradient.
            clarity = torch.cos(times * math.pi / 2)[:, None, None] ** 2
            errors = (x0 - clean) / self._settings.signal
            drift = errors[..., RATES].cumsum(1) / self._settings.window
            predicted = network.denormalise(x0)
            # The other losses are least for the mean of a gesture's possible timings, in which it cancels out.
            departures = self._basis.plans(predicted, self._points) - self._basis.plans(features, self._points)
            return {
                "plan": _PLAN_WEIGHT * (departures.square() * is_planned[:, None]).mean(),
                "x0": (errors.square() * self._emphasis * (0.6 + 1.2 * clarity)).mean(),
                "drift": 10 * (drift.square() * clarity).mean(),
                **self._geometric_losses(predicted, features, clarity),
            }

    def draw(self, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Features [B, window, FEATURES], and their `Direction`'s plans, opens and known.

        A plan is always of a take's opening, as that is what text draws: later windows go on in its manner.
        """
        kind, head, gap = self._uniform(generator, 3, count)
        bounds = kind.new_tensor([_GOES_ON, _GAP, _GAP_BETWEEN, _OPENS]).cumsum(0)
        goes_on, in_gap, between, opens, alone = nn.functional.one_hot(torch.bucketize(kind, bounds), 5).bool().T
        takes = self._windows.draw_takes(count, generator)
        features = self._windows.draw(takes, False, generator)
        plans = self._basis.plans(features, self._points)

        window, later, joined = self._settings.window, goes_on | in_gap, between | opens
        heads = (window * torch.where(in_gap | between, 0.1 + 0.35 * head, 0.05 + 0.25 * head)).long() + 1
        features[later] = self._windows.draw(takes[later], True, generator)
        before = self._windows.draw(self._windows.draw_takes(count, generator)[joined], True, generator)
        features[joined] = self._join(before, features[joined], heads[joined])
        tails = torch.where(in_gap | between, heads + window * torch.where(between, 0.25, 0.12 + 0.25 * gap), window)
        known = ((self._positions < heads[:, None]) | (self._positions >= tails[:, None])) & ~alone[:, None]
        return features, plans, opens, known

    def _join(self, before: Tensor, after: Tensor, starts: Tensor) -> Tensor:  # [B, window, FEATURES] twice, [B]
        """`before`, which from frame `starts` fades into `after`: the more slowly, the further the body has to go."""
        rows, since = torch.arange(len(starts), device=starts.device), self._positions - starts[:, None]
        ends = self._points(torch.stack([before[rows, starts], after[:, 0]], dim=1))
        distances = (ends[:, 0] - ends[:, 1]).norm(dim=1).mean(1)
        lengths = (_SHORTEST_BLEND + _BLEND_PER_METRE * distances).clamp_max(_LONGEST_BLEND)
        shares = (1 - torch.cos((since / lengths[:, None]).clamp(0, 1) * math.pi)) / 2
        return before.lerp(after[rows[:, None], since.clamp_min(0)], shares[..., None])

    def _uniform(self, generator: torch.Generator, *shape: int) -> Tensor:
        return torch.rand(shape, generator=generator, device=self._positions.device)

    def _geometric_losses(self, predicted: Tensor, real: Tensor, clarity: Tensor) -> dict[str, Tensor]:
        points, real_points = self._points(predicted), self._points(real)
        errors = (points - real_points).flatten(2)
        velocities = errors.diff(dim=1)
        contacts = real[:, 1:, None, CONTACTS] * real[:, :-1, None, CONTACTS]
        slips = (self._sole_steps(predicted, points) - self._sole_steps(real, real_points)).square() * contacts
        return {
            "positions": errors.square().mean() / _POSITION_UNIT**2,
            "velocities": (velocities.square() * (0.3 + clarity)).mean() / _VELOCITY_UNIT**2,
            "accelerations": (velocities.diff(dim=1).square() * clarity).mean() / _ACCELERATION_UNIT**2,
            "planted_feet": (slips.flatten(2) * clarity).mean() / _SLIP_UNIT**2,
        }

    def _sole_steps(self, features: Tensor, points: Tensor) -> Tensor:  # [B, T - 1, 2, 4], metres
        """How far each heel and toe moves along the floor to the next frame."""
        soles = points[:, :, :2, SOLES]
        x, y = soles[:, 1:].unbind(2)
        cos, sin = features[:, :-1, YAW_RATE].cos(), features[:, :-1, YAW_RATE].sin()
        turned = torch.stack([cos * x - sin * y, sin * x + cos * y], dim=2)
        return turned - soles[:, :-1] + self._leg * features[:, :-1, VELOCITY, None]
