# mypy: disable-error-code="valid-type"
"""File > Export: the selected human, as it is now posed and animated, in any format that the backend writes."""

from pathlib import Path

import bpy
import numpy as np
from bpy.props import BoolProperty, EnumProperty, StringProperty

from ..backend import receivers
from ..backend.client import Message
from ..backend.job import Job, Progress
from ..errors import AddonError
from ..scene import keyframes, person
from ..scene.human import Human
from . import requests, session

_FORMATS = [
    (".ply", "PLY", "3D Gaussian splats, as most tools read them. One file a frame"),
    (".splat", "Splat", "For web viewers. One file a frame"),
    (".spz", "SPZ", "Compressed splats. One file a frame"),
    (".glb", "glTF", "With KHR_gaussian_splatting. One file a frame"),
    (".usdc", "USD", "One time-sampled file"),
    (".bvh", "BVH", "The skeleton and its motion"),
    (".npz", "HumanDiff Clip", "For the command line, Python and other .blend files"),
    (".mp4", "Preview Video", "From HumanDiff's own renderer, without the scene"),
    (".gif", "Preview GIF", "From HumanDiff's own renderer, without the scene"),
    (".png", "Transparent PNG", "From HumanDiff's own renderer, without the scene. One file a frame"),
]
_SUFFIXES = [suffix for suffix, _, _ in _FORMATS]
_ONE_FRAME_A_FILE = (".ply", ".splat", ".spz", ".glb", ".png")
_FRAMES_A_STEP = 600
_MOST_FRAMES = 150_000  # 10 minutes at 240 a second


class HUMANDIFF_OT_export(requests.Worker):
    """Write the selected human as splats, USD, BVH, a clip or a preview"""

    bl_idname = "humandiff.export"
    bl_label = "Export Human"
    needs_human = True

    filepath: StringProperty(subtype="FILE_PATH", options={"HIDDEN"})
    filter_glob: StringProperty(default=";".join(f"*{suffix}" for suffix in _SUFFIXES), options={"HIDDEN"})
    check_existing: BoolProperty(default=True, options={"HIDDEN"})
    format: EnumProperty(name="Format", items=_FORMATS)
    frames: EnumProperty(
        name="Frames",
        items=[
            ("ANIMATION", "Animation", "All of the human's motion, or one cycle of a loop"),
            ("SCENE", "Scene Range", "The scene's frame range. A human of stored frames gives all of those"),
            ("CURRENT", "Current Frame", "One still"),
        ],
    )
    y_down: BoolProperty(name="Y Down", description="For SuperSplat, which expects a PLY's axes in an SPZ file")

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        self.filepath = self.filepath or bpy.path.abspath(f"//human{self.format}")
        self._shown_format = self.format
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def check(self, context: bpy.types.Context) -> bool:
        """The file's name and the format follow whichever of them has changed."""
        path = Path(self.filepath)
        if not bpy.path.basename(self.filepath) or path.suffix.lower() == self.format:
            self._shown_format = self.format
            return False
        is_known = path.suffix.lower() in _SUFFIXES
        if is_known and self.format == self._shown_format:
            self.format = path.suffix.lower()
        else:
            self.filepath = str(path.with_suffix(self.format) if is_known else f"{path}{self.format}")
        self._shown_format = self.format
        return True

    def draw(self, context: bpy.types.Context) -> None:
        self.layout.use_property_split, self.layout.use_property_decorate = True, False
        for name in ("format", "frames", *(["y_down"] if self.format == ".spz" else [])):
            self.layout.prop(self, name)
        if self.format in _ONE_FRAME_A_FILE and self.frames != "CURRENT":
            self.layout.label(text="The frames go in a new folder.", icon="INFO")

    def steps(self) -> session.Steps:
        if not bpy.path.basename(self.filepath):
            raise AddonError("The file has no name. Type one, such as human.ply.")
        target = Path(bpy.path.abspath(self.filepath)).absolute()
        target = target if target.suffix else target.with_suffix(self.format)
        suffix, is_still, human, ask = target.suffix.lower(), self.frames == "CURRENT", self.human(), requests.asker()
        message: Message = {"type": "export", "name": target.name, "y_down": self.y_down and suffix == ".spz"}
        if suffix in _ONE_FRAME_A_FILE:
            message |= {"frame": 0} if is_still else {"name": f"{target.stem.rstrip('#_')}_####{target.suffix}"}
        if human.rig:
            message["clip"] = yield from _as_seen(human, _frames(human, self.frames))
        else:
            message["clip"] = person.stored_frames(human, is_still)

        def work(progress: Progress) -> Path:
            with receivers.files_for(target) as files:
                ask(message, files, progress)
                return files.keep()

        return [f"Wrote {(yield Job(work))}"]


def _frames(human: Human, choice: str) -> np.ndarray:  # [T]
    scene, animation = bpy.context.scene, human.root.animation_data
    first, last = (scene.frame_start, scene.frame_end) if choice == "SCENE" else human.frame_range(scene)
    if choice == "CURRENT":
        first = last = scene.frame_current
    elif choice == "ANIMATION" and animation and keyframes.repeats(animation.action):
        first, last = np.round(animation.action.frame_range) - (0, 1)  # the closing frame is the first again
    if last - first >= _MOST_FRAMES:
        raise AddonError(f"That is over {_MOST_FRAMES:,} frames. Export a shorter Scene Range.")
    return np.arange(first, last + 1)


def _as_seen(human: Human, frames: np.ndarray) -> session.Steps:
    """Returns the clip."""
    key, at_rest, bones, parts = human.key, person.at_rest(human), person.bones_of(human), []
    for start in range(0, len(frames), _FRAMES_A_STEP):
        if start:
            yield "Reading the motion", start / len(frames)
        parts.append(bones.evaluate(Human.again(key).root, frames[start : start + _FRAMES_A_STEP]))
    rotations, roots = map(np.concatenate, zip(*parts, strict=True))
    return person.performing(at_rest, (rotations, roots))


def _menu_item(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    menu.layout.operator(HUMANDIFF_OT_export.bl_idname, text="HumanDiff Human (.ply, .spz, .usdc, .bvh, ...)")


CLASSES = (HUMANDIFF_OT_export,)


def register() -> None:
    bpy.types.TOPBAR_MT_file_export.append(_menu_item)


def unregister() -> None:
    bpy.types.TOPBAR_MT_file_export.remove(_menu_item)
