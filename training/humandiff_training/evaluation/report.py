"""`humandiff evaluate`: generate each prompt, judge and measure it, and write the report. See docs/evaluation.md."""

import json
import textwrap
from collections.abc import Collection, Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from humandiff.clip import Clip
from humandiff.files import atomic_files, make_folder, write_file
from humandiff.generator import Generator
from humandiff_training.dataset import Dataset
from humandiff_training.evaluation import adherence, joins, pictures, variety
from humandiff_training.evaluation.cache import Cache, spread
from humandiff_training.evaluation.contact_measures import floor_faults, hands_in_torso
from humandiff_training.evaluation.goals import goals
from humandiff_training.evaluation.judge import Judge, RiggedJudge, real_gaussians
from humandiff_training.evaluation.look_judge import attributes
from humandiff_training.evaluation.motion_measures import compare, measure
from humandiff_training.evaluation.page import page
from humandiff_training.evaluation.prompts import Prompt, PromptSet
from humandiff_training.evaluation.results import Result
from humandiff_training.evaluation.surface_measures import holes, sharpness, strays
from humandiff_training.motions.actions import describe
from humandiff_training.progress import track
from humandiff_training.unet4d.report import StoredFramesJudge

VERSION = 2
Report = dict[str, Any]
_WORST, _LOOPS, _SHARPNESS_FIGURES = 20, 30, 100
# An earlier report's files that a later one may not replace. VBench refuses a video without a prompt.
_EXTRAS = ("previews/prompt-*.mp4", "previews/sequence-*.mp4", "vbench/*/prompt-*.mp4", "vbench/prompts.json")
_FROM_SINGLES = {"prompts", "surface", "novelty", "videos"}


def evaluate_model(
    generator: Generator,
    dataset: Dataset,
    prompts: PromptSet,
    folder: Path,
    parts: Collection[str],  # of command.PARTS
    videos: int = 0,
    previews: int = 0,  # of the worst results; half as many more are spread over the prompts
    cache_folder: Path | None = None,
) -> Report:
    """Prompt i of each kind has seed i. An earlier report in `folder` is replaced whole or not at all."""
    make_folder(folder)
    cache = Cache.of(dataset, cache_folder) if cache_folder else Cache()
    with atomic_files(folder / "report.html", lambda: [file for each in _EXTRAS for file in folder.glob(each)]) as new:
        run = _Run(generator, dataset, new, parts, previews, cache)
        report = _measure(run, generator, prompts, new, parts, videos)
        write_file(new / "report.json", json.dumps(report, indent=1).encode())
        write_file(new / "report.html", page(report).encode())
    return report


def _measure(
    run: "_Run", generator: Generator, prompts: PromptSet, folder: Path, parts: Collection[str], videos: int
) -> Report:
    report: Report = {"version": VERSION, "model": generator.name, "prompts": prompts.name}
    if _FROM_SINGLES & set(parts):
        report |= run.singles(prompts.singles, videos if "videos" in parts else 0)
    if isinstance(run.judge, RiggedJudge):  # stored frames have one action, and do not loop
        if "sequences" in parts and prompts.sequences:
            report |= run.sequences(prompts.sequences, run.judge)
        if "loops" in parts:
            report |= run.loops(prompts.singles)
    if "swaps" in parts:
        report["swaps"] = variety.swaps(generator, run.judge, prompts.looks, prompts.actions)
    if "seeds" in parts and prompts.seeded:
        report["diversity"] = variety.diversity(generator, run.judge, prompts.seeded, folder / "seeds.png")
    report["goals"], report["results"] = goals(report), run.worst_first()
    return report


class _Kept(NamedTuple):
    result: Result
    clip: Clip  # thinned
    name: str  # of its videos


