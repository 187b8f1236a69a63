"""Rendered pixels: against the backend's rasteriser, and among meshes, lamps, mirrors and glass."""

import math

import bpy
import numpy as np
import pytest
import scenes
from scenes import import_clip, render

BOTH_ENGINES = pytest.mark.parametrize("engine", scenes.ENGINES)
BOTH_DRAWINGS = pytest.mark.parametrize("drawing", ["SURFACE", "FACING"])


@pytest.fixture
def dancer(clips):
    """In the middle of her dance, standing on the origin."""
    bpy.context.scene.render.fps = 30
    bpy.context.scene.render.film_transparent = True
    body = import_clip(clips / "dancer.npz")
    body.parent.location.xy = -scenes.posed(body, 61)[0].mean(axis=0)[:2]
    scenes.aim((0, -3.2, 0.9), (0, 0, 0.9))
    return body


@pytest.fixture
def psnr(dancer, clips, reference):
    def measure():
        picture = render()
        camera = scenes.rasteriser_camera(dancer)
        expected = reference("render", path=clips / "dancer.npz", index=bpy.context.scene.frame_current - 1, **camera)
        return scenes.figure_psnr(picture, expected["rgba"])

    return measure


@BOTH_ENGINES
def test_exact_settings_match_the_rasteriser_from_any_camera(dancer, psnr, engine):
    scene = bpy.context.scene
    scenes.configure(engine, 224, 192, 1)
    scenes.make_exact(dancer)
    assert psnr() > 45

    # A portrait frame at half size, of a turned and scaled human, from a moving and shifted camera that a marker picks.
    scene.render.resolution_x, scene.render.resolution_y, scene.render.resolution_percentage = 240, 400, 50
    dancer.parent.scale, dancer.parent.rotation_euler = (1.5,) * 3, (0.1, 0, 0.7)
    second = bpy.data.objects.new("Second", bpy.data.cameras.new("Second"))
    scene.collection.objects.link(second)
    second.data.lens, second.data.shift_x = 35, 0.05
    scenes.aim((3, 2.5, 2.5), dancer.parent.matrix_basis @ dancer.parent.pose.bones["Hips"].head, second)
    for frame, rise in ((1, -0.3), (100, 0.5)):
        second.location.z += rise
        second.keyframe_insert("location", frame=frame)
    scene.timeline_markers.new("first", frame=1).camera = scene.camera
    scene.timeline_markers.new("second", frame=64).camera = second
    scene.frame_set(66)
    assert scene.camera == second
    assert psnr() > 45


@BOTH_ENGINES
def test_an_orthographic_camera_matches_a_distant_pinhole(dancer, psnr, engine):
    scenes.configure(engine, 128, 192, 1)
    scenes.make_exact(dancer)
    dancer.parent.scale = (0.8,) * 3
    bpy.context.scene.camera.data.type, bpy.context.scene.camera.data.ortho_scale = "ORTHO", 2.2
    assert psnr() > 40


@BOTH_ENGINES
def test_the_default_drawing_shows_the_same_person_from_every_side(dancer, clips, reference, engine):
    scenes.configure(engine, 128, 192, 8)  # in larger pixels the rasteriser's blur shows only the nearest Gaussians
    for eye in ((0, -3.2, 1), (2.6, 1.5, 2.2)):
        scenes.aim(eye, (0, 0, 0.9))
        picture = render()
        expected = reference("render", path=clips / "dancer.npz", index=60, **scenes.rasteriser_camera(dancer))["rgba"]
        solid = picture[..., 3] > 0.9
        assert solid.sum() > 0.4 * (expected[..., 3] > 0.5).sum() and (expected[solid, 3] > 0.5).mean() > 0.99
        encoded = 1.055 * picture[solid, :3] ** (1 / 2.4) - 0.055
        assert np.abs(encoded - expected[solid, :3]).mean() < 0.07


def test_importing_raises_only_what_gaussians_need_and_says_so(clips, session):
    scene = bpy.context.scene
    scene.cycles.transparent_max_bounces = 1000
    look = scene.view_settings.view_transform, scene.render.engine, scene.cycles.samples
    import_clip(clips / "short.npz")
    assert (scene.cycles.transparent_max_bounces, scene.cycles.min_transparent_bounces) == (1000, 256)
    assert (scene.view_settings.view_transform, scene.render.engine, scene.cycles.samples) == look
    assert "transparent bounces" in session.notice.lines[0]


def test_appending_a_human_raises_the_bounces(clips, tmp_path, session):
    name = import_clip(clips / "short.npz").name
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "library.blend"))
    scenes.reset()
    bpy.ops.wm.append(directory=str(tmp_path / "library.blend" / "Object"), filename="Light")
    assert bpy.context.scene.cycles.transparent_max_bounces == 8
    bpy.ops.wm.append(directory=str(tmp_path / "library.blend" / "Object"), filename=name)
    assert bpy.context.scene.cycles.transparent_max_bounces >= 256
    assert "transparent bounces" in session.notice.lines[0]


@pytest.mark.parametrize("name", ["short.npz", "stored.npz"])
def test_solid_mode_has_colours_to_show(clips, name):
    body = import_clip(clips / name)
    mesh = body.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    assert len(mesh.polygons) > 5000 and mesh.color_attributes.active_color.name == "rgba"
    (viewport,) = [area for area in bpy.context.window_manager.windows[0].screen.areas if area.type == "VIEW_3D"]
    assert viewport.spaces.active.shading.color_type == "VERTEX"


