"""`humandiff evaluate` for a model of stored frames: adherence on held-out prompts. See docs/paper.md."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any

import torch

from humandiff.clip import Clip
from humandiff.files import atomic_path, make_folder
from humandiff.generator import Generator
from humandiff.rigged.poses import FPS
from humandiff.skinning import Motion, Skinning
from humandiff.unet4d.model import UNet4DModel
from humandiff_training.dataset import Dataset
from humandiff_training.evaluation.look_judge import attributes
from humandiff_training.evaluation.prompts import Prompt, held_out_prompts
from humandiff_training.preview import write_sheet
from humandiff_training.progress import track
from humandiff_training.unet4d.judge import ATTRIBUTES, FramesJudge, Glimpse, glimpsed
from humandiff_training.unet4d.structuring import Structure

VERSION = 1
_REFERENCES = 1000
_SHOWN = 12
Names = Mapping[str, str]


def evaluate_frames(generator: Generator, data: Path, folder: Path, split: str, count: int) -> str:
    """Write the report and a contact sheet, and return the report's summary. Prompt i has seed i."""
    assert isinstance(generator.model, UNet4DModel)
    dataset, timing = Dataset(data), Structure(frames=generator.model.network.frames, fps=generator.model.fps)
    prompts = held_out_prompts(dataset, split, count)
    make_folder(folder)
    shown, glimpses = [], []
    for seed, prompt in enumerate(track(prompts, "Generating", count)):
        clip = generator.generate(prompt.text, seed=seed, interpolation=2)
        glimpses.append(Glimpse.of(clip))
        shown += [clip] * (seed < _SHOWN)
    write_sheet(shown, folder / "samples.png", size=256, columns=2)
    real = [real_example(dataset, prompt.figure, prompt.take, timing) for prompt in prompts]
    report = {"model": generator.name, "split": split, **adherence(fit_judge(dataset, timing), prompts, glimpses, real)}
    with atomic_path(folder / "report.json") as temporary:
        temporary.write_text(json.dumps({"version": VERSION, **report}, indent=1))
    return json.dumps({name: value for name, value in report.items() if name != "results"}, indent=2)


def real_example(dataset: Dataset, figure: int, take: int, timing: Structure) -> tuple[Glimpse, Names]:
    """A real figure performing a real take, and what there is to see."""
    entry, (whole, _), performed = dataset.entries[figure], dataset.figure(figure), dataset.takes[take]
    kept = glimpsed(len(whole.means))  # only these need posing
    person = replace(whole, **{name: rows[kept] for name, rows in vars(whole).items() if name != "rest_joints"})
    frames, size = (
        timing.frame_numbers(len(performed.motion), FPS),
        whole.rest_joints[0, 2] / performed.rest_joints[0, 2],
    )
    motion = Motion(performed.motion.rotations[frames], size * performed.motion.root_positions[frames])
    clip = Clip(person.gaussians(torch.tensor(entry.palette)), Skinning(person.rig(), motion))
    truth = attributes(entry.look) | {"action": performed.family}
    return Glimpse.of(clip), {name: truth[name] for name in ATTRIBUTES}


def fit_judge(dataset: Dataset, timing: Structure) -> FramesJudge:
    figures = dataset.indices("train")[:_REFERENCES]
    figures_shown = track(figures, "Fitting the judge", len(figures))
    return FramesJudge(real_example(dataset, index, dataset.entries[index].take, timing) for index in figures_shown)


def adherence(
    judge: FramesJudge, prompts: Sequence[Prompt], generated: Sequence[Glimpse], real: Sequence[tuple[Glimpse, Names]]
) -> dict[str, Any]:
    """Chance is how often one prompt's result would have passed for another's."""
    references, asked = zip(*real, strict=True)
    seen = judge.see(generated)
    mismatched = [(a, s) for i, a in enumerate(asked) for j, s in enumerate(seen) if i != j]
    return {
        "prompts": len(prompts),
        "adherence": _agreement(list(zip(asked, seen, strict=True))),
        "chance": _agreement(mismatched) if mismatched else None,
        "judge_on_real_data": _agreement(list(zip(asked, judge.see(references), strict=True))),
        "speed_ratio": round(_speed(generated) / max(_speed(references), 1e-9), 3),
        "results": [{"prompt": p.text, "asked": a, "seen": s} for p, a, s in zip(prompts, asked, seen, strict=True)],
    }


def _agreement(pairs: Sequence[tuple[Names, Names]]) -> dict[str, float]:
    return {name: round(mean(asked[name] == seen[name] for asked, seen in pairs), 3) for name in ATTRIBUTES}


def _speed(glimpses: Sequence[Glimpse]) -> float:
    return mean(float(glimpse.tracks().diff(dim=0).norm(dim=-1).mean().nan_to_num()) for glimpse in glimpses)
