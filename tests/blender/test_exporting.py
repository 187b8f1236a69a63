"""Exports of the selected human, read back from the .blend and written by the real backend."""

import bpy
import numpy as np
import pytest
import scenes
from mathutils import Quaternion
from test_animation import assert_matches


@pytest.fixture
def body(clips):
    """Six frames, away from the origin."""
    bpy.context.scene.render.fps = 3
    return scenes.import_clip(clips / "short.npz", (4, 0, 0))


@pytest.mark.parametrize("name", ["short.npz", "stored.npz"])
def test_a_human_exports_as_the_clip_that_it_came_from(clips, reference, tmp_path, name):
    bpy.context.scene.render.fps = 3
    body = scenes.import_clip(clips / name)
    bpy.ops.humandiff.export(filepath=str(tmp_path / "again.npz"))
    again = reference("frame", path=tmp_path / "again.npz", index=4)
    assert (again["frames"], again["fps"]) == (6, 3)
    assert_matches(body, 5, again)


def test_a_sequence_holds_the_users_edits_and_gets_a_folder_of_its_own(body, session, tmp_path):
    rig = body.parent
    rig.pose.bones["Head"].constraints.new("DAMPED_TRACK").target = bpy.data.objects["Camera"]
    bpy.context.scene.frame_set(3)
    rig.pose.bones["LeftArm"].rotation_quaternion @= Quaternion((1, 0, 0), 1)
    rig.pose.bones["LeftArm"].keyframe_insert("rotation_quaternion")
    expected = scenes.posed(body, 3)[0]
    for _ in range(2):
        bpy.ops.humandiff.export(filepath=str(tmp_path / "my walk.ply"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["my walk", "my walk.001"]
    assert len(list((tmp_path / "my walk").iterdir())) == 6 and "my walk.001" in session.notice.lines[0]
    assert len(bpy.data.scenes) == 1 and bpy.context.scene.frame_current == 3

    bpy.context.scene.frame_set(1)
    imported = scenes.import_clip(tmp_path / "my walk" / "my walk_0000.ply", (4, 0, 0))
    assert np.abs(scenes.posed(imported, 3)[0] - expected).max() < 1e-4


@pytest.mark.parametrize("suffix", [".ply", ".splat", ".spz", ".glb"])
def test_a_still_is_the_backends_file_for_the_current_frame(body, reference, tmp_path, suffix):
    bpy.context.scene.frame_set(4)
    bpy.ops.humandiff.export(filepath=str(tmp_path / "still"), format=suffix, frames="CURRENT")
    bpy.ops.humandiff.export(filepath=str(tmp_path / "still.npz"), frames="CURRENT")
    assert_matches(body, 4, reference("frame", path=tmp_path / "still.npz", index=0), (4, 0, 0))
    reference("export", clip=tmp_path / "still.npz", path=tmp_path / f"expected{suffix}", frame=0)
    assert (tmp_path / f"still{suffix}").read_bytes() == (tmp_path / f"expected{suffix}").read_bytes()


def test_whole_clips_are_single_files(body, reference, tmp_path):
    bpy.context.scene.frame_end = 4
    for name in ("walk.bvh", "walk.usdc", "walk.mp4"):
        bpy.ops.humandiff.export(filepath=str(tmp_path / name), frames="SCENE")
    assert "Frames: 4" in (tmp_path / "walk.bvh").read_text()
    assert (tmp_path / "walk.usdc").read_bytes().startswith(b"PXR-USDC")
    assert len(reference("read_video", path=tmp_path / "walk.mp4")["frames"]) == 4


def test_a_refused_or_cancelled_export_leaves_nothing(body, session, run_timer, tmp_path):
    for name, cause in (("absent/walk.ply", "Cannot write"), ("walk.fbx", "End its name in")):
        with pytest.raises(RuntimeError, match=cause):
            bpy.ops.humandiff.export(filepath=str(tmp_path / name))
    bpy.context.scene.frame_end = 1300
    bpy.ops.humandiff.export(filepath=str(tmp_path / "walk.spz"), frames="SCENE", wait=False)
    task = session.tasks[session.GENERATION]
    assert task.progress.label == "Reading the motion"
    run_timer(lambda: task.progress.label == "Exporting")
    bpy.ops.humandiff.cancel()
    task.job.wait()
    assert not list(tmp_path.iterdir())
