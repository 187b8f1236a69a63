"""A human in the scene: a mesh object of Gaussians, parented to its armature if it has one."""

import math
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np
from mathutils import Vector

from ..errors import AddonError
from ..formats.clip import Clip
from . import armature, cloth, draw, meshes, nodes, play, preview, takes
from .keyframes import add_curves, animated_range, repeats

RECORD = "humandiff"  # the custom property that marks a human and holds its prompt, seeds and model
PREVIEW, PLAY, DRAW = "Preview", "Play", "Draw"
_LAST_FRAME = 1_048_574  # of Blender's timeline
_FLAT = 0.35  # the ratio of a Gaussian's smallest scale to its middle one, below which a quad can stand for it


@dataclass(frozen=True)
class Human:
    body: bpy.types.Object

    @classmethod
    def of(cls, obj: bpy.types.Object | None) -> "Human | None":
        """The human that `obj` is the body or the armature of."""
        candidates = () if obj is None else obj.children if obj.type == "ARMATURE" else (obj,)
        return next((cls(body) for body in candidates if is_body(body)), None)

    @classmethod
    def again(cls, key: int) -> "Human":
        """For work that outlasts an operator, during which an undo may replace every object."""
        human = cls.of(next((obj for obj in bpy.context.view_layer.objects if obj and obj.session_uid == key), None))
        if human is None:
            raise AddonError("The human was deleted or left the scene in the meantime. Select one, and try again.")
        return human

    @property
    def key(self) -> int:
        return self.body.session_uid

    @property
    def rig(self) -> bpy.types.Object | None:
        return self.body.find_armature()

    @property
    def root(self) -> bpy.types.Object:
        return self.rig or self.body

    @property
    def objects(self) -> list[bpy.types.Object]:
        return [self.body, self.rig] if self.rig else [self.body]

    @property
    def record(self) -> dict[str, Any]:
        return self.body[RECORD].to_dict()

    def set_record(self, clip: Clip) -> None:
        seeds = {part: str(seed) for part, seed in clip.seeds.items()}  # a seed may not fit a property's 32 bits
        self.body[RECORD] = {"prompt": clip.prompt, "seeds": seeds, "model": clip.model}

    def note_take(self) -> None:
        """The record's motion seed is the active take's."""
        if seed := takes.record(self.root.animation_data.action).get("seed"):
            self.body[RECORD]["seeds"]["motion"] = seed

    @property
    def drawing(self) -> str:
        name = self.body.modifiers[DRAW].node_group.name
        return next((key for key, prefix in draw.GROUP_NAMES.items() if name.startswith(prefix)), "SURFACE")

    def set_drawing(self, drawing: str) -> None:
        self.body.modifiers[DRAW].node_group = draw.group(drawing)

    def get(self, name: str) -> bool:
        return bool(nodes.get_input(self.body.modifiers[DRAW], name))

    def set(self, name: str, value: bool) -> None:
        nodes.set_input(self.body.modifiers[DRAW], name, value)

    def frame_range(self, scene: bpy.types.Scene) -> tuple[int, int]:
        """The frames in which the human moves, or the scene's if it stands still or loops."""
        first, last = animated_range(self.root) or (0, 0)
        if last > first and repeats(self.root.animation_data.action):
            last = first
        return (round(first), round(last)) if last - first >= 1 else (scene.frame_start, scene.frame_end)

    def delete(self) -> None:
        idle = [g for g in bpy.data.node_groups if g.users == 0 and g.name.startswith(tuple(draw.GROUP_NAMES.values()))]
        remove_with_data([*self.objects, *idle])


def remove_with_data(blocks: Iterable[bpy.types.ID]) -> None:
    """Remove data blocks, and with them all that only they used."""
    doomed = set(blocks)
    while doomed:
        used = {block for block, users in bpy.data.user_map().items() if users & doomed} - doomed
        used -= set(bpy.data.shape_keys)  # which go with their mesh
        bpy.data.batch_remove(doomed)
        doomed = {block for block in used if block.users == 0}


def is_body(obj: bpy.types.Object) -> bool:
    return RECORD in obj and DRAW in obj.modifiers and obj.modifiers[DRAW].node_group is not None


