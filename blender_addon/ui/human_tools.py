# mypy: disable-error-code="valid-type"
# ruff: noqa: RUF012
"""Operators for the active human: posing, deleting, cameras and the turntable."""

from pathlib import Path

import bpy
from bpy.props import BoolProperty, EnumProperty, IntProperty, StringProperty

from ..errors import AddonError
from ..scene import cameras, settings, takes
from ..scene.human import Human, leave_modes
from ..scene.turntable import Turntable
from . import session

CAMERA_PATHS = [
    ("ORBIT", "Orbit", "Circle the human once"),
    ("FOLLOW", "Follow", "Travel with the human, at a fixed angle"),
    ("DOLLY", "Dolly", "Move in from a wide shot"),
]
_RENDER_POLL_SECONDS = 0.25


class _HumanOperator(bpy.types.Operator):
    bl_options = {"REGISTER", "UNDO"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Select a human first")
        return Human.of(context.active_object) is not None

    def execute(self, context: bpy.types.Context) -> set[str]:
        human = Human.of(context.active_object)
        assert human is not None
        try:
            self.apply(context, human)
        except AddonError as error:
            return session.fail(self, error)
        return {"FINISHED"}

    def apply(self, context: bpy.types.Context, human: Human) -> None:
        raise NotImplementedError


class HUMANDIFF_OT_toggle_pose(_HumanOperator):
    """Enter or leave Pose Mode, with the bones shown in front of the human"""

    bl_idname = "humandiff.toggle_pose"
    bl_label = "Pose"

    def apply(self, context: bpy.types.Context, human: Human) -> None:
        if human.rig is None or not human.rig.visible_get():
            raise AddonError("This human has no visible armature to pose. If it has one, unhide it.")
        entering = human.rig.mode != "POSE"
        bpy.ops.object.mode_set(mode="OBJECT")
        human.rig.show_in_front = entering
        human.rig.select_set(True)
        context.view_layer.objects.active = human.rig
        bpy.ops.object.mode_set(mode="POSE" if entering else "OBJECT")


class HUMANDIFF_OT_show_take(_HumanOperator):
    """Play this take"""

    bl_idname = "humandiff.show_take"
    bl_label = "Show Take"

    name: StringProperty(name="Action")

    def apply(self, context: bpy.types.Context, human: Human) -> None:
        action = next((action for action in takes.actions(human.root) if action.name == self.name), None)
        if action is None:
            raise AddonError(f"This human has no take named {self.name}. Choose one from the Take menu.")
        takes.show(human.root, action)
        human.note_take()


class HUMANDIFF_OT_delete(_HumanOperator):
    """Delete the human with its armature, action and all other data that nothing else uses"""

    bl_idname = "humandiff.delete"
    bl_label = "Delete Human"

    def apply(self, context: bpy.types.Context, human: Human) -> None:
        leave_modes(context)
        human.delete()


class HUMANDIFF_OT_add_camera(_HumanOperator):
    """Add a keyframed camera that keeps the human in the picture, and make it the scene's camera"""

    bl_idname = "humandiff.add_camera"
    bl_label = "Add Camera Path"

    path: EnumProperty(name="Path", items=CAMERA_PATHS)

    def apply(self, context: bpy.types.Context, human: Human) -> None:
        render = context.scene.render
        aspect = render.resolution_x * render.pixel_aspect_x / (render.resolution_y * render.pixel_aspect_y)
        objects = cameras.add_camera(context, human, self.path, aspect)
        for obj in objects:
            context.collection.objects.link(obj)
        context.scene.camera = objects[0]
        if context.area and context.area.type == "VIEW_3D":
            context.space_data.region_3d.view_perspective = "CAMERA"


class HUMANDIFF_OT_render_turntable(_HumanOperator):
    """Write a video that circles the human once, with the scene's lights and render engine"""

    bl_idname = "humandiff.render_turntable"
    bl_label = "Render Turntable"
    bl_options = {"REGISTER"}

    filepath: StringProperty(subtype="FILE_PATH", options={"HIDDEN"})
    filter_glob: StringProperty(default="*.mp4", options={"HIDDEN"})
    check_existing: BoolProperty(default=True, options={"HIDDEN"})
    size: IntProperty(name="Size", description="Width and height", default=720, min=16, max=8192, subtype="PIXEL")
    samples: IntProperty(name="Samples", description="Render samples for each pixel", default=32, min=1)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        self.filepath = self.filepath or bpy.path.abspath("//turntable.mp4")
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def apply(self, context: bpy.types.Context, human: Human) -> None:
        if bpy.app.is_job_running("RENDER"):
            raise AddonError("Blender is already rendering. Wait for it, or press Esc.")
        if not bpy.path.basename(self.filepath):
            raise AddonError("The video has no name. Type one, such as turntable.mp4.")
        path = Path(bpy.path.ensure_ext(bpy.path.abspath(self.filepath), ".mp4")).absolute()
        run = _TurntableRun(Turntable(context, human, path, self.size, self.samples))
        # A render window would be left empty, once the turntable's scene is gone.
        view = context.preferences.view
        display, view.render_display_type = view.render_display_type, "NONE"
        session.tell("Rendering the turntable. The status bar shows its progress, and Esc stops it.")
        try:
            way = "EXEC_DEFAULT" if bpy.app.background else "INVOKE_DEFAULT"
            bpy.ops.render.render(way, animation=True, scene=run.turntable.scene.name)
        finally:
            view.render_display_type = display
            if run.tick() is not None:
                bpy.app.timers.register(run.tick)


class _TurntableRun:
    """Waits for Blender's render job, and keeps the video only if the job was not cancelled."""

    def __init__(self, turntable: Turntable) -> None:
        self.turntable = turntable
        self._completed = False
        bpy.app.handlers.render_complete.append(self._complete)

    def _complete(self, *_: object) -> None:
        self._completed = True

    def tick(self) -> float | None:
        if bpy.app.is_job_running("RENDER"):
            return _RENDER_POLL_SECONDS
        bpy.app.handlers.render_complete.remove(self._complete)
        try:
            if self._completed:
                self.turntable.keep_video()
            session.tell(f"Wrote {self.turntable.path}" if self._completed else "The turntable was not finished.")
        finally:
            self.turntable.discard()
        return None


class HUMANDIFF_OT_fix_settings(bpy.types.Operator):
    """Raise Cycles' transparent bounces, without which Gaussians render with dark blotches"""

    bl_idname = "humandiff.fix_settings"
    bl_label = "Raise Transparent Bounces"
    bl_options = {"UNDO"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        session.tell(*settings.raise_bounces(context.scene))
        return session.report(self)


CLASSES = (
    HUMANDIFF_OT_toggle_pose,
    HUMANDIFF_OT_show_take,
    HUMANDIFF_OT_delete,
    HUMANDIFF_OT_add_camera,
    HUMANDIFF_OT_render_turntable,
    HUMANDIFF_OT_fix_settings,
)
