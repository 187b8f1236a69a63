"""The HumanDiff tab of the 3D viewport's sidebar."""

from pathlib import Path

import bpy

from ..scene import nodes, play, preview, settings, takes
from ..scene.human import PLAY, PREVIEW, Human
from . import fields, locations, session, widgets
from .human_tools import CAMERA_PATHS

_LARGEST_SEED = 2**31 - 1  # of an integer property


class _Panel(bpy.types.Panel):
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "HumanDiff"

    def _section(self, title: str, summary: str = "") -> bpy.types.UILayout | None:
        """Closed at first. Its header tells what is set inside, so that nothing hidden changes the result."""
        header, body = self.layout.panel(f"humandiff {title}", default_closed=True)
        header.label(text=f"{title}: {summary}" if summary else title)
        return body


class HUMANDIFF_MT_examples(bpy.types.Menu):
    """Start from an example prompt"""

    bl_label = "Examples"

    def draw(self, context: bpy.types.Context) -> None:
        for example in fields.EXAMPLES:
            self.layout.operator("humandiff.use_prompt", text=example, translate=False).prompt = example


class HUMANDIFF_MT_takes(bpy.types.Menu):
    """Choose which of the human's takes plays"""

    bl_label = "Takes"

    def draw(self, context: bpy.types.Context) -> None:
        human = Human.of(context.active_object)
        for action in takes.actions(human.root) if human else ():
            self.layout.operator("humandiff.show_take", text=action.name, translate=False).name = action.name


