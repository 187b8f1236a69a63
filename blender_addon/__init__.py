"""HumanDiff for Blender: generate rigged, animated humans of 3D Gaussians from text."""

import bpy

from .ui import (
    crowds,
    directing,
    exporting,
    generating,
    handlers,
    human_tools,
    importing,
    installing,
    panels,
    preferences,
    properties,
    session,
)

_CLASSES = (
    *preferences.CLASSES,
    *properties.CLASSES,
    *installing.CLASSES,
    *generating.CLASSES,
    *directing.CLASSES,
    *crowds.CLASSES,
    *importing.CLASSES,
    *exporting.CLASSES,
    *human_tools.CLASSES,
    *panels.CLASSES,
)
_register_classes, _unregister_classes = bpy.utils.register_classes_factory(_CLASSES)
_PARTS = (properties, importing, exporting, handlers, session)


def register() -> None:
    _register_classes()
    for part in _PARTS:
        part.register()


def unregister() -> None:
    for part in reversed(_PARTS):
        part.unregister()
    _unregister_classes()
