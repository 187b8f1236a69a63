"""The halves of the benchmarks that run on Blender's Python, in a folder that holds dancer.npz."""

from pathlib import Path

import bpy
import scenes

PACKAGE = "bl_ext.user_default.humandiff"
DANCER = Path("dancer.npz").resolve()
MID_MOTION = 61  # on the timeline, which starts at 1


def start_scene() -> None:
    scenes.reset()
    bpy.context.scene.render.fps = 30


def add_dancer(x: float = 0, y: float = 0) -> bpy.types.Object:
    """There in mid-motion."""
    bpy.context.scene.frame_current = 1
    body = scenes.import_clip(DANCER)
    body.parent.location.xy = (x, y) - scenes.posed(body, MID_MOTION)[0].mean(axis=0)[:2]
    return body
