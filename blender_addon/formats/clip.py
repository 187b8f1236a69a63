"""A clip in memory, and the reader and writer of the backend's .npz files. See docs/formats.md."""

import io
import json
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np

from ..errors import AddonError

VERSION = 1
# As the backend's: see docs/limits.md.
LARGEST_CLIP, LARGEST_HEADER = 2**32, 2**20  # bytes, unpacked
LOWEST_RATE, HIGHEST_RATE = 0.1, 1000  # frames a second
_LIMITS = {"N": (10_000_000, "Gaussians"), "J": (256, "joints"), "T": (1_000_000, "frames")}
_LARGEST_NUMBER = 1e9
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, EOFError, RuntimeError, MemoryError)
SH_C0 = 0.28209479177387814  # colour = 0.5 + SH_C0 × the constant spherical harmonic's coefficient
# Letters are sizes that must agree across arrays: N Gaussians, J joints, T frames.
_LOOK_LAYOUT = {"means": "N3", "quats": "N4", "scales": "N3", "opacities": "N", "colors": "N3"}
_LAYOUTS = {
    "skinning": {
        "parents": "J",
        "rest_joints": "J3",
        "skin_joints": "N4",
        "skin_weights": "N4",
        "rotations": "TJ4",
        "root_positions": "T3",
    },
    "frames": {"frame_means": "TN3", "frame_quats": "TN4", "frame_scales": "TN3"},
}
_CLOTH_LAYOUT = {"offsets": "TN3"}
_PER_GAUSSIAN = {
    name: axes.index("N")
    for part in (_LOOK_LAYOUT, _CLOTH_LAYOUT, *_LAYOUTS.values())
    for name, axes in part.items()
    if "N" in axes
}
FAINTEST_OPACITY = 1 / 255  # the rasteriser draws nothing fainter


@dataclass(frozen=True, eq=False)
class Gaussians:
    """One set, or with a leading axis of T frames, one set a frame."""

    means: np.ndarray  # [..., N, 3], metres
    quats: np.ndarray  # [..., N, 4], wxyz
    scales: np.ndarray  # [..., N, 3], standard deviations in metres
    opacities: np.ndarray  # [..., N]
    colors: np.ndarray  # [..., N, 3], sRGB-encoded


@dataclass(frozen=True, eq=False)
class Skeleton:
    """At rest every joint's axes are the world's. Parents come before their children."""

    names: list[str]
    parents: np.ndarray  # [J], -1 for the root
    rest_joints: np.ndarray  # [J, 3], metres
    skin_joints: np.ndarray  # [N, 4]
    skin_weights: np.ndarray  # [N, 4]
    rotations: np.ndarray  # [T, J, 4], wxyz, each relative to its parent
    root_positions: np.ndarray  # [T, 3], metres


@dataclass(frozen=True, eq=False)
class Clip:
    gaussians: Gaussians  # at rest if there is a skeleton, otherwise one set a frame
    skeleton: Skeleton | None
    fps: float
    tracked: bool = True  # whether an index is the same Gaussian in every frame, so that frames can be blended
    prompt: str = ""
    seeds: dict[str, int] = field(default_factory=dict)
    model: str = ""
    repeats: bool = False  # whether the last frame is the first one again, moved but not turned
    on_path: bool = False  # whether its footsteps belong where they are
    offsets: np.ndarray | None = None  # [T, N, 3], metres: how a fitted clip's cloth moves the rest positions

    def __len__(self) -> int:
        return len(self.skeleton.rotations if self.skeleton else self.gaussians.means)


def encode(clip: Clip) -> bytes:
    """Stored frames keep only the first one's colours and opacities."""
    header = {"format": "humandiff-clip", "version": VERSION, "deformation": "skinning" if clip.skeleton else "frames"}
    header |= {name: getattr(clip, name) for name in ("fps", "prompt", "seeds", "model")}
    arrays = {name: getattr(clip.gaussians, name) for name in _LOOK_LAYOUT}
    if clip.skeleton:
        header["joint_names"] = clip.skeleton.names
        arrays |= {name: getattr(clip.skeleton, name) for name in _LAYOUTS["skinning"]}
    else:
        frames = {name: arrays[name.removeprefix("frame_")] for name in _LAYOUTS["frames"]}
        arrays = {name: values[0] for name, values in arrays.items()} | frames
    arrays = {name: a.astype(np.float32 if a.dtype.kind == "f" else np.int16) for name, a in arrays.items()}
    file = io.BytesIO()
    np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    return file.getvalue()


def load(path: Path) -> Clip:
    try:
        with path.open("rb") as file:
            return read(file, path.name)
    except OSError as error:
        raise AddonError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from error


