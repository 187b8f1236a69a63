"""The clip file: a versioned .npz without pickles, read and checked with numpy alone. See docs/formats.md."""

import json
import math
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy

from humandiff.errors import HumanDiffError
from humandiff.request import MOST_FRAMES

VERSION = 1
MOST_GAUSSIANS, MOST_JOINTS = 10_000_000, 256
LARGEST_CLIP, LARGEST_HEADER = 2**32, 2**20  # bytes, once loaded
LOWEST_RATE, HIGHEST_RATE = 0.1, 1000  # frames a second
_LARGEST_NUMBER = 1e9
# Letters are sizes that must agree across arrays: N Gaussians, J joints, T frames.
_LIMITS = {"N": (MOST_GAUSSIANS, "Gaussians"), "J": (MOST_JOINTS, "joints"), "T": (MOST_FRAMES, "frames")}
_Shapes = dict[str, tuple[str | int, ...]]
_CANONICAL: _Shapes = {
    "means": ("N", 3),
    "quats": ("N", 4),
    "scales": ("N", 3),
    "opacities": ("N",),
    "colors": ("N", 3),
}
_SHAPES: dict[str, _Shapes] = {
    "skinning": {
        **_CANONICAL,
        "parents": ("J",),
        "rest_joints": ("J", 3),
        "skin_joints": ("N", 4),
        "skin_weights": ("N", 4),
        "rotations": ("T", "J", 4),
        "root_positions": ("T", 3),
        "offsets": ("T", "N", 3),  # may be absent
    },
    "frames": {**_CANONICAL, "frame_means": ("T", "N", 3), "frame_quats": ("T", "N", 4), "frame_scales": ("T", "N", 3)},
}
# Each follows its parent in the skeleton's order.
_LIMB_JOINTS = [side + part for side in ("Left", "Right") for part in ("Leg", "Foot", "ForeArm", "Hand")]
_HEADER_TYPES = {"fps": (int, float), "prompt": (str,), "seeds": (dict,), "model": (str,)}
# What zipfile, numpy and json raise between them. A RuntimeError is encryption, or nesting without end.
_DAMAGE = (ValueError, KeyError, TypeError, EOFError, RuntimeError, SyntaxError, TokenError, BadZipFile, zlib.error)

Header = dict[str, Any]
Arrays = dict[str, np.ndarray]


def write(file: IO[bytes], header: Header, arrays: Arrays) -> None:
    text = json.dumps({"format": "humandiff-clip", "version": VERSION, **header})
    contents: dict[str, Any] = {"header": np.frombuffer(text.encode(), np.uint8), **arrays}
    np.savez(file, **contents)


def read(path: str | Path) -> tuple[Header, Arrays]:
    try:
        with ZipFile(path) as archive:
            header = _read_header(path, archive)
            shapes = dict(_SHAPES[header["deformation"]])
            if "offsets.npy" not in archive.namelist():
                shapes.pop("offsets", None)
            sizes = _check_sizes(path, archive, shapes)
            arrays = {name: _read_array(archive, name) for name in shapes}
        _check_values(header, arrays, sizes)
    except OSError as error:
        raise HumanDiffError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from error
    except MemoryError as error:
        raise HumanDiffError(f"{path} does not fit in memory. Close other programs, or use a shorter clip.") from error
    except _DAMAGE as error:
        cause = " ".join(str(error)[:200].split())
        raise HumanDiffError(
            f"{path} is damaged or not a humandiff clip ({cause}). Restore it from a copy, or generate it again."
        ) from error
    return header, arrays


def _declared(archive: ZipFile, name: str) -> tuple[tuple[int, ...], int]:
    """An array's shape, and its bytes once loaded, without reading it."""
    if archive.getinfo(f"{name}.npy").compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # others unpack without a bound
        raise ValueError(f"{name} is not compressed as numpy does it")
    with archive.open(f"{name}.npy") as file:
        if npy.read_magic(file) != (1, 0):  # later versions declare headers of up to 4 GB
            raise ValueError(f"{name} is not a plain array")
        shape, _, dtype = npy.read_array_header_1_0(file)
    if dtype.kind not in "fiu":
        raise ValueError(f"{name} does not hold numbers")
    if min(shape, default=0) < 1:
        raise ValueError(f"{name} has the wrong shape")
    return shape, math.prod(shape) * max(dtype.itemsize, 1 if name == "header" else 4)


