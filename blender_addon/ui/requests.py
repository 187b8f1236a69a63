# mypy: disable-error-code="valid-type"
"""From an operator's fields to a job that asks the backend, and from its reply to words."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.props import BoolProperty, StringProperty

from ..backend import receivers
from ..backend.client import File, Message, Receiver
from ..backend.job import Job, Progress
from ..errors import AddonError
from ..formats import clip
from ..scene import ground
from ..scene.human import Human, scene_fps
from . import fields, locations, session

_WORDS_SHOWN = 12


class Worker(bpy.types.Operator):
    """An operator that starts a task. It is gone by the second of its `steps`, which must then leave `self` alone."""

    wait: BoolProperty(description="Without a window, return only when done", default=True, options={"HIDDEN"})
    needs_human = False

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if cls.needs_human and Human.of(context.active_object) is None:
            cls.poll_message_set("Select a human first")
            return False
        cls.poll_message_set("Wait for the running job, or cancel it")
        return not {session.GENERATION, session.INSTALLATION} & session.tasks.keys()

    def execute(self, context: bpy.types.Context) -> set[str]:
        return session.run(self, session.GENERATION, self.steps())

    def steps(self) -> session.Steps:
        raise NotImplementedError

    def human(self) -> Human:
        human = Human.of(bpy.context.active_object)
        assert human is not None
        return human


class Requester(Worker):
    """From a button, it takes every field from the panel. Blender would fill them in from the last press."""

    model: StringProperty(name="Model", description="A bundled model's name, or a folder", default=fields.DEFAULT_MODEL)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        for name, value in fields.from_panel(context.scene.humandiff).items():
            if hasattr(self.properties, name):
                setattr(self, name, value)
        return self.execute(context)


def model_fields(model: str) -> Message:
    if not model:
        raise AddonError("The chosen model is gone. Choose another, or check the model folder in the preferences.")
    return {"model": model, "device": locations.preferences().device.lower()}


def prompt_fields(operator: Requester) -> Message:
    if not (prompt := operator.prompt.strip()):
        raise AddonError("The prompt is empty. Describe a person and what they do, or pick an example.")
    return {
        **model_fields(operator.model),
        "prompt": prompt,
        "seed": operator.seed,
        "fps": scene_fps(bpy.context.scene),
    }


def detail_fields(operator: Requester, automatic: str | None = None) -> Message:
    """With no level named, the backend gives the highest that the model has."""
    detail = automatic if operator.detail == "AUTO" else operator.detail.lower()
    return {"detail": detail} if detail else {}


def motion_fields(operator: Requester) -> Message:
    """Only those that the operator has, and that are set."""
    message = {name: getattr(operator, name, None) for name in ("loop", "in_place")}
    message["seconds"] = round(operator.seconds, 5)
    for field, name in (("motion", "motion_file"), ("joint_map", "joint_map")):
        if path := getattr(operator, name, ""):
            message[field] = Path(bpy.path.abspath(path)).expanduser().absolute()
    return {name: value for name, value in message.items() if value}


def scene_object(name: str, *kinds: str) -> bpy.types.Object:
    obj = bpy.context.scene.objects.get(name)
    if obj is None or obj.type not in kinds:
        raise AddonError(f"The scene has no {' or '.join(kinds).lower()} named {name}. Choose another.")
    return obj


def curve_points(name: str) -> np.ndarray:  # [P, 3], in world space
    return ground.curve_points(bpy.context, scene_object(name, "CURVE"))


def asker() -> Callable[[Message, Receiver, Progress], Message]:
    """Reads Blender's settings now, because a job's thread must not touch bpy. Clips and paths travel as files."""
    command, log = locations.backend_command(), locations.backend_log()

    def packed(value: Any) -> Any:
        if isinstance(value, clip.Clip):
            return File("human.npz", clip.encode(value))
        return File.read(value) if isinstance(value, Path) else value

    def ask(message: Message, receiver: Receiver, progress: Progress) -> Message:
        message = {name: packed(value) for name, value in message.items()}
        return session.backend.request(command, log, message, receiver, progress)

    return ask


def job(kind: str, **message: Any) -> Job[Message]:
    """Its result is the backend's reply, with the clips that came before it under "clips"."""
    ask, receiver = asker(), receivers.Clips()

    def work(progress: Progress) -> Message:
        reply = ask({"type": kind, **message}, receiver, progress)
        on_path = "path" in message or "circuits" in message
        return reply | {"clips": [replace(each, on_path=on_path and not each.repeats) for each in receiver.clips]}

    return Job(work)


def conclude(step_name: str, reply: Message, *lines: str) -> list[str]:
    """Make all that the task did one undo step. Returns what to say."""
    bpy.ops.ed.undo_push(message=step_name)
    words = [f"“{word}”" for word in reply["unknown_words"]]
    if not words:
        return list(lines)
    if len(words) > _WORDS_SHOWN + 1:
        words[_WORDS_SHOWN:] = [f"{len(words) - _WORDS_SHOWN} more words"]
    listed = " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
    return [session.Caution(f"The model has not learnt {listed}, so the result does not show that."), *lines]
