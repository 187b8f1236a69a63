"""Reading a capture's files, so that whatever is wrong with one is reported under its name."""

import json
import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from PIL import Image

from humandiff.errors import HumanDiffError
from humandiff_training.captures.capture import KEYPOINTS

_DAMAGE = (ValueError, TypeError, LookupError, AttributeError, EOFError, pickle.UnpicklingError, yaml.YAMLError)
_CAUSES = {KeyError: "it lacks {}", json.JSONDecodeError: "it is not valid JSON ({})"}
_NUMPY_PARTS = {
    "_reconstruct": np.empty(0).__reduce__()[0],
    "scalar": np.float64(0).__reduce__()[0],
    "ndarray": np.ndarray,
    "dtype": np.dtype,
}


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HumanDiffError(f"Cannot read {path}: {error.strerror or error}. Restore it.") from error
    except _DAMAGE as error:
        cause = _CAUSES.get(type(error), "{}").format(" ".join(str(error).split()))
        raise HumanDiffError(
            f"Cannot use {path}: {cause}. Restore it, or write it as docs/captures.md says."
        ) from error


def numbers(values: Any, *shape: int) -> np.ndarray:
    array = np.array(values, np.float64).reshape(shape)
    if not np.isfinite(array).all():
        raise ValueError("it holds a number that is not finite")
    return array


def mapping(contents: Any) -> dict[str, Any]:
    if not isinstance(contents, dict):
        raise ValueError("it holds no named entries")
    return contents


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module in ("numpy", "numpy.core.multiarray", "numpy._core.multiarray") and name in _NUMPY_PARTS:
            return _NUMPY_PARTS[name]
        raise pickle.UnpicklingError(f"it would run {module}.{name}, and only numbers, lists and arrays are unpickled")


def read_pickle(path: Path) -> Any:
    """A .pkl, or an .npy of one object, without running any code that it names."""
    with path.open("rb") as file:
        if path.suffix != ".npy":
            return _ArraysOnly(file).load()
        np.lib.format.read_magic(file)
        np.lib.format.read_array_header_1_0(file)
        return _ArraysOnly(file).load().item()


def read_opencv_yaml(path: Path) -> dict[str, Any]:
    """Every scalar stays text, so that a camera named 01 keeps its name. A matrix is its list of values."""
    text = path.read_text("utf-8-sig").replace("%YAML", "#")  # OpenCV's heading is not valid YAML
    nodes = mapping(yaml.load(text, yaml.BaseLoader))
    return {name: node["data"] if isinstance(node, dict) else node for name, node in nodes.items()}


def main_person(people: Sequence[Any], columns: int) -> np.ndarray:  # -> [25, columns]
    """Of each person's keypoints, those that are largest and surest. Hands and a face may follow the body's 25."""
    best, most = np.zeros((KEYPOINTS, columns)), 0.0
    for person in people:
        points = np.array(person, np.float64)
        if points.ndim == 2 and points.shape[1] == columns - 1:
            points = np.column_stack([points, np.ones(len(points))])
        points = points.reshape(-1, columns)[:KEYPOINTS]
        if len(points) < KEYPOINTS:
            raise ValueError(f"a person has {len(points)} keypoints, not the {KEYPOINTS} of OpenPose's BODY_25")
        seen = np.isfinite(points).all(1) & (points[:, -1] > 0)
        if seen.any() and (score := points[seen, -1].sum() * np.ptp(points[seen, :-1], axis=0).max()) > most:
            best, most = np.where(seen[:, None], points, 0), score
    return best


def image_size(path: Path) -> tuple[int, int]:
    with reading(path), Image.open(path) as image:
        return image.size


def read_image(path: Path) -> np.ndarray:  # [H, W, 3], uint8
    with reading(path), Image.open(path) as image:
        return np.asarray(image.convert("RGB"))


def read_mask(path: Path) -> np.ndarray:  # [H, W], uint8, 255 for the person
    """A mask that reaches 255 is a matte. In any other, every label but 0 is part of the person."""
    with reading(path), Image.open(path) as image:
        values = np.asarray(image if image.mode in ("L", "P", "I;16") else image.convert("RGBA"))
    if values.ndim == 2:
        return values.astype(np.uint8) if values.max() == 255 else (values > 0) * np.uint8(255)
    if values[..., 3].min() < 255:
        return values[..., 3].copy()
    brightest = values[..., :3].max(2)
    is_matte = brightest.max() == 255 and (brightest == values[..., :3].min(2)).all()
    return brightest if is_matte else (brightest > 0) * np.uint8(255)
