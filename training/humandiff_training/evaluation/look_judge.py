"""Naming a figure's garments, hair and their colours from its Gaussians alone.

Each part is named after the real training figure that it most resembles in shape, and that figure says which
Gaussians are cloth or hair; their median colour is then named. The judge uses neither the codec nor the palette.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from humandiff.figure import DYES
from humandiff.gaussians import Gaussians
from humandiff.skeleton import JOINT
from humandiff.skinning import Rig
from humandiff_training.dataset import Dataset
from humandiff_training.looks.look import Look
from humandiff_training.looks.vocabulary import BALD
from humandiff_training.progress import track

_REFERENCES = 1000
_PART_OF = {"top": "upper", "bottom": "lower", "hair": "hair"}
_STRIDE = 6  # every sixth Gaussian is enough to tell garments apart
_OPPONENT = torch.tensor([[0.3, 0.6, 0.1], [1.0, -1.0, 0.0], [0.4, 0.4, -0.8]])  # light, red to green, yellow to blue


def attributes(look: Look) -> dict[str, str]:
    """What there is to see. The top is the outermost one, and a dress or bodysuit is the bottom too."""
    named = {"sex": look.sex}
    for role in _PART_OF:
        item = look.items[_dye(look, role)]
        named[role] = item.kind
        if item.kind != BALD:
            named[f"{role} colour"] = item.colour
    return named


def _dye(look: Look, role: str) -> str:
    if role == "top" and "outer" in look.items:
        return "outer"
    return role if role in look.items else "top"


@dataclass(frozen=True, eq=False)
class _Reference:
    kind: str
    voxels: Tensor  # the Gaussians that show the garment's or hair's colour


class LookJudge:
    def __init__(self, dataset: Dataset) -> None:
        self._voxels = {role: dataset.parts[part] for role, part in _PART_OF.items()}
        self._references: dict[str, list[_Reference]] = defaultdict(list)
        shapes, colours, skeletons, sexes = defaultdict(list), defaultdict(list), [], []
        indices = dataset.indices("train")[:_REFERENCES]
        for index in track(indices, "Fitting the look judge", len(indices)):
            entry, (figure, _) = dataset.entries[index], dataset.figure(index)
            truth, colors = attributes(entry.look), figure.colors(torch.tensor(entry.palette))
            for role, voxels in self._voxels.items():
                dyed = voxels[figure.dyes[voxels, DYES.index(_dye(entry.look, role))] * figure.opacities[voxels] > 0.8]
                self._references[role].append(_Reference(truth[role], dyed))
                shapes[role].append(self._shape(role, figure.means, figure.weights, figure.rest_joints))
                if len(dyed):
                    colours[role == "hair", truth[f"{role} colour"]].append(_median_colour(colors[dyed]))
            skeletons.append(_proportions(figure.rest_joints))
            sexes.append(entry.look.sex)
        self._shapes = {role: torch.stack(rows) for role, rows in shapes.items()}
        self._swatches = {key: torch.stack(rows).mean(0) for key, rows in colours.items()}
        self._sex = LogisticRegression(max_iter=1000).fit(np.stack(skeletons), sexes)

    def see(self, canonical: Gaussians, rig: Rig) -> dict[str, str]:
        seen, weights = {"sex": str(self._sex.predict([_proportions(rig.rest_joints)])[0])}, rig.dense_weights()
        for role, references in self._references.items():
            shape = self._shape(role, canonical.means, weights, rig.rest_joints)
            nearest = references[int((self._shapes[role] - shape).square().sum(1).argmin())]
            seen[role] = nearest.kind
            if len(nearest.voxels):
                colour = _median_colour(canonical.colors[nearest.voxels])
                names = [key for key in self._swatches if key[0] == (role == "hair")]
                seen[f"{role} colour"] = min(names, key=lambda key: float((self._swatches[key] - colour).norm()))[1]
        return seen

    def _shape(self, role: str, means: Tensor, weights: Tensor, joints: Tensor) -> Tensor:
        voxels = self._voxels[role][::_STRIDE]
        return ((means[voxels] - weights[voxels] @ joints) / joints[JOINT["Head"], 2]).flatten()


def _proportions(joints: Tensor) -> np.ndarray:
    """In hundredths of the height, where the fit's penalty keeps it from leaning on fractions of a millimetre."""
    return (100 * joints / joints[JOINT["Head"], 2]).flatten().numpy()


def _median_colour(colors: Tensor) -> Tensor:
    return _OPPONENT @ colors.median(0).values
