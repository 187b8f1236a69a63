"""Humans as ordinary objects: they follow the clip, and take posing, retiming, duplicating and deleting."""

import os
import subprocess
import sys
from pathlib import Path

import bpy
import numpy as np
import pytest
import scenes
from mathutils import Quaternion
from scenes import import_clip, posed

TENTH_MILLIMETRE = 1e-4
DATA = ("objects", "meshes", "armatures", "actions", "node_groups", "materials", "cameras", "scenes")


def covariances(quats, scales):
    axes = np.array([Quaternion(quat).normalized().to_matrix() for quat in quats]) * scales[:, None]
    return axes @ axes.swapaxes(1, 2)


def assert_matches(body, frame, expected, offset=(0, 0, 0)):
    means, quats, scales, rgba = posed(body, frame)
    assert np.linalg.norm(means - offset - expected["means"], axis=1).max() < TENTH_MILLIMETRE
    some = slice(None, None, 7)
    wanted = covariances(expected["quats"][some], expected["scales"][some])
    errors = np.linalg.norm(covariances(quats[some], scales[some]) - wanted, axis=(1, 2))
    assert (errors < 0.01 * np.linalg.norm(wanted, axis=(1, 2))).all()
    assert np.abs(rgba - np.column_stack([expected["colors"], expected["opacities"]])).max() < 0.003


def inventory():
    return {kind: sorted(getattr(bpy.data, kind).keys()) for kind in DATA}


@pytest.mark.parametrize(("fps", "fps_base"), [(30, 1.0), (24, 1.001)])
def test_a_rigged_human_plays_the_clip_in_real_time_from_the_cursor_and_frame(clips, reference, fps, fps_base):
    scene = bpy.context.scene
    scene.render.fps, scene.render.fps_base, scene.frame_current = fps, fps_base, 200
    body = import_clip(clips / "dancer.npz", location=(3, -2, 1))
    for index in (0, 47, 119):
        expected = reference("frame", path=clips / "dancer.npz", index=index)
        assert_matches(body, 200 + index / 30 * fps / fps_base, expected, (3, -2, 1))
        heads = [body.parent.pose.bones[name].head for name in expected["joint_names"]]
        assert np.abs(np.array(heads) - expected["joints"]).max() < TENTH_MILLIMETRE
    assert scene.frame_end >= 200 + 119 / 30 * fps / fps_base


def test_a_fitted_clips_cloth_moves_with_its_take_and_rests_in_another(clips, reference):
    before = inventory()
    body = import_clip(clips / "cloth.npz")
    for index in (1, 4):
        assert_matches(body, 1 + 8 * index, reference("frame", path=clips / "cloth.npz", index=index))
    bpy.ops.humandiff.add_take(prompt="waves", seconds=0.5)
    assert body.parent["cloth_frame"] == 0
    bpy.ops.humandiff.delete()
    assert inventory()["objects"] == before["objects"] and not bpy.data.shape_keys and not bpy.data.actions


@pytest.mark.parametrize("name", ["stored.npz", "walk_0003.ply"])
def test_stored_frames_play_and_blend(clips, reference, name):
    body = import_clip(clips / name)
    assert body.parent is None
    frames = [reference("frame", path=clips / "short.npz", index=index) for index in (0, 2, 3, 5)]
    for frame, expected in zip((-20, 17, 25, 99), frames, strict=True):  # 3 frames a second in a scene of 24
        assert_matches(body, frame, expected)
    assert np.abs(posed(body, 19)[0] - (0.75 * frames[1]["means"] + 0.25 * frames[2]["means"])).max() < TENTH_MILLIMETRE


def test_gaussians_follow_a_pose_made_by_hand(clips):
    body = import_clip(clips / "walker.npz")
    body.parent.animation_data.action = None
    before = posed(body, 1)[0]
    assert bpy.ops.humandiff.toggle_pose() == {"FINISHED"} and bpy.context.mode == "POSE"
    rest = body.parent.data.bones
    assert (rest["LeftForeArm"].tail_local - rest["LeftHand"].head_local).length < 1e-5
    assert abs(rest["Spine1"].tail_local.x) < 0.01
    bone = body.parent.pose.bones["LeftForeArm"]
    bone.rotation_quaternion @= Quaternion((1, 0, 0), 1.2)
    moved = np.linalg.norm(posed(body, 1)[0] - before, axis=1) > 0.01
    assert 200 < moved.sum() < 2500
    assert np.linalg.norm(before[moved] - bone.head, axis=1).max() < 0.55


