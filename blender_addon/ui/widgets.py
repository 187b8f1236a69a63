"""Pieces of interface that the sidebar and the preferences share."""

import blf
import bpy

from ..backend.install import State
from . import locations, session

_INSTALL_LABELS = {
    State.MISSING: "Install Backend",
    State.INCOMPLETE: "Finish Installing",
    State.OUTDATED: "Update Backend",
}


def paragraph(layout: bpy.types.UILayout, context: bpy.types.Context, text: str, icon: str = "NONE") -> None:
    """Blender's labels do not wrap."""
    scale = context.preferences.system.ui_scale or 1.0
    room = (context.region.width if context.region else 400) - (75 if icon == "NONE" else 95) * scale
    blf.size(0, context.preferences.ui_styles[0].widget.points * scale)
    lines = [""]
    for word in text.split():
        if lines[-1] and blf.dimensions(0, f"{lines[-1]} {word}")[0] > room:
            lines.append("")
        lines[-1] = f"{lines[-1]} {word}".strip()
    column = layout.column(align=True)
    column.scale_y = 0.75
    for number, line in enumerate(lines):
        column.label(text=line, icon=icon if number == 0 or icon == "NONE" else "BLANK1", translate=False)


def hint(layout: bpy.types.UILayout, context: bpy.types.Context, text: str) -> None:
    column = layout.column()
    column.active = False
    paragraph(column, context, text)


def progress(layout: bpy.types.UILayout, name: str) -> None:
    state = session.tasks[name].progress
    row = layout.row(align=True)
    row.scale_y = 1.5
    row.progress(text=state.label, factor=state.fraction)
    row.operator("humandiff.cancel", text="", icon="X").task = name


def notice(layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
    if not session.notice.lines:
        return
    box = layout.box()
    for line in session.notice.lines:
        paragraph(
            box, context, line, "ERROR" if session.notice.is_error or isinstance(line, session.Caution) else "INFO"
        )
    if session.notice.is_error:
        box.operator("humandiff.show_log", icon="TEXT")


def installer(layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
    if session.INSTALLATION in session.tasks:
        progress(layout, session.INSTALLATION)
        return
    state = locations.installation().state
    paragraph(layout, context, state.value, "CHECKMARK" if state is State.READY else "INFO")
    if not bpy.app.online_access:
        paragraph(layout, context, "Installing needs online access.")
        layout.prop(context.preferences.system, "use_online_access", text="Allow Online Access")
    row = layout.row()
    row.scale_y, row.enabled = 1.5, bpy.app.online_access
    row.operator("humandiff.install_backend", text=_INSTALL_LABELS.get(state, "Repair Backend"), icon="IMPORT")
