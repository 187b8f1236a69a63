# mypy: disable-error-code="valid-type"
"""The panel's fields: the scene's next generation, and views of the active human's modifier."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, PointerProperty

from ..scene import draw
from ..scene.human import Human, is_body
from . import fields, generating, locations, session

_DRAWINGS = [
    ("SURFACE", "Surface", "Each Gaussian lies in its own plane. The same from every side, and the fastest"),
    ("FACING", "Camera-Facing", "Gaussians are projected for the render camera, as a 3DGS rasteriser does"),
    ("NATIVE", "Native Splats", "Blender's own Gaussian splats, which are always unlit"),
][: 3 if draw.HAS_NATIVE_SPLATS else 2]
_model_items: list[tuple[str, str, str, int]] = []  # Blender does not keep the strings of dynamic items alive


def _models(settings: bpy.types.PropertyGroup, context: bpy.types.Context) -> list[tuple[str, str, str, int]]:
    others = [*session.backend.models[1:], *map(str, locations.model_folders())]
    # A file stores the number, which must mean the same model when the list changes.
    _model_items[:] = [(name, Path(name).name, name, zlib.crc32(name.encode()) >> 8) for name in others]
    _model_items.insert(0, (fields.DEFAULT_MODEL, "Rigged (bundled)", "Gives an armature with an action", 0))
    return _model_items


class GenerationSettings(
    fields.Prompt, fields.Detail, fields.Timing, fields.Direction, fields.Crowd, bpy.types.PropertyGroup
):
    seconds: FloatProperty(**fields.SECONDS, default=4.0)
    auto_seconds: BoolProperty(name="Auto", description=fields.AUTO_HELP, default=True)
    curve: PointerProperty(**fields.CURVE, type=bpy.types.Object, poll=lambda self, obj: obj.type == "CURVE")
    ground: PointerProperty(
        **fields.GROUND,
        type=bpy.types.Object,
        poll=lambda self, obj: obj.type in ("MESH", "CURVE") and not is_body(obj),
    )
    goes_on: BoolProperty(**fields.GOES_ON)
    model: EnumProperty(
        name="Model",
        description="The bundled model, or one from the model folder in the preferences",
        items=_models,
        update=lambda self, context: generating.check_model(self.model),
    )


def _accessors(read: Callable[[Human], Any], write: Callable[[Human, Any], None]) -> dict[str, Any]:
    """An Alt-click reaches every selected object, human or not."""
    return {
        "get": lambda view: read(human) if (human := Human.of(view.id_data)) else False,
        "set": lambda view, value: write(human, value) if (human := Human.of(view.id_data)) else None,
        "options": set(),
    }


class HumanSettings(bpy.types.PropertyGroup):
    """Stores nothing itself: the modifier holds the values, and works without the add-on."""

    lighting: EnumProperty(
        name="Lighting",
        items=[
            ("UNLIT", "Unlit", "Show the generated colours, whatever the lights are. Shadows are still cast"),
            ("SCENE", "Scene Lighting", draw.LIT_HELP),
        ],
        **_accessors(lambda human: int(human.get(draw.LIT)), lambda human, index: human.set(draw.LIT, bool(index))),
    )
    drawing: EnumProperty(
        name="Drawing",
        description="How Gaussians become geometry in renders",
        items=_DRAWINGS,
        **_accessors(
            lambda human: list(draw.GROUP_NAMES).index(human.drawing),
            lambda human, index: human.set_drawing(_DRAWINGS[index][0]),
        ),
    )
    blend_in_srgb: BoolProperty(
        name=draw.ENCODED,
        description=draw.ENCODED_HELP,
        **_accessors(lambda human: human.get(draw.ENCODED), lambda human, value: human.set(draw.ENCODED, value)),
    )


CLASSES = (GenerationSettings, HumanSettings)


def register() -> None:
    bpy.types.Scene.humandiff = PointerProperty(type=GenerationSettings)
    bpy.types.Object.humandiff_settings = PointerProperty(type=HumanSettings)


def unregister() -> None:
    del bpy.types.Scene.humandiff, bpy.types.Object.humandiff_settings
