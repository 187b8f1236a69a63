"""Writes that either finish or leave nothing behind."""

import os
import shutil
import tempfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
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


@contextmanager
def atomic_files(target: Path, obsolete: Callable[[], Collection[Path]]) -> Iterator[Path]:
    """Yield a folder to write to. Once the block has succeeded, its files move beside `target` and `obsolete()` go.

    If any of that fails, all is put back as it was.
    """
    with _sole_staging_folder(target) as staging, ExitStack() as undo:
        obsolete()  # it may refuse, which is best done before the work
        new, old = (Path(tempfile.mkdtemp(prefix=STAGING_PREFIX, dir=staging)) for _ in range(2))
        yield new
        arrivals = [(file, target.with_name(file.name)) for file in sorted(new.iterdir())]
        leaving = {*obsolete(), *(place for _, place in arrivals)}
        for source, place in [(file, old / file.name) for file in leaving if file.is_file()] + arrivals:
            undo.callback(_move_back, place, source)  # first, as Ctrl-C may come between any two lines
            source.replace(place)
        undo.pop_all()


def check_writable(target: Path) -> None:
    """Refuse an output file before any time is spent on its contents."""
    with staging_folder(target) as folder:
        if target.is_dir():
            raise _unwritable(target, "It is a folder")
        (folder / target.name).touch()  # the name may be too long, or not allowed


def check_room(target: Path, size: int) -> None:
    """Refuse `size` bytes that would fill the disk."""
    if size > (free := shutil.disk_usage(target.parent).free):
        raise _unwritable(target, f"It needs about {size / 1e6:,.0f} MB, and {free / 1e6:,.0f} MB are free")


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise _unwritable(folder, error.strerror or str(error)) from error


@contextmanager
def _sole_staging_folder(target: Path) -> Iterator[Path]:
    """The same folder for each write of `target`: two cannot mix their files, and one clears up after a killed one."""
    from filelock import FileLock, Timeout  # slow to import

    folder = target.with_name(f"{STAGING_PREFIX}{zlib.crc32(os.fsencode(target.name)):08x}")
    try:
        folder.mkdir(exist_ok=True)
        lock = FileLock(folder / "lock").acquire(timeout=0)
        try:
            with lock:
                try:
                    _remove_folders_in(folder)
                    yield folder
                finally:
                    _remove_folders_in(folder)
        finally:
            with suppress(OSError):
                (folder / "lock").unlink(missing_ok=True)
                folder.rmdir()
    except Timeout as error:
        raise HumanDiffError(f"Another command is writing {target}. Wait for it, or choose another name.") from error
    except OSError as error:
        raise _unwritable(target, error.strerror or str(error)) from error


def _remove_folders_in(folder: Path) -> None:
    for child in folder.glob(f"{STAGING_PREFIX}*"):
        shutil.rmtree(child, ignore_errors=True)


def _move_back(place: Path, source: Path) -> None:
    if not source.exists():
        place.replace(source)


def _unwritable(target: Path, cause: str) -> HumanDiffError:
    target = Path(*(part for part in target.parts if not part.startswith(STAGING_PREFIX)))  # as the user named it
    return HumanDiffError(f"Cannot write {target}: {cause}. Choose a path in a writable folder with free space.")
