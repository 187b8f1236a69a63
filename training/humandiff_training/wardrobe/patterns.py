"""Stripes, checks and two-tone panels, drawn boldly enough for Gaussians to show."""

import numpy as np

from humandiff_training.looks.look import Item
from humandiff_training.wardrobe.anatomy import along_arm, anatomy
from humandiff_training.wardrobe.samples import Samples

_PATTERN_OF_DETAIL = {"striped": "striped", "checked": "checked", "plaid": "checked", "two-tone": "two-tone"}
# Each panel's grey and dye strength. The second colours are undyed, and still show against white or black cloth.
_CLOTH, _LIGHT = (1.0, 1.0), (0.84, 0.0)
_PANELS = {"striped": (_CLOTH, _LIGHT), "two-tone": (_CLOTH, _LIGHT), "checked": (_CLOTH, (0.62, 0.76), (0.15, 0.0))}
_STRIPE_REPEAT, _CHECK_REPEAT = 0.08, 0.11  # metres
_REPEATS_ROUND_TRUNK, _REPEATS_ROUND_ARM = 10, 3


def pattern_of(item: Item) -> str | None:
    return next((_PATTERN_OF_DETAIL[detail] for detail in item.details if detail in _PATTERN_OF_DETAIL), None)


def draw_pattern(samples: Samples, item: Item, on_arm: np.ndarray) -> None:
    """Replace the texture, whose own pattern is finer than a Gaussian and would come out as speckle."""
    pattern = pattern_of(item)
    if pattern is None:
        return
    x, y, z = samples.points.T
    lengths, _, arm_turns = along_arm(samples.points)
    down = np.where(on_arm, lengths, anatomy().neck - z)
    turns = np.arctan2(x, -1.4 * (y + 0.02)) / (2 * np.pi)
    around = np.where(on_arm, _REPEATS_ROUND_ARM * arm_turns, _REPEATS_ROUND_TRUNK * turns)
    if pattern == "checked":
        panels = (down / _CHECK_REPEAT % 1 < 0.45).astype(int) + ((around + 0.22) % 1 < 0.45)
    elif pattern == "striped":
        panels = (down / _STRIPE_REPEAT % 1 > 0.58).astype(int)
    else:
        panels = on_arm.astype(int) if on_arm.any() else (x > 0).astype(int)
    greys, samples.dye_strength = np.array(_PANELS[pattern])[panels].T
    samples.albedo, samples.panel = greys[:, None].repeat(3, 1), panels
