"""The sampler, driven by denoisers whose exact answers are known."""

import math
from functools import partial

import pytest
import torch

from humandiff.diffusion import SamplingSettings, add_noise, sample, sample_dwelling
from humandiff.text import TextFeatures

COUNT = 4000
TEXT = TextFeatures(torch.zeros(COUNT, 2, 1), torch.ones(COUNT, 2, dtype=torch.bool))
NOISE = torch.randn(COUNT, 1, generator=torch.Generator().manual_seed(0))


def schedule(times):
    return (times[:, None] * math.pi / 2).cos(), (times[:, None] * math.pi / 2).sin()


def two_points(noisy, times, text):
    """Data at +1 and -1: evenly without text, and four times in five at +1 with it."""
    signal, noise = schedule(times)
    return (noisy * signal / noise**2 + text.mask[:, 1:] * math.log(4) / 2).tanh()


def test_a_normal_distribution_is_recovered():
    def denoiser(noisy, times, text):
        signal, noise = schedule(times)
        return 2 + 0.25 * signal * (noisy - 2 * signal) / (0.25 * signal**2 + noise**2)

    samples = sample(denoiser, NOISE, TEXT, SamplingSettings(steps=32, guidance=1))
    torch.testing.assert_close(samples, 2 + 0.5 * NOISE, atol=0.06, rtol=0)


def test_samples_land_on_the_data_in_its_proportions():
    samples = sample(two_points, NOISE, TEXT, SamplingSettings(steps=20, guidance=1))
    assert (samples.abs() > 0.99).float().mean() > 0.995
    assert (samples > 0).float().mean() == pytest.approx(0.8, abs=0.025)


def test_guidance_favours_the_text_and_stays_on_the_data():
    steps = []
    samples = sample(two_points, NOISE, TEXT, SamplingSettings(steps=20, guidance=3), lambda: steps.append(1))
    assert (samples > 0).float().mean() > 0.95 and samples.abs().max() <= 1 and len(steps) == 20


def test_training_noise_follows_the_samplers_schedule():
    noisy, times = add_noise(torch.full((COUNT, 1), 3.0), torch.Generator().manual_seed(0))
    signal, noise = schedule(times)
    unit = (noisy - 3 * signal) / noise
    assert unit.mean().abs() < 0.05 and unit.std() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("steps", [1, 2, 3, 5, 12])
def test_dwelling_takes_its_steps_and_favours_the_likelier_mode_without_losing_the_other(steps):
    generator, taken = torch.Generator().manual_seed(0), []
    noise = partial(torch.randn, COUNT, 1, generator=generator)
    samples = sample_dwelling(two_points, noise, TEXT, SamplingSettings(steps, 1), lambda: taken.append(1))
    assert len(taken) == steps
    if steps == 12:
        assert samples.abs().mean() > 0.97  # the last estimate is made under a little noise
        assert (samples > 0).float().mean() == pytest.approx(0.875, abs=0.075)
