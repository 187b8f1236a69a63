"""What `humandiff serve` does for each kind of request. See docs/protocol.md."""

import io
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch

import humandiff
from humandiff.clip import Clip
from humandiff.errors import HumanDiffError
from humandiff.formats import exporting
from humandiff.generator import Generator
from humandiff.outputs import Output
from humandiff.staging import directing
from humandiff.staging.paths import Track

_CHUNK_BYTES = 1 << 22
Fields = dict[str, Any]  # of a request, with the paths of its files


class Client(Protocol):
    """Both methods raise once the request has been cancelled."""

    folder: Path  # is deleted after the request

    def report(self, stage: str, fraction: float) -> None: ...

    def send(self, message: Fields, payload: bytes) -> None: ...


def load(fields: Fields, client: Client) -> Fields:
    generator = _generator(fields, client)
    return {"stores_frames": generator.stores_frames, "longest_seconds": generator.longest_seconds}


def generate(fields: Fields, client: Client) -> Fields:
    path = Track(_points(fields.pop("path"))) if "path" in fields else None
    if path and any(fields.get(name) for name in ("loop", "in_place", "start")):
        raise HumanDiffError("A path decides where the motion starts and ends. Leave out loop, in_place and start.")
    if path and "motion" not in fields:
        fields["loop"] = True
    if "start" in fields:
        fields["start"] = Clip.load(fields["start"]).skinning.motion
    generator = _generator(fields, client)
    if not generator.stores_frames:
        fields.pop("interpolation", None)
    clip = generator.generate(**fields, on_progress=_start(client, "generating"))
    assert isinstance(clip, Clip)
    repeats = fields.get("loop", False)
    if path:
        clip, repeats = directing.along(clip, path, repeats), False
    elif repeats:
        clip = directing.endless(clip)
    _send_clip(client, clip, repeats)
    is_prompt_used = not ("look" in fields and "motion" in fields)
    return {"unknown_words": generator.unknown_words(fields["prompt"]) if is_prompt_used else []}


def crowd(fields: Fields, client: Client) -> Fields:
    circuits, frames = [_points(circuit) for circuit in fields.pop("circuits")], fields.pop("frames")
    if frames < 1:
        raise HumanDiffError(f"A crowd cannot move for {frames} frames. Ask for one or more.")
    generator = _generator(fields, client)
    loops = generator.generate(**fields, loop=True, count=len(circuits), on_progress=_start(client, "generating"))
    assert isinstance(loops, list)
    directing.check_crowd(loops, frames)
    for index, (loop, circuit) in enumerate(zip(loops, circuits, strict=True)):
        client.report("placing", index / len(loops))
        _send_clip(client, directing.in_crowd(loop, circuit, frames), repeats=not directing.travels(loop))
    return {"unknown_words": generator.unknown_words(fields["prompt"])}


def retrace(fields: Fields, client: Client) -> Fields:
    _send_clip(client, directing.retraced(Clip.load(fields["motion"]), Clip.load(fields["look"])), repeats=False)
    return {}


def export(fields: Fields, client: Client) -> Fields:
    clip, on_progress = Clip.load(fields["clip"]), _start(client, "exporting")
    path = client.folder / "written" / Path(fields["name"]).name
    path.parent.mkdir()
    if path.suffix.lower() in exporting.SUFFIXES:
        humandiff.export(clip, path, fields.get("frame"), on_progress, y_down=fields.get("y_down", False))
    else:
        Output(path, transparent=path.suffix.lower() == ".png").write(clip, on_progress)
    written = sorted(path.parent.iterdir())
    for index, file in enumerate(written):
        client.report("sending", index / len(written))
        with file.open("rb") as contents:
            while chunk := contents.read(_CHUNK_BYTES):
                client.send({"type": "file", "name": file.name}, chunk)
        file.unlink()
    return {}


def _start(client: Client, stage: str) -> Callable[[float], None]:
    client.report(stage, 0.0)
    return partial(client.report, stage)


def _send_clip(client: Client, clip: Clip, repeats: bool) -> None:
    file = io.BytesIO()
    clip.write(file)
    client.send({"type": "clip", "repeats": repeats}, file.getvalue())


def _points(values: list[Any]) -> np.ndarray:  # [P, 3]
    try:
        points = np.array(values, np.float64)
    except (ValueError, TypeError, OverflowError):
        points = np.empty(0)
    if points.shape[1:] != (3,) or not np.isfinite(points).all():
        raise HumanDiffError("A path is malformed. Send a list of points, each of three numbers.")
    return points


def _generator(fields: Fields, client: Client) -> Generator:
    """Takes its own fields out."""
    client.report("loading", 0.0)
    return _load(fields.pop("model", None), fields.pop("device", "cpu"))


@lru_cache(maxsize=1)
def _load(model: str | None, device: str) -> Generator:
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    return humandiff.load(model, device=device)
