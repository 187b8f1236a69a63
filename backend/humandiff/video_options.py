"""What can be asked of a picture or a video. Checking it loads neither the rasteriser nor the encoders."""

import math
from numbers import Integral
from pathlib import Path

from humandiff.errors import HumanDiffError
from humandiff.sequences import is_pattern

SUFFIXES = (".mp4", ".gif", ".png")
MIN_SIZE, MAX_SIZE = 16, 4096  # pixels


def check_options(
    path: Path,
    size: int = 512,
    azimuth: float = 0.0,
    orbit: bool = False,
    frame: int | None = None,
    transparent: bool = False,
) -> None:
    """Refuse the options that `render_clip` would, before there is a clip."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise HumanDiffError(f"Cannot render to {path}. End its name in one of {', '.join(SUFFIXES)}.")
    check_size(size)
    check_azimuth(azimuth)
    if suffix == ".mp4" and size % 2:
        raise HumanDiffError(f"An .mp4 cannot have an odd size. Choose {size - 1} or {size + 1}.")
    if suffix != ".png" and transparent:
        raise HumanDiffError(f"{path.name} cannot be transparent. Write a PNG sequence, such as walk_####.png.")
    if suffix != ".png" and is_pattern(path):
        raise HumanDiffError(f"One {suffix} file holds the whole clip. Take the # signs out of {path.name}.")
    if is_still(path) and orbit:
        raise HumanDiffError("A .png holds one picture, so it cannot orbit. Write an .mp4, a .gif or walk_####.png.")
    if frame is not None and not is_still(path) and not orbit:
        raise HumanDiffError("A video of one frame would stand still. Write a .png, orbit the frame, or leave it out.")


def is_still(path: Path) -> bool:
    return path.suffix.lower() == ".png" and not is_pattern(path)


def check_size(size: int) -> None:
    if not (isinstance(size, Integral) and MIN_SIZE <= size <= MAX_SIZE):
        raise HumanDiffError(f"Cannot render at size {size}. Choose a whole number from {MIN_SIZE} to {MAX_SIZE}.")


def check_azimuth(azimuth: float) -> None:
    if not math.isfinite(azimuth):
        raise HumanDiffError(f"Cannot look from azimuth {azimuth}. Give an angle in degrees.")
