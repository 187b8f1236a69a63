"""Progress bars for long jobs."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from humandiff_training import processes

T = TypeVar("T")
_LOG_LINES = 10


def track(items: Iterable[T], description: str, total: int, completed: int = 0) -> Iterator[T]:
    """A bar in a terminal, and a line every tenth of the way in a log file. Only the first process shows its own."""
    console = Console(stderr=True, quiet=not processes.is_first())
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, disable=not console.is_terminal) as progress:
        bar = progress.add_task(description, total=total, completed=completed)
        if total and not console.is_terminal:
            console.print(description, markup=False, highlight=False)
        for done, item in enumerate(items, start=completed + 1):
            yield item
            progress.advance(bar)
            if not console.is_terminal and done * _LOG_LINES // total > (done - 1) * _LOG_LINES // total:
                console.print(f"{description}: {done}/{total}", markup=False, highlight=False)