class HUMANDIFF_PT_generate(_Panel):
    bl_label = "Generate Human"

    def draw(self, context: bpy.types.Context) -> None:
        if session.INSTALLATION in session.tasks or not locations.has_backend():
            widgets.installer(self.layout, context)
        else:
            self._draw_fields(context)
        widgets.notice(self.layout, context)

    def _draw_fields(self, context: bpy.types.Context) -> None:
        layout, panel = self.layout, context.scene.humandiff
        layout.prop(panel, "prompt", text="", placeholder="Who, and what they do")
        if panel.prompt:  # the field is too narrow for a sentence
            widgets.hint(layout, context, panel.prompt[:400])
        layout.menu("HUMANDIFF_MT_examples")
        row = layout.row(align=True)
        row.prop(panel, "seed")
        row.operator("humandiff.randomize_seed", text="", icon="FILE_REFRESH")
        row = layout.split(factor=0.75, align=True)
        if panel.auto_seconds:
            row.label(text="Duration")
        else:
            row.prop(panel, "seconds")
        row.prop(panel, "auto_seconds", toggle=True)
        layout.prop(panel, "model")
        if fields.stores_frames(panel):
            layout.prop(panel, "interpolation")
        else:
            layout.prop(panel, "detail")
            self._draw_motion(panel)
            self._draw_crowd(context, panel)
        if session.GENERATION in session.tasks:
            widgets.progress(layout, session.GENERATION)
            return
        row, is_crowd = layout.row(), fields.is_crowd(panel)
        row.scale_y = 1.5
        if is_crowd:
            row.operator("humandiff.generate_crowd", text=f"Generate {panel.count} People", icon="COMMUNITY")
        else:
            row.operator("humandiff.generate", text="Generate", icon="OUTLINER_OB_ARMATURE")

    def _draw_motion(self, panel: bpy.types.PropertyGroup) -> None:
        chosen = fields.from_panel(panel)
        labels = {"loop": "loop", "in_place": "in place", "curve": "curve", "motion_file": "file"}
        if body := self._section("Motion", ", ".join(label for name, label in labels.items() if chosen[name])):
            row = body.row()
            row.active = not chosen["curve"]
            row.prop(panel, "loop")
            row.prop(panel, "in_place")
            row = body.row(align=True)
            row.prop(panel, "curve")
            row.operator("humandiff.draw_curve", text="", icon="GREASEPENCIL")
            body.prop(panel, "motion_file", text="BVH")
            if panel.motion_file:
                body.prop(panel, "joint_map", text="Joints")

    def _draw_crowd(self, context: bpy.types.Context, panel: bpy.types.PropertyGroup) -> None:
        if body := self._section("Crowd", f"{panel.count} people" if fields.is_crowd(panel) else ""):
            body.prop(panel, "count")
            row = body.row()
            row.active = fields.is_crowd(panel)
            row.prop(panel, "ground")
            if fields.is_crowd(panel) and panel.motion_file:
                widgets.hint(body, context, "A crowd does not use the BVH file above.")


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
        if human.rig:
            self._draw_takes(context, human.rig)
        row = layout.row()
        row.enabled = human.drawing != "NATIVE"
        row.prop(context.active_object.humandiff_settings, "lighting", expand=True)
        layout.prop(context.active_object.humandiff_settings, "drawing")
        if PREVIEW in human.body.modifiers and preview.thins(human.body.data):
            layout.prop(human.body.modifiers[PREVIEW], "show_viewport", text="Light Viewport")
        row = layout.row(align=True)
        if human.rig:
            row.operator("humandiff.toggle_pose", icon="POSE_HLT", depress=human.rig.mode == "POSE")
        elif (
            modifier := human.body.modifiers.get(PLAY)
        ) and play.CLIP_FRAME in modifier.node_group.interface.items_tree:
            layout.prop(*nodes.input_property(modifier, play.CLIP_FRAME), text=play.CLIP_FRAME)
        row.operator("humandiff.export", text="Export", icon="EXPORT")
        row.operator("humandiff.delete", text="Delete", icon="TRASH")
        if body := self._section("Cameras"):
            row = body.row(align=True)
            for path, label, _ in CAMERA_PATHS:
                row.operator("humandiff.add_camera", text=label).path = path
            body.operator("humandiff.render_turntable", icon="RENDER_ANIMATION")
        self._draw_record(context, human)

    def _draw_takes(self, context: bpy.types.Context, rig: bpy.types.Object) -> None:
        layout, panel = self.layout, context.scene.humandiff
        row = layout.row(align=True)
        if session.GENERATION in session.tasks:  # a greyed button would stay grey for as long as the pointer is on it
            row.label(text=f"{session.tasks[session.GENERATION].progress.label}…", icon="TIME")
        else:
            row.operator("humandiff.new_look", icon="USER")
            row.operator("humandiff.add_take", icon="ACTION")
        widgets.hint(layout, context, "Both use the prompt above.")
        row = layout.row()
        row.active = not fields.from_panel(panel)["curve"]
        row.prop(panel, "goes_on")
        if len(takes.actions(rig)) > 1:
            active, row = rig.animation_data.action, layout.split(factor=0.24)
            row.label(text="Take:")
            row.menu("HUMANDIFF_MT_takes", text=active.name if active else "None", translate=False)
        layout.separator(type="LINE")

    def _draw_record(self, context: bpy.types.Context, human: Human) -> None:
        record = human.record
        if not record["prompt"] or not (box := self._section("Prompt and Seeds")):
            return
        seeds = ", ".join(f"{part} seed {seed}" for part, seed in record["seeds"].items())
        widgets.paragraph(box, context, f"“{record['prompt'][:400]}”")
        widgets.paragraph(box, context, ", ".join(filter(None, [Path(record["model"]).name, seeds])))
        reuse = box.operator("humandiff.use_prompt", text="Reuse Prompt and Seed", icon="COPYDOWN")
        reuse.prompt = record["prompt"]
        if 0 <= (seed := int(next(iter(record["seeds"].values()), -1))) <= _LARGEST_SEED:
            reuse.seed = seed


CLASSES = (HUMANDIFF_MT_examples, HUMANDIFF_MT_takes, HUMANDIFF_PT_generate, HUMANDIFF_PT_human)
