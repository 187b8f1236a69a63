# mypy: disable-error-code="valid-type"
"""The fields that the panel and the operators share."""

from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty, StringProperty

from . import session

DEFAULT_MODEL = "rigged"
MOST_PEOPLE = 100
EXAMPLES = (
    "a woman in a red dress with long black hair dances salsa",
    "a man in a blue t-shirt and jeans walks",
    "a woman with a blonde ponytail in a green top and black shorts runs",
    "an old man with grey hair in a black suit walks, then waves",
    "a young man in a white shirt and brown trousers jumps",
    "a woman in a yellow sweater and a grey skirt stands and talks",
)
AUTO_HELP = "Four seconds for each action, or the whole of a motion file"
SECONDS: dict[str, Any] = {
    "name": "Duration",
    "description": "The length of the motion, or of one cycle if it repeats. Up to 10 minutes",
    "soft_min": 1.0,
    "soft_max": 600.0,
    "step": 50,
    "precision": 1,
    "unit": "TIME_ABSOLUTE",
}
# The panel holds objects, and operators their names.
CURVE: dict[str, Any] = {"name": "Curve", "description": "Walk or run along this curve, from its start to its end"}
GROUND: dict[str, Any] = {
    "name": "Over",
    "description": "The floor or curve to scatter the crowd over. Without one, it takes the Curve or the 3D cursor",
}
GOES_ON: dict[str, Any] = {
    "name": "Take Starts from This Frame",
    "description": "The new take goes on from the current frame, pose and place, and what came before still plays",
}
_PATH: dict[str, Any] = {"subtype": "FILE_PATH", "options": {"PATH_SUPPORTS_BLEND_RELATIVE"}}


class Prompt:
    prompt: StringProperty(
        name="Prompt",
        description="One person: how they look and what they do. Join actions with “then”",
        default=EXAMPLES[0],
    )
    seed: IntProperty(name="Seed", description="Another seed gives another person and another take", min=0)


class Detail:
    detail: EnumProperty(
        name="Detail",
        items=[
            ("AUTO", "Automatic", "High for one person, and Standard for a crowd"),
            ("STANDARD", "Standard", "The lightest to play and to render"),
            ("HIGH", "High", "Six times the Gaussians, for close-ups of faces, hands, hair and cloth"),
        ],
    )


class Timing:
    seconds: FloatProperty(**SECONDS | {"description": f"At 0: {AUTO_HELP.lower()}"})
    in_place: BoolProperty(name="In Place", description="Take the travel out, as on a treadmill")
    interpolation: IntProperty(
        name="Interpolation",
        description="The paper's W: how many frames span two generated ones, both included",
        default=8,
        min=1,
        soft_max=16,
    )


class Direction:
    loop: BoolProperty(name="Loop", description="A seamless cycle that repeats for ever, and keeps travelling")
    motion_file: StringProperty(
        name="Motion File", description="A BVH file or a clip, whose motion replaces the prompt's", **_PATH
    )
    joint_map: StringProperty(
        name="Joint Map",
        description="Only for a skeleton that is not recognised: a text file of lines such as LeftArm = upperarm_l",
        **_PATH,
    )


class Crowd:
    count: IntProperty(
        name="People",
        description="More than one makes a crowd, which moves for the scene's whole frame range",
        default=1,
        min=1,
        max=MOST_PEOPLE,
    )


def stores_frames(panel: bpy.types.PropertyGroup) -> bool:
    return session.stores_frames.get(panel.model, panel.model != DEFAULT_MODEL)


def is_crowd(panel: bpy.types.PropertyGroup) -> bool:
    return panel.count > 1 and not stores_frames(panel)


def from_panel(panel: bpy.types.PropertyGroup) -> dict[str, Any]:
    """The operators' arguments. What the panel hides or greys out counts as not set."""
    is_rigged = not stores_frames(panel)
    curve = _name(panel.curve) if is_rigged else ""
    return {
        **{name: getattr(panel, name) for name in ("prompt", "seed", "model", "interpolation", "count")},
        **{name: getattr(panel, name) and is_rigged and not curve for name in ("loop", "in_place", "goes_on")},
        "seconds": 0.0 if panel.auto_seconds else panel.seconds,
        "detail": panel.detail if is_rigged else "AUTO",
        "curve": curve,
        "ground": _name(panel.ground) or curve,
        "motion_file": panel.motion_file if is_rigged else "",
        "joint_map": panel.joint_map if is_rigged and panel.motion_file else "",
    }


def _name(obj: bpy.types.Object | None) -> str:
    """The panel's own reference keeps a deleted object in the file."""
    return obj.name if obj and obj.users_collection else ""