class _Run:
    def __init__(
        self, generator: Generator, dataset: Dataset, folder: Path, parts: Collection[str], previews: int, cache: Cache
    ) -> None:
        self._generator, self._dataset, self._folder = generator, dataset, folder
        self._parts, self._previews = parts, previews
        self.judge: Judge = (
            StoredFramesJudge(generator, dataset, cache) if generator.stores_frames else RiggedJudge(dataset, cache)
        )
        self._results: list[Result] = []
        self._worst: list[_Kept] = []

    def singles(self, prompts: Sequence[Prompt], videos: int) -> Report:
        filmed, unselected = spread(len(prompts), videos), spread(len(prompts), self._previews // 2)
        if filmed:  # its libraries take seconds to import, and its download should fail before the long work
            from humandiff_training.evaluation import video_metrics

            metrics = video_metrics.VideoMetrics(self._generator.encoder.device)
        results, traits, scores, motions = [], [], {}, []
        for seed, prompt in enumerate(track(prompts, "Generating and judging", len(prompts))):
            clip, action = self._generator.generate(prompt.text, seed=seed), next(iter(prompt.actions), None)
            asked = {name: classes for name, classes in prompt.expected.items() if name in self.judge.attributes}
            seen = self.judge.see(clip, action if "pace" in asked else None)
            results.append(Result(prompt.text, seed, asked, seen, prompt.is_held_out))
            kept = self._add(results[-1], clip, f"prompt-{seed:03d}.mp4")
            if seed in unselected:
                self._preview(kept)
            if action and clip.joint_positions is not None:
                motions.append((clip.joint_positions, action))
            if "novelty" in self._parts:
                traits.append(self.judge.traits(clip))
            if seed in filmed:
                video, views = pictures.write_vbench_videos(clip, self._folder / "vbench", kept.name)
                scores[kept.name, prompt.text] = metrics.measure(video, views, prompt.text)

        report = self._adherence(results) | self._motion(motions)
        report["contacts"] = _means_and_worst(results, ("penetration", "depth", "floating", "hands_in_torso"))
        if "surface" in self._parts:
            report["surface"] = self._surface(results)
        if traits:
            report["novelty"] = variety.novelty(self.judge, traits)
        if scores:
            pictures.write_vbench_prompts(dict(scores.keys()), self._folder / "vbench")
            report["video"] = video_metrics.summary(list(scores.values()))
        return report

    def sequences(self, prompts: Sequence[Prompt], judge: RiggedJudge) -> Report:
        results, jolts, right = [], [], []
        for seed, prompt in enumerate(track(prompts, "Generating sequences", len(prompts))):
            clip = self._generator.generate(prompt.text, seed=seed)
            positions = clip.skinning.joint_positions
            seen = joins.parts_seen(judge.actions, positions, clip.joins, prompt.families)
            right += [one == other for one, other in zip(seen, prompt.families, strict=True)]
            asked = {"order": (" > ".join(prompt.families),)}
            results.append(Result(prompt.text, seed, asked, {"order": " > ".join(seen)}))
            results[-1].measures["joins"] = len(clip.joins)
            self._add(results[-1], clip, f"sequence-{seed:03d}.mp4", surface=False)
            jolts.append(joins.jolts(positions, clip.joins))
        split = [r.measures["joins"] == len(p.actions) - 1 for r, p in zip(results, prompts, strict=True)]
        sequences = {
            "prompts": len(prompts),
            "in_order": float(np.mean([result.is_right("order") for result in results])),
            "actions_right": float(np.mean(right)),
            "split_into_its_actions": float(np.mean(split)),
            "skating": mean(result.measures["skating"] for result in results),
        }
        return {"sequences": sequences, "joins": joins.jolt_summary(jolts)}

    def loops(self, prompts: Sequence[Prompt]) -> Report:
        endless = [prompt for prompt in prompts if prompt.actions and not describe(prompt.actions[0], "").ends]
        chosen, jolts = spread(len(endless), _LOOPS), []
        for seed in track(chosen, "Generating loops", len(chosen)):
            clip = self._generator.generate(endless[seed].text, seed=seed, loop=True)
            positions, seam = joins.across_seam(clip.skinning.joint_positions)
            jolts.append(joins.jolts(positions, [seam]))
        return {"seams": joins.jolt_summary(jolts)} if jolts else {}

    def worst_first(self) -> list[dict[str, Any]]:
        """Also writes the previews and the contact sheet of the worst."""
        filmed = self._worst[: self._previews]
        for kept in track(filmed, "Writing previews", len(filmed)) if filmed else ():
            self._preview(kept)
        rows = [
            (pictures.strip(clip, 6), "; ".join([textwrap.shorten(result.prompt, 200), *result.faults]))
            for result, clip, _ in self._worst[:_WORST]
        ]
        if rows:
            pictures.write_strips(rows, self._folder / "worst.png", columns=2)
        ranked = sorted(self._results, key=lambda result: -result.badness)
        return [asdict(result) | {"faults": result.faults, "badness": result.badness} for result in ranked]

    def _add(self, result: Result, clip: Clip, name: str, surface: bool = True) -> _Kept:
        result.unknown_words = self._generator.unknown_words(result.prompt)
        result.measures |= floor_faults(clip)
        if clip.joint_positions is not None:
            result.measures |= {
                "skating": measure(clip.joint_positions).skating,
                "hands_in_torso": hands_in_torso(clip),
            }
        if surface and "surface" in self._parts:
            result.measures |= {"strays": strays(clip), "holes": holes(clip), "sharpness": sharpness(clip.canonical)}
        self._results.append(result)
        kept = _Kept(result, pictures.thinned(clip), name)
        self._worst = sorted([*self._worst, kept], key=lambda each: -each.result.badness)[: max(self._previews, _WORST)]
        return kept

    def _preview(self, kept: _Kept) -> None:
        if kept.result.preview is None:
            kept.result.preview = f"previews/{kept.name}"
            pictures.write_preview(kept.clip, self._folder / kept.result.preview)

    def _adherence(self, results: Sequence[Result]) -> Report:
        on_real = self.judge.on_real_data()
        training = [attributes(entry.look) for entry in self._dataset.entries if entry.split == "train"]
        return {
            "adherence": adherence.by_attribute(results, on_real["attributes"]),
            "families": adherence.by_family(results, on_real["families"]),
            "groups": adherence.by_group(results),
            "unnamed": adherence.when_unnamed(results, training),
            "judge_on_real_data": on_real,
            "notes": {
                "prompts": len(results),
                "prompts_with_held_out_combinations": sum(result.held_out for result in results),
                "prompts_warned_of_unknown_words": sum(bool(result.unknown_words) for result in results),
            },
        }

    def _motion(self, motions: Sequence[tuple[Tensor, str]]) -> Report:
        known = {take.action for take in self._dataset.takes}
        if not (compared := [(positions, action) for positions, action in motions if action in known]):
            return {}
        clips, actions = zip(*compared, strict=True)
        return {"motion": {"clips": len(clips), **asdict(compare(clips, actions, self._dataset.takes))}}

    def _surface(self, results: Sequence[Result]) -> adherence.Table:
        """Open prompts name no garment, which is where a model is tempted to give an average."""
        figures = self._dataset.indices("train")[:_SHARPNESS_FIGURES]
        real = mean(sharpness(real_gaussians(self._dataset, index)) for index in figures)
        is_open = [not any(name.startswith(("top", "bottom")) for name in result.asked) for result in results]
        groups = {"all prompts": results, "open prompts": [r for r, o in zip(results, is_open, strict=True) if o]}
        return {
            name: {
                "prompts": len(group),
                **_means_and_worst(group, ("strays", "holes")),
                "sharpness_ratio": mean(result.measures["sharpness"] for result in group) / real,
            }
            for name, group in groups.items()
            if group
        }


def _means_and_worst(results: Sequence[Result], names: Sequence[str]) -> dict[str, float]:
    summary: dict[str, float] = {}
    for name in names:
        if values := [result.measures[name] for result in results if name in result.measures]:
            summary |= {name: mean(values), f"worst_{name}": max(values)}
    return summary
