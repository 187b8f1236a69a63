"""Gaussians as the loose vertices that the play stage reads, and back again."""

import bpy
import numpy as np

from ..errors import AddonError
from ..formats import quaternions
from ..formats.clip import Gaussians
from .play import AXIS_LENGTH

# The turns that bring a Gaussian's X, Y or Z axis to where Z is, and the order of its scales afterwards.
_TO_Z = np.array([[0.5, 0.5, 0.5, 0.5], [0.5, -0.5, -0.5, -0.5], [1, 0, 0, 0]], np.float32)
_SCALE_ORDERS = np.array([[1, 2, 0], [2, 0, 1], [0, 1, 2]])


def skinned_mesh(name: str, gaussians: Gaussians) -> bpy.types.Mesh:
    """An armature moves only vertices, so two more for each Gaussian carry its X and Y axes."""
    quats = quaternions.normalize(gaussians.quats)
    tips = [gaussians.means + quaternions.rotate(quats, axis) for axis in AXIS_LENGTH * np.eye(3)[:2]]
    mesh = _vertices(name, np.concatenate([gaussians.means, *tips]))
    spare = ((0, 2 * len(quats)), (0, 0))
    _store(mesh, "scale", "FLOAT_VECTOR", "vector", np.pad(gaussians.scales, spare))
    _store_colors(mesh, "FLOAT_COLOR", np.pad(_rgba(gaussians), spare))
    return mesh


def frames_mesh(name: str, gaussians: Gaussians, tracked: bool) -> bpy.types.Mesh:
    """Every frame's Gaussians, one frame after another, each turned so that its thinnest axis is Z."""
    # A tracked Gaussian keeps one choice of axes, or blending two frames would spin it.
    thinnest = (gaussians.scales.mean(axis=0, keepdims=True) if tracked else gaussians.scales).argmin(axis=-1)
    quats = quaternions.multiply(quaternions.normalize(gaussians.quats), _TO_Z[thinnest])
    mesh = _vertices(name, gaussians.means)
    _store(mesh, "rotation", "QUATERNION", "value", quats)
    _store(mesh, "scale", "FLOAT_VECTOR", "vector", np.take_along_axis(gaussians.scales, _SCALE_ORDERS[thinnest], -1))
    _store_colors(mesh, "BYTE_COLOR", _rgba(gaussians))
    return mesh


def read_skinned(mesh: bpy.types.Mesh, matrix: np.ndarray) -> Gaussians:  # matrix: [4, 4], to the clip's space
    count = _count_in(mesh, 3)
    means, *tips = (_load(mesh, "position", "vector", 3) @ matrix[:3, :3].T + matrix[:3, 3]).reshape(3, count, 3)
    growth = np.linalg.norm(tips[0] - means, axis=1, keepdims=True) / AXIS_LENGTH
    scales, rgba = _load(mesh, "scale", "vector", 3)[:count], _load(mesh, "rgba", "color_srgb", 4)[:count]
    return Gaussians(means, quaternions.from_axes(*(tips - means)), scales * growth, rgba[:, 3], rgba[:, :3])


def read_frames(mesh: bpy.types.Mesh, count: int, chosen: slice) -> Gaussians:
    """The chosen frames of `count` Gaussians each."""
    fields = ("position", "vector", 3), ("rotation", "value", 4), ("scale", "vector", 3), ("rgba", "color_srgb", 4)
    *shapes, rgba = (_load(mesh, *field).reshape(_count_in(mesh, count), count, -1)[chosen] for field in fields)
    return Gaussians(shapes[0], shapes[1], shapes[2], rgba[..., 3], rgba[..., :3])


def _count_in(mesh: bpy.types.Mesh, parts: int) -> int:
    if (
        parts < 1
        or not mesh.vertices
        or len(mesh.vertices) % parts
        or not {"scale", "rgba"} <= {*mesh.attributes.keys()}
    ):
        raise AddonError("The human's mesh has lost or gained vertices or attributes. Undo the edit to it.")
    return len(mesh.vertices) // parts


def _load(mesh: bpy.types.Mesh, name: str, field: str, width: int) -> np.ndarray:  # [vertices, width]
    values = np.empty((len(mesh.vertices), width), np.float32)
    mesh.attributes[name].data.foreach_get(field, values.ravel())
    return values


def _rgba(gaussians: Gaussians) -> np.ndarray:  # [..., N, 4]
    return np.concatenate([gaussians.colors, gaussians.opacities[..., None]], axis=-1).clip(0, 1)


def _vertices(name: str, positions: np.ndarray) -> bpy.types.Mesh:
    mesh = bpy.data.meshes.new(name)
    mesh.vertices.add(positions.size // 3)
    _store(mesh, "position", "FLOAT_VECTOR", "vector", positions)
    return mesh


def _store_colors(mesh: bpy.types.Mesh, kind: str, rgba: np.ndarray) -> None:
    _store(mesh, "rgba", kind, "color_srgb", rgba)
    mesh.color_attributes.active_color_name = mesh.color_attributes.default_color_name = "rgba"


def _store(mesh: bpy.types.Mesh, name: str, kind: str, field: str, values: np.ndarray) -> None:
    attribute = mesh.attributes.get(name) or mesh.attributes.new(name, kind, "POINT")
    attribute.data.foreach_set(field, np.ascontiguousarray(values, np.float32).ravel())
