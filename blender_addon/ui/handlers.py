"""Reactions to what happens elsewhere in Blender."""

import bpy
from bpy.app.handlers import persistent

from ..scene import settings
from ..scene.human import Human, is_body
from . import session


@persistent
def _before_loading(*_: object) -> None:
    """A human that was asked for in one file must not land in another."""
    session.cancel(session.GENERATION)
    session.tell()


@persistent
def _after_appending(imported: bpy.types.BlendImportContext) -> None:
    if any(isinstance(item.id, bpy.types.Object) and is_body(item.id) for item in imported.import_items):
        changes = settings.prepare(bpy.context)
        session.tell(*changes)
        for change in changes:
            print(f"HumanDiff: {change}")


@persistent
def _after_update(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    """A click on a body or its armature selects both, so that moving, duplicating and deleting take the whole human."""
    if bpy.app.background or not depsgraph.id_type_updated("SCENE") or bpy.context.mode != "OBJECT":
        return
    selected = bpy.context.view_layer.objects.selected[:2]
    if len(selected) == 1 and (human := Human.of(selected[0])):
        for obj in human.objects:
            if obj.visible_get() and not obj.select_get():
                obj.select_set(True)


_HANDLERS = {"load_pre": _before_loading, "blend_import_post": _after_appending, "depsgraph_update_post": _after_update}


def register() -> None:
    for event, handler in _HANDLERS.items():
        getattr(bpy.app.handlers, event).append(handler)


def unregister() -> None:
    for event, handler in _HANDLERS.items():
        getattr(bpy.app.handlers, event).remove(handler)
