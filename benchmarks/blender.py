"""Measure the Blender add-on: importing, playing, file size, fidelity, and rendering beside meshes.

    humandiff generate "a woman in a red dress with long black hair dances salsa" -o dancer.npz
    .venv-blender/bin/python benchmarks/blender.py dancer.npz [timing] [directing] [fidelity] [crowd] [pictures]

It runs in the environment that scripts/test_blender makes, and takes reference values from the one in .venv.
"""

import argparse
import itertools
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
SCRATCH = tempfile.TemporaryDirectory()
os.environ["BLENDER_USER_RESOURCES"] = SCRATCH.name  # a clean profile, which bpy reads as it is imported
sys.path.insert(0, str(ROOT / "tests" / "blender"))

import bpy  # noqa: E402
import scenes  # noqa: E402
from mathutils import Vector  # noqa: E402

MID_MOTION = 61
PACKAGE = "bl_ext.user_default.humandiff"


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def start_scene() -> None:
    scenes.reset()
    bpy.context.scene.render.fps = 30


def add_standing_at(clip: Path, x: float, y: float) -> bpy.types.Object:
    """A human in mid-motion."""
    bpy.context.scene.frame_current = 1
    body = scenes.import_clip(clip)
    body.parent.location.xy = (x, y) - scenes.posed(body, MID_MOTION)[0].mean(axis=0)[:2]
    return body


def saved_megabytes() -> float:
    path = Path(SCRATCH.name, "size.blend")
    bpy.ops.wm.save_as_mainfile(filepath=str(path), compress=True, copy=True)
    return path.stat().st_size / 1e6


def timing(clip: Path) -> None:
    """Medians of five runs, with every Gaussian of the clip made visible."""
    with np.load(clip) as archive:
        arrays = dict(archive) | {"opacities": archive["opacities"].clip(0.5)}
    full = Path(SCRATCH.name, "full.npz")
    np.savez(full, **arrays)

    def run(count: int) -> tuple[float, float, float]:
        start_scene()
        empty = saved_megabytes()
        seconds = sum(timed(partial(scenes.import_clip, full, (x, 0, 0))) for x in range(count))
        frames = [timed(partial(bpy.context.scene.frame_set, frame)) for frame in range(2, 32)]
        return seconds, 1000 * statistics.median(frames), saved_megabytes() - empty

    for count in (1, 10):
        seconds, milliseconds, megabytes = np.median([run(count) for _ in range(5)], axis=0)
        report(
            f"{count} × {len(arrays['means']):,} Gaussians, {len(arrays['rotations'])} frames: import {seconds:.2f} s, "
            f"frame change {milliseconds:.1f} ms, {megabytes:.1f} MB compressed"
        )


def directing(clip: Path) -> None:
    """Each button with a loaded backend: until it is done, and the longest that the interface waits meanwhile."""
    os.environ.setdefault("HUMANDIFF_BACKEND", f"'{ROOT / '.venv/bin/humandiff'}' serve")
    session, ops = sys.modules[PACKAGE].session, bpy.ops.humandiff

    def measure(name: str, operator: Callable[..., object], **options: object) -> None:
        start, pauses = time.perf_counter(), [timed(partial(operator, wait=False, **options))]
        while session.tasks:
            time.sleep(0.01)
            pauses.append(timed(session.tick))
        if session.notice.is_error:
            sys.exit(session.notice.lines[0])
        report(f"{name}: {time.perf_counter() - start:.2f} s, longest pause {max(pauses):.2f} s")

    ops.generate(prompt="a man walks")
    for seconds in (4, 60, 600):
        start_scene()
        measure(f"generate {seconds} s", ops.generate, prompt="a man walks", seconds=seconds)
        measure(f"new look, {seconds} s", ops.new_look, prompt="a woman")
        measure(f"export BVH, {seconds} s", ops.export, filepath=f"{SCRATCH.name}/walk.bvh")
    start_scene()
    scenes.import_clip(clip)
    measure("export PLY sequence", ops.export, filepath=f"{SCRATCH.name}/dance.ply")
    measure("add take", ops.add_take, prompt="waves", goes_on=True)
    start_scene()
    measure("crowd of 20", ops.generate_crowd, prompt="a person walks", count=20, ground=scenes.add_plane(20).name)


