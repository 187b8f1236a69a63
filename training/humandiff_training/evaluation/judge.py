"""What the report asks of a judge, and the judge of rigged clips. unet4d/report.py has that of stored frames."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from statistics import mean, median
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from humandiff.clip import Clip
from humandiff.gaussians import Gaussians
from humandiff.rigged.poses import Poses
from humandiff_training.dataset import Dataset
from humandiff_training.evaluation.action_judge import NO_GESTURE, ActionJudge, positions_of
from humandiff_training.evaluation.cache import Arrays, Cache, spread
from humandiff_training.evaluation.distances import Bank, Traits, mirrored_poses, pose_trait
from humandiff_training.evaluation.look_judge import LookJudge, attributes
from humandiff_training.evaluation.manner import ground_speed, manner
from humandiff_training.evaluation.motion_measures import captured_spans
from humandiff_training.evaluation.prompts import LOOK, MOTION
from humandiff_training.progress import track

Names = Mapping[str, str]  # by attribute, the class
REAL_FIGURES = 200
_TRAIT_POINTS = 256


class Judge(Protocol):
    attributes: tuple[str, ...]  # those that it can see

    def see(self, clip: Clip, action: str | None = None) -> Names:
        """`action` is what was asked for. It only sets the speed that slow and fast are measured from."""

    def on_real_data(self) -> dict[str, Any]:
        """Its accuracy on held-out data under "attributes", and by family of action under "families"."""

    def traits(self, clip: Clip) -> Traits: ...

    def nearest_in_training(self, traits: Traits) -> dict[str, float]: ...

    def held_out_traits(self) -> list[Traits]: ...


def held_out_figures(dataset: Dataset) -> list[int]:
    return [index for index, entry in enumerate(dataset.entries) if entry.split != "train"][:REAL_FIGURES]


def real_gaussians(dataset: Dataset, index: int) -> Gaussians:
    return dataset.figure(index)[0].gaussians(torch.tensor(dataset.entries[index].palette))


def accuracies(truths: Sequence[Names], seen: Sequence[Names]) -> dict[str, float]:
    pairs = list(zip(truths, seen, strict=True))
    names = dict.fromkeys(name for truth in truths for name in truth)
    return {name: float(mean(t[name] == s.get(name) for t, s in pairs if name in t)) for name in names}


class RiggedJudge:
    attributes: tuple[str, ...] = (*LOOK, *MOTION)

    def __init__(self, dataset: Dataset, cache: Cache) -> None:
        self._dataset, self._cache = dataset, cache
        self.looks, self.actions = LookJudge(dataset, cache), ActionJudge(dataset.takes, cache)
        self._usual_speeds: dict[str | None, float | None] = {None: None}
        # Slots that most figures leave invisible would only add noise.
        voxels = torch.cat([v for part, v in dataset.parts.items() if part not in ("hat", "beard", "glasses")])
        self._points = voxels[spread(len(voxels), _TRAIT_POINTS)]

    def see(self, clip: Clip, action: str | None = None) -> Names:
        positions = clip.skinning.joint_positions
        family, gesture = self.actions.see(positions)
        # Someone who only stands and waves has the gesture of "waves while walking", and lacks its action.
        if gesture == NO_GESTURE and family in self.actions.gestures:
            gesture = family
        seen = self.looks.see(clip.canonical, clip.skinning.rig) | {"action": family, "gesture": gesture}
        return seen | manner(positions, self._usual_speed(action))

    def on_real_data(self) -> dict[str, Any]:
        dataset, figures = self._dataset, held_out_figures(self._dataset)
        seen = self.looks.see_real(dataset, figures, self._cache)
        right = accuracies([attributes(dataset.entries[index].look) for index in figures], seen)
        if (actions := self.actions.accuracy()) is None:
            return {"attributes": right, "families": {}}
        right |= {"action": actions.overall} | ({} if actions.variations is None else {"gesture": actions.variations})
        details = asdict(actions)
        return {"attributes": right, "families": details.pop("by_family"), "actions": details}

    def traits(self, clip: Clip) -> Traits:
        look = self._look_traits(clip.canonical.means, clip.canonical.colors)
        return look | {"pose_mm": pose_trait(clip.skinning.joint_positions)}

    def nearest_in_training(self, traits: Traits) -> dict[str, float]:
        distances = {name: self._banks[name].nearest(trait) for name, trait in traits.items()}
        if "pose_mm" in traits:  # training also sees each take's mirror image
            mirrored = self._banks["pose_mm"].nearest(mirrored_poses(traits["pose_mm"]))
            distances["pose_mm"] = min(distances["pose_mm"], mirrored)
        return distances

    def held_out_traits(self) -> list[Traits]:
        takes = [
            take for take in self._dataset.takes if take.split != "train" and not (take.is_mirrored or take.recipe)
        ]
        poses = [{"pose_mm": pose_trait(positions_of(take)[:120])} for take in takes]
        return poses + [self._real_traits(index) for index in held_out_figures(self._dataset)]

    @cached_property
    def _banks(self) -> dict[str, Bank]:
        def figures() -> Arrays:
            indices = self._dataset.indices("train")
            rows = [self._real_traits(index) for index in track(indices, "Reading the training figures", len(indices))]
            return {name: torch.cat([row[name] for row in rows]).numpy() for name in rows[0]}

        def takes() -> Arrays:
            train = [take for take in self._dataset.takes if take.split == "train" and not take.is_mirrored]
            rows = [pose_trait(positions_of(take)) for take in track(train, "Reading the training takes", len(train))]
            return {"rows": torch.cat(rows).numpy(), "lengths": np.array([len(poses) for poses in rows])}

        looks = self._cache.arrays(figures, "figures", self._cache.figures)
        poses = self._cache.arrays(takes, "poses", self._cache.takes)
        banks = {name: Bank(torch.from_numpy(rows)) for name, rows in looks.items()}
        return banks | {"pose_mm": Bank(torch.from_numpy(poses["rows"]), torch.from_numpy(poses["lengths"]))}

    def _real_traits(self, index: int) -> Traits:
        figure, _ = self._dataset.figure(index)
        return self._look_traits(figure.means, figure.colors(torch.tensor(self._dataset.entries[index].palette)))

    def _look_traits(self, means: Tensor, colors: Tensor) -> Traits:
        return {"shape_mm": 1000 * means[None, self._points], "colour": colors[None, self._points]}

    def _usual_speed(self, action: str | None) -> float | None:
        if action is not None and action not in self._usual_speeds:
            takes = self._dataset.takes
            spans = [Poses.from_motion(take.captured) for take in captured_spans(takes, action)]
            speeds = [ground_speed(poses.positions(takes.rest_joints)) for poses in spans]
            self._usual_speeds[action] = median(speeds) if speeds else None
        return self._usual_speeds[action]
