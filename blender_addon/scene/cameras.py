"""Camera paths: a keyframed empty that stays with the human, and a camera that is its child."""

import math

import bpy
import numpy as np

from .human import DRAW, Human, scene_fps
from .keyframes import add_curves

_SAMPLE_SECONDS = 0.2
_SMOOTHING_SECONDS = 0.5
_MAX_SAMPLES = 100
_MARGIN = 1.08
_ELEVATION = math.radians(8)
_FOLLOW_AZIMUTH = math.radians(30)
_DOLLY_START = 2.2  # times the distance at which the human fills the picture


def add_camera(context: bpy.types.Context, human: Human, path: str, aspect: float) -> list[bpy.types.Object]:
    """Make a camera on the path "ORBIT", "FOLLOW" or "DOLLY", for a picture `aspect` times as wide as high.

    Returns the camera and its target, linked to no collection.
    """
    scene = context.scene
    first, last = human.frame_range(scene)
    count = int(np.clip((last - first) / scene_fps(scene) / _SAMPLE_SECONDS, 1, _MAX_SAMPLES)) + 1
    frames = np.unique(np.linspace(first, last, count).round())
    samples = _sample_points(context, human, frames)
    middles = np.array([(points.min(axis=0) + points.max(axis=0)) / 2 for points in samples])
    centres = _smooth(middles, frames / scene_fps(scene))

    name = f"{path.title()} Camera"
    target = bpy.data.objects.new(f"{name} Target", None)
    camera = bpy.data.objects.new(name, bpy.data.cameras.new(name))
    camera.parent = target
    distance = max(
        _fitting_distance(camera.data, aspect, p - centre) for p, centre in zip(samples, centres, strict=True)
    )
    camera.data.clip_start, camera.data.clip_end = distance / 100, max(1000, 100 * distance)
    camera.data.display_size = target.empty_display_size = distance / 12
    outward = np.array([0, -math.cos(_ELEVATION), math.sin(_ELEVATION)])
    camera.location, camera.rotation_euler = distance * outward, (math.pi / 2 - _ELEVATION, 0, 0)
    heading = human.root.matrix_world.to_euler().z
    target.location, target.rotation_euler.z = centres[0], heading + (_FOLLOW_AZIMUTH if path == "FOLLOW" else 0)

    add_curves(target, "location", frames, centres, "BEZIER")
    if path == "ORBIT":  # the turn closes one frame after the last, so that a video of it loops
        turn = np.array([[0, 0, heading], [0, 0, heading + 2 * math.pi]])
        add_curves(target, "rotation_euler", np.array([first, last + 1]), turn)
    elif path == "DOLLY":
        add_curves(
            camera, "location", np.array([first, last]), np.outer([_DOLLY_START, 1], distance * outward), "BEZIER"
        )
    return [camera, target]


def _sample_points(context: bpy.types.Context, human: Human, frames: np.ndarray) -> list[np.ndarray]:  # T of [N, 3]
    """Where the Gaussians are, as the human is now posed, moved and scaled."""
    drawing = human.body.modifiers[DRAW]
    current, shown, samples = context.scene.frame_current, drawing.show_viewport, []
    drawing.show_viewport = False
    for frame in frames:
        context.scene.frame_set(int(frame))
        body = human.body.evaluated_get(context.evaluated_depsgraph_get())
        means, scales = np.empty((2, len(body.data.vertices), 3), np.float32)
        body.data.attributes["position"].data.foreach_get("vector", means.ravel())
        body.data.attributes["scale"].data.foreach_get("vector", scales.ravel())
        world = np.array(body.matrix_world, np.float32)
        real = means[scales.any(axis=1)]  # short frames of a sequence are filled up with empty Gaussians
        samples.append((real if len(real) else means) @ world[:3, :3].T + world[:3, 3])
    drawing.show_viewport = shown
    context.scene.frame_set(current)
    return samples


def _smooth(points: np.ndarray, seconds: np.ndarray) -> np.ndarray:  # [T, 3], [T] -> [T, 3]
    """Local straight-line fits, which drop the sway of steps and, unlike averages, do not lag at the ends."""
    if len(points) < 3:
        return points
    width = max(_SMOOTHING_SECONDS, seconds[1] - seconds[0])
    weights = np.exp(-0.25 * ((seconds - seconds[:, None]) / width) ** 2)
    return np.array([np.polyfit(seconds - now, points, 1, w=w)[1] for now, w in zip(seconds, weights, strict=True)])


def _fitting_distance(camera: bpy.types.Camera, aspect: float, offsets: np.ndarray) -> float:
    """From which points at these offsets from the target, [N, 3], stay in the picture, from every side."""
    tan_wider = camera.sensor_width / 2 / camera.lens
    tan_x, tan_y = tan_wider * min(aspect, 1), tan_wider / max(aspect, 1)
    radii, heights = np.hypot(offsets[:, 0], offsets[:, 1]) + 0.01, np.abs(offsets[:, 2])
    upright = radii + (heights + radii * math.sin(_ELEVATION)) / tan_y
    return float(_MARGIN * max(upright.max(), radii.max() * math.hypot(1, 1 / tan_x)))