def fidelity(clip: Path) -> None:
    with scenes.backend_reference(os.environ.get("HUMANDIFF_PYTHON", ROOT / ".venv/bin/python")) as reference:
        for engine in scenes.ENGINES:
            start_scene()
            body = add_standing_at(clip, 0, 0)
            means = scenes.posed(body, MID_MOTION)[0] - np.array(body.parent.location)
            error = np.linalg.norm(means - reference("frame", path=clip, index=MID_MOTION - 1)["means"], axis=1).max()
            scenes.aim((0.8, -3.1, 1.2), (0, 0, 0.9))
            scenes.configure(engine, 160, 256, 8, shadows=True)
            scenes.sunlight()
            brightness = scenes.brightness_against_mesh(body)
            body.humandiff_settings.lighting = "UNLIT"
            scenes.make_exact(body)
            expected = reference("render", path=clip, index=MID_MOTION - 1, **scenes.rasteriser_camera(body))["rgba"]
            report(
                f"{engine}: {scenes.figure_psnr(scenes.render(), expected):.1f} dB with exact settings, "
                f"{brightness:.2f} of a mesh's brightness, positions within {1000 * error:.4f} mm"
            )


def crowd(clip: Path) -> None:
    """Fifteen lit people on a sunlit floor: Cycles, 320 × 180, 8 samples."""
    start_scene()
    bodies = [add_standing_at(clip, 1.2 * (n % 5 - 2) + 0.3 * (n // 5), 1.5 * (n // 5)) for n in range(15)]
    scenes.sunlight()
    scenes.add_plane(100)
    scenes.aim((0, -9, 2.5), (0.3, 1, 0.8))
    scenes.configure("cycles", 320, 180, 8)
    for drawing in ("SURFACE", "FACING"):
        for body in bodies:
            body.humandiff_settings.lighting, body.humandiff_settings.drawing = "SCENE", drawing
        report(f"15 lit people, {drawing.lower()}: {timed(scenes.render):.1f} s")
    twin = scenes.mesh_twin(bodies[0])
    for body in bodies:
        body.hide_render, copy = True, twin.copy()
        copy.data, copy.location = twin.data.copy(), body.parent.location - bodies[0].parent.location
        bpy.context.collection.objects.link(copy)
    twin.hide_render = True
    report(f"15 meshes of {len(twin.data.polygons):,} faces: {timed(scenes.render):.1f} s")


def pictures(clip: Path) -> None:
    """A sunlit floor and a mirror, near and far, for each engine and way of drawing. Writes to dist/pictures."""
    start_scene()
    body, scene = add_standing_at(clip, 0, 0), bpy.context.scene
    scenes.sunlight()
    scenes.add_plane(100, Base_Color=(0.4, 0.4, 0.38, 1))
    mirror = scenes.add_plane(2.2, (-1.1, 0.9, 1.1), (math.pi / 2, 0, 0.65), Metallic=1, Roughness=0)
    in_front = mirror.matrix_basis @ Vector((0, 0, 0.02))  # or the probe would see only the mirror's back
    bpy.ops.object.lightprobe_add(type="PLANE", location=in_front, rotation=mirror.rotation_euler, radius=1.1)
    scene.eevee.use_raytracing = True  # EEVEE's mirrors need this and the probe, with or without Gaussians
    body.humandiff_settings.lighting = "SCENE"
    for engine, drawing, distance in itertools.product(scenes.ENGINES, ("SURFACE", "FACING"), (3.4, 10)):
        scenes.configure(engine, 320, 260, 16, shadows=True)
        scene.cycles.use_denoising, body.humandiff_settings.drawing = True, drawing
        scenes.aim((0.2 * distance, -distance, 1.5), (-0.4, 0, 0.9))
        scene.render.filepath = str(ROOT / "dist" / "pictures" / f"{engine}-{drawing.lower()}-{distance:g}m.png")
        bpy.ops.render.render(write_still=True)
        report(scene.render.filepath)


def report(line: str) -> None:
    print(f"RESULT {line}", flush=True)  # marked, because Blender prints a great deal of its own


def main() -> None:
    parts = {part.__name__: part for part in (timing, directing, fidelity, crowd, pictures)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clip", type=Path, help="a 4-second rigged clip at 30 frames a second")
    parser.add_argument("parts", nargs="*", default=["timing", "directing", "fidelity", "crowd"], help=", ".join(parts))
    arguments = parser.parse_args()
    chosen = [parts[name] for name in arguments.parts]
    subprocess.run([sys.executable, ROOT / "scripts/build_addon.py", "-o", SCRATCH.name], check=True)
    (extension,) = Path(SCRATCH.name).glob("*.zip")
    bpy.ops.extensions.package_install_files(filepath=str(extension), repo="user_default", enable_on_install=True)
    report(f"Blender {bpy.app.version_string}, {os.cpu_count()} cores")
    try:
        for part in chosen:
            part(arguments.clip.resolve())
    finally:
        bpy.ops.preferences.addon_disable(module=PACKAGE)


if __name__ == "__main__":
    main()
