"""How long the extension's buttons take, how long they hold up the interface, and how quickly its humans play."""

import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import bpy
import numpy as np
import scenes

from benchmarks.in_blender import DANCER, MID_MOTION, PACKAGE, add_dancer, start_scene
from benchmarks.report import Report, Timing, duration, timed
from benchmarks.subjects import CROWD_PROMPT, PROMPTS

_ENGINES = {"Cycles": "cycles", "EEVEE": "eevee"}


def measure() -> tuple[Report, int, dict[str, Any], dict[str, Timing]]:
    """Also the frame, the camera and the times of each engine's picture, which is left in ENGINE.npy."""
    report = Report(
        "Blender",
        f"In `bpy` {bpy.app.version_string} with no window or GPU, and a warm backend. A button is timed until the"
        "\nnext frame is evaluated. A pause is a step in Blender's own thread. Memory leaves out the backend's.",
    )
    _playing(report)
    _buttons(report)
    return report, MID_MOTION - 1, *_engines()


def _buttons(report: Report) -> None:
    session, ops, scene = sys.modules[PACKAGE].session, bpy.ops.humandiff, lambda: bpy.context.scene

    def click(job: str, operator: Callable[..., object], *requests: dict[str, Any]) -> Timing:
        pauses, waiting = [], iter(requests)

        def pause(step: Callable[[], Any]) -> Any:
            start, result = time.perf_counter(), step()
            pauses.append(time.perf_counter() - start)
            return result

        def press() -> None:
            pause(partial(operator, wait=False, **next(waiting)))
            while (interval := pause(session.tick)) is not None:  # as Blender's timer would
                time.sleep(interval)
            if session.notice.is_error:
                raise RuntimeError(session.notice.lines[0])
            scene().frame_set(scene().frame_current + 1)

        return report.add(job, timed(press, len(requests)), f"longest pause {duration(max(pauses))}")

    generate, new_look, crowd = (
        partial(op, detail="STANDARD") for op in (ops.generate, ops.new_look, ops.generate_crowd)
    )
    generate(prompt="walks", loop=True)
    start_scene()
    usual = click("Generate, 4 s", generate, *({"prompt": prompt, "seconds": 4} for prompt in PROMPTS[:5]))
    report.at_most("Click to playing figure in Blender", usual.seconds, 1, "s")
    start_scene()
    generate(prompt="walks", detail="HIGH")  # loads the refiner
    start_scene()
    click("Generate, 4 s at high detail", generate, {"prompt": PROMPTS[6], "seconds": 4, "detail": "HIGH"})
    report.add("A frame change with that one", _frame_change(20))
    bpy.context.active_object.children[0].modifiers["Preview"].show_viewport = False
    report.add("The same without Light Viewport", _frame_change(10))
    start_scene()
    click("Generate, 1 s", generate, {"prompt": PROMPTS[5], "seconds": 1})
    start_scene()
    route = scenes.add_curve([(0, 0, 0), (4, 3, 0), (8, -3, 0), (12, 0, 0)]).name
    click("Generate along a curve of 17 m", generate, {"prompt": CROWD_PROMPT, "curve": route})
    start_scene()
    scenes.import_clip(DANCER)
    click("Export 4 s as PLY files", ops.export, {"filepath": str(Path("dance.ply").resolve())})
    click("New Look, 4 s", new_look, {"prompt": "a woman"})
    click("Add Take, 4 s", ops.add_take, {"prompt": "waves", "goes_on": True})

    lengths, crowds = [], []
    for length, seconds in (("1 minute", 60), ("10 minutes", 600)):
        start_scene()
        lengths.append(click(f"Generate, {length}", generate, {"prompt": CROWD_PROMPT, "seconds": seconds}))
    report.ten_times("1 to 10 minutes", *lengths)
    click("New Look, 10 minutes", new_look, {"prompt": "a woman"})
    click("Export 10 minutes as BVH", ops.export, {"filepath": str(Path("walk.bvh").resolve())})
    for people in (5, 50):
        start_scene()
        request = {"prompt": CROWD_PROMPT, "count": people, "ground": scenes.add_plane(30).name}
        crowds.append(click(f"Generate Crowd, {people} people for 250 frames", crowd, request))
        report.add(f"A frame change with those {people}", _frame_change(5))
    report.ten_times("5 to 50 people", *crowds)


def _playing(report: Report) -> None:
    start_scene()
    empty = _saved_megabytes()
    importing = timed(partial(scenes.import_clip, DANCER))
    report.add("Importing a 4 s clip", importing, f"adds {_saved_megabytes() - empty:.1f} MB to a compressed file")
    report.add("A frame change with that one", _frame_change(30))


def _frame_change(repeats: int) -> Timing:
    frames = count(5)
    return timed(lambda: bpy.context.scene.frame_set(next(frames)), repeats)


def _saved_megabytes() -> float:
    path = Path("size.blend").resolve()
    bpy.ops.wm.save_as_mainfile(filepath=str(path), compress=True, copy=True)
    return path.stat().st_size / 1e6


def _engines() -> tuple[dict[str, Any], dict[str, Timing]]:
    """With shaders compiled, data kept between renders, and no file written."""
    timings = {}
    for name, engine in _ENGINES.items():
        start_scene()
        body = add_dancer()
        scenes.aim((0.6, -2.9, 1.1), (0, 0, 0.85))
        scenes.configure(engine, 512, 512, 1)
        body.humandiff_settings.lighting = "UNLIT"
        scenes.make_exact(body)
        bpy.context.scene.render.use_persistent_data = True
        np.save(f"{name}.npy", scenes.render())
        timings[name] = timed(bpy.ops.render.render)
    return scenes.rasteriser_camera(body), timings
