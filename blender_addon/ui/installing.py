# mypy: disable-error-code="valid-type"
"""Install Backend, and the logs."""

import bpy
from bpy.props import BoolProperty

from ..backend import install
from ..backend.job import Job
from ..errors import AddonError
from . import locations, session

_LOG_NAME = "HumanDiff Log"
_LOG_CHARACTERS = 100_000


def _plan() -> install.Plan:
    if not bpy.app.online_access:
        raise AddonError("Blender's online access is off. Allow it in Preferences > System > Network.")
    return install.make_plan(locations.preferences().device, locations.preferences().package_index.strip())


class HUMANDIFF_OT_install_backend(bpy.types.Operator):
    """Download PyTorch and the text encoder into a folder of the add-on's own. Blender's Python is not changed"""

    bl_idname = "humandiff.install_backend"
    bl_label = "Install Backend"

    wait: BoolProperty(description="Without a window, return only when done", default=True, options={"HIDDEN"})

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return session.INSTALLATION not in session.tasks

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        try:
            self._plan = _plan()
        except AddonError as error:
            return session.fail(self, error)
        return context.window_manager.invoke_props_dialog(self, width=340, confirm_text="Download")

    def draw(self, context: bpy.types.Context) -> None:
        for line in describe(self._plan):
            self.layout.label(text=line)

    def execute(self, context: bpy.types.Context) -> set[str]:
        try:
            plan, installation = _plan(), locations.installation()
        except AddonError as error:
            return session.fail(self, error)
        session.shut_down()
        if bpy.app.background:
            print(*describe(plan), sep="\n")
        return session.run(self, session.INSTALLATION, _install(installation, plan))


def _install(installation: install.Installation, plan: install.Plan) -> session.Steps:
    state = yield Job(lambda progress: installation.install(plan, progress))
    return [f"{state.value} It works offline."]


def describe(plan: install.Plan) -> list[str]:
    return [
        f"This downloads up to {(plan.package_megabytes + install.CLIP_MEGABYTES) / 1000:.1f} GB, once:",
        f"    PyTorch ({plan.build} build) and other packages, {plan.package_megabytes} MB",
        f"    the CLIP text encoder, {install.CLIP_MEGABYTES} MB",
        f"It needs {plan.disk_megabytes / 1000:.1f} GB of free disk space.",
    ]


class HUMANDIFF_OT_show_log(bpy.types.Operator):
    """Read what the installer and the backend have printed"""

    bl_idname = "humandiff.show_log"
    bl_label = "Show Log"

    def execute(self, context: bpy.types.Context) -> set[str]:
        logs = [path for path in (locations.installation().log, locations.backend_log()) if path.exists()]
        logs.sort(key=lambda path: path.stat().st_mtime)
        parts = [f"==== {path} ====\n{path.read_text('utf-8', 'replace')[-_LOG_CHARACTERS:]}" for path in logs]
        text = bpy.data.texts.get(_LOG_NAME) or bpy.data.texts.new(_LOG_NAME)
        text.from_string("\n".join(parts) or "Nothing has been logged yet.")
        text.use_fake_user = False
        if not bpy.app.background:
            bpy.ops.wm.window_new()
            area = context.window_manager.windows[-1].screen.areas[0]
            area.type = "TEXT_EDITOR"
            editor = area.spaces.active
            editor.text, editor.show_word_wrap, editor.show_syntax_highlight = text, True, False
            editor.top = max(len(text.lines) - 20, 0)
        return {"FINISHED"}


CLASSES = (HUMANDIFF_OT_install_backend, HUMANDIFF_OT_show_log)
