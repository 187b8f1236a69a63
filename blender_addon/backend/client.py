"""The resident `humandiff serve` process, and requests to it. See docs/protocol.md."""

import contextlib
import itertools
import json
import os
import queue
import subprocess
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Protocol

from ..errors import AddonError
from .job import NO_CONSOLE, POLL_SECONDS, CancelledError, Progress

PROTOCOL = 2
START_SECONDS = 180.0  # for the greeting; the first start compiles PyTorch's Python files
_GRACE_SECONDS = 2.0  # for a backend to obey a cancellation or a closed input, before it is killed
_BACKLOG = 16  # messages; a backend that sends files faster than they are written then waits
_STAGES = {
    "loading": "Loading the model",
    "generating": "Generating",
    "placing": "Placing",
    "exporting": "Exporting",
    "sending": "Saving",
}
_ANSWERS = ("done", "error", "cancelled")

Message = dict[str, Any]


@dataclass(frozen=True)
class File:
    """A request's field that travels as bytes, because the backend may be on another machine."""

    name: str
    data: bytes

    @classmethod
    def read(cls, path: Path) -> "File":
        try:
            return cls(path.name, path.read_bytes())
        except OSError as error:
            raise AddonError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from error


class Receiver(Protocol):
    def restart(self) -> None:
        """Called before each try at a request."""

    def take(self, message: Message) -> None:
        """Called with each clip or piece of a file, whose bytes are under "data"."""


@dataclass(frozen=True)
class Command:
    arguments: str | list[str]  # a whole command line only on Windows
    environment: dict[str, str] = field(default_factory=dict)  # added to Blender's


class _EndedError(Exception):
    pass


class _Process:
    def __init__(self, command: Command, log: Path) -> None:
        self.command = command
        try:
            with log.open("ab") as errors:
                self.popen = subprocess.Popen(
                    command.arguments,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=errors,
                    env=os.environ | command.environment,
                    creationflags=NO_CONSOLE,
                )
        except OSError as error:
            raise AddonError(
                f"Cannot start the backend ({error}). Check its command in the preferences, or repair it there."
            ) from error
        self._stopped = threading.Event()
        self._outgoing: queue.SimpleQueue[list[bytes] | None] = queue.SimpleQueue()
        self._messages: queue.Queue[Message | None] = queue.Queue(_BACKLOG)
        threading.Thread(target=self._write, args=(self.popen.stdin,), daemon=True).start()
        threading.Thread(target=self._read, args=(self.popen.stdout,), daemon=True).start()

    def send(self, message: Message) -> None:
        """Returns at once, even if the backend hangs."""
        line = json.dumps(message, default=lambda file: {"name": file.name, "bytes": len(file.data)})
        self._outgoing.put([line.encode(), b"\n", *(file.data for file in message.values() if isinstance(file, File))])

    def receive(self) -> Message:
        """The next message, or an empty one after a short wait."""
        try:
            message = self._messages.get(timeout=POLL_SECONDS)
        except queue.Empty:
            message = None if self._stopped.is_set() else {}
        if message is None:
            raise _EndedError
        return message

    def stop(self) -> None:
        # Closing the input comes first: it also reaches a backend behind ssh or a launcher.
        self._outgoing.put(None)
        self._stopped.set()
        try:
            self.popen.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            self.popen.kill()
            self.popen.wait()

    def _write(self, requests: IO[bytes]) -> None:
        with contextlib.suppress(OSError), requests:  # the reader notices that the backend has ended
            while parts := self._outgoing.get():
                requests.writelines(parts)
                requests.flush()

    def _read(self, output: IO[bytes]) -> None:
        with output, contextlib.suppress(ValueError):
            for line in output:
                if not line.startswith(b'{"'):  # what a login script prints, for example
                    continue
                message = json.loads(line)
                if "bytes" in message:
                    message["data"] = output.read(message["bytes"])
                    if len(message["data"]) < message["bytes"]:
                        break
                self._deliver(message)
        self._deliver(None)

    def _deliver(self, message: Message | None) -> None:
        while not self._stopped.is_set():
            with contextlib.suppress(queue.Full):
                return self._messages.put(message, timeout=POLL_SECONDS)


class Backend:
    """Starts the process when it is first needed, and again whenever it has died or its command has changed."""

    def __init__(self) -> None:
        self.models: list[str] = []  # the bundled ones, known once a process has started
        self._process: _Process | None = None
        self._turn = threading.Lock()
        self._ids = itertools.count(1)

    def request(self, command: Command, log: Path, message: Message, receiver: Receiver, progress: Progress) -> Message:
        """Block until the reply comes. A backend that dies on the way gets one more try."""
        with self._turn:
            for _ in range(2):
                progress.raise_if_cancelled()
                receiver.restart()
                try:
                    return self._exchange(self._running(command, log, progress), message, receiver, progress)
                except _EndedError:
                    self.stop()
            last_words = (log.read_text("utf-8", "replace").strip().splitlines() or ["it said nothing"])[-1]
        raise AddonError(f"The backend stopped ({last_words[:200]}). Check or repair it in the preferences.")

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            process.stop()

    def _running(self, command: Command, log: Path, progress: Progress) -> _Process:
        process = self._process
        if process and process.command == command and process.popen.poll() is None:
            return process
        self.stop()
        progress.report("Starting the backend", 0.0)
        with log.open("a", encoding="utf-8") as file:
            file.write(f"\n{time.strftime('%Y-%m-%d %H:%M:%S')} started {command.arguments}\n")
        process = self._process = _Process(command, log)
        try:
            self.models = _await_greeting(process, progress)["models"]
        except (AddonError, CancelledError):
            self.stop()
            raise
        return process

    def _exchange(self, process: _Process, message: Message, receiver: Receiver, progress: Progress) -> Message:
        request_id = next(self._ids)
        process.send({**message, "id": request_id})
        try:
            while (reply := process.receive()).get("type") not in _ANSWERS:
                progress.raise_if_cancelled()
                if reply.get("type") == "progress":
                    progress.report(_STAGES.get(reply["stage"], "Working"), reply["fraction"])
                elif "data" in reply:
                    receiver.take(reply)
        except (CancelledError, AddonError, OSError):
            self._abandon(process, request_id)
            raise
        progress.raise_if_cancelled()
        if reply["type"] == "error":
            raise AddonError(reply["message"])
        return reply

    def _abandon(self, process: _Process, request_id: int) -> None:
        process.send({"type": "cancel", "id": request_id})
        deadline = time.monotonic() + _GRACE_SECONDS
        while process.receive().get("type") not in _ANSWERS:
            if time.monotonic() > deadline:
                self.stop()
                break


def _await_greeting(process: _Process, progress: Progress) -> Message:
    deadline = time.monotonic() + START_SECONDS
    while (hello := process.receive()).get("type") != "hello":
        progress.raise_if_cancelled()
        if time.monotonic() > deadline:
            raise AddonError("The backend did not answer. Check that its command ends in “humandiff serve”.")
    if hello.get("protocol") != PROTOCOL:
        raise AddonError(
            f"The backend speaks protocol {hello.get('protocol')} and the add-on speaks {PROTOCOL}. "
            "Install the same release of both."
        )
    return hello
