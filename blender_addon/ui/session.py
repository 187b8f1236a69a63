"""What is going on now: the backend, the running jobs and the last message. None of it is saved or undone."""

import atexit
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import bpy

from ..backend.client import Backend
from ..backend.job import POLL_SECONDS, Job
from ..errors import AddonError

GENERATION, INSTALLATION, MODEL_CHECK = "generation", "installation", "model check"


@dataclass(frozen=True)
class Task:
    job: Job
    finish: Callable[[bpy.types.Context, Any], list[str]]  # takes the result in Blender's thread; returns what to say


@dataclass(frozen=True)
class Notice:
    lines: tuple[str, ...] = ()
    is_error: bool = False


backend = Backend()
tasks: dict[str, Task] = {}
notice = Notice()
stores_frames: dict[str, bool] = {}  # by model, as far as the backend has told


def tell(*lines: str, is_error: bool = False) -> None:
    global notice
    notice = Notice(lines, is_error)
    _redraw()


def report(operator: bpy.types.Operator) -> set[str]:
    """End an operator with the current notice."""
    for line in notice.lines:
        operator.report({"ERROR" if notice.is_error else "INFO"}, line)
    return {"CANCELLED" if notice.is_error else "FINISHED"}


def fail(operator: bpy.types.Operator, error: AddonError) -> set[str]:
    tell(str(error), is_error=True)
    return report(operator)


def start(name: str, task: Task) -> None:
    cancel(name)
    tasks[name] = task
    tell()
    if not bpy.app.timers.is_registered(tick):
        bpy.app.timers.register(tick, persistent=True)


def wait(name: str) -> None:
    """For scripts without a window, where no timer runs."""
    try:
        tasks[name].job.wait()
    except KeyboardInterrupt:
        cancel(name)
        raise
    _finish(tasks.pop(name))


def cancel(name: str) -> Job | None:
    """Forget the task at once. Its thread then stops the work."""
    task = tasks.pop(name, None)
    if task:
        task.job.cancel()
    return task.job if task else None


def tick() -> float | None:
    for name, task in list(tasks.items()):
        if task.job.done and not (name == GENERATION and _is_user_busy()):
            _finish(tasks.pop(name))
        elif task.job.progress.changed.is_set():
            task.job.progress.changed.clear()
            _redraw()
    return POLL_SECONDS if tasks else None


def _is_user_busy() -> bool:
    """A drag, a stroke or a render must not have its scene changed under it."""
    windows = bpy.context.window_manager.windows
    operators = (operator.bl_idname for window in windows for operator in window.modal_operators)
    editing = ("TRANSFORM_", "SCULPT_", "PAINT_", "MESH_", "POSE_", "GREASE_PENCIL_", "GIZMOGROUP_")
    return bpy.app.is_job_running("RENDER") or any(name.startswith(editing) for name in operators)


def _finish(task: Task) -> None:
    if task.job.error:
        tell(task.job.error, is_error=True)
        return
    try:
        tell(*task.finish(bpy.context, task.job.result))
    except AddonError as error:
        tell(str(error), is_error=True)


def _redraw() -> None:
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            for region in area.regions:
                if (area.type, region.type) in (("VIEW_3D", "UI"), ("PREFERENCES", "WINDOW")):
                    region.tag_redraw()


def shut_down() -> None:
    jobs = [cancel(name) for name in list(tasks)]
    backend.stop()
    for job in filter(None, jobs):
        job.wait()


def register() -> None:
    atexit.register(shut_down)


def unregister() -> None:
    atexit.unregister(shut_down)
    if bpy.app.timers.is_registered(tick):
        bpy.app.timers.unregister(tick)
    shut_down()