def scene_fps(scene: bpy.types.Scene) -> float:
    return scene.render.fps / scene.render.fps_base


def name_for(prompt: str) -> str:
    return textwrap.shorten(prompt, 48, placeholder="") or "Human"


def timeline_frames(scene: bpy.types.Scene, clip: Clip, first_frame: float) -> np.ndarray:  # [T]
    """Where the clip's frames fall, to play in real time."""
    frames = first_frame + np.arange(len(clip)) * scene_fps(scene) / clip.fps
    if frames[-1] > _LAST_FRAME:
        raise AddonError("The clip would end beyond Blender's last frame. Start it earlier, or raise its frame rate.")
    return frames


def make_room(scene: bpy.types.Scene, clip: Clip, frames: np.ndarray) -> None:
    if not clip.repeats:
        scene.frame_end = max(scene.frame_end, math.ceil(frames[-1] - 1e-6))


def leave_modes(context: bpy.types.Context) -> None:
    if context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")


def add_human(
    context: bpy.types.Context, clip: Clip, name: str, location: Vector | np.ndarray, first_frame: int
) -> Human:
    """The human plays in real time from `first_frame`, and ends up as the only selection."""
    frames = timeline_frames(context.scene, clip, first_frame)
    leave_modes(context)
    layer = context.view_layer
    for obj in list(layer.objects.selected):
        obj.select_set(False)
    if not (layer.active_layer_collection.is_visible and layer.active_layer_collection.collection.is_editable):
        layer.active_layer_collection = layer.layer_collection

    name = name_for(name)
    body = _rigged_body(context, name, clip, frames) if clip.skeleton else _stored_body(name, clip, frames)
    body.modifiers.new(DRAW, "NODES").node_group = draw.group("SURFACE" if _is_flat(clip) else "FACING")
    context.collection.objects.link(body)

    human = Human(body)
    human.set_record(clip)
    human.root.location = location
    for obj in human.objects:
        obj.select_set(True)
    layer.objects.active = human.root
    make_room(context.scene, clip, frames)
    return human


def _rigged_body(context: bpy.types.Context, name: str, clip: Clip, frames: np.ndarray) -> bpy.types.Object:
    assert clip.skeleton
    rig = bpy.data.objects.new(name, bpy.data.armatures.new(name))
    rig.data.display_type = "STICK"
    context.collection.objects.link(rig)
    armature.shape(context, rig, clip.skeleton, np.eye(4))
    takes.add(rig, clip, clip.prompt or name, frames)
    body = bpy.data.objects.new(f"{name} (body)", meshes.skinned_mesh(name, clip.gaussians))
    armature.bind(body, clip.skeleton)
    if clip.offsets is not None:
        cloth.add(rig, body, clip.offsets, frames)
    body.parent, body.add_rest_position_attribute = rig, True
    thinning = body.modifiers.new(PREVIEW, "NODES")
    thinning.node_group, thinning.show_render = preview.group(), False
    body.modifiers.new("Armature", "ARMATURE").object = rig
    body.modifiers.new(PLAY, "NODES").node_group = play.skinned_group()
    return body


def _stored_body(name: str, clip: Clip, frames: np.ndarray) -> bpy.types.Object:
    body = bpy.data.objects.new(name, meshes.frames_mesh(name, clip.gaussians, clip.tracked))
    modifier = body.modifiers.new(PLAY, "NODES")
    modifier.node_group = play.frames_group()
    nodes.set_input(modifier, play.GAUSSIANS, clip.gaussians.means.shape[1])
    keys = np.unique([0, len(clip) - 1]) if clip.tracked else np.arange(len(clip))
    path = nodes.input_path(modifier, play.CLIP_FRAME)
    add_curves(body, path, frames[keys], keys[:, None], "LINEAR" if clip.tracked else "CONSTANT")
    return body


def _is_flat(clip: Clip) -> bool:
    scales = np.sort(clip.gaussians.scales if clip.skeleton else clip.gaussians.scales[0], axis=-1)
    return bool(np.mean(scales[:, 0] <= _FLAT * scales[:, 1]) > 0.5)
