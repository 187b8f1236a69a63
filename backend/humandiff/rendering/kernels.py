"""How the CPU kernels are compiled and run.

They release the GIL and run on plain threads. numba's own thread pools would bring a second OpenMP runtime beside
torch's, or abort in forked workers, or abort when two threads render at once, depending on which one is installed.
"""

import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

import numba
import torch
from numba.core import event

_jit = partial(numba.njit, nogil=True, error_model="numpy", fastmath={"contract"})
helper = _jit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)  # only called by kernels
_kernels: set[Callable[..., Any]] = set()


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use. numba keeps the result beside the source, or else in the user's cache folder."""
    _kernels.add(function)
    try:
        return _jit(cache=True)(function)
    except RuntimeError:  # neither is writable, as in a locked-down container
        return _jit()(function)


class _CompilingNotice(event.Listener):
    """Names each kernel on the terminal as it compiles. One that comes from the cache raises no event."""

    def on_start(self, compiling: event.Event) -> None:
        from rich.console import Console

        function = compiling.data["dispatcher"].py_func
        if function in _kernels and Console(stderr=True).is_terminal:
            step = function.__name__.replace("_", " ").strip()
            print(f"humandiff: Compiling the rasteriser for its first use: {step}", file=sys.stderr)

    def on_end(self, compiling: event.Event) -> None:
        pass


event.register("numba:compile", _CompilingNotice())


def run_in_parts(function: Callable[..., None], *arguments: Any) -> None:
    """Call `function(part, parts, *arguments)` for every part at once, on as many threads as torch may use."""
    parts = torch.get_num_threads()
    others = [_pool(os.getpid()).submit(function, part, parts, *arguments) for part in range(1, parts)]
    function(0, parts, *arguments)
    for other in others:
        other.result()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool a process, as threads do not survive a fork."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="humandiff-render")
