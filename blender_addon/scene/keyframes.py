"""Filling an ordinary action from arrays, and reading it back."""

import bpy
import numpy as np


def add_curves(
    block: bpy.types.ID,
    data_path: str,
    frames: np.ndarray,  # [T], on the scene's timeline
    values: np.ndarray,  # [T, C], one curve a column
    interpolation: str = "LINEAR",
    group: str = "",
    cycle: str = "",  # a mode of the Cycles modifier, such as "REPEAT"
) -> None:
    animation = block.animation_data_create()
    if animation.action is None:
        animation.action = bpy.data.actions.new(block.name)
    for index, column in enumerate(values.T):
        curve = animation.action.fcurve_ensure_for_datablock(block, data_path, index=index)
        if group:
            groups = animation.action.layers[0].strips[0].channelbag(animation.action_slot).groups
            curve.group = groups.get(group) or groups.new(group)
        curve.keyframe_points.add(len(frames))
        curve.keyframe_points.foreach_set("co", np.stack([frames, column], axis=-1).astype(np.float32).ravel())
        curve.keyframe_points.foreach_set("interpolation", np.full(len(frames), _mode(interpolation), np.int32))
        curve.update()
        if cycle:
            modifier = curve.modifiers.new("CYCLES")
            modifier.mode_before = modifier.mode_after = cycle


def curves_of(action: bpy.types.Action) -> dict[tuple[str, int], bpy.types.FCurve]:
    bags = [bag for layer in action.layers for strip in layer.strips for bag in strip.channelbags]
    return {(curve.data_path, curve.array_index): curve for bag in bags for curve in bag.fcurves}


def repeats(action: bpy.types.Action | None) -> bool:
    curves = curves_of(action).values() if action else ()
    return any(modifier.type == "CYCLES" for curve in curves for modifier in curve.modifiers)


def sample(curve: bpy.types.FCurve, frames: np.ndarray) -> np.ndarray:  # [T], within its keys -> [T]
    if _is_linear(curve):  # no call for each frame
        return np.interp(frames, *_points(curve, "co").T)
    return np.array([curve.evaluate(frame) for frame in frames.tolist()])


def shift(curve: bpy.types.FCurve, frames: np.ndarray, changes: np.ndarray) -> None:  # [T] twice
    """Change the values of the keys that there are, which keep their times, handles and interpolation."""
    keys = _points(curve, "co")
    moves = np.outer(np.interp(keys[:, 0], frames, changes), (0, 1)).astype(np.float32)
    curve.keyframe_points.foreach_set("co", (keys + moves).ravel())
    for name in () if _is_linear(curve) else ("handle_left", "handle_right"):
        curve.keyframe_points.foreach_set(name, (_points(curve, name) + moves).ravel())
    curve.update()


def _is_linear(curve: bpy.types.FCurve) -> bool:
    modes = np.empty(len(curve.keyframe_points), np.int32)
    curve.keyframe_points.foreach_get("interpolation", modes)
    return len(modes) > 0 and bool((modes == _mode("LINEAR")).all())


def _points(curve: bpy.types.FCurve, name: str) -> np.ndarray:  # [keys, 2]
    points = np.empty((len(curve.keyframe_points), 2), np.float32)
    curve.keyframe_points.foreach_get(name, points.ravel())
    return points


def _mode(interpolation: str) -> int:
    return bpy.types.Keyframe.bl_rna.properties["interpolation"].enum_items[interpolation].value


def animated_range(block: bpy.types.ID) -> tuple[float, float] | None:
    """The first and last frame of the action and the playing NLA strips together."""
    animation = block.animation_data
    if animation is None:
        return None
    strips = [strip for track in animation.nla_tracks if not track.mute for strip in track.strips]
    frames = [frame for strip in strips for frame in (strip.frame_start, strip.frame_end)]
    if animation.action:
        frames.extend(animation.action.frame_range)
    return (min(frames), max(frames)) if frames else None
