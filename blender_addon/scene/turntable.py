"""A video that circles a human. It renders from a temporary copy of the scene, so the user's settings stay."""

import shutil
import tempfile
from pathlib import Path

import bpy

from ..errors import AddonError
from . import cameras, settings
from .human import Human, remove_with_data


class Turntable:
    def __init__(self, context: bpy.types.Context, human: Human, path: Path, size: int, samples: int) -> None:
        self.path = path
        try:
            if path.is_dir():
                raise IsADirectoryError(0, "It is a folder")
            self._staging = Path(tempfile.mkdtemp(prefix=".humandiff-", dir=path.parent))
        except OSError as error:
            raise AddonError(f"Cannot write {path}: {error.strerror}. Choose a file in a writable folder.") from error
        self._objects = cameras.add_camera(context, human, "ORBIT", aspect=1.0)
        self.scene = scene = context.scene.copy()
        scene.name = "Turntable"
        for obj in self._objects:
            scene.collection.objects.link(obj)
        scene.camera = self._objects[0]
        scene.timeline_markers.clear()
        scene.frame_start, scene.frame_end = human.frame_range(context.scene)
        scene.frame_step = 1
        scene.eevee.taa_render_samples = samples
        if scene.render.engine == "CYCLES":
            scene.cycles.samples = samples
        settings.raise_bounces(scene)
        _output_video(scene.render, self._staging / "turntable.mp4", size)

    def keep_video(self) -> None:
        for video in self._staging.iterdir():
            video.replace(self.path)

    def discard(self) -> None:
        shutil.rmtree(self._staging, ignore_errors=True)
        remove_with_data([self.scene, *self._objects])


def _output_video(render: bpy.types.RenderSettings, path: Path, size: int) -> None:
    render.resolution_x = render.resolution_y = size - size % 2  # H.264 takes only even sizes
    render.resolution_percentage = 100
    render.pixel_aspect_x = render.pixel_aspect_y = 1
    render.use_border = render.use_sequencer = render.use_multiview = False
    render.filepath = str(path)
    if hasattr(render.image_settings, "media_type"):  # from Blender 5.0 on
        render.image_settings.media_type = "VIDEO"
    render.image_settings.file_format = "FFMPEG"
    render.ffmpeg.format, render.ffmpeg.codec, render.ffmpeg.constant_rate_factor = "MPEG4", "H264", "HIGH"
