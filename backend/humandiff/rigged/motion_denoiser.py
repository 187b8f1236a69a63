"""The network that denoises a window of motion features, given its plan and any frames that are already known."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from humandiff.rigged.motion_features import FEATURES
from humandiff.transformer import Transformer

PATCH = 4  # frames a token
_PLAN_PART = 16
_QUICK_GAIN = 0.2
_REACH = 9  # tokens, about one stride


@dataclass(frozen=True)
class MotionSettings:
    width: int = 256
    depth: int = 6
    window: int = 128  # frames, a multiple of 16
    plan_size: int = 64
    # The spread of the diffused features. Neighbouring frames repeat each other, so at 1 the noise would hide the
    # shape of the movement only during the sampler's first step.
    signal: float = 0.35


def plan_parts(settings: MotionSettings) -> list[int]:
    """The sizes of the tokens in which a plan is denoised."""
    return [len(part) for part in torch.arange(settings.plan_size).split(_PLAN_PART)]


@dataclass(frozen=True, eq=False)
class Direction:
    """What a batch of windows is to show."""

    plans: Tensor  # [B, plan_size]
    planned: Tensor  # [B], bool; where it is not set, the plan is ignored
    opens: Tensor  # [B], bool: the plan's action begins after the known frames, and does not go on from them
    frames: Tensor  # [B, window, FEATURES], normalised; read only where `known`
    known: Tensor  # [B, window], bool

    @property
    def device(self) -> torch.device:
        return self.plans.device

    def with_null(self) -> "Direction":
        """This batch followed by the same without its plans, for classifier-free guidance."""
        plans, opens, frames, known = (torch.cat([x, x]) for x in (self.plans, self.opens, self.frames, self.known))
        return Direction(plans, pad(self.planned, (0, len(self.planned))), opens, frames, known)


class MotionDenoiser(nn.Module):
    mean: Tensor
    spread: Tensor
    curves: Tensor

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        self.settings = MotionSettings(**settings)
        width, tokens = self.settings.width, self.settings.window // PATCH
        self.embed = nn.Linear(PATCH * (FEATURES + 1), width)
        self.read_plan = nn.Sequential(
            nn.Linear(self.settings.plan_size + 2, 2 * width), nn.SiLU(), nn.Linear(2 * width, width)
        )
        self.trunk = Transformer(tokens, width, self.settings.depth)
        # Both tell a token who its neighbours are. Left to attention to learn, strides come out uneven for a long time.
        self.neighbours = nn.Conv1d(width, width, _REACH, padding="same", groups=width)
        phases = torch.arange(tokens)[:, None] * torch.linspace(0.05, 1.6, width // 4)
        with torch.no_grad():
            self.trunk.positions[:, : width // 2] = torch.cat([phases.sin(), phases.cos()], dim=-1)
        self.head = nn.Linear(width, 3 * FEATURES)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        self.register_buffer("mean", torch.zeros(FEATURES))
        self.register_buffer("spread", torch.ones(FEATURES))
        # A token gives one knot of a slow curve and two of a quick, faint one. Given frames to draw one by one, it
        # would spend most of its training on taking the jitter out of them.
        slow, quick = _spline(self.settings.window, PATCH, 3), _spline(self.settings.window, PATCH // 2, 2)
        self.register_buffer("curves", torch.cat([slow, _QUICK_GAIN * quick], dim=1), persistent=False)

    def normalise(self, features: Tensor) -> Tensor:  # [..., FEATURES], into the space that is diffused
        return (features - self.mean) * (self.settings.signal / self.spread)

    def denormalise(self, x: Tensor) -> Tensor:
        return x * (self.spread / self.settings.signal) + self.mean

    def forward(self, noisy: Tensor, times: Tensor, direction: Direction) -> Tensor:  # [B, window, FEATURES], [B] -> x0
        signal, angles = self.settings.signal, times[:, None, None] * math.pi / 2
        unit_noisy = noisy * ((signal * angles.cos()) ** 2 + angles.sin() ** 2).rsqrt()
        known, planned = direction.known[..., None], direction.planned[:, None]
        frames = torch.cat([torch.where(known, direction.frames / signal, unit_noisy), 3.0 * known], dim=-1)
        tokens = self.embed(frames.unflatten(1, (-1, PATCH)).flatten(2))
        plans = torch.cat([direction.plans * planned, 3.0 * ~planned, 3.0 * direction.opens[:, None]], dim=-1)
        tokens = self.trunk(tokens + self.neighbours(tokens.mT).mT, times, self.read_plan(plans))
        with torch.autocast(noisy.device.type, enabled=False):  # bfloat16's rounding is millimetres of jitter
            knots = self.head(tokens.float()).unflatten(-1, (3, FEATURES))
            return signal * self.curves @ torch.cat([knots[:, :, 0], knots[:, :, 1:].flatten(1, 2)], dim=1)


def _spline(frames: int, spacing: int, degree: int) -> Tensor:  # [frames, frames / spacing]
    """The B-spline of a knot in the middle of every `spacing` frames. Beyond the ends, knots go on in a line."""
    count = frames // spacing
    distances = (torch.arange(frames)[:, None] + 0.5) / spacing - (torch.arange(-2, count + 2) + 0.5)
    reach = (degree + 1) / 2 - distances.abs()
    terms = [(-1) ** k * math.comb(degree + 1, k) * (reach - k).clamp_min(0) ** degree for k in range(2)]
    knots = torch.eye(count)
    before, after = 2 * knots[0] - knots[[2, 1]], 2 * knots[-1] - knots[[-2, -3]]
    return (terms[0] + terms[1]) / math.factorial(degree) @ torch.cat([before, knots, after])
