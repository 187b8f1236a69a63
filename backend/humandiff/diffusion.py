"""The noise schedule and sampler that every denoiser shares.

Time runs from 0 (clean) to 1 (pure noise) on the cosine schedule, and denoisers predict the clean sample, x0.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, Self, TypeVar

import torch
from torch import Tensor

_FIRST_TIME = 0.995  # short of 1, where the log signal-to-noise ratio is not finite
_DWELL = 0.65


class Condition(Protocol):
    @property
    def device(self) -> torch.device: ...

    def with_null(self) -> Self:
        """This batch followed by as many null conditions."""


C = TypeVar("C", bound=Condition)


@dataclass(frozen=True)
class SamplingSettings:
    steps: int = 16
    guidance: float = 2.0
    # Guidance pushes samples off the data's manifold; unguided last steps bring them back.
    guide_until: float = 0.3
    skew: float = 1.0  # above 1, `sample`'s steps crowd towards pure noise


def add_noise(clean: Tensor, generator: torch.Generator, skew: float = 1.0) -> tuple[Tensor, Tensor]:
    """The forward process at a random time for each sample: (noisy, times [B]). A `skew` of 1 is uniform."""
    times = 1 - (1 - torch.rand(len(clean), generator=generator, device=clean.device)) ** skew
    noise = torch.randn(clean.shape, generator=generator, device=clean.device)
    angles = (times * math.pi / 2).view(-1, *[1] * (clean.ndim - 1))
    return angles.cos() * clean + angles.sin() * noise, times


def draw_noise(generators: Sequence[torch.Generator], *shape: int) -> Tensor:  # [generators, *shape]
    """Each sample from its own generator, so that a seed gives the same in a batch as alone."""
    return torch.stack([torch.randn(shape, generator=generator) for generator in generators])


@torch.no_grad()
def sample(
    denoiser: Callable[[Tensor, Tensor, C], Tensor],  # (noisy [B, ...], times [B], condition) -> x0
    noise: Tensor,  # [B, ...]; draw it on the CPU, so that a seed means the same on every device
    condition: C,
    settings: SamplingSettings,
    on_step: Callable[[], None] | None = None,
) -> Tensor:
    """DPM-Solver++(2M) with classifier-free guidance. A guided step calls `denoiser` with the batch doubled."""
    x = noise.to(condition.device)
    and_null = condition.with_null()
    times = [_FIRST_TIME * (1 - (step / settings.steps) ** settings.skew) for step in range(settings.steps)]
    previous_x0, previous_stride = None, 0.0
    for step, time in enumerate(times):
        x0 = _guided(denoiser, x, time, condition, and_null, settings)
        if on_step is not None:
            on_step()
        if step + 1 == len(times):
            break
        angle, next_angle = time * math.pi / 2, times[step + 1] * math.pi / 2
        stride = math.log(math.tan(angle) / math.tan(next_angle))  # in half log signal-to-noise ratio
        estimate = x0 if previous_x0 is None else x0 + (x0 - previous_x0) * stride / (2 * previous_stride)
        x = math.sin(next_angle) / math.sin(angle) * x - math.cos(next_angle) * math.expm1(-stride) * estimate
        previous_x0, previous_stride = x0, stride
    return x0


@torch.no_grad()
def sample_dwelling(
    denoiser: Callable[[Tensor, Tensor, C], Tensor],
    draw: Callable[[], Tensor],  # fresh noise [B, ...], on the CPU
    condition: C,
    settings: SamplingSettings,
    on_step: Callable[[], None] | None = None,
) -> Tensor:
    """Noise each estimate afresh, mostly to `_DWELL`, where a movement's rhythm is decided.

    Under `sample`, parts of a window settle on strides that are out of step, and a walk falters where they meet.
    This favours likely samples somewhat more than the data does.
    """
    falling = [_FIRST_TIME, *[(_FIRST_TIME + _DWELL) / 2] * (settings.steps > 4)]
    ending = [0.7 * _DWELL, 0.3 * _DWELL][: settings.steps - 1]
    x0, and_null = None, condition.with_null()
    for time in [*falling, *[_DWELL] * (settings.steps - len(falling) - len(ending)), *ending]:
        noise, angle = draw().to(condition.device), time * math.pi / 2
        x = noise if x0 is None else math.cos(angle) * x0 + math.sin(angle) * noise
        x0 = _guided(denoiser, x, time, condition, and_null, settings)
        if on_step is not None:
            on_step()
    assert x0 is not None
    return x0


def _guided(
    denoiser: Callable[[Tensor, Tensor, C], Tensor],
    x: Tensor,
    time: float,
    condition: C,
    and_null: C,
    settings: SamplingSettings,
) -> Tensor:
    if settings.guidance == 1 or time <= settings.guide_until:
        return denoiser(x, x.new_full((len(x),), time), condition)
    conditional, null = denoiser(torch.cat([x, x]), x.new_full((2 * len(x),), time), and_null).chunk(2)
    return null + settings.guidance * (conditional - null)
