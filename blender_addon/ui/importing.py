# mypy: disable-error-code="valid-type"
# ruff: noqa: RUF012
"""File > Import and drag-and-drop, for clips and PLY sequences."""

from pathlib import Path

import bpy
from bpy.props import BoolProperty, CollectionProperty, FloatProperty, StringProperty
from bpy_extras.io_utils import poll_file_object_drop

from ..errors import AddonError
from ..formats import clip, ply
from ..scene import settings
from ..scene.human import add_human
from . import session


class HUMANDIFF_OT_import_clip(bpy.types.Operator):
    """Import a humandiff clip or a sequence of Gaussian splat files at the 3D cursor, from the current frame"""

    bl_idname = "humandiff.import_clip"
    bl_label = "Import Gaussians"
    bl_options = {"UNDO"}

    filepath: StringProperty(subtype="FILE_PATH", options={"SKIP_SAVE", "HIDDEN"})
    directory: StringProperty(subtype="DIR_PATH", options={"SKIP_SAVE", "HIDDEN"})
    files: CollectionProperty(type=bpy.types.OperatorFileListElement, options={"SKIP_SAVE", "HIDDEN"})
    filter_glob: StringProperty(default="*.npz;*.ply", options={"HIDDEN"})
    sequences: BoolProperty(
        name="PLY Sequences",
        description="Play numbered PLY files as one animation. Choosing one of them is enough",
        default=True,
    )
    fps: FloatProperty(
        name="PLY Frame Rate",
        description="Files a second. At 0, the rate noted in the files, or else 30",
        min=0.0,
        soft_max=120.0,
    )

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if self.filepath or self.directory:  # dropped
            return self.execute(context)
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        scene = context.scene
        try:
            for name, loaded in self._load():
                add_human(context, loaded, loaded.prompt or name, scene.cursor.location, scene.frame_current)
        except AddonError as error:
            return session.fail(self, error)
        session.tell(*settings.prepare(context))
        return session.report(self)

    def _load(self) -> list[tuple[str, clip.Clip]]:
        """Read every file before the scene is touched, so that a bad one leaves it as it was."""
        chosen = [Path(bpy.path.abspath(self.directory), file.name) for file in self.files if file.name]
        paths = chosen or [Path(bpy.path.abspath(self.filepath))]
        splats = [path for path in paths if path.suffix.lower() == ".ply"]
        groups = ply.group_sequences(splats) if self.sequences else {path: [path] for path in splats}
        clips = [(path.stem, clip.load(path)) for path in paths if path not in splats]
        return clips + [(stem.stem.rstrip("#_-. "), ply.load(files, self.fps)) for stem, files in groups.items()]


class HUMANDIFF_FH_clip(bpy.types.FileHandler):
    bl_label = "HumanDiff"
    bl_import_operator = HUMANDIFF_OT_import_clip.bl_idname
    bl_file_extensions = ".npz;.ply"

    @classmethod
    def poll_drop(cls, context: bpy.types.Context) -> bool:
        return poll_file_object_drop(context)


def _menu_item(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    menu.layout.operator(HUMANDIFF_OT_import_clip.bl_idname, text="HumanDiff Clip or Splat Sequence (.npz, .ply)")


CLASSES = (HUMANDIFF_OT_import_clip, HUMANDIFF_FH_clip)


def register() -> None:
    bpy.types.TOPBAR_MT_file_import.append(_menu_item)


def unregister() -> None:
    bpy.types.TOPBAR_MT_file_import.remove(_menu_item)
