"""Reading 3D Gaussian splatting PLY files, alone or as a numbered sequence."""

import re
from collections.abc import Iterable
from dataclasses import fields
from itertools import chain
from pathlib import Path

import numpy as np

from ..errors import AddonError
from . import quaternions
from .clip import FAINTEST_OPACITY, HIGHEST_RATE, LARGEST_CLIP, LOWEST_RATE, SH_C0, Clip, Gaussians

MAX_STORED_GAUSSIANS = 70_000_000  # over all frames; importing that many takes about 12 GB of memory
_DEFAULT_FPS = 30.0
_NUMBERED = re.compile(r"(.*?)(\d+)\.ply", re.IGNORECASE | re.DOTALL)
_HEADER = re.compile(rb"ply\s+format (\w+) 1\.0\s(.*?)end_header\r?\n", re.DOTALL)
_TYPE_NAMES = {
    "i1": "char int8",
    "u1": "uchar uint8",
    "i2": "short int16",
    "u2": "ushort uint16",
    "i4": "int int32",
    "u4": "uint uint32",
    "f4": "float float32",
    "f8": "double float64",
}
_TYPES = {name: code for code, names in _TYPE_NAMES.items() for name in names.split()}
_BYTE_ORDERS = {b"binary_little_endian": "<", b"binary_big_endian": ">", b"ascii": "="}
_COLUMNS = ("x y z", "rot_0 rot_1 rot_2 rot_3", "scale_0 scale_1 scale_2", "opacity", "f_dc_0 f_dc_1 f_dc_2")
_TO_Z_UP = np.sqrt(np.float32(0.5)) * np.array([1, -1, 0, 0], np.float32)  # from the format's customary −Y up


def group_sequences(paths: Iterable[Path]) -> dict[Path, list[Path]]:
    """Files by their name less its number, in the order of the numbers. One numbered file brings all its siblings."""
    groups: dict[Path, list[Path]] = {}
    for path in paths:
        groups.setdefault(_split(path)[0], []).append(path)
    for stem, members in groups.items():
        if len(members) == 1 and members[0] != stem and members[0].is_file():
            members[:] = [path for path in stem.parent.iterdir() if path != stem and _split(path)[0] == stem]
        members.sort(key=lambda path: _split(path)[1])
    return groups


def _split(path: Path) -> tuple[Path, int]:
    match = _NUMBERED.fullmatch(path.name)
    return (path.with_name(f"{match[1]}#"), int(match[2])) if match else (path, 0)


def load(paths: list[Path], fps: float | None = None) -> Clip:
    """Without `fps`, the rate is the one that humandiff notes in its own files, or else 30."""
    first, noted_fps = _read(paths[0])
    frames = []
    for frame in chain([first], (_read(path)[0] for path in paths[1:])):
        if len(frame.means) * len(paths) > MAX_STORED_GAUSSIANS:  # every frame is filled up to the largest
            raise AddonError(
                f"{len(paths)} frames of {len(frame.means):,} Gaussians are more than the limit of "
                f"{MAX_STORED_GAUSSIANS:,} in all. Select fewer files."
            )
        frames.append(frame)
    # Many tools reorder Gaussians in each file. Equal colours show that this one did not.
    tracked = all(np.array_equal(frame.colors, first.colors) for frame in frames)
    count = max(len(frame.means) for frame in frames)
    if count == 0:
        raise AddonError(f"All the Gaussians in {paths[0].name} are transparent. Export it again.")
    stacks = {
        field.name: _stack([getattr(frame, field.name) for frame in frames], count) for field in fields(Gaussians)
    }
    return Clip(Gaussians(**stacks), None, fps or noted_fps or _DEFAULT_FPS, tracked)


def _stack(arrays: list[np.ndarray], count: int) -> np.ndarray:
    """Short frames are filled up with zeros: Gaussians without size or opacity."""
    stack = np.zeros((len(arrays), count, *arrays[0].shape[1:]), np.float32)
    for row, array in zip(stack, arrays, strict=True):
        row[: len(array)] = array
    return stack


def _read(path: Path) -> tuple[Gaussians, float | None]:
    try:
        if path.stat().st_size > LARGEST_CLIP:
            raise AddonError(f"{path.name} is over the limit of {LARGEST_CLIP >> 30} GB. Export fewer Gaussians.")
        data = path.read_bytes()
        header = _HEADER.match(data[:65536])
        if header is None:
            raise ValueError("it has no PLY header")
        table = _read_vertices(header, data[header.end() :])
        gaussians = _decode(*(np.stack([table[n] for n in names.split()], -1).astype(np.float32) for names in _COLUMNS))
    except OSError as error:
        raise AddonError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from error
    except (ValueError, KeyError, ArithmeticError) as error:
        raise AddonError(
            f"{path.name} is damaged or not a Gaussian splat file ({error}). Export it as an uncompressed 3DGS PLY."
        ) from error
    rate = re.search(rb"comment fps (\d+(?:\.\d+)?)", header[2])
    return gaussians, float(rate[1]) if rate and LOWEST_RATE <= float(rate[1]) <= HIGHEST_RATE else None


def _read_vertices(header: re.Match[bytes], body: bytes) -> np.ndarray:
    element = re.search(r"^element (\w+) (\d+)\s(.*?)(?=^element |\Z)", header[2].decode("latin-1"), re.M | re.S)
    if element is None or element[1] != "vertex":
        raise ValueError("it does not start with vertices")
    properties = re.findall(r"^property (\w+) (\S+)", element[3], re.M)
    layout = np.dtype([(name, _BYTE_ORDERS[header[1]] + _TYPES[kind]) for kind, name in properties])
    count = int(element[2])
    if header[1] == b"ascii":
        table = np.loadtxt(body.splitlines()[:count], layout, ndmin=1)
    else:
        table = np.frombuffer(body, layout, min(count, len(body) // layout.itemsize))
    if len(table) < max(count, 1):
        raise ValueError("it is empty or cut short")
    return table


def _decode(
    means: np.ndarray, quats: np.ndarray, log_scales: np.ndarray, logits: np.ndarray, dc: np.ndarray
) -> Gaussians:
    with np.errstate(over="ignore"):
        scales, opacities = np.exp(log_scales), 1 / (1 + np.exp(-logits[:, 0]))
    if not all(np.isfinite(array).all() for array in (means, quats, scales, opacities, dc)):
        raise ValueError("some of its numbers are not finite")
    upright = quaternions.rotate(_TO_Z_UP, means), quaternions.multiply(_TO_Z_UP, quats)
    visible = opacities >= FAINTEST_OPACITY
    return Gaussians(*(array[visible] for array in (*upright, scales, opacities, 0.5 + SH_C0 * dc)))
