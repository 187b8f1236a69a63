"""How well a clip matches footage."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from humandiff.clip import Clip
from humandiff.rendering import render
from humandiff_training.captures.views import View

_TILE = (200, 320)  # pixels


@dataclass(frozen=True)
class Score:
    """Mean PSNR over the views, in dB, against the masked image, both over black."""

    box: float  # inside the mask's bounding box
    mask: float

    def __str__(self) -> str:
        return f"{self.box:.1f} dB in the person's box, {self.mask:.1f} dB in the mask"


def score(clip: Clip, views: Iterable[View]) -> Score:
    rows = []
    for view in views:
        target, mask = view.target()
        errors = (_rendered(clip, view) - target).square().mean(-1)
        rows.append([errors[view.box].mean(), errors[mask > 0.5].mean()])
    box, inside = (-10 * torch.tensor(rows).clamp_min(1e-10).log10()).mean(0).tolist()
    return Score(round(box, 2), round(inside, 2))


def side_by_side(clip: Clip, views: Sequence[View], count: int) -> list[np.ndarray]:
    """For `count` of the views, the photograph and then the clip."""
    shown = [views[(2 * index + 1) * len(views) // (2 * count)] for index in range(count)]
    pictures = (each for view in shown for each in (view.target()[0], _rendered(clip, view)))
    return [np.asarray(ImageOps.pad(Image.fromarray((255 * each).round().byte().numpy()), _TILE)) for each in pictures]


def _rendered(clip: Clip, view: View) -> Tensor:
    return render(clip.frame(view.frame), view.camera)[0].clamp(0, 1)
