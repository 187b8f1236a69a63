"""The judge that `humandiff evaluate` uses for a model of stored frames. See docs/evaluation.md."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import torch

from humandiff.clip import Clip
from humandiff.generator import Generator
from humandiff.rigged.poses import FPS
from humandiff.skinning import Motion, Skinning
from humandiff.unet4d.model import UNet4DModel
from humandiff_training.dataset import Dataset
from humandiff_training.evaluation.cache import Arrays, Cache
from humandiff_training.evaluation.distances import Bank, Traits
from humandiff_training.evaluation.judge import Names, accuracies, held_out_figures
from humandiff_training.evaluation.look_judge import attributes
from humandiff_training.progress import track
from humandiff_training.unet4d import judge
from humandiff_training.unet4d.judge import ATTRIBUTES, FramesJudge, Glimpse, glimpsed
from humandiff_training.unet4d.structuring import Structure

_REFERENCES = 1000


class StoredFramesJudge:
    attributes: tuple[str, ...] = ATTRIBUTES

    def __init__(self, generator: Generator, dataset: Dataset, cache: Cache) -> None:
        assert isinstance(generator.model, UNet4DModel)
        self._dataset, self._cache = dataset, cache
        self._timing = Structure(frames=generator.model.network.frames, fps=generator.model.fps)
        self._training, truths = self._study(dataset.indices("train")[:_REFERENCES])
        self._held_out, self._held_out_truths = self._study(held_out_figures(dataset))
        self._judge = FramesJudge(self._training, truths)
        self._banks = {name: Bank(rows) for name, rows in self._traits(self._training).items()}

    def see(self, clip: Clip, action: str | None = None) -> Names:
        return self._judge.see(self._features(clip))[0]

    def on_real_data(self) -> dict[str, Any]:
        truths, hits = self._held_out_truths, defaultdict(list)
        seen = self._judge.see(self._held_out) if truths else []
        for truth, names in zip(truths, seen, strict=True):
            hits[truth["action"]].append(truth["action"] == names["action"])
        return {"attributes": accuracies(truths, seen), "families": {name: float(mean(hits[name])) for name in hits}}

    def traits(self, clip: Clip) -> Traits:
        return self._traits(self._features(clip))

    def nearest_in_training(self, traits: Traits) -> dict[str, float]:
        return {name: self._banks[name].nearest(trait) for name, trait in traits.items()}

    def held_out_traits(self) -> list[Traits]:
        traits = self._traits(self._held_out) if self._held_out_truths else {}
        return [{name: rows[None, i] for name, rows in traits.items()} for i in range(len(self._held_out_truths))]

    def _features(self, clip: Clip) -> Arrays:
        """Of the generated frames, without those interpolated between them."""
        features = Glimpse.of(clip, round(clip.fps / self._timing.fps)).features()
        return {name: row[None] for name, row in features.items()}

    def _traits(self, features: Arrays) -> Traits:
        """The outline and the movement are in standard deviations of the training clips."""
        colours = np.stack([features["top colour"], features["bottom colour"]], axis=1)
        outline, movement = (features[name] / (self._training[name].std(0) + 1e-3) for name in ("bottom", "action"))
        traits = {"colour": colours, "outline": outline[..., None], "movement": movement[..., None]}
        return {name: torch.from_numpy(rows) for name, rows in traits.items()}

    def _study(self, indices: list[int]) -> tuple[Arrays, list[Names]]:
        dataset, cache = self._dataset, self._cache

        def features() -> Arrays:
            shown = track(indices, "Fitting the judge", len(indices))
            rows = [real_glimpse(dataset, index, self._timing).features() for index in shown]
            return {name: np.array([row[name] for row in rows]) for name in ATTRIBUTES}

        source = (
            cache.figures + cache.takes + repr((indices, self._timing)).encode() + Path(judge.__file__).read_bytes()
        )
        entries = [dataset.entries[index] for index in indices]
        truths = [attributes(entry.look) | {"action": dataset.takes[entry.take].family} for entry in entries]
        return cache.arrays(features, "glimpses", source), [{name: t[name] for name in ATTRIBUTES} for t in truths]


def real_glimpse(dataset: Dataset, index: int, timing: Structure) -> Glimpse:
    """A real figure performing its take."""
    entry, (whole, _) = dataset.entries[index], dataset.figure(index)
    performed, kept = dataset.takes[entry.take], glimpsed(len(whole.means))  # only these need posing
    person = replace(whole, **{name: rows[kept] for name, rows in vars(whole).items() if name != "rest_joints"})
    frames = timing.frame_numbers(len(performed.motion), FPS)
    size = whole.rest_joints[0, 2] / performed.rest_joints[0, 2]
    motion = Motion(performed.motion.rotations[frames], size * performed.motion.root_positions[frames])
    return Glimpse.of(Clip(person.gaussians(torch.tensor(entry.palette)), Skinning(person.rig(), motion)))
