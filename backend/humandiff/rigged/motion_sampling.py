"""From plans to motion features of any length, window by window."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from humandiff.diffusion import SamplingSettings, draw_noise, sample_dwelling
from humandiff.rigged.motion_denoiser import Direction, MotionDenoiser
from humandiff.rigged.motion_features import CONTACTS, FEATURES
from humandiff.rigged.poses import ease, smooth

JOIN_FRAMES = 20  # about how long the body takes to pass into a new action
_SOFTNESS, _SOFTEST_AFTER = 4.0, 7  # frames: the sigma of a join's smoothing, and where it is centred
_CUE, _OVERLAP = 1 / 16, 1 / 4  # of a window: the known frames before a new action, and within one
_GAP_AT, _GAP_MARGIN = 3 / 8, 1 / 16  # of a window


@dataclass(frozen=True)
class _Window:
    action: int
    opens: bool
    known: int  # frames of what came before
    new: int  # frames that are kept


@dataclass(frozen=True, eq=False)
class MotionSampler:
    network: MotionDenoiser
    sampling: SamplingSettings
    on_step: Callable[[], None] | None = None

    @property
    def cue_frames(self) -> int:
        return round(_CUE * self.network.settings.window)

    def step_count(self, lengths: Sequence[int], cued: bool) -> int:
        """How often `perform` calls `on_step`."""
        return len(self._windows(lengths, cued)) * self.sampling.steps

    def perform(
        self,
        plans: Tensor,  # [B, actions, plan size]
        lengths: Sequence[int],  # frames of each action
        generators: Sequence[torch.Generator],  # on the CPU, one for each of the batch
        cue: Tensor | None = None,  # [B, cue_frames, FEATURES], to go on from
    ) -> Tensor:  # [B, T, FEATURES], on the CPU; the cue's frames come first
        """Each window is told the end of what came before, and goes on from it."""
        done = 0 if cue is None else cue.shape[1]
        x = plans.new_zeros(len(plans), done + sum(lengths), FEATURES)
        if cue is not None:
            x[:, :done] = self.network.normalise(cue.to(x))
        joins = []
        for window in self._windows(lengths, cue is not None):
            known = min(window.known, done)
            joins += [done] * window.opens
            frames = x.new_zeros(len(x), self.network.settings.window, FEATURES)
            frames[:, :known] = x[:, done - known : done]
            is_known = torch.arange(frames.shape[1]) < known
            drawn = self._draw(plans[:, window.action], window.opens, frames, is_known, generators)
            x[:, done - known : done].lerp_(drawn[:, :known], ease(known).to(x)[:, None])
            x[:, done : done + window.new] = drawn[:, known : known + window.new]
            done += window.new
        return _softened(self.network.denormalise(x).cpu(), joins)

    def redraw_end(self, cycle: Tensor, gap: int, plan: Tensor | None, generator: torch.Generator) -> Tensor:
        """`cycle` [T, FEATURES] with its last `gap` frames drawn anew, to lead into its first."""
        size, mean = self.network.settings.window, self.network.mean
        first, margin = round(_GAP_AT * size), min(round(_GAP_MARGIN * size), (len(cycle) - gap) // 2)
        places = torch.arange(size)
        rows = (places - first - gap) % len(cycle)
        frames = self.network.normalise(cycle[rows].to(mean))[None]
        known = (places < first) | (places >= first + gap)
        drawn = self._draw(None if plan is None else plan[None], False, frames, known, [generator])
        changed = slice(first - margin, first + gap + margin)
        shares = torch.cat([ease(margin), torch.ones(gap), ease(margin).flip(0)])[:, None]
        cycle = cycle.clone()
        cycle[rows[changed]] = cycle[rows[changed]].lerp(self.network.denormalise(drawn)[0, changed].cpu(), shares)
        cycle[:, CONTACTS].clamp_(0, 1)
        return cycle

    def _windows(self, lengths: Sequence[int], cued: bool) -> list[_Window]:
        size, windows = self.network.settings.window, []
        for action, length in enumerate(lengths):
            opens = cued or action > 0
            known = self.cue_frames * opens
            while length > 0:
                windows.append(_Window(action, opens, known, min(length, size - known)))
                length, opens, known = length - windows[-1].new, False, round(_OVERLAP * size)
        return windows

    def _draw(
        self, plans: Tensor | None, opens: bool, frames: Tensor, known: Tensor, generators: Sequence[torch.Generator]
    ) -> Tensor:  # like `frames`, [B, window, FEATURES]; `known` is [window]
        yes = torch.ones(len(frames), dtype=torch.bool, device=frames.device)
        given = frames.new_zeros(len(frames), self.network.settings.plan_size) if plans is None else plans
        direction = Direction(given, yes & (plans is not None), yes & opens, frames, yes[:, None] & known.to(yes))
        noise = partial(draw_noise, generators, *frames.shape[1:])
        return sample_dwelling(self.network, noise, direction, self.sampling, self.on_step)


def _softened(features: Tensor, joins: Sequence[int]) -> Tensor:  # [B, T, FEATURES]
    """Two actions drawn apart meet more abruptly than a body would pass between them."""
    for join in joins:
        frames = torch.arange(max(join - 2 * JOIN_FRAMES, 0), min(join + 2 * JOIN_FRAMES, features.shape[1]))
        shares = torch.exp(-(((frames - join - _SOFTEST_AFTER) / JOIN_FRAMES) ** 4))[:, None].repeat(1, FEATURES)
        shares[:, CONTACTS] = 0
        near = features[:, frames]
        features[:, frames] = near.lerp(smooth(near.transpose(0, 1), _SOFTNESS).transpose(0, 1), shares)
    return features
