"""Work that runs in a thread of its own, so that Blender's interface never waits for it."""

import subprocess
import threading
import traceback
from collections.abc import Callable
from typing import Generic, TypeVar

from ..errors import AddonError

Result = TypeVar("Result")
POLL_SECONDS = 0.05
NO_CONSOLE = getattr(subprocess, "CREATE_NO_WINDOW", 0)  # or Windows opens one for each child process


class CancelledError(Exception):
    pass


class Progress:
    """What a job's thread and the interface share."""

    def __init__(self) -> None:
        self.label, self.fraction = "Starting", 0.0
        self.changed, self.cancelled = threading.Event(), threading.Event()

    def report(self, label: str, fraction: float) -> None:
        self.label, self.fraction = label, fraction
        self.changed.set()

    def raise_if_cancelled(self) -> None:
        if self.cancelled.is_set():
            raise CancelledError


class Job(Generic[Result]):
    def __init__(self, work: Callable[[Progress], Result]) -> None:
        self.progress = Progress()
        self.result: Result | None = None
        self.error = ""
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()

    @property
    def done(self) -> bool:
        return not self._thread.is_alive()

    def cancel(self) -> None:
        self.progress.cancelled.set()

    def wait(self) -> None:
        self._thread.join()

    def _run(self, work: Callable[[Progress], Result]) -> None:
        try:
            self.result = work(self.progress)
        except CancelledError:
            pass
        except Exception as error:  # a thread has no caller to tell, and the panel must not wait for ever
            self.error = describe_failure(error)


def describe_failure(error: Exception) -> str:
    if isinstance(error, AddonError):
        return str(error)
    traceback.print_exception(error)
    return f"Something went wrong ({type(error).__name__}: {error}). The system console has the details."
