"""Choosing a writer by a file's suffix. See docs/formats.md."""

from functools import partial
from numbers import Integral
from pathlib import Path

from humandiff.clip import Clip
from humandiff.errors import HumanDiffError
from humandiff.files import check_writable
from humandiff.formats.dot_splat import encode_splat
from humandiff.formats.gltf import encode_glb
from humandiff.formats.ply import export_ply
from humandiff.formats.splats import Progress, write_stills
from humandiff.formats.spz import encode_spz
from humandiff.sequences import is_pattern

_ONE_FRAME_A_FILE = (".ply", ".splat", ".spz", ".glb")
SUFFIXES = (*_ONE_FRAME_A_FILE, ".usdc", ".usd", ".bvh")


def export(
    clip: Clip,
    path: str | Path,
    frame: int | None = None,
    on_progress: Progress | None = None,  # gets 0..1 after each frame, and aborts by raising
    *,
    y_down: bool = False,  # for an .spz that SuperSplat will open, which expects a PLY's axes
) -> list[Path]:
    """Write the format that `path` ends in, whole or not at all. Returns the files written.

    With `frame`, `path` holds that frame. Without it:
    - .usdc, .usd and .bvh hold the whole clip;
    - .ply is a numbered sequence, NAME_0000.ply onwards;
    - .splat, .spz and .glb hold the first frame, or are a sequence if the name has a pattern, as in walk_####.spz.
    """
    path = Path(path)
    check_options(path, frame, y_down)
    check_writable(path)
    match path.suffix.lower():
        case ".ply":
            return export_ply(clip, path, frame, on_progress)
        case ".splat":
            return write_stills(lambda splats, _: encode_splat(splats), clip, path, frame, on_progress)
        case ".spz":
            return write_stills(partial(encode_spz, y_down=y_down), clip, path, frame, on_progress)
        case ".glb":
            return write_stills(partial(encode_glb, prompt=clip.prompt), clip, path, frame, on_progress)
        case ".bvh":
            from humandiff.formats.bvh import write_bvh

            write_bvh(clip, path)
            if on_progress:
                on_progress(1.0)
        case _:
            from humandiff.formats.usd import write_usd

            write_usd(clip, path, frame, on_progress)
    return [path]


def check_options(path: Path, frame: int | None = None, y_down: bool = False) -> None:
    """Refuse the options that `export` would, before there is a clip."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise HumanDiffError(f"Cannot export to {path}. End its name in one of {', '.join(SUFFIXES)}.")
    if frame is not None and not isinstance(frame, Integral):
        raise HumanDiffError(f"There is no frame {frame!r}. Choose a whole number.")
    if is_pattern(path) and suffix not in _ONE_FRAME_A_FILE:
        raise HumanDiffError(f"One {suffix} file holds the whole clip. Take the # signs out of {path.name}.")
    if frame is not None and is_pattern(path):
        raise HumanDiffError(f"{path.name} names a sequence of all frames. Take out its # signs, or give no frame.")
    if frame is not None and suffix == ".bvh":
        raise HumanDiffError("A .bvh file holds the whole motion. Give no frame.")
    if y_down and suffix != ".spz":
        raise HumanDiffError(f"Only an .spz file has a choice of axes, and {path.name} is none. Leave out Y down.")


def is_still(path: Path) -> bool:
    """Whether `path` gets one frame even when none is asked for."""
    return path.suffix.lower() in (".splat", ".spz", ".glb") and not is_pattern(path)
