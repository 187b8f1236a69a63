"""A clip's skeleton as an armature with an action, and its skin weights as vertex groups."""

from collections.abc import Iterator

import bpy
import numpy as np
from mathutils import Vector

from ..formats import quaternions
from ..formats.clip import Skeleton
from .keyframes import add_curves

_SHORTEST_BONE = 0.02  # metres; several joints of the CMU skeleton coincide with their children
_TIP_LENGTH = 0.03  # metres, for bones that have no joint to point at


def add_armature(context: bpy.types.Context, name: str, skeleton: Skeleton, frames: np.ndarray) -> bpy.types.Object:
    rig = bpy.data.objects.new(name, bpy.data.armatures.new(name))
    rig.data.display_type = "STICK"
    context.collection.objects.link(rig)
    context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="EDIT")
    for joint, tail in enumerate(_tails(skeleton)):
        bone = rig.data.edit_bones.new(skeleton.names[joint])
        bone.head, bone.tail = skeleton.rest_joints[joint], tail
        # The same rule on both sides, so that X is each limb's hinge and poses can be mirrored.
        bone.align_roll(Vector((0, 0, 1) if abs(bone.vector.normalized().y) > 0.8 else (0, -1, 0)))
        bone.select = bone.select_head = bone.select_tail = True  # the timeline shows only selected bones' keys
        if joint:
            bone.parent = rig.data.edit_bones[skeleton.names[skeleton.parents[joint]]]
    bpy.ops.object.mode_set(mode="OBJECT")
    _animate(rig, skeleton, frames)
    return rig


def bind(body: bpy.types.Object, rig: bpy.types.Object, skeleton: Skeleton) -> None:
    """`body` has three blocks of N vertices, and a Gaussian's three vertices share its weights."""
    count = len(skeleton.skin_joints)
    dense = np.zeros((len(skeleton.names), count), np.float32)
    for joints, weights in zip(skeleton.skin_joints.T, skeleton.skin_weights.T, strict=True):
        dense[joints.astype(int), np.arange(count)] += weights
    for name, weights in zip(skeleton.names, dense, strict=True):
        add = body.vertex_groups.new(name=name).add
        (members,) = weights.nonzero()
        for vertices, weight in zip(
            (members[:, None] + count * np.arange(3)).tolist(), weights[members].tolist(), strict=True
        ):
            add(vertices, weight, "REPLACE")
    body.parent = rig
    body.modifiers.new("Armature", "ARMATURE").object = rig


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


def _animate(rig: bpy.types.Object, skeleton: Skeleton, frames: np.ndarray) -> None:
    """The clip's rotations are about the world's axes at rest, and a pose bone's are about its own."""
    rests = np.array([rig.data.bones[name].matrix_local.to_quaternion() for name in skeleton.names])  # [J, 4]
    to_bones = quaternions.invert(rests)
    turns = quaternions.multiply(quaternions.multiply(to_bones, quaternions.normalize(skeleton.rotations)), rests)
    travel = quaternions.rotate(to_bones[0], skeleton.root_positions - skeleton.rest_joints[0])
    bones = [rig.pose.bones[name] for name in skeleton.names]
    add_curves(rig, bones[0].path_from_id("location"), frames, travel, group=bones[0].name)
    for bone, quats in zip(bones, quaternions.make_continuous(turns).swapaxes(0, 1), strict=True):
        add_curves(rig, bone.path_from_id("rotation_quaternion"), frames, quats, group=bone.name)
