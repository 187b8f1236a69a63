"""`humandiff serve`: a resident generator that talks over standard input and output. See docs/protocol.md."""

import io
import json
import os
import queue
import sys
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.metadata import version
from typing import IO, TYPE_CHECKING, Any

from humandiff.errors import HumanDiffError

if TYPE_CHECKING:
    from humandiff.generator import Generator

PROTOCOL = 1
MAX_LINE_BYTES = 1 << 20
_MODEL_FIELDS: dict[str, tuple[type, ...]] = {"model": (str,), "device": (str,)}
_FIELDS = {
    "cancel": {},
    "load": _MODEL_FIELDS,
    "generate": {
        **_MODEL_FIELDS,
        "prompt": (str,),
        "seed": (int,),
        "seconds": (int, float),
        "fps": (int, float),
        "interpolation": (int,),
    },
}


class _CancelledError(Exception):
    pass


@dataclass(frozen=True)
class _Request:
    id: int
    type: str
    fields: dict[str, Any]
    cancelled: threading.Event = field(default_factory=threading.Event)


class _Server:
    def __init__(self, requests: IO[bytes], replies: IO[bytes]) -> None:
        self._requests, self._replies = requests, replies
        self._reply_lock = threading.Lock()
        self._waiting: queue.SimpleQueue[_Request] = queue.SimpleQueue()
        self._unanswered: dict[int, _Request] = {}

    def run(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        # Imported late, so that closing the input also ends a server that is still loading torch.
        from humandiff.generator import MODELS

        self._send({"type": "hello", "protocol": PROTOCOL, "version": version("humandiff"), "models": list(MODELS)})
        while True:
            request = self._waiting.get()
            reply, payload = self._answer(request)
            del self._unanswered[request.id]
            self._send({**reply, "id": request.id}, payload)

    def _listen(self) -> None:
        try:
            while line := self._requests.readline(MAX_LINE_BYTES):
                if len(line) == MAX_LINE_BYTES and not line.endswith(b"\n"):
                    self._refuse(None, f"A request is longer than {MAX_LINE_BYTES} bytes. Shorten its prompt.")
                    while line and not line.endswith(b"\n"):
                        line = self._requests.readline(MAX_LINE_BYTES)
                elif line.strip():
                    self._accept(line)
        finally:
            os._exit(0)  # nobody is left to answer, and a download or a long step cannot be interrupted

    def _accept(self, line: bytes) -> None:
        try:
            fields = json.loads(line)
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict) or type(fields.get("id")) is not int:
            self._refuse(None, "A request is malformed. Send one JSON object a line, with a type and an integer id.")
            return
        request = _Request(fields.pop("id"), str(fields.pop("type", "")), fields)
        if problem := _find_problem(request):
            self._refuse(request.id, problem)
        elif request.type == "cancel":
            if target := self._unanswered.get(request.id):
                target.cancelled.set()
        elif self._unanswered.setdefault(request.id, request) is request:
            self._waiting.put(request)
        else:
            self._refuse(None, f"Request {request.id} is still running. Give each request an id of its own.")

    def _answer(self, request: _Request) -> tuple[dict[str, Any], bytes]:
        def report(stage: str, fraction: float) -> None:
            if request.cancelled.is_set():
                raise _CancelledError
            self._send({"type": "progress", "id": request.id, "stage": stage, "fraction": float(fraction)})

        try:
            return _perform(request, report)
        except _CancelledError:
            return {"type": "cancelled"}, b""
        except HumanDiffError as error:
            return {"type": "error", "message": str(error)}, b""
        except Exception as error:  # one failed request, out of memory for example, must not end the server
            traceback.print_exc()
            cause = " ".join(f"{type(error).__name__}: {error}".split())
            return {"type": "error", "message": f"The backend failed ({cause}). Its log has the details."}, b""

    def _refuse(self, request_id: int | None, message: str) -> None:
        self._send({"type": "error", "id": request_id, "message": message})

    def _send(self, message: dict[str, Any], payload: bytes = b"") -> None:
        try:
            with self._reply_lock:
                self._replies.write(json.dumps(message).encode() + b"\n" + payload)
                self._replies.flush()
        except OSError:
            os._exit(0)  # the client has gone


def serve() -> None:
    """Answer requests until standard input closes, and then end the process."""
    # The protocol moves to private descriptors, so that nothing a library prints or reads can disturb it.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    _Server(requests, replies).run()


def _find_problem(request: _Request) -> str | None:
    if request.type not in _FIELDS:
        return f"There is no request of type {request.type!r}. Send one of: {', '.join(_FIELDS)}."
    allowed = _FIELDS[request.type]
    for name, value in request.fields.items():
        if name not in allowed:
            return f"A {request.type} request has no field {name!r}. Remove it, or upgrade the backend."
        if type(value) not in allowed[name]:
            return f"The request's {name} has the wrong type. Send a value of type {allowed[name][-1].__name__}."
    if request.type == "generate" and "prompt" not in request.fields:
        return "The request has no prompt. Describe a person and what they do."
    return None


def _perform(request: _Request, report: Callable[[str, float], None]) -> tuple[dict[str, Any], bytes]:
    options = dict(request.fields)
    report("loading", 0.0)
    generator = _load(options.pop("model", None), options.pop("device", "cpu"))
    if request.type == "load":
        traits = {"stores_frames": generator.stores_frames, "longest_seconds": generator.longest_seconds}
        return {"type": "loaded", **traits}, b""
    if not generator.stores_frames:
        options.pop("interpolation", None)
    report("generating", 0.0)
    clip = generator.generate(**options, on_progress=lambda fraction: report("generating", fraction))
    file = io.BytesIO()
    clip.write(file)
    return {"type": "clip", "bytes": file.tell()}, file.getvalue()


@lru_cache(maxsize=1)
def _load(model: str | None, device: str) -> "Generator":
    import torch

    from humandiff.generator import load

    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    return load(model, device=device)
