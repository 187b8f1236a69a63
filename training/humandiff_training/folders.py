"""Output folders that a long job can leave and come back to."""

import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from humandiff.errors import HumanDiffError
from humandiff.files import clear_leftovers, hold_folder, write_file
from humandiff_training import processes


@contextmanager
def claim_folder(folder: Path, record: str, settings: Mapping[str, Any]) -> Iterator[None]:
    """Hold `folder` for one job. It must be new, empty, or left by a job with the same `settings`."""
    with ExitStack() as stack:
        if processes.is_first():
            stack.enter_context(hold_folder(folder))
            _check_or_record(folder, record, settings)
            stack.callback(clear_leftovers, folder)
        processes.wait_for_all()
        yield
        processes.wait_for_all()


def _check_or_record(folder: Path, record: str, settings: Mapping[str, Any]) -> None:
    text = json.dumps(settings, indent=2)
    if (folder / record).exists():
        if changed := _differences(_read(folder / record), json.loads(text)):
            raise HumanDiffError(
                f"{folder} was started with other settings ({', '.join(changed)}). Use those, or a new folder."
            )
    elif any(not path.name.startswith(".") for path in folder.iterdir()):
        raise HumanDiffError(f"{folder} already holds other files. Choose a new or empty folder.")
    else:
        write_file(folder / record, text.encode())


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise HumanDiffError(f"{path} is damaged ({error}). Choose a new folder.") from error


def _differences(old: Any, new: Any, name: str = "") -> list[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        if not name and len(old.keys() - new.keys()) > len(old) / 2:
            return ["those of another kind of model"]
        keys = [key for key in new if key in old]  # a setting that the record lacks came with a later humandiff
        return [found for key in keys for found in _differences(old[key], new[key], f"{name}.{key}".lstrip("."))]
    return [] if old == new else [f"{name} = {old}"]
