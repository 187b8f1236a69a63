"""Keeping what the judges take from a data set, which costs more than judging does."""

import hashlib
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from humandiff.errors import HumanDiffError
from humandiff.files import atomic_path, make_folder
from humandiff_training.dataset import INDEX, Dataset, shard_path

Arrays = dict[str, np.ndarray]
_PROBES = 8


@dataclass(frozen=True)
class Cache:
    folder: Path | None = None  # None keeps nothing
    figures: bytes = b""  # fingerprints of what the arrays come from
    takes: bytes = b""

    @classmethod
    def of(cls, dataset: Dataset, folder: Path) -> "Cache":
        takes = dataset.takes
        # Code extends and varies the takes, so a few finished ones stand for that code.
        probes = [takes[index].features.numpy().round(2).tobytes() for index in spread(len(takes), _PROBES)]
        labels = repr([(take.description, take.family, take.split, take.recipe) for take in takes]).encode()
        files = (dataset.folder / INDEX, shard_path(dataset.folder, 0))
        return cls(folder, _digest(path.read_bytes() for path in files), _digest([labels, *probes]))

    def arrays(self, compute: Callable[[], Arrays], name: str, source: bytes) -> Arrays:
        """`source` is `figures` or `takes`. A change to the module that defines `compute` also computes anew."""
        if self.folder is None:
            return compute()
        key = _digest([source, Path(compute.__code__.co_filename).read_bytes()])
        path = self.folder / f"{name}-{key.hex()[:16]}.npz"
        if not path.exists():
            arrays = compute()
            make_folder(self.folder)
            with atomic_path(path) as temporary:
                np.savez(temporary, allow_pickle=False, **arrays)
        try:
            with np.load(path) as file:
                return dict(file)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
            raise HumanDiffError(f"Cannot read {path} ({error}). Delete it, and it will be made again.") from error


NO_CACHE = Cache()


def spread(total: int, count: int) -> list[int]:
    """At most `count` indices below `total`, evenly spaced."""
    count = min(count, total)
    return [(2 * index + 1) * total // (2 * count) for index in range(count)]


def _digest(parts: Iterable[bytes]) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()
