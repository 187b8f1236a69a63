"""Writes that either finish or leave nothing behind. See docs/limits.md.

Each is staged in a hidden folder beside its target, under a lock that ends with the process. The folder's name comes
from the target's, so the next write finds what a killed one left.
"""

import os
import shutil
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from humandiff.errors import HumanDiffError

_PREFIX = ".humandiff-"
_NEW, _OLD, _ARRIVED = f"{_PREFIX}new", "undo/old", "undo/arrived"


@contextmanager
def atomic_path(target: str | Path) -> Iterator[Path]:
    """Yield a path to write to, which replaces `target` once the block has succeeded. The last writer wins."""
    target = Path(target)
    with _writing(target), _staging(target, count()) as folder:
        yield folder / target.name
        with (folder / target.name).open("rb+") as file:
            os.fsync(file.fileno())
        (folder / target.name).replace(target)


def write_file(target: Path, contents: bytes) -> None:
    """Atomically, making its folder if need be."""
    make_folder(target.parent)
    with atomic_path(target) as temporary:
        temporary.write_bytes(contents)


@contextmanager
def atomic_files(target: Path, obsolete: Callable[[], Collection[Path]] = tuple) -> Iterator[Path]:
    """Yield a folder to write to. Once the block has succeeded, its files move beside `target` and `obsolete()` go.

    If any of that fails, all is put back as it was. A second writer of `target` is refused.
    """
    with _writing(target), _staging(target, [0]) as staging:
        obsolete()  # it may refuse, which is best done before the work
        (staging / _NEW).mkdir()
        yield staging / _NEW
        arriving = _files_under(staging / _NEW)
        for name in {*arriving, *(file.relative_to(target.parent) for file in obsolete())}:
            if (target.parent / name).is_file():
                (target.parent / name).replace(_with_folder(staging / _OLD / name))
        for name in arriving:
            _with_folder(staging / _ARRIVED / name).touch()
            (staging / _NEW / name).replace(_with_folder(target.parent / name))
        _with_folder(staging / _OLD).parent.rename(staging / "done")


@contextmanager
def hold_folder(folder: Path) -> Iterator[None]:
    """Be the only job in `folder`."""
    make_folder(folder)
    with ExitStack() as stack:
        with _writing(folder):
            stack.enter_context(_staging(folder / _PREFIX, [0]))
        yield


def clear_leftovers(folder: Path) -> None:
    """Remove what killed writes have left anywhere under `folder`."""
    with _writing(folder):
        for lock in sorted(folder.rglob(f"{_PREFIX}*.lock"), key=lambda path: -len(path.parts)):  # inner first
            with suppress(Timeout), _cleared(lock.with_suffix("")):
                pass


def check_writable(target: Path) -> None:
    """Refuse an output file before any time is spent on its contents."""
    with _writing(target), _staging(target, count()) as folder:
        if target.is_dir():
            raise _unwritable(target, "It is a folder")
        (folder / target.name).touch()  # the name may be too long, or not allowed


def check_room(target: Path, size: int) -> None:
    """Refuse `size` bytes that would fill the disk."""
    if size > (free := shutil.disk_usage(target.parent).free):
        raise _unwritable(target, f"It needs about {size / 1e6:,.0f} MB, and {free / 1e6:,.0f} MB are free")


def make_folder(folder: Path) -> None:
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)


@contextmanager
def _staging(target: Path, places: Iterable[int]) -> Iterator[Path]:
    """An empty folder, in the first of the target's `places` that no other writer holds."""
    target.parent.stat()  # or the lock would make it
    with ExitStack() as stack:
        for place in places:
            folder = target.parent / f"{_PREFIX}{zlib.crc32(os.fsencode(target.name)):08x}-{place}"
            with suppress(Timeout):
                stack.enter_context(_cleared(folder))
                break
        else:
            raise HumanDiffError(f"Another command is writing {_shown(target)}. Wait for it, or choose another name.")
        folder.mkdir(0o700)
        yield folder


@contextmanager
def _cleared(staging: Path) -> Iterator[None]:
    """Lock a staging folder, and remove it both before and after."""
    with FileLock(lock := staging.with_suffix(".lock"), timeout=0):
        try:
            _remove(staging)
            yield
        finally:
            _remove(staging)
            with suppress(OSError):  # Windows removes it on release
                lock.unlink()


def _remove(staging: Path) -> None:
    """First undo the moves of an `atomic_files` that did not finish."""
    for name in _files_under(staging / _ARRIVED):
        if (staging.parent / name).is_file():
            (staging.parent / name).unlink()
        (staging / _ARRIVED / name).unlink()
    for name in _files_under(staging / _OLD):
        if not (staging.parent / name).exists():
            (staging / _OLD / name).replace(_with_folder(staging.parent / name))
    shutil.rmtree(staging, ignore_errors=True)


def _files_under(folder: Path) -> list[Path]:
    return sorted(Path(parent, name).relative_to(folder) for parent, _, names in os.walk(folder) for name in names)


def _with_folder(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


@contextmanager
def _writing(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _unwritable(target, error.strerror or str(error)) from error


def _unwritable(target: Path, cause: str) -> HumanDiffError:
    return HumanDiffError(
        f"Cannot write {_shown(target)}: {cause}. Choose a path in a writable folder with free space."
    )


def _shown(target: Path) -> Path:
    """As the user named it."""
    return Path(*(part for part in target.parts if not part.startswith(_PREFIX)))
