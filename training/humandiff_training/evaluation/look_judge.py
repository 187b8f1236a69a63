"""Naming who a figure is and what they wear from its Gaussians alone.

Each part is named after the real training figure that it most resembles in shape, and that figure says which
Gaussians are cloth or hair; their median colour is then named. The judge uses neither the codec nor the palette.
"""

import json
from collections import defaultdict

import numpy as np
import torch
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import RidgeClassifier
from torch import Tensor

from humandiff.figure import DYES
from humandiff.gaussians import Gaussians
from humandiff.skeleton import JOINT
from humandiff.skinning import Rig
from humandiff_training.dataset import Dataset
from humandiff_training.evaluation.cache import NO_CACHE, Arrays, Cache
from humandiff_training.evaluation.prompts import WORN
from humandiff_training.looks.look import Look
from humandiff_training.looks.vocabulary import BALD
from humandiff_training.progress import track
from humandiff_training.wardrobe.patterns import pattern_of

NOTHING = "none"
_REFERENCES = 1500
_PART_OF = {"top": "upper", "bottom": "lower", "hair": "hair", "shoes": "feet"}
_PART_OF |= {name: name for name in ("hat", "beard", "glasses")}
_STRIDE = 6  # every sixth Gaussian is enough to tell garments apart
_OPACITY = 0.03  # in heights: what being invisible adds to a Gaussian's distance
_OPPONENT = torch.tensor([[0.3, 0.6, 0.1], [1.0, -1.0, 0.0], [0.4, 0.4, -0.8]])  # light, red to green, yellow to blue
_FEATURES_OF = {"sex": "skeleton", "age": "body", "build": "body", "pattern": "contrasts"}


def attributes(look: Look) -> dict[str, str]:
    """What there is to see. The top is the outermost one, and a dress or bodysuit is the bottom too."""
    named = {"sex": look.sex, "age": look.age, "build": look.build, "skin": look.skin}
    named["pattern"] = pattern_of(look.items[_slot(look, "top")]) or NOTHING
    for role in _PART_OF:
        item = look.items.get(_slot(look, role))
        named[role] = item.kind if item else NOTHING
        if item and item.kind != BALD and role in WORN:
            named[f"{role} colour"] = item.colour
    return named


def _slot(look: Look, role: str) -> str:
    if role == "top" and "outer" in look.items:
        return "outer"
    return "top" if role == "bottom" and role not in look.items else role


