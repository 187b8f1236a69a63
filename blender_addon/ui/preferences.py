# mypy: disable-error-code="valid-type"
"""The add-on's preferences."""

import os

import bpy
from bpy.props import EnumProperty, StringProperty

from . import locations, widgets


class Preferences(bpy.types.AddonPreferences):
    bl_idname = locations.PACKAGE

    device: EnumProperty(
        name="Device",
        description="What the backend computes on. Repair the backend after a change, to get the matching PyTorch",
        items=[
            ("AUTO", "Automatic", "An NVIDIA graphics card if there is one, and otherwise the processor"),
            ("CPU", "CPU", "The processor. The smaller download, and enough for the bundled model"),
            ("CUDA", "CUDA", "An NVIDIA graphics card"),
        ],
    )
    package_index: StringProperty(
        name="Package Index", description="The address of the only Python package index to install from"
    )
    backend_command: StringProperty(
        name="Backend Command", description="Use an existing backend instead, such as: ssh gpu-box humandiff serve"
    )
    model_folder: StringProperty(
        name="Model Folder",
        description="A trained model, or a folder of them, to offer in the panel",
        subtype="DIR_PATH",
    )

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        if os.environ.get("HUMANDIFF_BACKEND"):
            widgets.paragraph(layout, context, f"HUMANDIFF_BACKEND sets the command: {locations.own_command()}", "INFO")
        elif not locations.own_command():
            widgets.installer(layout, context)
        widgets.notice(layout, context)
        column = layout.column()
        column.use_property_split = True
        column.prop(self, "device")
        column.prop(self, "package_index", placeholder="pip's own setting")
        column.prop(self, "backend_command", placeholder="The installed backend")
        column.prop(self, "model_folder")
        row = layout.row()
        row.operator("humandiff.show_log", icon="TEXT")
        folder = str(locations.installation().folder)
        row.operator("wm.path_open", text="Open Backend Folder", icon="FILE_FOLDER").filepath = folder


CLASSES = (Preferences,)
