"""`humandiff serve`: a resident generator that talks over standard input and output. See docs/protocol.md."""

import json
import os
import queue
import shutil
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any, NoReturn

from humandiff.errors import HumanDiffError

PROTOCOL = 2
MAX_LINE_BYTES = 1 << 24
MAX_FILE_BYTES = 1 << 32
MAX_WAITING = 1000  # requests
_CHUNK_BYTES = 1 << 20
_LONGEST_MESSAGE = 1000  # characters
_NUMBER = (int, float)
_FILE = (dict,)  # {"name": ..., "bytes": ...}
_MODEL_FIELDS: dict[str, tuple[type, ...]] = {"model": (str,), "device": (str,)}
_PROMPT_FIELDS = {
    "prompt": (str,),
    "seed": (int,),
    "seconds": _NUMBER,
    "fps": _NUMBER,
    "in_place": (bool,),
    "detail": (str,),
}
_FIELDS: dict[str, dict[str, tuple[type, ...]]] = {
    "cancel": {},
    "load": _MODEL_FIELDS,
    "generate": {
        **_MODEL_FIELDS,
        **_PROMPT_FIELDS,
        **dict.fromkeys(["look", "motion", "joint_map", "start"], _FILE),
        "interpolation": (int,),
        "loop": (bool,),
        "path": (list,),
    },
    "crowd": {**_MODEL_FIELDS, **_PROMPT_FIELDS, "circuits": (list,), "frames": (int,)},
    "retrace": {"look": _FILE, "motion": _FILE},
    "export": {"clip": _FILE, "name": (str,), "frame": (int,), "y_down": (bool,)},
}
_REQUIRED = {
    "generate": ("prompt",),
    "crowd": ("prompt", "circuits", "frames"),
    "retrace": ("look", "motion"),
    "export": ("clip", "name"),
}


class _CancelledError(Exception):
    pass


class _Request:
    def __init__(self, fields: dict[str, Any], send: Callable[[dict[str, Any], bytes], None]) -> None:
        self.id: int = fields.pop("id")
        kind = fields.pop("type", "")
        self.type, self.fields, self._send = kind if isinstance(kind, str) else "", fields, send
        self.cancelled = threading.Event()
        self.folder = Path(tempfile.gettempdir(), f"humandiff-{os.urandom(8).hex()}")

    def report(self, stage: str, fraction: float) -> None:
        self.send({"type": "progress", "stage": stage, "fraction": float(fraction)}, b"")

    def send(self, message: dict[str, Any], payload: bytes) -> None:
        if self.cancelled.is_set():
            raise _CancelledError
        self._send({**message, "id": self.id}, payload)

    def receive_files(self, stream: IO[bytes]) -> None:
        """Their bytes follow the line, and are read even if they cannot be kept. Each field becomes a path."""
        failure = None
        for number, (field, file) in enumerate(self.fields.items()):
            if not _is_file(file):
                continue
            sizes = (min(_CHUNK_BYTES, file["bytes"] - done) for done in range(0, file["bytes"], _CHUNK_BYTES))
            chunks = map(stream.read, sizes)
            path = self.fields[field] = self.folder / str(number) / Path(file["name"]).name
            try:
                self.folder.mkdir(0o700, exist_ok=True)
                path.parent.mkdir()
                with path.open("wb") as copy:
                    copy.writelines(chunks)
            except (OSError, ValueError) as error:
                failure = error
                for _ in chunks:
                    pass
        if failure:
            raise HumanDiffError(f"The backend cannot keep a file ({failure}). Check its name, and the free space.")

    def plain(self, message: str) -> str:
        """The client knows its files by their names alone."""
        for path in (value for value in self.fields.values() if isinstance(value, Path)):
            message = message.replace(str(path), path.name)
        return message

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


