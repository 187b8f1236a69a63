# mypy: disable-error-code="valid-type"
# ruff: noqa: RUF012
"""Generating a human through the resident backend, without making Blender wait."""

import io
import random
from collections.abc import Callable
from typing import Any

import bpy
from bpy.props import BoolProperty, FloatProperty, IntProperty, StringProperty

from ..backend.client import Message
from ..backend.job import Job, Progress
from ..errors import AddonError
from ..formats import clip
from ..scene import settings
from ..scene.human import add_human, scene_fps
from . import locations, session

DEFAULT_MODEL = "rigged"
EXAMPLES = (
    "a woman in a red dress with long black hair dances salsa",
    "a man in a blue t-shirt and jeans walks",
    "a woman with a blonde ponytail in a green top and black shorts runs",
    "an old man with grey hair in a black suit waves",
    "a young man in a white shirt and brown trousers jumps",
    "a woman in a yellow sweater and a grey skirt stands and looks around",
)
# The operator and the panel offer the same fields.
PROMPT: dict[str, Any] = {
    "name": "Prompt",
    "description": "One person: how they look and what they do",
    "default": EXAMPLES[0],
}
SEED: dict[str, Any] = {"name": "Seed", "description": "Another seed gives another person and another take", "min": 0}
SECONDS: dict[str, Any] = {
    "name": "Duration",
    "description": "The length of the motion, in seconds",
    "default": 4.0,
    "soft_min": 1.0,
    "soft_max": 10.0,
    "step": 50,
    "precision": 1,
    "unit": "TIME_ABSOLUTE",
}
INTERPOLATION: dict[str, Any] = {
    "name": "Interpolation",
    "description": "The paper's W: how many frames span two generated ones, both included",
    "default": 8,
    "min": 1,
    "soft_max": 16,
}


def _prepare(kind: str, model: str, **fields: Any) -> Callable[[Progress], Message]:
    """Read Blender's settings now, because the job's thread must not touch bpy."""
    command, log = locations.backend_command(), locations.backend_log()
    message = {"type": kind, "model": model, "device": locations.preferences().device.lower(), **fields}
    return lambda progress: session.backend.request(command, log, message, progress)


def check_model(model: str) -> None:
    """Load a model in the background, to learn which fields it has and how long its clips can be."""

    def remember(context: bpy.types.Context, reply: Message) -> list[str]:
        session.stores_frames[model] = reply["stores_frames"]
        fields = context.scene.humandiff
        if fields.model != model or fields.seconds <= reply["longest_seconds"]:
            return []
        fields.seconds = reply["longest_seconds"]
        return [f"This model makes clips of at most {fields.seconds:.3g} seconds."]

    try:
        session.start(session.MODEL_CHECK, session.Task(Job(_prepare("load", model)), remember))
    except AddonError as error:
        session.tell(str(error), is_error=True)


class HUMANDIFF_OT_generate(bpy.types.Operator):
    """Generate an animated human at the 3D cursor, starting at the current frame"""

    bl_idname = "humandiff.generate"
    bl_label = "Generate Human"

    prompt: StringProperty(**PROMPT)
    seed: IntProperty(**SEED)
    seconds: FloatProperty(**SECONDS)
    model: StringProperty(name="Model", description="A bundled model's name, or a folder", default=DEFAULT_MODEL)
    interpolation: IntProperty(**INTERPOLATION)
    wait: BoolProperty(description="Without a window, return only when done", default=True, options={"HIDDEN"})

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Wait for the running job, or cancel it")
        return not {session.GENERATION, session.INSTALLATION} & session.tasks.keys()

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        for name in ("prompt", "seed", "seconds", "model", "interpolation"):
            if not self.properties.is_property_set(name, ghost=False):
                setattr(self, name, getattr(context.scene.humandiff, name))
        return self.execute(context)

    def execute(self, context: bpy.types.Context) -> set[str]:
        try:
            session.start(session.GENERATION, self._task(context))
        except AddonError as error:
            return session.fail(self, error)
        if bpy.app.background and self.wait:
            session.wait(session.GENERATION)
        return session.report(self)

    def _task(self, context: bpy.types.Context) -> session.Task:
        prompt, model = self.prompt.strip(), self.model
        if not prompt:
            raise AddonError("The prompt is empty. Describe a person and what they do, or pick an example.")
        if not model:
            raise AddonError("The chosen model is gone. Choose another, or check the model folder in the preferences.")
        timing = {
            "seconds": round(self.seconds, 5),
            "fps": scene_fps(context.scene),
            "interpolation": self.interpolation,
        }
        request = _prepare("generate", model, prompt=prompt, seed=self.seed, **timing)
        location, first_frame = context.scene.cursor.location.copy(), context.scene.frame_current

        def finish(context: bpy.types.Context, result: clip.Clip) -> list[str]:
            session.stores_frames[model] = result.skeleton is None
            # A timer has no window, which operators need.
            with context.temp_override(window=context.window or context.window_manager.windows[0]):
                add_human(context, result, prompt, location, first_frame)
                changes = settings.prepare(context)
                bpy.ops.ed.undo_push(message="Generate Human")
            return changes

        job = Job(lambda progress: clip.read(io.BytesIO(request(progress)["data"]), "The backend's reply"))
        return session.Task(job, finish)


class HUMANDIFF_OT_cancel(bpy.types.Operator):
    """Stop the running job"""

    bl_idname = "humandiff.cancel"
    bl_label = "Cancel"
    bl_options = {"INTERNAL"}

    task: StringProperty(default=session.GENERATION, options={"HIDDEN", "SKIP_SAVE"})

    def execute(self, context: bpy.types.Context) -> set[str]:
        job = session.cancel(self.task)
        if job is None:
            return {"CANCELLED"}
        if self.task == session.INSTALLATION:
            job.wait()  # a moment, so that the next installation finds the folder free
        session.tell("Cancelled.")
        return {"FINISHED"}


class HUMANDIFF_OT_randomize_seed(bpy.types.Operator):
    """Pick another seed at random"""

    bl_idname = "humandiff.randomize_seed"
    bl_label = "Randomise Seed"
    bl_options = {"INTERNAL", "UNDO"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        fields = context.scene.humandiff
        fields.seed = (fields.seed + random.randrange(1, 100_000)) % 100_000
        return {"FINISHED"}


class HUMANDIFF_OT_use_prompt(bpy.types.Operator):
    """Put this into the Generate Human panel"""

    bl_idname = "humandiff.use_prompt"
    bl_label = "Use Prompt"
    bl_options = {"INTERNAL", "UNDO"}

    prompt: StringProperty()
    seed: IntProperty(options={"SKIP_SAVE"})

    def execute(self, context: bpy.types.Context) -> set[str]:
        context.scene.humandiff.prompt = self.prompt
        if self.properties.is_property_set("seed"):
            context.scene.humandiff.seed = self.seed
        return {"FINISHED"}


CLASSES = (HUMANDIFF_OT_generate, HUMANDIFF_OT_cancel, HUMANDIFF_OT_randomize_seed, HUMANDIFF_OT_use_prompt)
