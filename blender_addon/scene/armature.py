"""A clip's skeleton as an armature and its skin weights as vertex groups."""

from collections.abc import Iterator
from itertools import pairwise

import bpy
import numpy as np
from mathutils import Matrix, Vector

from ..formats.clip import Skeleton
from . import bones

_SHORTEST_BONE = 0.02  # metres; several joints of the CMU skeleton coincide with their children
_TIP_LENGTH = 0.03  # metres, for bones that have no joint to point at
_INFLUENCES = 4
_WEIGHT_LEVELS = 4096  # Blender takes one weight a call, so rounding saves calls; it moves nothing by 0.1 mm


def shape(context: bpy.types.Context, rig: bpy.types.Object, skeleton: Skeleton, placing: np.ndarray) -> None:
    """Make the bones, or move those that there are. `placing` is as in `Bones`."""
    context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="EDIT")
    edit_bones = rig.data.edit_bones
    for joint, tail in enumerate(_tails(skeleton)):
        if (bone := edit_bones.get(skeleton.names[joint])) is None:
            bone = edit_bones.new(skeleton.names[joint])
            bone.select = bone.select_head = bone.select_tail = True  # the timeline shows only selected bones' keys
            bone.parent = edit_bones[skeleton.names[skeleton.parents[joint]]] if joint else None
        bone.head, bone.tail = (Matrix(placing) @ Vector(point) for point in (skeleton.rest_joints[joint], tail))
        # The same rule on both sides, so that X is each limb's hinge and poses can be mirrored.
        is_ahead = abs(Vector(tail - skeleton.rest_joints[joint]).normalized().y) > 0.8
        bone.align_roll(Vector(placing[:3, :3] @ ((0, 0, 1) if is_ahead else (0, -1, 0))))
    bpy.ops.object.mode_set(mode="OBJECT")
    bones.remember(rig, skeleton)


def bind(body: bpy.types.Object, skeleton: Skeleton) -> None:
    """`body` has three blocks of N vertices, and a Gaussian's three vertices share its weights."""
    count = len(skeleton.skin_joints)
    dense = np.zeros((len(skeleton.names), count), np.float32)
    for joints, weights in zip(skeleton.skin_joints.T, skeleton.skin_weights.T, strict=True):
        dense[joints.astype(int), np.arange(count)] += weights
    for name, levels in zip(skeleton.names, np.rint(dense * _WEIGHT_LEVELS).astype(np.int32), strict=True):
        add = body.vertex_groups.new(name=name).add
        (members,) = levels.nonzero()
        members = members[levels[members].argsort(kind="stable")]
        vertices = (members[:, None] + count * np.arange(3)).ravel().tolist()
        distinct, starts = np.unique(levels[members], return_index=True)
        spans = pairwise([*(3 * starts).tolist(), len(vertices)])
        for weight, (start, end) in zip((distinct / _WEIGHT_LEVELS).tolist(), spans, strict=True):
            add(vertices[start:end], weight, "REPLACE")


def read_weights(body: bpy.types.Object, names: list[str]) -> tuple[np.ndarray, np.ndarray]:  # [N, 4] twice
    """Each Gaussian's strongest joints, and their weights."""
    count = len(body.data.vertices) // 3
    dense = np.zeros((count, len(body.vertex_groups) + 1), np.float32)  # the last stands for a deleted group
    for weights, vertex in zip(dense, body.data.vertices, strict=False):
        for entry in vertex.groups:
            weights[entry.group] = entry.weight
    dense = dense[:, [body.vertex_groups.find(name) for name in names]]
    joints = np.argsort(-dense, axis=1, kind="stable")[:, :_INFLUENCES]
    weights = np.take_along_axis(dense, joints, axis=1)
    weights[:, 0] += weights[:, 0] == 0
    return joints, weights / weights.sum(axis=1, keepdims=True)


def _tails(skeleton: Skeleton) -> np.ndarray:  # [J, 3]
    """A bone points at the next joint that lies most nearly straight ahead, and a last bone carries straight on."""
    joints, parents = skeleton.rest_joints, skeleton.parents
    tails, directions = joints.copy(), {-1: np.array([0.0, 0.0, 1.0])}

    def offsets_below(joint: int, head: np.ndarray) -> Iterator[np.ndarray]:
        for child in np.flatnonzero(parents == joint).tolist():
            offset = joints[child] - head
            yield from [offset] if np.linalg.norm(offset) >= _SHORTEST_BONE else offsets_below(child, head)

    for joint, parent in enumerate(parents):
        ahead = directions[parent]
        offsets = np.array(list(offsets_below(joint, joints[joint])) or [_TIP_LENGTH * ahead])
        units = offsets / np.linalg.norm(offsets, axis=1, keepdims=True)
        best = np.argmax(units @ ahead)
        tails[joint], directions[joint] = joints[joint] + offsets[best], units[best]
    return tails