@pytest.mark.parametrize("name", ["walker.npz", "stored.npz"])
def test_an_nla_strip_retimes_a_human(clips, name):
    body = import_clip(clips / name)
    expected = posed(body, 21)[0]
    animation = (body.parent or body).animation_data
    strip = animation.nla_tracks.new().strips.new("slow", 101, animation.action)
    strip.action_slot, strip.scale, animation.action = animation.action_slot, 2, None
    assert np.abs(posed(body, 141)[0] - expected).max() < TENTH_MILLIMETRE
    assert np.abs(posed(body, 121)[0] - expected).max() > 0.05


@pytest.mark.parametrize("name", ["walker.npz", "stored.npz"])
def test_a_duplicate_moves_and_scales_on_its_own(clips, name):
    body = import_clip(clips / name)
    expected = posed(body, 21)[0]
    bpy.ops.object.duplicate()
    root = bpy.context.active_object
    root.location, root.scale = (5, 0, 0), (2, 2, 2)
    assert np.abs(posed(scenes.body_of(root), 21)[0] - (2 * expected + (5, 0, 0))).max() < TENTH_MILLIMETRE
    bpy.ops.humandiff.delete()
    assert np.array_equal(posed(body, 21)[0], expected)


def test_applying_a_scale_keeps_the_gaussians_in_proportion(clips):
    body = import_clip(clips / "walker.npz")
    scales = posed(body, 1)[2]
    body.parent.scale = (3, 3, 3)
    bpy.ops.object.transform_apply(location=False, rotation=False)
    assert np.allclose(posed(body, 1)[2], 3 * scales, rtol=1e-3)


@pytest.mark.parametrize("name", ["walker.npz", "stored.npz"])
@pytest.mark.parametrize("button", [True, False])
def test_deleting_leaves_nothing(clips, name, button):
    bpy.data.orphans_purge(do_recursive=True)
    before = inventory()
    import_clip(clips / name).humandiff_settings.drawing = "FACING"
    if button:
        bpy.ops.humandiff.delete()
    else:
        bpy.ops.object.delete()
        bpy.data.orphans_purge(do_recursive=True)
    assert inventory() == before


def test_humans_share_their_node_groups_and_materials(clips):
    import_clip(clips / "walker.npz")
    shared = len(bpy.data.node_groups), len(bpy.data.materials)
    import_clip(clips / "dancer.npz")
    assert (len(bpy.data.node_groups), len(bpy.data.materials)) == shared


_FARM = """
import sys
import bpy, numpy, scenes
bpy.ops.wm.open_mainfile(filepath=sys.argv[1], use_scripts=False)
assert not any("humandiff" in name for name in bpy.context.preferences.addons.keys())
bpy.context.scene.frame_set(25)
bpy.context.scene.render.resolution_percentage = 100
numpy.save(sys.argv[2], scenes.render())
assert not bpy.app.autoexec_fail
"""


def test_a_saved_file_is_small_and_renders_without_the_add_on_or_scripts(clips, tmp_path):
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "empty.blend"), compress=True)
    import_clip(clips / "dancer.npz", (-0.5, 0, 0))
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "one.blend"), compress=True)
    assert (tmp_path / "one.blend").stat().st_size - (tmp_path / "empty.blend").stat().st_size < 5e6

    bpy.ops.humandiff.add_take(prompt="waves", seconds=0.7, loop=True)  # which the picture shows in its second cycle
    bpy.context.scene.frame_current = 40
    bpy.ops.humandiff.add_take(prompt="jumps", seconds=0.5, goes_on=True)
    bpy.context.scene.frame_current = 1
    scenes.make_exact(import_clip(clips / "stored.npz", (0.5, 0.5, 0)))
    scenes.configure("cycles", 96, 96, 1)
    scenes.aim((0, -5, 1), (0, 0, 1))
    bpy.context.scene.render.resolution_percentage = 30  # which the driver must notice has changed
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.context.scene.render.resolution_percentage = 100
    bpy.context.scene.frame_set(25)
    expected = scenes.render()

    environment = os.environ | {"BLENDER_USER_RESOURCES": str(tmp_path / "farm"), "HUMANDIFF_BACKEND": ""}
    command = [sys.executable, "-c", _FARM, tmp_path / "shot.blend", tmp_path / "farm.npy"]
    subprocess.run(command, cwd=Path(__file__).parent, env=environment, check=True, timeout=600)
    assert scenes.figure_psnr(np.load(tmp_path / "farm.npy") + 1e-6, expected) > 60
