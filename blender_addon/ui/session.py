"""What is going on now: the backend, the running jobs and the last message. None of it is saved or undone."""

import atexit
import contextlib
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any

import bpy

from ..backend.client import Backend
from ..backend.job import POLL_SECONDS, CancelledError, Job, Progress, describe_failure
from ..errors import AddonError

GENERATION, INSTALLATION, MODEL_CHECK = "generation", "installation", "model check"


# A task runs in Blender's thread, in short steps, and returns what to say. To wait for a job it yields it, and gets
# its result. To let the interface run it yields a label and a fraction. An undo may come between two steps, so it
# keeps no objects from one to the next.
Steps = Generator[Job | tuple[str, float], Any, Any]


@dataclass
class Task:
    steps: Steps
    job: Job | None = None
    progress: Progress = field(default_factory=Progress)


class Caution(str):
    """A line of a notice that is more than information."""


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
        operator.report({"ERROR" if notice.is_error else "WARNING" if isinstance(line, Caution) else "INFO"}, line)
    return {"CANCELLED" if notice.is_error else "FINISHED"}


def fail(operator: bpy.types.Operator, error: AddonError) -> set[str]:
    tell(str(error), is_error=True)
    return report(operator)


def start(name: str, steps: Steps) -> None:
    """The first step runs at once, so that it sees the scene as the user left it."""
    cancel(name)
    tasks[name] = Task(steps)
    tell()
    _advance(name)
    if not bpy.app.timers.is_registered(tick):
        bpy.app.timers.register(tick, persistent=True)


def run(operator: bpy.types.Operator, name: str, steps: Steps) -> set[str]:
    """The whole of an operator's `execute`. Without a window no timer runs, so it waits unless told not to."""
    start(name, steps)
    try:
        while bpy.app.background and operator.wait and name in tasks:
            if job := tasks[name].job:
                job.wait()
            _advance(name)
    except KeyboardInterrupt:
        cancel(name)
        raise
    return report(operator)


def cancel(name: str, tidy: bool = False) -> Job | None:
    """Forget the task at once. Its thread then stops the work. With `tidy`, it may take back what it has added."""
    if (task := tasks.pop(name, None)) is None:
        return None
    if task.job:
        task.job.cancel()
    if tidy:
        with contextlib.suppress(CancelledError):
            task.steps.throw(CancelledError())
    return task.job


def tick() -> float | None:
    for name, task in list(tasks.items()):
        if (task.job is None or task.job.done) and not (name == GENERATION and _is_user_busy()):
            _advance(name)
        if task.progress.changed.is_set():
            task.progress.changed.clear()
            _redraw()
    return POLL_SECONDS if tasks else None


def _is_user_busy() -> bool:
    """A drag, a stroke or a render must not have its scene changed under it."""
    windows = bpy.context.window_manager.windows
    operators = (operator.bl_idname for window in windows for operator in window.modal_operators)
    editing = ("TRANSFORM_", "SCULPT_", "PAINT_", "MESH_", "CURVE_", "POSE_", "GREASE_PENCIL_", "GIZMOGROUP_")
    return bpy.app.is_job_running("RENDER") or any(name.startswith(editing) for name in operators)


def _advance(name: str) -> None:
    task, context = tasks[name], bpy.context
    try:
        if task.job and task.job.error:
            raise AddonError(task.job.error)
        # A timer has no window, which operators need.
        with context.temp_override(window=context.window or context.window_manager.windows[0]):
            step = task.steps.send(task.job.result if task.job else None)
    except StopIteration as finished:
        del tasks[name]
        tell(*finished.value)
    except Exception as error:  # whatever it is, the panel must not wait for ever
        del tasks[name]
        tell(describe_failure(error), is_error=True)
    else:
        if isinstance(step, Job):
            task.job, task.progress = step, step.progress
        else:
            task.job = None
            task.progress.report(*step)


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
