"""Making rigged clips: each half, the look and the motion, is either drawn from the prompt or kept."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count

import torch

from humandiff.clip import Clip
from humandiff.directing.brief import Brief
from humandiff.rigged.model import RiggedModel
from humandiff.rigged.motion_sampling import MotionSampler
from humandiff.rigged.performance import Performance, keep, perform
from humandiff.skinning import Skinning
from humandiff.text import TextEncoder

_MOTION_STREAM = 0x9E3779B9  # so that one seed does not give the look and the motion the same noise
_BATCH = 32


def direct(
    model: RiggedModel,
    encoder: TextEncoder,
    name: str,
    brief: Brief,
    seeds: Sequence[int],
    on_progress: Callable[[float], None],
) -> Iterator[Clip]:
    shot, look, kept, clauses = brief.shot, brief.look, brief.motion, brief.actions
    texts = {text: encoder.encode_by_word(text) for text in {*clauses, *([] if look else [brief.prompt])}}
    batches = [seeds[first : first + _BATCH] for first in range(0, len(seeds), _BATCH)]
    done, total = count(1), _step_count(model, brief, batches)

    def on_step() -> None:
        on_progress(next(done) / total)

    sampler = MotionSampler(model.motion, model.sampling.motion, on_step)
    for batch in batches:
        noises = [torch.Generator().manual_seed(seed ^ _MOTION_STREAM) for seed in batch]
        if look is not None:
            people = [(look.canonical, look.skinning.rig)] * len(batch)
        else:
            people = model.draw_people(texts[brief.prompt], [torch.Generator().manual_seed(s) for s in batch], on_step)
        if kept is None:
            plans = model.draw_plans([texts[clause] for clause in clauses], noises, on_step)
            performances = perform(sampler, plans, people, noises, shot)
        else:
            performances = [
                Performance(keep(sampler, kept.on(person[1].rest_joints), person, noise, shot), kept.joins(shot))
                for person, noise in zip(people, noises, strict=True)
            ]
        for seed, (gaussians, rig), performance in zip(batch, people, performances, strict=True):
            used = {"look": look.seeds.get("look") if look else seed, "motion": kept.seed if kept else seed}
            known = {half: number for half, number in used.items() if number is not None}
            yield Clip(
                gaussians, Skinning(rig, performance.motion), shot.fps, brief.prompt, known, name, performance.joins
            )
        on_step()


def _step_count(model: RiggedModel, brief: Brief, batches: Sequence[Sequence[int]]) -> int:
    actions = len(brief.actions)
    each = 1 + model.sampling.look.steps * (brief.look is None) + model.sampling.plan.steps * actions
    if actions:
        sampler = MotionSampler(model.motion, model.sampling.motion)
        each += sampler.step_count(brief.shot.lengths(actions), brief.shot.start is not None)
    return sum(each + model.sampling.motion.steps * brief.shot.loop * len(batch) for batch in batches)
