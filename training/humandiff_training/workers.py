"""Worker processes that never outlive the command that started them, however it ends."""

import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import contextmanager

from humandiff.errors import HumanDiffError

_START_METHOD = "spawn"  # a fork would inherit locks that torch's threads hold


@contextmanager
def worker_pool(count: int, set_up: Callable[[], None]) -> Iterator[Executor]:
    """Leaving the block stops the workers at once, so wait inside it for the results."""
    others, context = set(multiprocessing.active_children()), multiprocessing.get_context(_START_METHOD)
    # Unpickling `set_up` imports torch, which must wait until the worker ignores Ctrl-C and watches its parent.
    with ProcessPoolExecutor(count, context, _start, (pickle.dumps(set_up),)) as pool:
        try:
            yield pool
        except BrokenExecutor as error:
            raise HumanDiffError(
                "A worker process was killed, probably for want of memory. Run the command again to go on."
            ) from error
        finally:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()


def _start(pickled_set_up: bytes) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal sends it to all, and the parent answers for them
    threading.Thread(target=_end_with_parent, daemon=True).start()
    pickle.loads(pickled_set_up)()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
