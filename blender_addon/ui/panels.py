"""The HumanDiff tab of the 3D viewport's sidebar."""

from pathlib import Path

import bpy

from ..scene import nodes, play, settings
from ..scene.human import PLAY, Human
from . import generating, locations, session, widgets
from .human_tools import CAMERA_PATHS

_LARGEST_SEED = 2**31 - 1  # of an integer property


class _Panel(bpy.types.Panel):
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "HumanDiff"


class HUMANDIFF_MT_examples(bpy.types.Menu):
    """Start from an example prompt"""

    bl_label = "Examples"

    def draw(self, context: bpy.types.Context) -> None:
        for example in generating.EXAMPLES:
            self.layout.operator("humandiff.use_prompt", text=example, translate=False).prompt = example


class HUMANDIFF_PT_generate(_Panel):
    bl_label = "Generate Human"

    def draw(self, context: bpy.types.Context) -> None:
        if session.INSTALLATION in session.tasks or not locations.has_backend():
            widgets.installer(self.layout, context)
        else:
            self._draw_fields(context)
        widgets.notice(self.layout, context)

    def _draw_fields(self, context: bpy.types.Context) -> None:
        layout, fields = self.layout, context.scene.humandiff
        layout.prop(fields, "prompt", text="", placeholder="Who, and what they do")
        if fields.prompt:  # the field is too narrow for a sentence
            whole = layout.column()
            whole.active = False
            widgets.paragraph(whole, context, fields.prompt[:400])
        layout.menu("HUMANDIFF_MT_examples")
        row = layout.row(align=True)
        row.prop(fields, "seed")
        row.operator("humandiff.randomize_seed", text="", icon="FILE_REFRESH")
        layout.prop(fields, "seconds")
        layout.prop(fields, "model")
        if session.stores_frames.get(fields.model, fields.model != generating.DEFAULT_MODEL):
            layout.prop(fields, "interpolation")
        if session.GENERATION in session.tasks:
            widgets.progress(layout, session.GENERATION)
        else:
            row = layout.row()
            row.scale_y = 1.5
            row.operator("humandiff.generate", text="Generate", icon="OUTLINER_OB_ARMATURE")


class HUMANDIFF_PT_human(_Panel):
    bl_label = "Selected Human"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return Human.of(context.active_object) is not None

    def draw(self, context: bpy.types.Context) -> None:
        layout, human = self.layout, Human.of(context.active_object)
        assert human is not None
        if settings.lacks_bounces(context.scene):
            box = layout.box()
            widgets.paragraph(box, context, "In this scene Cycles would render dark blotches.", "ERROR")
            box.operator("humandiff.fix_settings")
        row = layout.row()
        row.enabled = human.drawing != "NATIVE"
        row.prop(human.body.humandiff_settings, "lighting", expand=True)
        layout.prop(human.body.humandiff_settings, "drawing")
        row = layout.row(align=True)
        if human.rig:
            row.operator("humandiff.toggle_pose", icon="POSE_HLT", depress=human.rig.mode == "POSE")
        elif (
            modifier := human.body.modifiers.get(PLAY)
        ) and play.CLIP_FRAME in modifier.node_group.interface.items_tree:
            layout.prop(*nodes.input_property(modifier, play.CLIP_FRAME), text=play.CLIP_FRAME)
        row.operator("humandiff.delete", text="Delete", icon="TRASH")
        layout.label(text="Add Camera")
        row = layout.row(align=True)
        for path, label, _ in CAMERA_PATHS:
            row.operator("humandiff.add_camera", text=label).path = path
        layout.operator("humandiff.render_turntable", icon="RENDER_ANIMATION")
        self._draw_record(context, human)

    def _draw_record(self, context: bpy.types.Context, human: Human) -> None:
        record = human.record
        if not record["prompt"]:
            return
        box = self.layout.box()
        seeds = ", ".join(f"{part} seed {seed}" for part, seed in record["seeds"].items())
        widgets.paragraph(box, context, f"“{record['prompt'][:400]}”")
        widgets.paragraph(box, context, ", ".join(filter(None, [Path(record["model"]).name, seeds])))
        reuse = box.operator("humandiff.use_prompt", text="Reuse Prompt and Seed", icon="COPYDOWN")
        reuse.prompt = record["prompt"]
        if 0 <= (seed := int(next(iter(record["seeds"].values()), -1))) <= _LARGEST_SEED:
            reuse.seed = seed


CLASSES = (HUMANDIFF_MT_examples, HUMANDIFF_PT_generate, HUMANDIFF_PT_human)
