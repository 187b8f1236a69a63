"""What fine-tuning asks of a denoiser: something new for some inputs, and its old answers for the others."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from humandiff.diffusion import SamplingSettings, add_noise, sample
from humandiff.rigged.code_denoiser import CodeDenoiser
from humandiff.rigged.motion_denoiser import Direction, MotionDenoiser
from humandiff.text import TextEncoder, TextFeatures, split_words
from humandiff_training.captures.codec_extension import Widening
from humandiff_training.rigged.motion_task import MotionTask
from humandiff_training.rigged.word_bank import WordBank

_QUICK_STEPS, _DRAWN_AT_ONCE = 8, 64
_NOISE_SKEW = 1.3
_NEW_NUMBERS = 4.0  # how much more they count than the others
_UNPLANNED_SHARE, _OLD_MOTION_WEIGHT = 0.2, 20.0


def draw_codes(
    network: CodeDenoiser, sampling: SamplingSettings, encoder: TextEncoder, prompts: Sequence[str]
) -> Tensor:  # [prompts, size]
    texts = [split_words(prompt) for prompt in prompts]
    words = sorted({word for text in texts for word in text})
    features = dict(zip(words, encoder.encode_words(words), strict=True))
    noise, read, codes = torch.Generator().manual_seed(0), cache(network.read), []
    for start in range(0, len(texts), _DRAWN_AT_ONCE):
        rows = [torch.stack([features[word] for word in text]) for text in texts[start : start + _DRAWN_AT_ONCE]]
        tokens = pad_sequence(rows, batch_first=True)
        text, first = TextFeatures(tokens, tokens.any(-1)), torch.randn(len(rows), network.size, generator=noise)
        codes.append(sample(lambda x, t, text: network(x, t, read(text)), first, text, _quick(sampling)))
    return torch.cat(codes)


class CodeLesson:
    def __init__(
        self,
        old: CodeDenoiser,
        widening: Widening,
        taught: Sequence[Sequence[str]],  # for each clip, its prompts
        codes: Tensor,  # [clips, choices, new size]
        held: Sequence[str],
        held_codes: Tensor,  # [prompts, old size], as the old network draws them
        encoder: TextEncoder,
    ) -> None:
        self._old, self._widening, self._codes = old, widening, codes.to(encoder.device)
        self._taught = WordBank([prompt for prompts in taught for prompt in prompts], encoder)
        self._clips = torch.tensor([clip for clip, each in enumerate(taught) for _ in each], device=encoder.device)
        self._held, self._held_codes = WordBank(held, encoder), widening.widened(held_codes)
        self._weights = _NEW_NUMBERS + (1 - _NEW_NUMBERS) * widening.widened(torch.ones_like(held_codes[:1]))

    def create_network(self) -> CodeDenoiser:
        return self._widening.network(self._old)

    def losses(self, network: nn.Module, batch_size: int, generator: torch.Generator) -> dict[str, Tensor]:
        assert isinstance(network, CodeDenoiser)
        indices, text = self._taught.draw(batch_size // 3, generator)
        choices = torch.randint(self._codes.shape[1], indices.shape, generator=generator, device=indices.device)
        clean = self._codes[self._clips[indices], choices]
        captured = self._error(network(*add_noise(clean, generator, _NOISE_SKEW), network.read(text)), clean)
        indices, text = self._held.draw(batch_size - batch_size // 3, generator)
        noisy, times = add_noise(self._held_codes[indices], generator, _NOISE_SKEW)
        with torch.no_grad():
            before = self._old(noisy[:, self._widening.old], times, self._old.read(text))
        ordinary = self._error(network(noisy, times, network.read(text)), self._widening.widened(before))
        return {"captured": captured / 3, "ordinary": ordinary}

    def _error(self, predicted: Tensor, wanted: Tensor) -> Tensor:
        return ((predicted - wanted).square() * self._weights).sum(1).mean() / 100


class MotionLesson:
    def __init__(self, old: MotionDenoiser, sampling: SamplingSettings, task: MotionTask, held_plans: Tensor) -> None:
        self._old, self._task, self._plans = old, task, held_plans
        shape = len(held_plans), old.settings.window, len(old.mean)
        noise, yes = torch.randn(shape, generator=torch.Generator().manual_seed(0)), held_plans[:, 0].isfinite()
        unknown = held_plans.new_zeros(shape[:2], dtype=torch.bool)
        self._windows = sample(
            old, noise, Direction(held_plans, yes, ~yes, noise.to(yes.device), unknown), _quick(sampling)
        )

    def create_network(self) -> MotionDenoiser:
        return copy.deepcopy(self._old).cpu().requires_grad_()

    def losses(self, network: nn.Module, batch_size: int, generator: torch.Generator) -> dict[str, Tensor]:
        count, device, window = batch_size // 2, self._plans.device, self._old.settings.window
        rows = torch.randint(len(self._plans), (count,), generator=generator, device=device)
        planned, head, opens = torch.rand(3, count, generator=generator, device=device)
        known = torch.arange(window, device=device) < window * (head[:, None] - 0.6)  # mostly none
        opens = (opens < 0.3) & known[:, 0]
        direction = Direction(self._plans[rows], planned > _UNPLANNED_SHARE, opens, self._windows[rows], known)
        noisy, times = add_noise(direction.frames, generator, _NOISE_SKEW)
        with torch.no_grad():
            before = self._old(noisy, times, direction)
        ordinary = (network(noisy, times, direction) - before).square().mean() / self._old.settings.signal**2
        return self._task.losses(network, batch_size - count, generator) | {"ordinary": _OLD_MOTION_WEIGHT * ordinary}


def _quick(sampling: SamplingSettings) -> SamplingSettings:
    return replace(sampling, steps=min(sampling.steps, _QUICK_STEPS))
