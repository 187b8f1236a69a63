"""Naming what a clip shows from its Gaussians' places and colours alone: no rig, and no order of the Gaussians."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.neighbors import KNeighborsClassifier
from torch import Tensor

from humandiff.clip import Clip
from humandiff.unet4d.cube import body_size

_SAMPLES = 1024
# Heights, as shares of the figure's.
_CHEST, _THIGHS = (0.64, 0.78), (0.42, 0.53)
_BANDS = [(band / 10, (band + 1) / 10) for band in range(10)]
_SHARES = torch.tensor([0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99])
_COLOURS = ("top colour", "bottom colour")
ATTRIBUTES = (*_COLOURS, "bottom", "sex", "action")


def glimpsed(count: int) -> Tensor:
    return torch.randperm(count, generator=torch.Generator().manual_seed(0))[:_SAMPLES]


@dataclass(frozen=True, eq=False)
class Glimpse:
    """A random sample of a clip's Gaussians, in any unit."""

    means: Tensor  # [J, S, 3]
    opacities: Tensor  # [S]
    colors: Tensor  # [S, 3]

    @classmethod
    def of(cls, clip: Clip, step: int = 1) -> "Glimpse":
        kept = glimpsed(len(clip.canonical))
        means = torch.stack([clip.frame(frame).means[kept] for frame in range(0, len(clip), step)])
        return cls(means, clip.canonical.opacities[kept], clip.canonical.colors[kept])

    def tracks(self) -> Tensor:  # [J, V, 3]
        """The visible Gaussians, in body sizes, standing on the floor and without travel along it."""
        means = self.means[:, self._visible()] / body_size(self.means[0]).clamp_min(1e-6)
        flat = means[..., :2] - means[..., :2].mean(1, keepdim=True)
        return torch.cat([flat, means[..., 2:] - means[..., 2].quantile(0.005, dim=1).min()], dim=-1)

    def features(self) -> dict[str, np.ndarray]:  # by attribute
        tracks, colors = self.tracks(), self.colors[self._visible()]
        pose = tracks[tracks[..., 2].std(1).argmax()]  # the most upright
        low, high = pose[:, 2].quantile(_SHARES[[0, -1]])
        heights, radii = (
            (pose[:, 2] - low) / (high - low + 1e-6),
            (pose[:, :2] - pose[:, :2].median(0).values).norm(dim=1),
        )

        def core(band: tuple[float, float]) -> Tensor:
            """The band's Gaussians nearest the body's axis, which leaves out the arms."""
            inside = (heights - sum(band) / 2).abs()
            (rows,) = (inside <= inside.min() + (band[1] - band[0]) / 2).nonzero(as_tuple=True)
            return rows[radii[rows].argsort()[: max(len(rows) * 2 // 3, 1)]]

        bands = [core(band) for band in _BANDS]
        shades = torch.stack([colors[rows].median(0).values for rows in bands])
        outline = torch.tensor([[len(rows) / len(pose), radii[rows].mean(), radii[rows].max()] for rows in bands])
        look = torch.cat([outline.flatten(), torch.pdist(shades), (high - low)[None]])
        extents = tracks.quantile(_SHARES, dim=1).transpose(0, 1).flatten(1)  # [J, 21]
        steps = tracks.diff(dim=0, prepend=tracks[:1]).abs()
        speeds = torch.cat(
            [
                steps.quantile(_SHARES[3:], dim=1).transpose(0, 1).flatten(1),
                *(steps[:, rows].mean(1) for rows in bands),
            ],
            dim=1,
        )
        series = torch.cat([extents, speeds], dim=1)
        action = torch.cat([series.mean(0), series.amin(0), series.amax(0), series[-1] - series[0]])
        top, bottom = (colors[core(band)].median(0).values for band in (_CHEST, _THIGHS))
        return {name: x.numpy() for name, x in zip(ATTRIBUTES, (top, bottom, look, look, action), strict=True)}

    def _visible(self) -> Tensor:
        return self.opacities.clamp(0, 1) >= self.opacities.max().clamp(0, 1) / 2


class FramesJudge:
    """Features are those of glimpses, stacked: by attribute, one row for each clip."""

    def __init__(self, features: Mapping[str, np.ndarray], truths: Sequence[Mapping[str, str]]) -> None:
        self._classifiers = {}
        for name in ATTRIBUTES:
            neighbours = KNeighborsClassifier(min(7, len(truths)), weights="distance")
            classifier = neighbours if name in _COLOURS else ExtraTreesClassifier(200, random_state=0)
            self._classifiers[name] = classifier.fit(features[name], [truth[name] for truth in truths])

    def see(self, features: Mapping[str, np.ndarray]) -> list[dict[str, str]]:
        columns = [self._classifiers[name].predict(features[name]).tolist() for name in ATTRIBUTES]
        return [dict(zip(ATTRIBUTES, row, strict=True)) for row in zip(*columns, strict=True)]