@BOTH_ENGINES
@BOTH_DRAWINGS
def test_a_mesh_hides_what_is_behind_it_and_no_more(dancer, engine, drawing):
    dancer.humandiff_settings.drawing = drawing
    scenes.configure(engine, 48, 72, 4)
    alone = render()
    black = {"Base_Color": (0, 0, 0, 1), "Specular_IOR_Level": 0}
    bpy.data.objects.remove(bpy.data.objects["Light"])
    scenes.add_plane(4, (0, 1, 1), (math.pi / 2, 0, 0), **black)
    scenes.add_plane(4, (0, -1, -1.1), (math.pi / 2, 0, 0), **black)  # up to the camera's height
    picture = render()
    assert alone[38:, :, :3].sum() > 5 and picture[38:, :, :3].max() < 0.005
    assert picture[:34, :, :3].sum() == pytest.approx(alone[:34, :, :3].sum(), rel=0.08)


@BOTH_ENGINES
def test_humans_hide_each_other(dancer, clips, engine):
    scenes.configure(engine, 48, 72, 8)
    alone = render()
    walker = import_clip(clips / "walker.npz")
    walker.parent.location.xy = (0, 1) - scenes.posed(walker, 61)[0].mean(axis=0)[:2]
    both, solid = render(), alone[..., 3] > 0.99
    assert both[..., 3].sum() > 1.02 * alone[..., 3].sum()
    assert np.abs(both - alone)[solid].mean() < 0.02


@BOTH_DRAWINGS
def test_a_human_is_solid_in_a_mirror_and_behind_glass(dancer, drawing):
    """Against a white sky, the blue that is missing shows how much of the sky the dancer hides."""
    dancer.humandiff_settings.drawing = drawing
    scene = bpy.context.scene
    scene.render.film_transparent = False
    scene.world.node_tree.nodes["Background"].inputs["Color"].default_value = (1, 1, 1, 1)
    bpy.data.objects.remove(bpy.data.objects["Light"])
    scenes.configure("cycles", 64, 96, 4)

    def hidden():
        return (1 - render()[..., 2]).sum()

    dancer.humandiff_settings.drawing = "SURFACE"
    direct = hidden()
    dancer.humandiff_settings.drawing = drawing
    clear = {"Base_Color": (1, 1, 1, 1), "Roughness": 0}
    glass = scenes.add_plane(3, (0, -2, 0.9), (math.pi / 2, 0, 0), Transmission_Weight=1, IOR=1.01, **clear)
    assert hidden() == pytest.approx(direct, rel=0.08)
    bpy.data.objects.remove(glass)
    scenes.add_plane(1.6, (0, -2.2, 0.9), (math.pi / 2, 0, -math.pi / 4), Metallic=1, **clear)
    scenes.aim((1, -2.2, 0.9), (0, -2.2, 0.9))
    assert hidden() == pytest.approx(direct, rel=0.08)


@pytest.mark.parametrize(("engine", "drawing"), [("cycles", "SURFACE"), ("cycles", "FACING"), ("eevee", "SURFACE")])
def test_a_sun_from_the_side_casts_a_whole_shadow(dancer, engine, drawing):
    scenes.configure(engine, 48, 64, 4)
    scenes.aim((30, 0, 0.9), (0, 0, 0.9)).data.type = "ORTHO"
    bpy.context.scene.camera.data.ortho_scale = 2.2
    silhouette = render()[..., 3].sum()

    dancer.humandiff_settings.drawing = drawing
    scenes.sunlight((0, math.pi / 2, 0))
    bpy.context.scene.world, bpy.context.scene.eevee.use_shadows = None, True
    scenes.add_plane(8, (-2, 0, 1), (0, math.pi / 2, 0), Specular_IOR_Level=0)
    scenes.aim((-1, -1, 0.9), (-2, 0, 0.9))  # between her and the wall, which it sees at 45°
    wall = render()[..., 1]
    assert (1 - wall / np.median(wall)).sum() * math.sqrt(2) == pytest.approx(silhouette, rel=0.15)


@BOTH_ENGINES
def test_a_lit_human_is_as_bright_as_a_mesh(dancer, engine):
    scenes.configure(engine, 96, 144, 4, shadows=True)
    scenes.sunlight()
    assert scenes.brightness_against_mesh(dancer) == pytest.approx(1, abs=0.15)


def test_only_scene_lighting_needs_lamps(dancer):
    scenes.configure("cycles", 32, 48, 2)
    bpy.data.objects.remove(bpy.data.objects["Light"])
    bpy.context.scene.world = None
    assert render()[..., :3].max() > 0.2
    dancer.humandiff_settings.lighting = "SCENE"
    assert render()[..., :3].max() == 0


@pytest.mark.skipif(bpy.app.version < (5, 3), reason="native splats came with Blender 5.3")
@BOTH_ENGINES
def test_native_splats_look_like_the_quads(dancer, engine):
    scenes.configure(engine, 64, 96, 16)
    quads = render()
    dancer.humandiff_settings.drawing = "NATIVE"
    splats = render()
    assert splats.sum(axis=(0, 1)) == pytest.approx(quads.sum(axis=(0, 1)), rel=0.2)
    assert np.abs(splats - quads).mean() < 0.02
