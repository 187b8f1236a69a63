"""Standard 3D Gaussian splatting PLY files, alone or as a numbered sequence. See docs/rendering.md."""

import math
import re
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import torch

from humandiff.clip import Clip
from humandiff.errors import HumanDiffError
from humandiff.files import atomic_path, check_writable, staging_folder
from humandiff.gaussians import Gaussians

VERSION = 1
_PROPERTIES = "x y z nx ny nz f_dc_0 f_dc_1 f_dc_2 opacity scale_0 scale_1 scale_2 rot_0 rot_1 rot_2 rot_3"
_START = "ply\nformat binary_little_endian 1.0\ncomment humandiff-ply version"
_SEQUENCE_HEADER = re.compile(re.escape(_START).encode() + rb" \d+\ncomment sequence frame (\d+) ")
_SH_C0 = 0.28209479177387814
# A quarter turn about X takes Z up to the format's −Y up. These apply it to rows of positions and of quaternions.
_TURN_MEANS = torch.tensor([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
_TURN_QUATS = math.sqrt(0.5) * torch.tensor([[1.0, 1, 0, 0], [-1, 1, 0, 0], [0, 0, 1, 1], [0, 0, -1, 1]])


def export_ply(clip: Clip, path: str | Path, frame: int | None = None) -> list[Path]:
    """Write one frame to `path`, or else all frames to STEM_0000.ply onwards beside it. Return the files written."""
    path = Path(path)
    if path.suffix.lower() != ".ply":
        raise HumanDiffError(f"Cannot write a PLY file as {path}. End its name in .ply.")
    if frame is None:
        return _export_sequence(clip, path)
    with atomic_path(path) as temporary:
        _write(temporary, clip.frame(frame), f"single frame {frame % len(clip)}")
    return [path]


def _export_sequence(clip: Clip, path: Path) -> list[Path]:
    digits = max(4, len(str(len(clip) - 1)))
    targets = [path.with_name(f"{path.stem}_{index:0{digits}}.ply") for index in range(len(clip))]
    check_writable(targets[0])
    with staging_folder(path) as folder:
        earlier = _earlier_frames(path)
        for target in targets:
            if target not in earlier and (target.exists() or target.is_symlink()):
                raise HumanDiffError(f"{target} is not from a humandiff sequence. Move it, or choose another name.")
        for index, target in enumerate(targets):
            _write(folder / target.name, clip.frame(index), f"sequence frame {index} at {clip.fps:g} fps")
        set_aside = [(file, folder / f"{index}.earlier") for index, file in enumerate(earlier)]
        _move_all_or_none(set_aside + [(folder / target.name, target) for target in targets])
    return targets


def _earlier_frames(path: Path) -> set[Path]:
    """The files that an export to `path` wrote: their headers say so, and give the number in their names."""
    frames = set()
    for file in path.parent.iterdir():
        name = re.fullmatch(re.escape(path.stem) + r"_([0-9]{4,})\.ply", file.name)
        if name and file.is_file() and not file.is_symlink():
            with file.open("rb") as stream:
                header = _SEQUENCE_HEADER.match(stream.read(256))
            if header and int(header[1]) == int(name[1]):
                frames.add(file)
    return frames


def _move_all_or_none(moves: list[tuple[Path, Path]]) -> None:
    with ExitStack() as undo:
        for source, target in moves:
            source.replace(target)
            undo.callback(target.replace, source)
        undo.pop_all()


def _write(path: Path, gaussians: Gaussians, comment: str) -> None:
    gaussians = gaussians.to("cpu")
    columns = [
        gaussians.means.float() @ _TURN_MEANS,
        torch.zeros(len(gaussians), 3),
        (gaussians.colors - 0.5) / _SH_C0,
        gaussians.opacities.float().logit(eps=1e-6)[:, None],  # readers drop or choke on infinities
        gaussians.scales.float().abs().clamp_min(1e-8).log(),
        gaussians.quats.float() @ _TURN_QUATS,
    ]
    table = torch.cat(columns, dim=1).numpy(force=True).astype("<f4", copy=False)
    if not np.isfinite(table).all():
        raise HumanDiffError("The clip has Gaussians that are not finite. Generate it again.")
    properties = "".join(f"property float {name}\n" for name in _PROPERTIES.split())
    with path.open("wb") as file:
        file.write(
            f"{_START} {VERSION}\ncomment {comment}\nelement vertex {len(table)}\n{properties}end_header\n".encode()
        )
        file.write(table.data)
