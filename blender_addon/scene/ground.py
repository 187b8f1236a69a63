"""Where people go: the points of a curve, and a place and a closed circuit for each member of a crowd."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import bpy
import numpy as np
from mathutils import Vector
from mathutils.bvhtree import BVHTree

from ..errors import AddonError

_STEP = 0.25  # metres between a circuit's points
_MOST_POINTS = 1000  # of one lane
_ELBOW_ROOM = 0.7  # metres between two people as they start
_EDGE = 0.3  # metres from a lane to the floor's edge
_WIDEST_TURN, _TIGHTEST_TURN = 0.8, 0.3  # metres, the radius at a lane's end
_LONGEST_LANE = 60.0  # metres
_TRIES = 600
_LEVEL = math.cos(math.radians(30))


@dataclass(frozen=True, eq=False)
class Place:
    location: np.ndarray  # [3], metres
    heading: float  # radians from facing −Y
    circuit: np.ndarray  # [P, 3], metres, in the person's own space


@dataclass(frozen=True, eq=False)
class Floor:
    """Needs nothing of bpy, so a job's thread can search it."""

    low: np.ndarray  # [2], metres
    high: np.ndarray  # [2], metres
    height: Callable[[float, float], float | None]  # None where nobody can stand

    @classmethod
    def of(cls, context: bpy.types.Context, obj: bpy.types.Object) -> "Floor":
        depsgraph = context.evaluated_depsgraph_get()
        tree, to_world = BVHTree.FromObject(obj, depsgraph), obj.matrix_world.copy()
        to_local = to_world.inverted_safe()
        corners = np.array([to_world @ Vector(corner) for corner in obj.evaluated_get(depsgraph).bound_box])
        top, down = corners[:, 2].max() + 1, (to_local.to_3x3() @ Vector((0, 0, -1))).normalized()
        normals_to_world = to_local.to_3x3().transposed()

        def height(x: float, y: float) -> float | None:
            hit, normal, _, _ = tree.ray_cast(to_local @ Vector((x, y, top)), down)
            is_level = hit is not None and abs((normals_to_world @ normal).normalized().z) >= _LEVEL
            return (to_world @ hit).z if is_level else None

        return cls(corners[:, :2].min(axis=0), corners[:, :2].max(axis=0), height)

    @classmethod
    def around(cls, centre: Vector, count: int) -> "Floor":
        (x0, y0, z), radius = centre, max(4.0, 1.5 * math.sqrt(count))
        middle = np.array([x0, y0])
        return cls(middle - radius, middle + radius, lambda x, y: z if math.hypot(x - x0, y - y0) < radius else None)


def curve_points(context: bpy.types.Context, curve: bpy.types.Object) -> np.ndarray:  # [P, 3], in world space
    """The centre line of its longest spline, with modifiers. A closed one ends in its first point."""
    if curve.mode == "EDIT":
        curve.update_from_editmode()
    line = curve.copy()
    line.data = data = curve.data.copy()
    try:
        data.dimensions, data.bevel_mode, data.bevel_depth, data.extrude, data.offset = "3D", "ROUND", 0, 0, 0
        *others, spline = sorted(data.splines, key=lambda spline: spline.calc_length()) or [None]
        for other in others:
            data.splines.remove(other)
        if spline is None or spline.calc_length() == 0:
            raise AddonError(f"The curve {curve.name} is empty. Draw it in Edit Mode.")
        spline.resolution_u, line.hide_viewport = 32, False
        context.scene.collection.objects.link(line)
        evaluated = line.evaluated_get(context.evaluated_depsgraph_get())
        mesh = evaluated.to_mesh()
        if mesh is None or mesh.polygons or len(mesh.vertices) < 2:
            raise AddonError(f"The modifiers of {curve.name} leave no line to follow. Use a copy without them.")
        points = np.array([evaluated.matrix_world @ vertex.co for vertex in mesh.vertices])
        return np.concatenate([points, points[:1]]) if spline.use_cyclic_u else points
    finally:
        bpy.data.batch_remove([line, data])


def place_at(points: np.ndarray) -> Place:  # [P, 3]
    """At the first point, and facing along the rest."""
    offsets = points - points[0]
    x, y, _ = offsets[np.argmax(np.linalg.norm(offsets[:, :2], axis=1) >= _STEP / 2)]
    heading = math.atan2(x, -y)
    cos, sin = math.cos(heading), math.sin(heading)
    return Place(points[0], heading, offsets @ np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]))


