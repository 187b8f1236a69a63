"""How faithfully Blender draws a human, and how long a lit crowd takes beside meshes."""

import itertools
import math
import os
from collections.abc import Iterator

import bpy
import numpy as np
import scenes
from mathutils import Vector

from benchmarks import ROOT
from benchmarks.in_blender import DANCER, MID_MOTION, add_dancer, start_scene
from benchmarks.report import timed


def measure() -> list[str]:
    return [*_fidelity(), *_crowd(), *_pictures()]


def _fidelity() -> Iterator[str]:
    with scenes.backend_reference(os.environ["HUMANDIFF_PYTHON"]) as reference:
        for engine in scenes.ENGINES:
            start_scene()
            body = add_dancer()
            means = scenes.posed(body, MID_MOTION)[0] - np.array(body.parent.location)
            error = np.linalg.norm(means - reference("frame", path=DANCER, index=MID_MOTION - 1)["means"], axis=1).max()
            scenes.aim((0.8, -3.1, 1.2), (0, 0, 0.9))
            scenes.configure(engine, 160, 256, 8, shadows=True)
            scenes.sunlight()
            brightness = scenes.brightness_against_mesh(body)
            body.humandiff_settings.lighting = "UNLIT"
            scenes.make_exact(body)
            expected = reference("render", path=DANCER, index=MID_MOTION - 1, **scenes.rasteriser_camera(body))["rgba"]
            yield (
                f"{engine}: {scenes.figure_psnr(scenes.render(), expected):.1f} dB with exact settings, "
                f"{brightness:.2f} of a mesh's brightness, positions within {1000 * error:.4f} mm"
            )


def _crowd() -> Iterator[str]:
    """Fifteen lit people on a sunlit floor: Cycles, 320 × 180, 8 samples."""
    start_scene()
    bodies = [add_dancer(1.2 * (n % 5 - 2) + 0.3 * (n // 5), 1.5 * (n // 5)) for n in range(15)]
    scenes.sunlight()
    scenes.add_plane(100)
    scenes.aim((0, -9, 2.5), (0.3, 1, 0.8))
    scenes.configure("cycles", 320, 180, 8)
    for drawing in ("SURFACE", "FACING"):
        for body in bodies:
            body.humandiff_settings.lighting, body.humandiff_settings.drawing = "SCENE", drawing
        yield (f"15 lit people, {drawing.lower()}: {timed(scenes.render).seconds:.1f} s")
    twin = scenes.mesh_twin(bodies[0])
    for body in bodies:
        body.hide_render, copy = True, twin.copy()
        copy.data, copy.location = twin.data.copy(), body.parent.location - bodies[0].parent.location
        bpy.context.collection.objects.link(copy)
    twin.hide_render = True
    yield (f"15 meshes of {len(twin.data.polygons):,} faces: {timed(scenes.render).seconds:.1f} s")


def _pictures() -> Iterator[str]:
    """A sunlit floor and a mirror, near and far, for each engine and way of drawing. Writes to dist/pictures."""
    start_scene()
    body, scene = add_dancer(), bpy.context.scene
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
        yield (scene.render.filepath)
