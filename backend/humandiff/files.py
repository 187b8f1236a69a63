"""Writes that either finish or leave nothing behind."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from humandiff.errors import HumanDiffError

STAGING_PREFIX = ".humandiff-"


@contextmanager
def staging_folder(target: Path) -> Iterator[Path]:
    """Yield a temporary folder beside `target`, so that moving its files into place is atomic."""
    try:
        folder = Path(tempfile.mkdtemp(prefix=STAGING_PREFIX, dir=target.parent))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
    except OSError as error:
        raise _unwritable(target, error.strerror or str(error)) from error


@contextmanager
def atomic_path(target: str | Path) -> Iterator[Path]:
    """Yield a path to write to, which replaces `target` once the block has succeeded."""
    target = Path(target)
    with staging_folder(target) as folder:
        yield folder / target.name
        with (folder / target.name).open("rb+") as file:
            os.fsync(file.fileno())
        (folder / target.name).replace(target)


def check_writable(target: Path) -> None:
    """Refuse an output file before any time is spent on its contents."""
    with staging_folder(target):
        if target.is_dir():
            raise _unwritable(target, "It is a folder")


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise _unwritable(folder, error.strerror or str(error)) from error


def _unwritable(target: Path, cause: str) -> HumanDiffError:
    return HumanDiffError(f"Cannot write {target}: {cause}. Choose a path in a writable folder with free space.")
