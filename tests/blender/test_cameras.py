"""Camera paths and the turntable."""

import bpy
import numpy as np
import pytest
import scenes
from bpy_extras.object_utils import world_to_camera_view
from mathutils import Vector


def picture_bounds(body, frame):
    scene = bpy.context.scene
    means = scenes.posed(body, frame)[0][::20]
    points = np.array([world_to_camera_view(scene, scene.camera, Vector(mean)) for mean in means])
    return points.min(axis=0), points.max(axis=0)


@pytest.mark.parametrize("size", [(1920, 1080), (600, 1200)])
@pytest.mark.parametrize("path", ["ORBIT", "FOLLOW", "DOLLY"])
def test_a_camera_path_keeps_a_walking_human_in_the_picture(clips, path, size):
    scene = bpy.context.scene
    scene.render.resolution_x, scene.render.resolution_y = size
    body = scenes.import_clip(clips / "walker.npz", (4, 2, 1))
    body.parent.rotation_euler.z, body.parent.scale = 2.0, (2, 2, 2)
    assert bpy.ops.humandiff.add_camera(path=path) == {"FINISHED"}
    assert scene.frame_current == 1 and scene.camera.parent.animation_data.action

    heights, views = [], []
    for frame in (1, 13, 25, 37, 48):
        low, high = picture_bounds(body, frame)
        assert low.min() > 0 and high[:2].max() < 1
        heights.append(high[1] - low[1])
        views.append(scene.camera.matrix_world.col[2].xy.normalized())
    assert heights[-1] > 0.5
    assert (heights[0] < 0.6 * heights[-1]) == (path == "DOLLY")
    assert views[0].dot(views[2]) == pytest.approx(-1 if path == "ORBIT" else 1, abs=0.01)
    assert views[0].dot(-body.matrix_world.col[1].xy.normalized()) > 0.8  # it starts in front


def test_the_turntable_is_a_video_and_leaves_the_scene_alone(clips, tmp_path, reference):
    scene = bpy.context.scene
    scenes.configure("cycles", 100, 50, 7)
    scene.render.fps = 3
    scenes.import_clip(clips / "short.npz")

    def state():
        blocks = [data.keys() for data in (bpy.data.objects, bpy.data.scenes, bpy.data.actions, bpy.data.cameras)]
        return blocks, scene.camera, scene.frame_end, scene.render.filepath, scene.render.resolution_x

    before = state()
    assert bpy.ops.humandiff.render_turntable(filepath=str(tmp_path / "take #1"), size=65, samples=2) == {"FINISHED"}
    assert [path.name for path in tmp_path.iterdir()] == ["take #1.mp4"] and state() == before
    video = reference("read_video", path=tmp_path / "take #1.mp4")
    assert video["frames"].shape == (6, 64, 64, 3) and video["fps"] == 3
    figure = np.abs(video["frames"] - np.median(video["frames"])).max(axis=-1) > 25
    assert figure.sum(axis=(1, 2)).min() > 60 and (figure[0] != figure[1]).sum() > 30


def test_an_unwritable_turntable_is_refused_before_rendering(clips, tmp_path):
    scenes.import_clip(clips / "short.npz")
    with pytest.raises(RuntimeError, match="Cannot write"):
        bpy.ops.humandiff.render_turntable(filepath=str(tmp_path / "absent" / "turn.mp4"))
    assert len(bpy.data.scenes) == len(bpy.data.cameras) == 1