class _Server:
    def __init__(self, requests: IO[bytes], replies: IO[bytes]) -> None:
        self._requests, self._replies = requests, replies
        self._reply_lock = threading.Lock()
        self._waiting: queue.SimpleQueue[_Request] = queue.SimpleQueue()
        self._unanswered: dict[int, _Request] = {}

    def run(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        # Imported late, so that closing the input also ends a server that is still loading torch.
        from humandiff import answers
        from humandiff.generator import MODELS

        self._send({"type": "hello", "protocol": PROTOCOL, "version": version("humandiff"), "models": list(MODELS)})
        with suppress(KeyboardInterrupt):
            while True:
                request = self._waiting.get()
                reply = _answer(request, getattr(answers, request.type))
                request.discard()
                del self._unanswered[request.id]
                self._send({**reply, "id": request.id})
        self._exit()

    def _listen(self) -> None:
        try:
            while line := self._requests.readline(MAX_LINE_BYTES):
                if len(line) == MAX_LINE_BYTES and not line.endswith(b"\n"):
                    self._refuse(None, f"A request is longer than {MAX_LINE_BYTES} bytes. Shorten its prompt or path.")
                    while line and not line.endswith(b"\n"):
                        line = self._requests.readline(MAX_LINE_BYTES)
                elif line.strip():
                    self._accept(line)
        finally:
            self._exit()  # nobody is left to answer, and a download or a long step cannot be interrupted

    def _accept(self, line: bytes) -> None:
        try:
            fields = json.loads(line)
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict) or type(fields.get("id")) is not int:
            self._refuse(None, "A request is malformed. Send one JSON object a line, with a type and an integer id.")
            return
        request = _Request(fields, self._send)
        problem = _find_problem(request)
        try:
            request.receive_files(self._requests)
        except HumanDiffError as error:
            problem = str(error)
        if problem:
            self._refuse(request.id, problem)
        elif request.type == "cancel":
            if target := self._unanswered.get(request.id):
                target.cancelled.set()
        elif request.id in self._unanswered:
            self._refuse(None, f"Request {request.id} is still running. Give each request an id of its own.")
        elif len(self._unanswered) >= MAX_WAITING:
            self._refuse(request.id, f"{MAX_WAITING:,} requests are waiting. Send this one when some are answered.")
        else:
            self._unanswered[request.id] = request
            self._waiting.put(request)
            return
        request.discard()

    def _refuse(self, request_id: int | None, message: str) -> None:
        self._send({**_error(message), "id": request_id})

    def _send(self, message: dict[str, Any], payload: bytes = b"") -> None:
        line = json.dumps({**message, "bytes": len(payload)} if payload else message)
        try:
            with self._reply_lock:
                self._replies.writelines([line.encode(), b"\n", payload])
                self._replies.flush()
        except OSError:
            self._exit()  # the client has gone

    def _exit(self) -> NoReturn:
        for request in list(self._unanswered.values()):
            request.cancelled.set()
            request.discard()
        os._exit(0)


def serve() -> None:
    """Answer requests until standard input closes, and then end the process."""
    # The protocol moves to private descriptors, so that nothing a library prints or reads can disturb it.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    _Server(requests, replies).run()


def _is_file(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and type(value.get("name")) is str
        and type(value.get("bytes")) is int
        and 0 <= value["bytes"] <= MAX_FILE_BYTES
    )


def _find_problem(request: _Request) -> str | None:
    if request.type not in _FIELDS:
        return f"There is no request of type {request.type!r:.40}. Send one of: {', '.join(_FIELDS)}."
    allowed = _FIELDS[request.type]
    for name, value in request.fields.items():
        if name not in allowed:
            return f"A {request.type} request has no field {name!r:.40}. Remove it, or upgrade the backend."
        if allowed[name] is _FILE and not _is_file(value):
            return f"The request's {name} is no file. Send its name, and a count of up to {MAX_FILE_BYTES} bytes."
        if type(value) not in allowed[name]:
            return f"The request's {name} has the wrong type. Send a value of type {allowed[name][-1].__name__}."
        if type(value) is int and value.bit_length() > 63:
            return f"The request's {name} is out of range. Send a number that fits in 64 bits."
    for name in _REQUIRED.get(request.type, ()):
        if name not in request.fields:
            return f"The request has no {name}. Add it."
    return None


def _answer(request: _Request, perform: Callable[[dict[str, Any], _Request], dict[str, Any]]) -> dict[str, Any]:
    try:
        return {"type": "done", **perform(dict(request.fields), request)}
    except _CancelledError:
        return {"type": "cancelled"}
    except HumanDiffError as error:
        return _error(request.plain(str(error)))
    except Exception as error:  # one failed request, out of memory for example, must not end the server
        traceback.print_exc()
        return _error(f"The backend failed ({type(error).__name__}: {error}). Its log has the details.")


def _error(message: str) -> dict[str, Any]:
    """One line of a length that a client can show, whatever of the request it quotes."""
    half = _LONGEST_MESSAGE // 2
    shortened = message if len(message) <= _LONGEST_MESSAGE else f"{message[: half - 1]}…{message[-half:]}"
    return {"type": "error", "message": " ".join(shortened.split())}
