# mypy: disable-error-code="valid-type"
# ruff: noqa: RUF012
"""Generating a human through the resident backend, without making Blender wait."""

import random

import bpy
import numpy as np
from bpy.props import IntProperty, StringProperty

from ..scene import ground, settings
from ..scene.human import add_human, leave_modes
from . import fields, requests, session


def check_model(model: str) -> None:
    """Load a model in the background, to learn which fields it has and how long its clips can be."""

    def steps() -> session.Steps:
        reply = yield requests.job("load", **requests.model_fields(model))
        session.stores_frames[model] = reply["stores_frames"]
        panel = bpy.context.scene.humandiff
        if panel.model != model or panel.seconds <= reply["longest_seconds"]:
            return []
        panel.seconds = reply["longest_seconds"]
        return [f"This model makes clips of at most {panel.seconds:.3g} seconds."]

    session.start(session.MODEL_CHECK, steps())


class HUMANDIFF_OT_generate(requests.Requester, fields.Prompt, fields.Detail, fields.Timing, fields.Direction):
    """Generate an animated human at the 3D cursor, starting at the current frame"""

    bl_idname = "humandiff.generate"
    bl_label = "Generate Human"

    curve: StringProperty(**fields.CURVE)

    def steps(self) -> session.Steps:
        scene, message = bpy.context.scene, requests.prompt_fields(self) | requests.motion_fields(self)
        place, first_frame = ground.Place(np.array(scene.cursor.location), 0.0, np.empty((0, 3))), scene.frame_current
        if self.curve:
            place = ground.place_at(requests.curve_points(self.curve))
            message["path"] = place.circuit.tolist()

        reply = yield requests.job(
            "generate", **message, **requests.detail_fields(self), interpolation=self.interpolation
        )
        (clip,) = reply["clips"]
        session.stores_frames[message["model"]] = clip.skeleton is None
        add_human(bpy.context, clip, clip.prompt, place.location, first_frame).root.rotation_euler.z = place.heading
        return requests.conclude("Generate Human", reply, *settings.prepare(bpy.context))


class HUMANDIFF_OT_cancel(bpy.types.Operator):
    """Stop the running job"""

    bl_idname = "humandiff.cancel"
    bl_label = "Cancel"
    bl_options = {"INTERNAL"}

    task: StringProperty(default=session.GENERATION, options={"HIDDEN", "SKIP_SAVE"})

    def execute(self, context: bpy.types.Context) -> set[str]:
        if self.task not in session.tasks:
            return {"CANCELLED"}
        job = session.cancel(self.task, tidy=True)
        if job and self.task == session.INSTALLATION:
            job.wait()  # a moment, so that the next installation finds the folder free
        session.tell("Cancelled.")
        return {"FINISHED"}


class HUMANDIFF_OT_draw_curve(bpy.types.Operator):
    """Draw a curve to follow, by dragging over the ground at the 3D cursor's height"""

    bl_idname = "humandiff.draw_curve"
    bl_label = "Draw Curve"
    bl_options = {"INTERNAL", "UNDO"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        leave_modes(context)
        # A 2D curve keeps strokes level from any view, where a 3D one would put them in the view's plane.
        curve = bpy.data.objects.new("Route", bpy.data.curves.new("Route", "CURVE"))
        curve.data.dimensions, curve.data.fill_mode, curve.location = "2D", "NONE", context.scene.cursor.location
        context.scene.collection.objects.link(curve)
        bpy.ops.object.select_all(action="DESELECT")
        curve.select_set(True)
        context.view_layer.objects.active = context.scene.humandiff.curve = curve
        bpy.ops.object.mode_set(mode="EDIT")
        if context.area:
            bpy.ops.wm.tool_set_by_id(name="builtin.draw")
        session.tell("Drag over the ground, from start to finish. Then generate, or press Tab and select a human.")
        return {"FINISHED"}


class HUMANDIFF_OT_randomize_seed(bpy.types.Operator):
    """Pick another seed at random"""

    bl_idname = "humandiff.randomize_seed"
    bl_label = "Randomise Seed"
    bl_options = {"INTERNAL", "UNDO"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        panel = context.scene.humandiff
        panel.seed = (panel.seed + random.randrange(1, 100_000)) % 100_000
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


CLASSES = (
    HUMANDIFF_OT_generate,
    HUMANDIFF_OT_cancel,
    HUMANDIFF_OT_draw_curve,
    HUMANDIFF_OT_randomize_seed,
    HUMANDIFF_OT_use_prompt,
)