def _read_array(archive: ZipFile, name: str) -> np.ndarray:
    with archive.open(f"{name}.npy") as file:
        return npy.read_array(file, allow_pickle=False)


def _read_header(path: str | Path, archive: ZipFile) -> Header:
    if _declared(archive, "header")[1] > LARGEST_HEADER:
        raise ValueError(f"its header is over {LARGEST_HEADER >> 20} MB")
    header: Header = json.loads(_read_array(archive, "header").tobytes())
    if header["format"] != "humandiff-clip":
        raise ValueError("it holds something else")
    if header["version"] > VERSION:
        raise HumanDiffError(f"{path} is a clip of version {header['version']}. Upgrade humandiff to open it.")
    for name, expected in _HEADER_TYPES.items():
        if type(header[name]) not in expected:
            raise ValueError(f"its {name} has the wrong type")
    if any(type(seed) is not int or not 0 <= seed < 2**63 for seed in header["seeds"].values()):
        raise ValueError("its seeds are not whole numbers")
    if not LOWEST_RATE <= header["fps"] <= HIGHEST_RATE:
        raise ValueError(f"its frame rate is not from {LOWEST_RATE} to {HIGHEST_RATE:,}")
    return header


def _check_sizes(path: str | Path, archive: ZipFile, shapes: _Shapes) -> dict[str | int, int]:
    """Returns the size of each letter."""
    sizes: dict[str | int, int] = {3: 3, 4: 4}
    total = 0
    for name, letters in shapes.items():
        shape, size = _declared(archive, name)
        total += size
        if len(shape) != len(letters) or shape != tuple(map(sizes.setdefault, letters, shape)):
            raise ValueError(f"{name} has the wrong shape")
    for letter, (most, what) in _LIMITS.items():
        if sizes.get(letter, 0) > most:
            raise HumanDiffError(f"{path} declares more than the limit of {most:,} {what}. Use a smaller clip.")
    if total > LARGEST_CLIP:
        raise HumanDiffError(f"{path} declares more than the limit of {LARGEST_CLIP >> 30} GB. Use a shorter clip.")
    return sizes


def _check_values(header: Header, arrays: Arrays, sizes: dict[str | int, int]) -> None:
    for name, array in arrays.items():
        if not -_LARGEST_NUMBER < float(array.min()) <= float(array.max()) < _LARGEST_NUMBER:
            raise ValueError(f"{name} is not finite, or beyond {_LARGEST_NUMBER:g}")
    if any(type(frame) is not int or not 0 <= frame <= sizes["T"] for frame in header.get("joins", ())):
        raise ValueError("its joins are not frames")
    if header["deformation"] == "skinning":
        if len(header["joint_names"]) != sizes["J"]:
            raise ValueError("its joint names do not fit its joints")
        if (joints := arrays["skin_joints"]).dtype.kind == "f" or joints.min() < 0 or joints.max() >= sizes["J"]:
            raise ValueError("skin_joints names a joint that does not exist")
        if np.einsum("tjq,tjq->tj", *[arrays["rotations"].astype(np.float32, copy=False)] * 2).min() < 1e-6:
            raise ValueError("one of its rotations is zero")
        rest = arrays["rest_joints"].astype(np.float32)
        if np.abs(rest).max() > 1e3:
            raise ValueError("its skeleton is over a kilometre across")
        for index, name in enumerate(header["joint_names"]):
            if name in _LIMB_JOINTS and np.linalg.norm(rest[index] - rest[index - 1]) < 1e-3:
                raise ValueError(f"the bone to {name} is under a millimetre long")


def summary(path: str | Path) -> dict[str, Any]:
    header, arrays = read(path)
    frames = len(arrays["rotations" if header["deformation"] == "skinning" else "frame_means"])
    return {
        **{name: header[name] for name in ("prompt", "seeds", "model", "deformation", "fps")},
        "frames": frames,
        "seconds": round(frames / header["fps"], 3),
        "gaussians": len(arrays["means"]),
        "joints": len(arrays.get("rest_joints", ())),
    }
