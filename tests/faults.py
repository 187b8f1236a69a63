"""Runs a command in a process of its own, as at a terminal, and makes it meet a fault at a chosen write.

Every run has no network and cannot write in the install folder. Faults hang on Python's audit events, never on time.
"""

import multiprocessing
import os
import signal
import socket
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cache
from multiprocessing import forkserver
from pathlib import Path
from unittest.mock import patch

import psutil
import pytest

resource = pytest.importorskip("resource")

TESTS = Path(__file__).parent
INSTALLED = tuple(str(TESTS.parent / folder) for folder in ("backend", "training"))
_PATIENCE = 900  # seconds, after which a process counts as hung or left behind
_SIGNALS = {"kill -9": signal.SIGKILL, "kill": signal.SIGTERM, "ctrl-c": signal.SIGINT, "hang-up": signal.SIGHUP}


@dataclass(frozen=True)
class Fault:
    """`kind` strikes as the first file whose path ends like `at` is about to move there. A full disk is so at once."""

    kind: str  # one of _SIGNALS, "full disk" or "pause"
    at: str = "*"

    def arm(self, control):
        if self.kind == "full disk":
            return resource.setrlimit(resource.RLIMIT_FSIZE, (1500, resource.RLIM_INFINITY))
        command, struck = os.getpid(), []

        def strike(event, arguments):
            if event == "os.rename" and not struck and _arrives(str(arguments[1]), self.at):
                struck.append(True)
                if self.kind == "pause":
                    control.send("paused")
                    return control.recv()
                (os.killpg if self.kind in ("ctrl-c", "hang-up") else os.kill)(command, _SIGNALS[self.kind])
                if os.getpid() != command:  # a worker in the middle of a long job
                    threading.Event().wait()

        sys.addaudithook(strike)


def _arrives(path, at):
    return "/.humandiff-" not in path and fnmatch(path, f"*/{at}")


class Running:
    """`function(*arguments)` in a new process group."""

    def __init__(self, function, *arguments, fault=None):
        context = _context()
        (self._printed, printer), (self._control, control) = context.Pipe(duplex=False), context.Pipe()
        self._process = context.Process(target=_run, args=(function, arguments, fault, printer, control))
        self._process.start()
        printer.close()
        control.close()
        if fault and fault.kind == "pause":
            assert self._control.recv() == "paused"

    def finish(self):
        """The exit status and all that was printed. The pipe closes only when every process has ended."""
        with suppress(OSError):
            self._control.send("go on")
        printed = b""
        while self._printed.poll(_PATIENCE):
            if not (more := os.read(self._printed.fileno(), 2**16)):
                self._process.join()
                return self._process.exitcode, printed.decode()
            printed += more
        os.killpg(self._process.pid, signal.SIGKILL)
        pytest.fail(f"A process hangs, or was left behind:\n{printed.decode()}")


def command(*arguments):
    from humandiff import cli

    sys.argv = ["humandiff", *map(str, arguments)]
    cli.main()


def capped(*arguments):
    """The command, with half a gigabyte more than it starts with and ten seconds of CPU time."""
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**29, resource.RLIM_INFINITY))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
    command(*arguments)


def run(*arguments, fault=None, function=command):
    return Running(function, *arguments, fault=fault).finish()


@cache
def _context():
    from humandiff.text import download

    download()
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["faults", "warm_process"])
    with patch.dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path), OMP_NUM_THREADS="1", CUDA_VISIBLE_DEVICES=""):
        forkserver.ensure_running()
    return context


def _run(function, arguments, fault, printer, control):
    import warm_process  # noqa: F401 (the fork server hides a failure to import it)

    os.setsid()
    for stream in (1, 2):
        os.dup2(printer.fileno(), stream)
    for each in (signal.SIGTERM, signal.SIGHUP):  # the tests may run under nohup, or in the background
        signal.signal(each, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.dont_write_bytecode = True  # on a full disk, Python would leave a module's cache cut short
    sys.addaudithook(_offline_and_read_only)
    if fault:
        fault.arm(control)
    function(*arguments)


def _offline_and_read_only(event, arguments):
    """Unlike permissions, this stops root too."""
    if event == "socket.getaddrinfo" or (event == "socket.connect" and arguments[0].family != socket.AF_UNIX):
        print("It reached for the network.", file=sys.stderr)
        raise OSError(101, "Network is unreachable")
    writes = event in ("os.mkdir", "os.rename") or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
    if writes and str(arguments[0]).startswith(INSTALLED):
        raise OSError(30, "Read-only file system")
