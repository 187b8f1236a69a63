"""Taking the colour out of textures, so that any dye can go in."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from humandiff_training.wardrobe.body import reference_body
from humandiff_training.wardrobe.meshes import look_up
from humandiff_training.wardrobe.samples import Samples, smoothstep

_LUMA = np.array([0.3, 0.55, 0.15])
_BLACK_LEVEL = 0.1  # added before dividing, as a dark texture's ratios are mostly noise
_SKIN_SIZE = (512, 512)


def bleach(samples: Samples, keep_accents: bool, even: np.ndarray) -> None:
    """Leave only the pattern of light and dark. Accents, such as a white shirt in a suit, keep their colour.

    The garment's main colour is that of the samples marked `even`, which are spread evenly over it.
    """
    colours = samples.albedo
    main = _main_colour(colours[even])
    ratios = (colours @ _LUMA + _BLACK_LEVEL) / (main @ _LUMA + _BLACK_LEVEL)
    accents = np.zeros(len(samples))
    if keep_accents:
        hues = [(each + _BLACK_LEVEL) / (each + _BLACK_LEVEL).sum(-1, keepdims=True) for each in (colours, main)]
        accents = np.maximum(
            smoothstep(0.17, 0.24, np.linalg.norm(hues[0] - hues[1], axis=1)), smoothstep(3, 4, ratios)
        )
    greys = np.clip(ratios**0.75, 0.3, 1.45)
    greys /= np.average(greys[even], weights=1.001 - accents[even])
    samples.albedo = (1 - accents[:, None]) * greys[:, None] + accents[:, None] * colours
    samples.dye_strength = 1 - accents


def _main_colour(colours: np.ndarray) -> np.ndarray:
    """The medoid, which unlike the mean is a colour that a striped cloth really has."""
    some = colours[:: max(len(colours) // 500, 1)]
    return some[np.linalg.norm(some[:, None] - some, axis=2).sum(1).argmin()]


def skin_tone(texture: np.ndarray) -> np.ndarray:  # [3]
    body = reference_body()
    heights = body.vertices[body.faces[:, 0], 2] / body.vertices[:, 2].max()
    return np.median(look_up(texture, body.uvs[(heights > 0.7) & (heights < 0.87)].mean(1))[:, :3], axis=0)


def bleached_skin(texture: np.ndarray) -> np.ndarray:  # [H, W, 4]
    bleached = np.ones_like(texture)
    bleached[..., :3] = np.minimum((texture[..., :3] + _BLACK_LEVEL) / (skin_tone(texture) + _BLACK_LEVEL), 1.3)
    return bleached


def average_skin(textures: Sequence[np.ndarray]) -> np.ndarray:
    total = np.zeros((*_SKIN_SIZE, 4), np.float32)
    for texture in textures:
        small = Image.fromarray((texture * 255).astype(np.uint8)).resize(_SKIN_SIZE, Image.Resampling.BOX)
        total += bleached_skin(np.asarray(small, np.float32) / 255)
    return total / len(textures)
