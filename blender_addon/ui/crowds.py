# mypy: disable-error-code="valid-type"
"""Many people from one prompt."""

from functools import partial

import bpy
from bpy.props import StringProperty

from ..backend.job import CancelledError, Job
from ..errors import AddonError
from ..formats.clip import Clip
from ..scene import ground, settings
from ..scene.human import add_human, leave_modes, name_for, remove_with_data
from . import fields, requests, session


class HUMANDIFF_OT_generate_crowd(requests.Requester, fields.Prompt, fields.Detail, fields.Timing, fields.Crowd):
    """Generate different people from one prompt, who move for the scene's whole frame range"""

    bl_idname = "humandiff.generate_crowd"
    bl_label = "Generate Crowd"

    ground: StringProperty(**fields.GROUND)

    def steps(self) -> session.Steps:
        context, message = bpy.context, requests.prompt_fields(self) | requests.motion_fields(self)
        message |= requests.detail_fields(self, automatic="standard")
        first_frame, frames = context.scene.frame_start, context.scene.frame_end - context.scene.frame_start + 1
        obj = requests.scene_object(self.ground, "MESH", "CURVE") if self.ground else None
        if obj and obj.type == "CURVE":
            scatter = partial(ground.along_curve, ground.curve_points(context, obj), self.count, self.seed)
        else:
            cursor = context.scene.cursor.location
            floor = ground.Floor.of(context, obj) if obj else ground.Floor.around(cursor, self.count)
            scatter = partial(ground.over_floor, floor, self.count, self.seed)

        places = yield Job(lambda progress: scatter())
        circuits = [place.circuit.round(3).tolist() for place in places]
        reply = yield requests.job("crowd", **message, circuits=circuits, frames=frames)
        yield from _add_people(reply["clips"], places, first_frame)
        return requests.conclude("Generate Crowd", reply, *settings.prepare(bpy.context))


def _add_people(clips: list[Clip], places: list[ground.Place], first_frame: int) -> session.Steps:
    """One person a step, in a collection of their own."""
    collection = bpy.data.collections.new(name_for(f"Crowd: {clips[0].prompt}"))
    bpy.context.scene.collection.children.link(collection)
    key = collection.session_uid
    try:
        for index, (clip, place) in enumerate(zip(clips, places, strict=True)):
            yield "Adding people", index / len(clips)
            if (collection := _find(key)) is None:
                raise AddonError("The crowd was undone or deleted before it was complete. Generate it again.")
            human = add_human(bpy.context, clip, clip.prompt, place.location, first_frame)
            human.root.rotation_euler.z = place.heading
            for obj in human.objects:
                if (first_home := obj.users_collection[0]) != collection:
                    collection.objects.link(obj)
                    first_home.objects.unlink(obj)
        for obj in collection.objects:
            obj.select_set(True)
    except CancelledError:
        if collection := _find(key):
            leave_modes(bpy.context)
            remove_with_data([collection])
        raise


def _find(key: int) -> bpy.types.Collection | None:
    return next((each for each in bpy.context.scene.collection.children_recursive if each.session_uid == key), None)


CLASSES = (HUMANDIFF_OT_generate_crowd,)