def read(file: IO[bytes], name: str) -> Clip:
    try:
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            assert archive.zip
            _check_members(archive.zip)
            header = json.loads(archive["header"].tobytes())
            if header["format"] != "humandiff-clip":
                raise ValueError("it holds something else")
            if header["version"] > VERSION or header["deformation"] not in _LAYOUTS:
                raise AddonError(f"{name} was made by a newer humandiff. Upgrade the add-on to open it.")
            layout = _LOOK_LAYOUT | _LAYOUTS[header["deformation"]]
            if header["deformation"] == "skinning" and "offsets" in archive:
                layout |= _CLOTH_LAYOUT
            arrays = {key: archive[key] for key in layout}
        _check_arrays(arrays, layout)
        return _assemble(header, _drop_hidden(arrays))
    except (*_DAMAGE, SyntaxError, TokenError, zipfile.BadZipFile, zlib.error) as error:
        cause = " ".join(str(error)[:200].split())
        raise AddonError(
            f"{name} is damaged or not a humandiff clip ({cause}). Restore it from a copy, or generate it again."
        ) from error


def _check_members(archive: zipfile.ZipFile) -> None:
    """Before any is unpacked."""
    members = archive.infolist()
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise ValueError("it is not compressed as numpy does it")  # other methods unpack without a bound
    if sum(member.file_size for member in members) > LARGEST_CLIP:
        raise ValueError(f"it declares more than the limit of {LARGEST_CLIP >> 30} GB")
    if archive.getinfo("header.npy").file_size > LARGEST_HEADER:
        raise ValueError(f"its header is over {LARGEST_HEADER >> 20} MB")


def _check_arrays(arrays: dict[str, np.ndarray], layout: dict[str, str]) -> None:
    sizes = {"3": 3, "4": 4}
    for name, axes in layout.items():
        shape = arrays[name].shape
        expected = tuple(sizes.setdefault(axis, size) for axis, size in zip(axes, shape, strict=False))
        if len(shape) != len(axes) or shape != expected or 0 in shape:
            raise ValueError(f"{name} has the wrong shape")
        if arrays[name].dtype.kind not in "fiu":
            raise ValueError(f"{name} does not hold numbers")
        if not -_LARGEST_NUMBER < float(arrays[name].min()) <= float(arrays[name].max()) < _LARGEST_NUMBER:
            raise ValueError(f"{name} is not finite, or beyond {_LARGEST_NUMBER:g}")
    for axis, (most, what) in _LIMITS.items():
        if sizes.get(axis, 0) > most:
            raise ValueError(f"it has more than the limit of {most:,} {what}")


def _drop_hidden(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    visible = arrays["opacities"] >= FAINTEST_OPACITY
    if not visible.any():
        raise ValueError("all its Gaussians are transparent")
    return arrays | {key: arrays[key].compress(visible, axis) for key, axis in _PER_GAUSSIAN.items() if key in arrays}


def _assemble(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Clip:
    if not LOWEST_RATE <= header["fps"] <= HIGHEST_RATE:
        raise ValueError(f"its frame rate is not from {LOWEST_RATE} to {HIGHEST_RATE:,}")
    if header["deformation"] == "frames":
        frames = len(arrays["frame_means"])
        moving = [arrays[f"frame_{key}"] for key in ("means", "quats", "scales")]
        fixed = [np.broadcast_to(arrays[key], (frames, *arrays[key].shape)) for key in ("opacities", "colors")]
        gaussians, skeleton = Gaussians(*moving, *fixed), None
    else:
        gaussians = Gaussians(**{key: arrays[key] for key in _LOOK_LAYOUT})
        skeleton = Skeleton(list(map(str, header["joint_names"])), **{key: arrays[key] for key in _LAYOUTS["skinning"]})
        _check_skeleton(skeleton)
    seeds = {key: int(seed) for key, seed in dict(header["seeds"]).items()}
    prompt, model = str(header["prompt"]), str(header["model"])
    return Clip(gaussians, skeleton, header["fps"], True, prompt, seeds, model, offsets=arrays.get("offsets"))


def _check_skeleton(skeleton: Skeleton) -> None:
    count = len(skeleton.parents)
    if len(skeleton.names) != count or len(set(skeleton.names)) != count:
        raise ValueError("its joint names do not fit its joints")
    if skeleton.parents[0] != -1 or not np.array_equal(
        skeleton.parents[1:].clip(0, np.arange(count - 1)), skeleton.parents[1:]
    ):
        raise ValueError("its joints do not form a tree")
    if skeleton.parents.dtype.kind != "i" or not np.isin(skeleton.skin_joints, np.arange(count)).all():
        raise ValueError("it names a joint that does not exist")
