"""A training run's record: JSON lines, and the same with its previews for TensorBoard."""

import json
import math
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from PIL import Image
from torch.utils.tensorboard import SummaryWriter

from humandiff.errors import HumanDiffError
from humandiff.files import write_file


class RunLog:
    def __init__(self, folder: Path, done: int) -> None:
        """Whatever a killed run logged after its last checkpoint, at step `done`, is dropped."""
        self._path, self._started = folder / "log.jsonl", time.monotonic()
        with self._writing():
            if self._path.is_file():
                lines = self._path.read_bytes().splitlines(keepends=True)
                write_file(self._path, b"".join(line for line in lines if _step_of(line) <= done))
            self._board = SummaryWriter(folder / "tensorboard", purge_step=done + 1)

    def add_numbers(self, step: int, numbers: Mapping[str, float]) -> None:
        with self._writing():
            with self._path.open("a") as log:
                seconds = round(time.monotonic() - self._started, 1)
                print(json.dumps({"step": step, "seconds": seconds, **numbers}), file=log)
            for name, number in numbers.items():
                self._board.add_scalar(name, number, step)
            self._board.flush()

    def add_preview(self, step: int, path: Path) -> None:
        with self._writing(), Image.open(path) as picture:
            self._board.add_image("preview", np.asarray(picture), step, dataformats="HWC")
            self._board.flush()

    def close(self) -> None:
        with suppress(OSError):  # every entry has been flushed, or its failure reported
            self._board.close()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise HumanDiffError(
                f"Cannot write the log in {self._path.parent}: {error.strerror or error}. "
                "The last checkpoint is kept: free some space and run the command again."
            ) from error


def _step_of(line: bytes) -> float:
    """Infinite for a line that was cut short or is not ours."""
    whole = re.fullmatch(rb'\{"step": (\d{1,18}),.*\}\r?\n', line)
    return int(whole[1]) if whole else math.inf
