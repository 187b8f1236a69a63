"""Camera paths: a keyframed empty that stays with the human, and a camera that is its child."""

import math

import bpy
import numpy as np
from mathutils import Vector

from .human import Human, scene_fps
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
    bounds = _sample_bounds(context, human, frames)
    centres = _smooth(bounds.mean(axis=1), frames / scene_fps(scene))

    name = f"{path.title()} Camera"
    target = bpy.data.objects.new(f"{name} Target", None)
    camera = bpy.data.objects.new(name, bpy.data.cameras.new(name))
    camera.parent = target
    distance = _fitting_distance(camera.data, aspect, np.abs(bounds - centres[:, None]).max(axis=(0, 1)))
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


def _sample_bounds(context: bpy.types.Context, human: Human, frames: np.ndarray) -> np.ndarray:  # [T, 2, 3]
    """The lowest and highest corner of the human as it is now posed, moved and scaled, in world space."""
    current, bounds = context.scene.frame_current, []
    for frame in frames:
        context.scene.frame_set(int(frame))
        body = human.body.evaluated_get(context.evaluated_depsgraph_get())
        corners = np.array([body.matrix_world @ Vector(corner) for corner in body.bound_box])
        bounds.append([corners.min(axis=0), corners.max(axis=0)])
    context.scene.frame_set(current)
    return np.array(bounds)


def _smooth(points: np.ndarray, seconds: np.ndarray) -> np.ndarray:  # [T, 3], [T] -> [T, 3]
    """Local straight-line fits, which drop the sway of steps and, unlike averages, do not lag at the ends."""
    if len(points) < 3:
        return points
    width = max(_SMOOTHING_SECONDS, seconds[1] - seconds[0])
    weights = np.exp(-0.25 * ((seconds - seconds[:, None]) / width) ** 2)
    return np.array([np.polyfit(seconds - now, points, 1, w=w)[1] for now, w in zip(seconds, weights, strict=True)])


def _fitting_distance(camera: bpy.types.Camera, aspect: float, extents: np.ndarray) -> float:
    """From which a box of these half extents stays in the picture, from every side."""
    tan_wider = camera.sensor_width / 2 / camera.lens
    tan_x, tan_y = tan_wider * min(aspect, 1), tan_wider / max(aspect, 1)
    radius = max(extents[:2].max(), 1e-3)
    return float(_MARGIN * max(radius + extents[2] / tan_y, radius * math.hypot(1, 1 / tan_x)))
