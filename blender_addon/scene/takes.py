"""A human's takes: ordinary actions, one of which is active.

From the second take on, each also waits on a muted NLA track, which keeps it in the file. A take that goes on from
another holds only forwards, and the other's track plays until then.
"""

import bpy
import numpy as np

from ..formats.clip import Clip
from . import cloth, keyframes
from .bones import Bones, Poses

_RECORD = "humandiff"  # a custom property of the action
_TRACK = "Take "
_LONGEST_NAME = 40  # characters


def add(rig: bpy.types.Object, clip: Clip, name: str, frames: np.ndarray, goes_on: bool = False) -> None:
    """Make the clip's motion the active action."""
    assert clip.skeleton
    bones, animation = Bones.of(rig), rig.animation_data_create()
    earlier = _shelve(rig, until=frames[0])
    after = earlier if goes_on else None
    animation.action = bpy.data.actions.new(_ending(name))
    animation.action[_RECORD] = {
        "prompt": clip.prompt,
        "seed": str(clip.seeds.get("motion", "")),
        "goes_on": goes_on,
        "after": after.name if after else "",
        "on_path": clip.on_path,
    }
    values, column = bones.to_values((clip.skeleton.rotations, clip.skeleton.root_positions)), 0
    for bone, path, width in bones.channels:
        cycle = "" if not clip.repeats else "REPEAT_OFFSET" if path.endswith("location") else "REPEAT"
        keyframes.add_curves(rig, path, frames, values[:, column : column + width], group=bone, cycle=cycle)
        rig.pose.bones[bone].rotation_mode = "QUATERNION"
        column += width
    if _tracks(rig):
        _shelve(rig)
    show(rig, animation.action)


def show(rig: bpy.types.Object, action: bpy.types.Action) -> None:
    animation = rig.animation_data
    if animation.action != action:
        _shelve(rig)
        animation.action = action
    cloth.relax(rig)
    animation.action_slot = animation.action_slot or action.slots[0]
    animation.action_extrapolation, animation.action_blend_type = _extrapolation(action), "REPLACE"
    tracks = {track.name: track for track in _tracks(rig)}
    while before := tracks.pop(record(action).get("after", ""), None):
        before.mute, action = False, before.strips[0].action
    for track in tracks.values():
        track.mute = True


def actions(rig: bpy.types.Object) -> list[bpy.types.Action]:
    """All that the armature uses, oldest first."""
    if (animation := rig.animation_data) is None:
        return []
    used = [strip.action for track in animation.nla_tracks for strip in track.strips] + [animation.action]
    return list(dict.fromkeys(filter(None, used)))


def record(action: bpy.types.Action) -> dict:
    """Empty for an action that the user made."""
    return action[_RECORD].to_dict() if _RECORD in action else {}


def is_placed(rig: bpy.types.Object, action: bpy.types.Action) -> bool:
    """Whether it matters where the take's steps fall: it follows a path, or joins another take."""
    earlier = {record(other).get("after") for other in actions(rig)}
    is_continued = any(track.name in earlier and track.strips[0].action == action for track in _tracks(rig))
    return bool(is_continued or record(action).get("goes_on") or record(action).get("on_path"))


def sample(bones: Bones, action: bpy.types.Action) -> tuple[np.ndarray, np.ndarray]:  # [T] and [T, 3 + 4 J]
    """The action alone, about once a frame."""
    first, last = action.curve_frame_range
    frames = np.linspace(first, last, round(last - first) + 1)
    resting = np.concatenate([np.zeros(3), np.tile([1, 0, 0, 0], len(bones.names))])
    columns = [
        keyframes.sample(curve, frames) if curve else np.full(len(frames), value)
        for curve, value in zip(_curves(bones, action), resting, strict=True)
    ]
    return frames, np.stack(columns, axis=1)


def refit(bones: Bones, action: bpy.types.Action, sampled: tuple[np.ndarray, np.ndarray], poses: Poses) -> None:
    """Change a sampled action to these poses. It keeps its keys' times and its modifiers."""
    frames, old = (values[: len(poses[0])] for values in sampled)
    rotations, roots = (values[: len(frames)].copy() for values in poses)
    if keyframes.repeats(action):
        rotations[-1], roots[-1, 2] = rotations[0], roots[0, 2]
    new = bones.to_values((rotations, roots))
    old_turns, new_turns = (values[:, 3:].reshape(len(frames), -1, 4) for values in (old, new))
    new[:, 3:] *= np.where((old_turns * new_turns).sum(axis=-1) < 0, -1, 1).repeat(4, axis=1)
    for curve, changes in zip(_curves(bones, action), (new - old).T, strict=True):
        if curve:
            keyframes.shift(curve, frames, changes)
    action.update_tag()


def unshared(rig: bpy.types.Object, action: bpy.types.Action) -> bpy.types.Action:
    """The action, or a copy in its place if a linked duplicate plays it too."""
    if bpy.data.user_map(subset=[action])[action] <= {rig} and action.is_editable:
        return action
    copy, animation = action.copy(), rig.animation_data
    for user in (animation, *(strip for track in animation.nla_tracks for strip in track.strips)):
        if user.action == action:
            user.action = copy
    return copy


def _ending(prompt: str) -> str:
    """Prompts end in the action, so that is the part of a long one to keep."""
    prompt = " ".join(prompt.split())
    return prompt if len(prompt) <= _LONGEST_NAME else "…" + prompt[-_LONGEST_NAME:].split(" ", 1)[-1]


def _curves(bones: Bones, action: bpy.types.Action) -> list[bpy.types.FCurve | None]:
    curves = keyframes.curves_of(action)
    return [curves.get((path, index)) for _, path, width in bones.channels for index in range(width)]


def _tracks(rig: bpy.types.Object) -> list[bpy.types.NlaTrack]:
    """Tracks that the user made, renamed or added strips to are left alone."""
    tracks = rig.animation_data.nla_tracks
    return [t for t in tracks if t.name.startswith(_TRACK) and len(t.strips) == 1 and t.strips[0].action]


def _shelve(rig: bpy.types.Object, until: float = -np.inf) -> bpy.types.NlaTrack | None:
    """Bring the active action's own track up to date. A loop goes on there up to the frame `until`."""
    animation = rig.animation_data
    animation.use_tweak_mode = False
    if (action := animation.action) is None:
        return None
    first, last = action.frame_range
    if track := next((track for track in _tracks(rig) if track.strips[0].action == action), None):
        until = max(until, track.strips[0].action_frame_end)
        track.strips.remove(track.strips[0])
    else:
        name, track = f"{_TRACK}{len(_tracks(rig)) + 1}", animation.nla_tracks.new()
        track.name, track.mute = name, True
    strip = track.strips.new(action.name, int(first), action)
    strip.action_slot, strip.extrapolation, strip.frame_start_ui = animation.action_slot, _extrapolation(action), first
    if keyframes.repeats(action):
        strip.use_sync_length, strip.action_frame_end = False, max(last, until)
    return track


def _extrapolation(action: bpy.types.Action) -> str:
    return "HOLD_FORWARD" if record(action).get("goes_on") else "HOLD"