def along_curve(points: np.ndarray, count: int, seed: int) -> list[Place]:  # points: [P, 3]
    """Two-way traffic that keeps to the right, and turns round at the ends of an open curve."""
    random, distances = np.random.default_rng(seed), _distances(points)
    if (room := int(2 * distances[-1] / _ELBOW_ROOM)) < count:
        raise AddonError(f"The curve has room for {room} people. Lengthen it, or add fewer.")
    spots = np.linspace(0, distances[-1], min(math.ceil(distances[-1] / _STEP), _MOST_POINTS) + 2)
    line = np.stack([np.interp(spots, distances, column) for column in points.T], axis=1)
    is_closed, places = np.array_equal(points[0], points[-1]), []
    for index in range(count):
        share, radius = (index + random.uniform(0.3, 0.7)) / count, random.uniform(_ELBOW_ROOM / 2, _WIDEST_TURN)
        way, share = (line[::-1], 1 - share) if index % 2 else (line, share)
        circuit = _lane(way, radius)[1:-1] if is_closed else _there_and_back(way, radius)
        places.append(place_at(np.roll(circuit, -int(share * (len(line) - 2)), axis=0)))
    return places


def over_floor(floor: Floor, count: int, seed: int) -> list[Place]:
    """Each paces a straight stretch of their own. The demands on it ease as the tries go on."""
    random, places = np.random.default_rng(seed), list[Place]()
    span = min(float(np.max(floor.high - floor.low)), _LONGEST_LANE)
    while len(places) < count:
        for share in np.linspace(0, 1, _TRIES):
            radius = float(np.interp(share, (0, 0.1), (_WIDEST_TURN, _TIGHTEST_TURN)))
            place = _pace(floor, random, radius, shortest=float(np.interp(share, (0.1, 0.7), (span / 2, 0))))
            if place and all(math.dist(place.location, other.location) >= _ELBOW_ROOM for other in places):
                places.append(place)
                break
        else:
            raise AddonError(
                f"The floor has room for only {len(places)} people. Choose a larger and level one, or add fewer."
            )
    return places


def _pace(floor: Floor, random: np.random.Generator, radius: float, shortest: float) -> Place | None:
    centre, angle = random.uniform(floor.low, floor.high), random.uniform(0, math.tau)
    ahead = np.array([math.cos(angle), math.sin(angle)])
    around = (radius + _EDGE) * np.array([[0, 0], ahead, -ahead, ahead[::-1] * (1, -1), ahead[::-1] * (-1, 1)])

    def is_clear(steps: int) -> bool:
        heights = [floor.height(x, y) for x, y in (centre + steps * _STEP * ahead + around).tolist()]
        return None not in heights and np.ptp(np.array(heights)) < radius + _EDGE

    most = int(_LONGEST_LANE / 2 / _STEP)
    back, forth = (next((n for n in range(most) if not is_clear(way * n)), most) for way in (-1, 1))
    if min(back, forth) < 2 or (back + forth) * _STEP < shortest:
        return None
    line = np.pad(centre + _STEP * np.arange(1 - back, forth)[:, None] * ahead, ((0, 0), (0, 1)))
    circuit = _there_and_back(line, radius)
    heights = [floor.height(x, y) for x, y, _ in circuit.tolist()]
    if None in heights:
        return None
    circuit[:, 2] = heights
    is_even = np.abs(circuit[:, 2] - np.roll(circuit[:, 2], 1)).max() < 0.6 * _STEP
    return place_at(np.roll(circuit, 1 - back, axis=0)) if is_even else None


def _distances(points: np.ndarray) -> np.ndarray:  # [P, 3] -> [P]
    return np.concatenate([[0], np.cumsum(np.linalg.norm(points[1:] - points[:-1], axis=1))])


def _lane(line: np.ndarray, offset: float) -> np.ndarray:  # [P, 3] -> the same, to its right
    rights = np.cross(np.gradient(line, axis=0), (0, 0, 1))
    return line + offset * rights / np.linalg.norm(rights, axis=1, keepdims=True).clip(1e-9)


def _there_and_back(line: np.ndarray, radius: float) -> np.ndarray:  # [P, 3] -> [2 P + 14, 3]
    parts, angles = [], np.linspace(0, math.pi, 9)[1:-1, None]
    for way in (line, line[::-1]):
        lane = _lane(way, radius)
        right = lane[-1] - way[-1]
        parts += [lane, way[-1] + np.cos(angles) * right + np.sin(angles) * np.cross((0, 0, 1), right)]
    return np.concatenate(parts)