class LookJudge:
    def __init__(self, dataset: Dataset, cache: Cache = NO_CACHE) -> None:
        self._voxels = {role: dataset.parts[part] for role, part in _PART_OF.items()} | {"skin": dataset.parts["face"]}
        indices = dataset.indices("train")[:_REFERENCES]
        self._truths = [attributes(dataset.entries[index].look) for index in indices]
        arrays = cache.arrays(lambda: self._study(dataset, indices), "looks", cache.figures)
        self._references = {name: torch.from_numpy(rows) for name, rows in arrays.items()}
        self._lengths = {role: self._references[role].square().sum(1) for role in _PART_OF}
        self._swatches = self._fit_swatches()
        self._classifiers = {}
        for name, features in _FEATURES_OF.items():
            # The ridge's penalty keeps it from leaning on fractions of a millimetre.
            classifier = ExtraTreesClassifier(50, random_state=0) if name == "pattern" else RidgeClassifier(1.0)
            classifier.set_params(class_weight="balanced")
            self._classifiers[name] = classifier.fit(arrays[features], [truth[name] for truth in self._truths])

    def see(self, canonical: Gaussians, rig: Rig) -> dict[str, str]:
        return self._see(canonical.means, canonical.opacities, canonical.colors, rig)

    def see_real(self, dataset: Dataset, indices: list[int], cache: Cache = NO_CACHE) -> list[dict[str, str]]:
        def see_all() -> Arrays:
            seen = [self._see(*_appearance(dataset, index)[1:]) for index in indices]
            return {"seen": np.array(json.dumps(seen))}

        return json.loads(str(cache.arrays(see_all, "looks-seen", cache.figures + repr(indices).encode())["seen"]))

    def _see(self, means: Tensor, opacities: Tensor, colors: Tensor, rig: Rig) -> dict[str, str]:
        features = self._features(means, opacities, colors, rig)
        seen = {name: str(self._classifiers[name].predict(features[of][None])[0]) for name, of in _FEATURES_OF.items()}
        nearest = {}
        for role, lengths in self._lengths.items():
            nearest[role] = int((lengths - 2 * self._references[role] @ features[role]).argmin())
            seen[role] = self._truths[nearest[role]][role]
        for role in (*WORN, "skin"):
            dyed = self._voxels[role][self._references[f"{role} dyed"][nearest.get(role, 0)]]
            swatches = self._swatches[_palette_of(role)]
            if len(dyed) and swatches:
                colour = _median_colour(colors[dyed])
                seen[_colour_name(role)] = min(swatches, key=lambda name: float((swatches[name] - colour).norm()))
        return seen

    def _study(self, dataset: Dataset, indices: list[int]) -> Arrays:
        rows = defaultdict(list)
        for index in track(indices, "Fitting the look judge", len(indices)):
            dyes, means, opacities, colors, rig = _appearance(dataset, index)
            row = self._features(means, opacities, colors, rig)
            for role in (*WORN, "skin"):
                voxels = self._voxels[role]
                dyed = dyes[voxels, DYES.index(_slot(dataset.entries[index].look, role))] * opacities[voxels] > 0.8
                row[f"{role} dyed"] = dyed
                row[f"{role} shade"] = _median_colour(colors[voxels[dyed]]) if dyed.any() else torch.zeros(3)
            for name, values in row.items():
                rows[name].append(values)
        return {name: torch.stack(values).numpy() for name, values in rows.items()}

    def _fit_swatches(self) -> dict[str, dict[str, Tensor]]:  # by palette and name
        shades: dict[str, dict[str, list[Tensor]]] = defaultdict(lambda: defaultdict(list))
        for role in ("top", "bottom", "hair", "skin"):
            shown = self._references[f"{role} dyed"].any(1).tolist()
            for truth, shade, is_shown in zip(self._truths, self._references[f"{role} shade"], shown, strict=True):
                if is_shown and _colour_name(role) in truth:
                    shades[_palette_of(role)][truth[_colour_name(role)]].append(shade)
        return {
            palette: {name: torch.stack(each).mean(0) for name, each in shades[palette].items()}
            for palette in ("cloth", "hair", "skin")
        }

    def _features(self, means: Tensor, opacities: Tensor, colors: Tensor, rig: Rig) -> dict[str, Tensor]:
        joints = rig.rest_joints
        height = joints[JOINT["Head"], 2]

        def offsets(voxels: Tensor) -> Tensor:  # from the bones, in heights
            return (
                means[voxels] - (rig.skin_weights[voxels, :, None] * joints[rig.skin_joints[voxels]]).sum(1)
            ) / height

        features = {}
        for role in _PART_OF:
            voxels = self._voxels[role][::_STRIDE]
            features[role] = torch.column_stack([offsets(voxels), _OPACITY * opacities[voxels]]).flatten()
        face, top = self._voxels["skin"][:: 3 * _STRIDE], self._voxels["top"][:: 2 * _STRIDE]
        lightness = colors[face] @ _OPPONENT[0]
        features["skeleton"] = (100 * joints / height).flatten()
        complexion = lightness / lightness.median().clamp_min(0.01)
        features["body"] = torch.cat([features["skeleton"], 100 * offsets(face).flatten(), complexion])
        # Each Gaussian's difference in colour from its nearest neighbours, which a plain cloth keeps small.
        near = torch.cdist(means[top], means[top]).topk(4, largest=False).indices[:, 1:]
        steps, rises = colors[top[near]] - colors[top, None], means[top[near]] - means[top, None]
        contrasts, upright = steps.norm(dim=-1), rises[..., 2].abs() > 0.7 * rises.norm(dim=-1)
        shares = torch.linspace(0.1, 0.9, 9)
        by_direction = [(contrasts * way).sum()[None] / way.sum().clamp_min(1) for way in (upright, ~upright)]
        from_median = (colors[top] - colors[top].median(0).values).norm(dim=-1)
        features["contrasts"] = torch.cat([contrasts.quantile(shares), *by_direction, from_median])
        return features


def _appearance(dataset: Dataset, index: int) -> tuple[Tensor, Tensor, Tensor, Tensor, Rig]:
    figure, _ = dataset.figure(index)
    colors = figure.colors(torch.tensor(dataset.entries[index].palette))
    return figure.dyes, figure.means, figure.opacities, colors, figure.rig()


def _palette_of(role: str) -> str:
    return role if role in ("hair", "skin") else "cloth"


def _colour_name(role: str) -> str:
    return role if role == "skin" else f"{role} colour"


def _median_colour(colors: Tensor) -> Tensor:
    return _OPPONENT @ colors.median(0).values
