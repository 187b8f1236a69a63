"""The one error that users are meant to read, and how a command ends when its surroundings fail it."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


class HumanDiffError(Exception):
    """Bad input or surroundings. The message is one line that names the cause and the remedy."""


@contextmanager
def ending_cleanly() -> Iterator[None]:
    """Treat `kill` and a closed terminal as Ctrl-C, and word the system's errors that no other code has."""
    with ExitStack() as stack:
        for each in signal.Signals:
            if each.name in ("SIGTERM", "SIGHUP") and signal.getsignal(each) != signal.SIG_IGN:  # as nohup leaves it
                stack.callback(signal.signal, each, signal.signal(each, signal.default_int_handler))
        try:
            yield
        except OSError as error:  # such as a library's cache on a full disk
            where = f" ({error.filename})" if error.filename else ""
            raise HumanDiffError(
                f"{error.strerror or error}{where}. Check the path, its permissions and the free space."
            ) from error
        except MemoryError as error:
            raise HumanDiffError("The memory has run out. Close other programs, or ask for less.") from error
