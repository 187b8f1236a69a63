"""The clip file: a versioned .npz without pickles, read and checked with numpy alone. See docs/formats.md."""

import json
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

import numpy as np

from humandiff.errors import HumanDiffError

VERSION = 1
# Letters are sizes that must agree across arrays: N Gaussians, J joints, T frames.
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
_HEADER_TYPES: dict[str, type | tuple[type, ...]] = {
    "deformation": str,
    "fps": (int, float),
    "prompt": str,
    "seeds": dict,
    "model": str,
}

Header = dict[str, Any]
Arrays = dict[str, np.ndarray]


def write(file: IO[bytes], header: Header, arrays: Arrays) -> None:
    text = json.dumps({"format": "humandiff-clip", "version": VERSION, **header})
    contents: dict[str, Any] = {"header": np.frombuffer(text.encode(), np.uint8), **arrays}
    np.savez(file, **contents)


def read(path: str | Path) -> tuple[Header, Arrays]:
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            header = json.loads(archive["header"].tobytes())
            if header["format"] != "humandiff-clip":
                raise ValueError("it holds something else")
            if header["version"] > VERSION:
                raise HumanDiffError(f"{path} is a clip of version {header['version']}. Upgrade humandiff to open it.")
            names = [name for name in _SHAPES[header["deformation"]] if name != "offsets" or name in archive]
            arrays = {name: archive[name] for name in names}
        _check(header, arrays)
    except OSError as error:
        raise HumanDiffError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from error
    except (ValueError, KeyError, TypeError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise HumanDiffError(
            f"{path} is damaged or not a humandiff clip ({error}). Restore it from a copy, or generate it again."
        ) from error
    return header, arrays


def _check(header: Header, arrays: Arrays) -> None:
    for name, expected in _HEADER_TYPES.items():
        if not isinstance(header[name], expected):
            raise ValueError(f"its {name} has the wrong type")
    if not all(isinstance(frame, int) for frame in header.get("joins", ())):
        raise ValueError("its joins are not frames")
    if not 0 < header["fps"] < float("inf"):
        raise ValueError("its frame rate is not positive")
    sizes: dict[str | int, int] = {3: 3, 4: 4}
    if skinned := header["deformation"] == "skinning":
        sizes["J"] = len(header["joint_names"])
    for name, array in arrays.items():
        letters = _SHAPES[header["deformation"]][name]
        if array.ndim != len(letters) or array.size == 0:
            raise ValueError(f"{name} has the wrong shape")
        if any(sizes.setdefault(letter, size) != size for letter, size in zip(letters, array.shape, strict=True)):
            raise ValueError(f"{name} has the wrong shape")
        if not np.isfinite(array).all():
            raise ValueError(f"{name} is not finite")
    if skinned and (arrays["skin_joints"].min() < 0 or arrays["skin_joints"].max() >= sizes["J"]):
        raise ValueError("skin_joints names a joint that does not exist")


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
