"""Send one backend good and bad requests, mixed, and watch its memory. See docs/limits.md.

python benchmarks/soak.py [REQUESTS]
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from humandiff.serve import MAX_LINE_BYTES

MOST_GROWTH = 0.05  # of the memory in use
Message = dict[str, Any]
_SHORT: Message = {"type": "generate", "seconds": 0.5, "detail": "standard"}


class Client:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self.process, self._requests, self._replies = process, process.stdin, process.stdout
        self.hello = self.receive()

    def write(self, data: bytes) -> None:
        self._requests.write(data)
        self._requests.flush()

    def send(self, **request: Any) -> None:
        """Paths travel as files."""
        line = json.dumps(request, default=lambda path: {"name": path.name, "bytes": path.stat().st_size})
        files = [value.read_bytes() for value in request.values() if isinstance(value, Path)]
        self.write(b"".join([line.encode(), b"\n", *files]))

    def receive(self) -> Message:
        message: Message = json.loads(self._replies.readline())
        if "bytes" in message:
            message["data"] = self._replies.read(message["bytes"])
        return message

    def answer(self) -> tuple[Message, list[Message]]:
        """The next final message, and those before it."""
        before = []
        while (message := self.receive())["type"] in ("progress", "clip", "file"):
            before.append(message)
        return message, before

    def await_denoising(self) -> None:
        while self.receive()["fraction"] == 0:
            pass


class Use(NamedTuple):
    megabytes: float
    descriptors: int
    threads: int


def requests(folder: Path, rng: random.Random) -> list[tuple[str, Message | bytes]]:
    """One round, with how each must end. Its words and numbers are new each time, as a cache would keep them."""
    clip, word = folder / "clip.npz", "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=8))
    (folder / "cut.npz").write_bytes(clip.read_bytes()[: rng.randrange(clip.stat().st_size)])
    (folder / "noise.bvh").write_bytes(b"HIERARCHY\n" + rng.randbytes(100_000))
    ask = _SHORT | {"prompt": f"a man called {word} walks", "seed": rng.randrange(2**32)}
    export = {"type": "export", "clip": clip}
    drawn = [ask, ask | {"loop": True}, ask | {"fps": rng.uniform(1, 60), "look": clip}, ask | {"motion": clip}]
    good: list[Message] = [
        rng.choice(drawn),
        {"type": "load"},
        {"type": "retrace", "look": clip, "motion": clip},
        export | {"name": f"{word}.bvh"},
        export | {"name": f"{word}.usdc"},
        *(export | {"name": word + suffix, "frame": rng.randrange(15)} for suffix in (".ply", ".spz", ".glb")),
        export | {"name": f"{word}.png"},
    ]
    bad: list[Message | bytes] = [
        rng.randbytes(1000).replace(b"\n", b""),
        b"x" * (MAX_LINE_BYTES + 1),
        b"[" * 100_000,
        {"type": word},
        ask | {"prompt": word * 100_000},
        ask | {"seconds": 1e9},
        ask | {"look": folder / "cut.npz"},
        ask | {"motion": folder / "noise.bvh"},
        {"type": "load", "model": word},
        export | {"name": f"{word}.fbx"},
    ]
    mixed: list[tuple[str, Message | bytes]] = [("done", each) for each in good]
    mixed += [("error", each) for each in bad]
    mixed.append(("cancelled", ask | {"seconds": 600}))
    return rng.sample(mixed, len(mixed))


def soak(client: Client, folder: Path, count: int) -> Iterator[tuple[str, Use]]:
    """How each request ended, and the backend's use after it. Raises if one ends wrongly."""
    client.send(**_SHORT, id=0, prompt="a man walks")
    (folder / "clip.npz").write_bytes(client.answer()[1][-1]["data"])
    backend, rng, waiting = psutil.Process(client.process.pid), random.Random(0), list[tuple[str, Message | bytes]]()
    for number in range(1, count + 1):
        expected, request = (waiting := waiting or requests(folder, rng)).pop()
        if isinstance(request, bytes):
            client.write(request + b"\n")
        else:
            client.send(**request, id=number)
        if expected == "cancelled":
            client.await_denoising()
            client.send(type="cancel", id=number)
        reply, _ = client.answer()
        if reply["type"] != expected or "backend failed" in reply.get("message", ""):
            raise RuntimeError(f"Request {number}, {request!r:.200}, should have ended in {expected}: {reply}")
        yield expected, Use(backend.memory_info().rss / 1e6, backend.num_fds(), backend.num_threads())


def main(count: int) -> None:
    with tempfile.TemporaryDirectory() as own, tempfile.TemporaryDirectory() as backends:
        command, pipe = [sys.executable, "-c", "from humandiff.cli import main; main()", "serve"], subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=os.environ | {"TMPDIR": backends}) as process:
            endings, uses = zip(*soak(Client(process), Path(own), count), strict=True)
        left = [path.name for path in Path(backends).glob("humandiff-*")]
    fifths = [uses[index * count // 5 : (index + 1) * count // 5] for index in range(5)]
    medians = [Use(*map(statistics.median, zip(*fifth, strict=True))) for fifth in fifths]
    print(f"{dict(Counter(endings))}, {len(left)} temporary folders left. Medians of each fifth:")
    for name, values in zip(Use._fields, zip(*medians, strict=True), strict=True):
        print(f"{name:<12}", *(f"{value:6.0f}" for value in values))
    # The first fifth loads libraries and fills the allocator's pools.
    if left or any(last > (1 + MOST_GROWTH) * warm for warm, last in zip(medians[1], medians[-1], strict=True)):
        sys.exit("The backend leaks.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
