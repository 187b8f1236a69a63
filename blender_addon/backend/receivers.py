"""What becomes of the clips and files that the backend sends."""

import io
import itertools
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ..errors import AddonError
from ..formats import clip
from .client import Message


class Clips:
    def __init__(self) -> None:
        self.clips: list[clip.Clip] = []

    def restart(self) -> None:
        self.clips.clear()

    def take(self, message: Message) -> None:
        received = clip.read(io.BytesIO(message["data"]), "The backend's reply")
        self.clips.append(replace(received, repeats=message["repeats"]))


class Files:
    """They gather beside the target, and move into place only when all have come."""

    def __init__(self, target: Path, folder: Path) -> None:
        self._target, self._folder = target, folder

    def restart(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir()

    def take(self, message: Message) -> None:
        with (self._folder / Path(message["name"]).name).open("ab") as file:
            file.write(message["data"])

    def keep(self) -> Path:
        """A sequence gets a new folder, so that it neither overwrites frames nor mixes with them."""
        if (single := self._folder / self._target.name).exists():
            return single.replace(self._target)
        names = itertools.chain([self._target.stem], (f"{self._target.stem}.{n:03}" for n in itertools.count(1)))
        return self._folder.rename(next(path for path in map(self._target.with_name, names) if not path.exists()))


@contextmanager
def files_for(target: Path) -> Iterator[Files]:
    try:
        with tempfile.TemporaryDirectory(prefix=".humandiff-", dir=target.parent) as staging:
            yield Files(target, Path(staging, "files"))
    except OSError as error:
        raise AddonError(
            f"Cannot write {target}: {error.strerror}. Choose a file in a writable folder with free space."
        ) from error
