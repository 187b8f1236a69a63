"""Output folders that a long job can leave and come back to."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from humandiff.errors import HumanDiffError
from humandiff.files import STAGING_PREFIX, atomic_path, make_folder
from humandiff_training import processes


@contextmanager
def claim_folder(folder: Path, record: str, settings: Mapping[str, Any]) -> Iterator[None]:
    """Hold `folder` for one job. It must be new, empty, or left by a job with the same `settings`."""
    with _claimed(folder, record, settings) if processes.is_first() else nullcontext():
        processes.wait_for_all()
        yield
        processes.wait_for_all()


@contextmanager
def _claimed(folder: Path, record: str, settings: Mapping[str, Any]) -> Iterator[None]:
    make_folder(folder)
    settings = json.loads(json.dumps(settings))
    if (folder / record).exists():
        if changed := _differences(_read(folder / record), settings):
            raise HumanDiffError(
                f"{folder} was started with other settings ({', '.join(changed)}). Use those, or a new folder."
            )
    elif any(not path.name.startswith(".") for path in folder.iterdir()):
        raise HumanDiffError(f"{folder} already holds other files. Choose a new or empty folder.")
    else:
        with atomic_path(folder / record) as temporary:
            temporary.write_text(json.dumps(settings, indent=2))
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise HumanDiffError(f"Another command is writing {folder}. Wait for it, or choose another.") from error
    with lock:
        for leftover in list(folder.rglob(f"{STAGING_PREFIX}*")):  # from a job that was killed
            shutil.rmtree(leftover, ignore_errors=True)
        yield


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise HumanDiffError(f"{path} is damaged ({error}). Choose a new folder.") from error


def _differences(old: Any, new: Any, name: str = "") -> list[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        if not name and len(old.keys() - new.keys()) > len(old) / 2:
            return ["those of another kind of model"]
        keys = [key for key in new if key in old]  # a setting that the record lacks came with a later humandiff
        return [found for key in keys for found in _differences(old[key], new[key], f"{name}.{key}".lstrip("."))]
    return [] if old == new else [f"{name} = {old}"]
