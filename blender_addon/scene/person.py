"""The person in a human's mesh and bones: read back as a clip, or replaced. The .blend is all that this needs."""

from dataclasses import replace

import bpy
import numpy as np
from mathutils import Matrix

from ..errors import AddonError
from ..formats import quaternions
from ..formats.clip import Clip, Gaussians, Skeleton
from . import armature, meshes, nodes, play
from .bones import Bones, Poses
from .human import PLAY, Human, leave_modes, name_for, remove_with_data, scene_fps


def bones_of(human: Human) -> Bones:
    if human.rig is None:
        raise AddonError("This human has stored frames and no armature. Generate one with a rigged model.")
    if any(obj.mode == "EDIT" for obj in human.objects):
        leave_modes(bpy.context)  # until then, the edits are not in the mesh or the bones
    return Bones.of(human.rig)


def at_rest(human: Human) -> Clip:
    """The person, in a clip of one frame."""
    bones = bones_of(human)
    gaussians = meshes.read_skinned(human.body.data, _mesh_to_clip(human, bones))
    skin = armature.read_weights(human.body, bones.names)
    unturned = np.tile([1.0, 0, 0, 0], (1, len(bones.names), 1))
    return _clip(
        human, gaussians, Skeleton(bones.names, bones.parents, bones.joints, *skin, unturned, bones.joints[:1])
    )


def performing(person: Clip, poses: Poses) -> Clip:
    assert person.skeleton
    rotations, roots = quaternions.make_continuous(poses[0]), poses[1]
    return replace(person, skeleton=replace(person.skeleton, rotations=rotations, root_positions=roots))


def stored_frames(human: Human, only_current: bool) -> Clip:
    """At the speed at which they now play."""
    modifier = human.body.modifiers.get(PLAY)
    if modifier is None or play.GAUSSIANS not in modifier.node_group.interface.items_tree:
        raise AddonError("The human has lost its armature or its Play modifier. Undo their removal.")
    count = nodes.get_input(modifier, play.GAUSSIANS)
    last = len(human.body.data.vertices) // max(count, 1) - 1
    current = min(max(round(nodes.get_input(modifier, play.CLIP_FRAME)), 0), last)
    gaussians = meshes.read_frames(human.body.data, count, slice(current, current + 1) if only_current else slice(None))
    if np.ptp(gaussians.colors, axis=0).any() or np.ptp(gaussians.opacities, axis=0).any():
        raise AddonError("This sequence's colours change between frames, which a clip cannot hold. Export one frame.")
    clip, action = _clip(human, gaussians, None), human.body.animation_data and human.body.animation_data.action
    span = action.frame_range[1] - action.frame_range[0] if action else 0
    return replace(clip, fps=round(clip.fps * last / span, 3)) if len(clip) > 1 and span > 0 else clip


def replace_with(context: bpy.types.Context, human: Human, person: Clip) -> None:
    """The objects stay, with their modifiers, constraints and children. Linked duplicates keep the old person."""
    rig, body, bones, name = human.root, human.body, bones_of(human), name_for(person.prompt)
    if not rig.visible_get():
        raise AddonError("The armature is hidden, so its bones cannot change. Unhide it, and try again.")
    if person.skeleton is None or person.skeleton.names != bones.names:
        raise AddonError("The chosen model makes another kind of skeleton. Choose the model that made this human.")
    leave_modes(context)
    old_mesh, to_mesh = body.data, np.linalg.inv(_mesh_to_clip(human, bones))
    body.data = meshes.skinned_mesh(name, person.gaussians)
    body.data.transform(Matrix(to_mesh))
    armature.bind(body, person.skeleton)
    if old_mesh.users == 0:
        remove_with_data([old_mesh])
    if rig.data.users > 1:
        rig.data = rig.data.copy()
    armature.shape(context, rig, person.skeleton, bones.placing)

    before = _clip(human, person.gaussians, None)
    if rig.name.startswith(name_for(before.prompt)):  # and not what the user has typed
        rig.name, rig.data.name, body.name = name, name, f"{name} (body)"
    human.set_record(replace(person, seeds=before.seeds | {"look": person.seeds["look"]}))


def _mesh_to_clip(human: Human, bones: Bones) -> np.ndarray:  # [4, 4]
    bpy.context.view_layer.update()
    to_rig = np.linalg.inv(np.array(human.root.matrix_world, np.float64)) @ np.array(human.body.matrix_world)
    return np.linalg.inv(bones.placing) @ to_rig


def _clip(human: Human, gaussians: Gaussians, skeleton: Skeleton | None) -> Clip:
    record = human.record
    seeds = {part: int(seed) for part, seed in record["seeds"].items()}
    return Clip(gaussians, skeleton, scene_fps(bpy.context.scene), True, record["prompt"], seeds, record["model"])
