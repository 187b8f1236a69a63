"""Filling an ordinary action from arrays."""

import bpy
import numpy as np


def add_curves(
    block: bpy.types.ID,
    data_path: str,
    frames: np.ndarray,  # [T], on the scene's timeline
    values: np.ndarray,  # [T, C], one curve a column
    interpolation: str = "LINEAR",
    group: str = "",
) -> None:
    animation = block.animation_data_create()
    if animation.action is None:
        animation.action = bpy.data.actions.new(block.name)
    mode = bpy.types.Keyframe.bl_rna.properties["interpolation"].enum_items[interpolation].value
    for index, column in enumerate(values.T):
        curve = animation.action.fcurve_ensure_for_datablock(block, data_path, index=index)
        if group:
            groups = animation.action.layers[0].strips[0].channelbag(animation.action_slot).groups
            curve.group = groups.get(group) or groups.new(group)
        curve.keyframe_points.add(len(frames))
        curve.keyframe_points.foreach_set("co", np.stack([frames, column], axis=-1).astype(np.float32).ravel())
        curve.keyframe_points.foreach_set("interpolation", np.full(len(frames), mode, np.int32))
        curve.update()


def animated_range(block: bpy.types.ID) -> tuple[float, float] | None:
    """The first and last frame of the action and the NLA strips together."""
    animation = block.animation_data
    if animation is None:
        return None
    frames = [frame for track in animation.nla_tracks for s in track.strips for frame in (s.frame_start, s.frame_end)]
    if animation.action:
        frames.extend(animation.action.frame_range)
    return (min(frames), max(frames)) if frames else None
