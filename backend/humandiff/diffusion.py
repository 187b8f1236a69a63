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
    skew: float = 1.0  # above 1, steps crowd towards pure noise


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
        if settings.guidance != 1 and time > settings.guide_until:
            both = torch.cat([x, x])
            conditional, null = denoiser(both, both.new_full((len(both),), time), and_null).chunk(2)
            x0 = null + settings.guidance * (conditional - null)
        else:
            x0 = denoiser(x, x.new_full((len(x),), time), condition)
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
