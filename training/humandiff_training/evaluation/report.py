"""`humandiff evaluate`: adherence, surface and motion measures on held-out prompts. See docs/evaluation.md."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import mean
from typing import Any

import torch

from humandiff.clip import Clip
from humandiff.files import atomic_path, make_folder
from humandiff.generator import Generator
from humandiff_training.dataset import Dataset
from humandiff_training.evaluation.action_judge import ActionJudge
from humandiff_training.evaluation.look_judge import LookJudge, attributes
from humandiff_training.evaluation.motion_measures import compare
from humandiff_training.evaluation.prompts import OPEN_PROMPTS, held_out_prompts
from humandiff_training.evaluation.surface_measures import holes, sharpness, strays
from humandiff_training.preview import write_sheet
from humandiff_training.progress import track

VERSION = 1
_SHOWN = 24
_OPEN_SEEDS = 3


def evaluate_model(generator: Generator, data: Path, folder: Path, split: str, count: int) -> str:
    """Write the report and contact sheets, and return the report's summary. Prompt i has seed i."""
    dataset = Dataset(data)
    prompts = held_out_prompts(dataset, split, count)
    make_folder(folder)
    look_judge, action_judge = LookJudge(dataset), ActionJudge(dataset.takes)
    clips, results = [], []
    real_results: list[dict[str, Any]] = []
    for seed, prompt in enumerate(track(prompts, "Generating and judging", count)):
        clip, entry = generator.generate(prompt.text, seed=seed), dataset.entries[prompt.figure]
        asked, motion = attributes(entry.look), clip.skinning.joint_positions
        seen = look_judge.see(clip.canonical, clip.skinning.rig) | {"action": action_judge.family(motion)}
        wanted = asked | {"action": dataset.takes[prompt.take].family}
        results.append({"prompt": prompt.text, "seed": seed, "asked": wanted, "seen": seen, **_surface(clip)})
        figure, _ = dataset.figure(prompt.figure)
        real = figure.gaussians(torch.tensor(entry.palette))
        real_results.append({"asked": asked, "seen": look_judge.see(real, figure.rig()), "sharpness": sharpness(real)})
        clips.append(clip)
    open_clips = [generator.generate(text, seed=seed) for text in OPEN_PROMPTS for seed in range(_OPEN_SEEDS)]

    real_sharpness, on_real_motion = mean(result["sharpness"] for result in real_results), action_judge.accuracy()
    actions = [dataset.takes[prompt.take].action for prompt in prompts]
    summary = {
        "model": generator.name,
        "split": split,
        "prompts": count,
        "adherence": _accuracy(results),
        "judge_on_real_data": _accuracy(real_results) | {"action": on_real_motion and on_real_motion.overall},
        "surface": _surface_summary(results, real_sharpness),
        "open_prompts": _surface_summary([_surface(clip) for clip in open_clips], real_sharpness),
        "motion": asdict(compare([clip.skinning.joint_positions for clip in clips], actions, dataset.takes)),
    }
    write_sheet(clips[:_SHOWN], folder / "samples.png")
    write_sheet(open_clips, folder / "open_prompts.png", columns=_OPEN_SEEDS)
    with atomic_path(folder / "report.json") as temporary:
        temporary.write_text(json.dumps({"version": VERSION, **summary, "results": results}, indent=1))
    return json.dumps(json.loads(json.dumps(summary), parse_float=lambda text: round(float(text), 5)), indent=2)


def _surface(clip: Clip) -> dict[str, float]:
    return {"strays": strays(clip), "holes": holes(clip), "sharpness": sharpness(clip.canonical)}


def _surface_summary(results: Sequence[Mapping[str, Any]], real_sharpness: float) -> dict[str, float]:
    summary = {}
    for name in ("strays", "holes"):
        summary[name], summary[f"worst_{name}"] = mean(r[name] for r in results), max(r[name] for r in results)
    return summary | {"sharpness_ratio": mean(result["sharpness"] for result in results) / real_sharpness}


def _accuracy(results: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    hits: dict[str, list[bool]] = {}
    for result in results:
        for name, asked in result["asked"].items():
            hits.setdefault(name, []).append(result["seen"].get(name) == asked)
    return {name: sum(each) / len(each) for name, each in hits.items()}
