# mypy: disable-error-code="valid-type"
"""Keeping one half of a human and generating the other: Add Take and New Look."""

from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np
from bpy.props import BoolProperty, StringProperty

from ..backend.client import Message
from ..errors import AddonError
from ..formats.clip import Clip
from ..scene import person, takes
from ..scene.human import Human, leave_modes, make_room, scene_fps, timeline_frames
from ..scene.keyframes import animated_range
from . import fields, requests, session

_LEAD_IN_SECONDS = 1.0  # of what came before, from which a take goes on
_SHORTEST_SECONDS, _LONGEST_SECONDS = 0.1, 600.0  # that the backend generates


class _Director(requests.Requester):
    needs_human = True

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        """Pressing the button again gives something new, and the panel shows the seed that did."""
        panel, used = context.scene.humandiff, self.used(super().human())
        while (panel.prompt.strip(), str(panel.seed)) in used:
            panel.seed = (panel.seed + 1) % 2**31
        return super().invoke(context, event)

    def human(self) -> Human:
        human = super().human()
        if any(obj.library or obj.override_library for obj in human.objects):
            raise AddonError("This human is linked from another file. Change it there, or append it instead.")
        return human

    def used(self, human: Human) -> list[tuple[str, str]]:
        """The prompts and seeds that would give what the human already has."""
        raise NotImplementedError


class HUMANDIFF_OT_add_take(_Director, fields.Prompt, fields.Timing, fields.Direction):
    """Keep the person, and generate another action from the prompt. Earlier takes stay"""

    bl_idname = "humandiff.add_take"
    bl_label = "Add Take"

    curve: StringProperty(**fields.CURVE)
    goes_on: BoolProperty(**fields.GOES_ON)

    def used(self, human: Human) -> list[tuple[str, str]]:
        records = filter(None, map(takes.record, takes.actions(human.root)))
        return [(record["prompt"], record["seed"]) for record in records]

    def steps(self) -> session.Steps:
        scene, human, goes_on = bpy.context.scene, self.human(), self.goes_on
        message = requests.prompt_fields(self) | requests.motion_fields(self) | {"look": person.at_rest(human)}
        key, bones = human.key, person.bones_of(human)
        first_frame = scene.frame_current if goes_on else round((animated_range(human.root) or [scene.frame_start])[0])
        if goes_on:
            lead_in = first_frame + np.arange(-round(_LEAD_IN_SECONDS * scene_fps(scene)), 1)
            message["start"] = person.performing(message["look"], bones.evaluate(human.root, lead_in))
        if self.curve:
            to_clip = np.linalg.inv(np.array(human.root.matrix_world) @ bones.placing)
            message["path"] = (requests.curve_points(self.curve) @ to_clip[:3, :3].T + to_clip[:3, 3]).tolist()
        name = Path(self.motion_file).stem if self.motion_file else self.prompt

        reply = yield requests.job("generate", **message)
        (clip,), human = reply["clips"], Human.again(key)
        frames = timeline_frames(bpy.context.scene, clip, first_frame)
        if bpy.context.mode != "POSE":  # another mode's undo step would not hold the take
            leave_modes(bpy.context)
        takes.add(human.root, clip, name, frames, goes_on)
        human.note_take()
        make_room(bpy.context.scene, clip, frames)
        return requests.conclude("Add Take", reply)


class HUMANDIFF_OT_new_look(_Director, fields.Prompt, fields.Detail):
    """Keep every take, and generate another person from the prompt to perform them"""

    bl_idname = "humandiff.new_look"
    bl_label = "New Look"

    def used(self, human: Human) -> list[tuple[str, str]]:
        return [(human.record["prompt"], human.record["seeds"].get("look", ""))]

    def steps(self) -> session.Steps:
        key, message, before = self.human().key, requests.prompt_fields(self), person.at_rest(self.human())
        assert before.skeleton
        still = before.skeleton.rotations.repeat(2, axis=0), before.skeleton.root_positions.repeat(2, axis=0)
        standing = replace(person.performing(before, still), fps=2.0)  # spares the backend from drawing a motion
        reply = yield requests.job("generate", **message, **requests.detail_fields(self), motion=standing)
        (after,) = reply["clips"]

        refitted = {}  # by each action's session_uid
        while True:
            human = Human.again(key)
            action = next((a for a in _takes_of(human) if a.session_uid not in refitted), None)
            if action is None:
                break
            bones, uid = person.bones_of(human), action.session_uid
            sampled = takes.sample(bones, action)
            performance = person.performing(before, bones.from_values(sampled[1]))
            (clip,) = (yield _refit(performance, after, takes.is_placed(human.root, action), message))["clips"]
            refitted[uid] = sampled, (clip.skeleton.rotations, clip.skeleton.root_positions)

        person.replace_with(bpy.context, human, after)
        bones = person.bones_of(human)
        for action in _takes_of(human):
            takes.refit(bones, takes.unshared(human.root, action), *refitted[action.session_uid])
        return requests.conclude("New Look", reply)


def _takes_of(human: Human) -> list[bpy.types.Action]:
    """Actions that the user made stay as they are."""
    return [action for action in takes.actions(human.root) if takes.record(action)]


def _refit(performance: Clip, look: Clip, is_placed: bool, message: Message) -> requests.Job:
    """Strides grow with the legs, which would lead a walker off a curve, or past the start of the next take."""
    if is_placed or not _SHORTEST_SECONDS <= len(performance) / performance.fps <= _LONGEST_SECONDS:
        return requests.job("retrace", look=look, motion=performance)
    return requests.job("generate", **message, look=look, motion=performance)


CLASSES = (HUMANDIFF_OT_add_take, HUMANDIFF_OT_new_look)
