"""Takes, new looks, loops, curves and motion files, against the real backend."""

import bpy
import numpy as np
import pytest
import scenes
from scenes import joints, posed

A_JUMP = 0.08  # metres a frame²; a walk has about a third of it
BEND = [(1, 1, 0), (4, 2, 0), (5, 5, 0), (2, 7, 0)]


@pytest.fixture
def walker(clips):
    """The armature of a man who walks from frame 1 to 60."""
    bpy.context.scene.render.fps = 30
    return scenes.import_clip(clips / "walker.npz").parent


def the_rig():
    (rig,) = [obj for obj in bpy.data.objects if obj.type == "ARMATURE"]
    return rig


def reopen(tmp_path):
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    return the_rig()


def skating(track):
    """The share of frames in which a toe slides on the floor, for `scenes.joints` at 30 frames a second."""
    toes = track[:, 1:3]
    low, fast = toes[..., 2] < 0.05, np.linalg.norm(np.diff(toes[..., :2], axis=0), axis=-1) * 30 > 0.5
    return (low[1:] & low[:-1] & fast).any(axis=1).mean()


def jolts(track):
    return np.linalg.norm(np.diff(track, 2, axis=0), axis=-1).max(axis=1)


def test_a_take_is_the_backends_for_the_person_in_the_file_and_earlier_takes_stay(walker, clips, reference, tmp_path):
    first, walk = walker.animation_data.action.name, joints(walker, [1, 30, 60])
    rig = reopen(tmp_path)
    bpy.context.scene.frame_current = 45
    bpy.ops.ed.undo_push(message="Before")
    bpy.ops.humandiff.add_take(prompt="waves", seed=5, seconds=1)
    assert rig.animation_data.action.name == "waves" and rig.children[0]["humandiff"]["seeds"]["motion"] == "5"
    reference("generate", path=tmp_path / "same.npz", prompt="waves", seed=5, seconds=1, look=clips / "walker.npz")
    expected = reference("frame", path=tmp_path / "same.npz", index=20)["means"]
    assert np.abs(posed(rig.children[0], 21)[0] - expected).max() < 1e-3

    bpy.ops.ed.undo()
    assert bpy.data.actions.keys() == [first]
    bpy.ops.ed.redo()
    rig = reopen(tmp_path)
    bpy.ops.humandiff.show_take(name=first)
    assert np.abs(joints(rig, [1, 30, 60]) - walk).max() < 1e-5
    bpy.ops.humandiff.delete()
    assert not bpy.data.actions


def test_takes_go_on_from_the_current_frame_also_in_a_new_look(walker):
    walker.location, walker.rotation_euler.z = (3, 1, 0), 1.0
    walk, looked_like = joints(walker, range(1, 61)), posed(walker.children[0], 1)[3]
    bpy.context.scene.frame_current = 40
    bpy.ops.humandiff.add_take(prompt="walks", seed=3, seconds=1.5, goes_on=True)
    bpy.context.scene.frame_current = 70
    bpy.ops.humandiff.add_take(prompt="waves", seconds=1, goes_on=True)
    chain = joints(walker, range(1, 100))
    assert np.abs(chain[:39] - walk[:39]).max() < 1e-5 and np.abs(chain[39] - walk[39]).max() < 0.01
    assert jolts(chain).max() < A_JUMP

    bpy.ops.humandiff.add_take(prompt="jumps", seconds=1)
    assert np.abs(joints(walker, [1])[0, 0, :2] - (3, 1)).max() < 0.05
    bpy.ops.humandiff.new_look(prompt="a short woman in a yellow dress", detail="STANDARD")
    bpy.ops.humandiff.show_take(name="waves")
    recast = joints(walker, range(1, 100))
    assert np.abs(recast - chain)[:, 0, :2].max() < 0.01 < np.abs(recast - chain)[:, 4, 2].min()
    assert jolts(recast).max() < A_JUMP and len(bpy.data.actions) == 4
    assert abs(posed(walker.children[0], 1)[3][:, 2].mean() - looked_like[:, 2].mean()) > 0.02


def test_a_new_look_is_the_backends_and_spares_a_linked_duplicate(walker, clips, reference, tmp_path):
    body, prompt = walker.children[0], "a short woman in a green dress"
    body.humandiff_settings.lighting, before = "SCENE", posed(body, 31)[0]
    bpy.ops.object.duplicate(linked=True)
    twin = scenes.body_of(bpy.context.active_object).name
    bpy.context.view_layer.objects.active = walker
    bpy.ops.ed.undo_push(message="Before")
    bpy.ops.humandiff.new_look(prompt=prompt, seed=4, detail="STANDARD")

    reference("generate", path=tmp_path / "same.npz", prompt=prompt, seed=4, motion=clips / "walker.npz")
    assert np.abs(posed(body, 31)[0] - reference("frame", path=tmp_path / "same.npz", index=30)["means"]).max() < 1e-3
    assert body["humandiff"].to_dict() == {"prompt": prompt, "seeds": {"look": "4", "motion": "2"}, "model": "rigged"}
    assert walker.name == prompt and body.humandiff_settings.lighting == "SCENE"
    assert np.array_equal(posed(bpy.data.objects[twin], 31)[0], before)
    bpy.ops.ed.undo()
    assert prompt not in bpy.data.objects and len(bpy.data.meshes) == 1


def test_takes_and_looks_work_after_apply_transform(walker):
    def direct():
        bpy.ops.humandiff.new_look(prompt="a woman", seed=1, detail="STANDARD")
        bpy.ops.humandiff.add_take(prompt="runs", seconds=1)
        return posed(walker.children[0], 20)[0]

    walker.location, walker.rotation_euler.z, walker.scale = (2, 1, 0.5), 1.3, (1.5,) * 3
    expected = direct()
    bpy.ops.object.transform_apply()
    assert np.abs(direct() - expected).max() < 2e-3


@pytest.mark.parametrize("in_place", [False, True])
def test_a_loop_repeats_for_ever_and_adds_up_its_travel(in_place):
    bpy.context.scene.render.fps = 30
    bpy.ops.humandiff.generate(
        prompt="a man walks forward", seed=1, seconds=3, loop=True, in_place=in_place, detail="STANDARD"
    )
    rig = the_rig()
    length = round(rig.animation_data.action.frame_range[1]) - 1
    cycle, seam = joints(rig, range(1, length + 2)), joints(rig, range(20 * length - 3, 20 * length + 6))
    travel = cycle[-1, 0] - cycle[0, 0]
    assert np.abs(seam[4:] - 20 * travel - cycle[:5]).max() < 1e-3 and abs(seam[4, 0, 2] - cycle[0, 0, 2]) < 1e-3
    assert np.linalg.norm(travel) < 1e-5 if in_place else np.linalg.norm(travel) > 0.7
    assert jolts(seam).max() < 1.5 * jolts(cycle).max() and bpy.context.scene.frame_end == 250

    bpy.ops.humandiff.new_look(prompt="a short woman", detail="STANDARD")
    late = joints(rig, range(3 * length - 5, 3 * length + 21))
    bpy.ops.humandiff.add_take(prompt="waves", seconds=0.5, goes_on=True)
    assert np.abs(joints(rig, range(3 * length - 5, 3 * length + 20)) - late[:-1]).max() < 1e-4
    assert jolts(late).max() < A_JUMP


def test_a_human_and_a_later_take_follow_a_curve_without_skating(addon):
    bpy.context.scene.render.fps = 30
    curve = scenes.add_curve(BEND)
    curve.location.x, curve.data.bevel_depth = -2, 0.1
    line = addon("scene.ground").curve_points(bpy.context, curve)
    assert np.abs(line[[0, -1]] - [(-1, 1, 0), (0, 7, 0)]).max() < 1e-5 and len(bpy.data.curves) == 1

    def check():
        track = joints(the_rig(), range(1, round(the_rig().animation_data.action.frame_range[1]) + 1))
        gaps = np.linalg.norm(track[:, 0, None, :2] - line[:, :2], axis=-1)
        assert gaps.min(axis=1).max() < 0.25 and gaps[0, 0] < 0.25 and gaps[-1, -1] < 0.25
        assert skating(track) < 0.05 and track[:, 1:3, 2].min() < 0.05
        return len(track)

    bpy.ops.humandiff.generate(prompt="a man walks forward", curve="Route", detail="STANDARD")
    walking = check()
    the_rig().location.y += 2
    bpy.ops.humandiff.add_take(prompt="runs forward", curve="Route")
    assert check() < 0.8 * walking
    bpy.ops.humandiff.new_look(prompt="a short woman", detail="STANDARD")
    check()


def test_draw_curve_leaves_a_level_curve_to_draw_in(walker):
    assert bpy.ops.humandiff.draw_curve() == {"FINISHED"}
    curve = bpy.context.scene.humandiff.curve
    assert (bpy.context.edit_object, curve.data.dimensions) == (curve, "2D")
    with pytest.raises(RuntimeError, match="Route is empty"):
        bpy.ops.humandiff.generate(curve=curve.name)


def test_a_bvh_file_is_a_take(walker, clips, reference, tmp_path):
    reference("export", clip=clips / "walker.npz", path=tmp_path / "my walk.bvh")
    (tmp_path / "joints.txt").write_text("LeftArm = LeftArm\n")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    walk = joints(walker, range(1, 61))
    bpy.ops.humandiff.add_take(motion_file="//my walk.bvh", joint_map="//joints.txt")
    assert walker.animation_data.action.name == "my walk" and tuple(walker.animation_data.action.frame_range) == (1, 60)
    again = joints(walker, range(1, 61))
    reach = [np.linalg.norm(track[:, 1:] - track[:, :1], axis=-1) for track in (walk, again)]
    assert np.abs(reach[0] - reach[1]).mean() < 0.02
    assert np.linalg.norm(again[-1, 0] - again[0, 0]) == pytest.approx(
        np.linalg.norm(walk[-1, 0] - walk[0, 0]), rel=0.2
    )

    (tmp_path / "joints.txt").write_text("LeftArm = tentacle\n")
    with pytest.raises(RuntimeError, match=r"joints\.txt.*tentacle"):
        bpy.ops.humandiff.add_take(motion_file="//my walk.bvh", joint_map="//joints.txt")
    with pytest.raises(RuntimeError, match="Cannot read"):
        bpy.ops.humandiff.add_take(motion_file="//absent.bvh")
    assert len(bpy.data.actions) == 2


def test_a_sequence_gets_four_seconds_for_each_action():
    bpy.ops.humandiff.generate(
        prompt="a tall man in a long grey coat and a hat walks, then waves", seed=1, detail="STANDARD"
    )
    assert the_rig().animation_data.action.name == "…grey coat and a hat walks, then waves"
    assert tuple(the_rig().animation_data.action.frame_range) == (1, 8 * 24)


def test_a_human_that_is_gone_or_broken_is_explained(walker, session, run_timer):
    walker.data.bones["Head"].name = "Skull"
    with pytest.raises(RuntimeError, match="no bone named Head"):
        bpy.ops.humandiff.new_look()
    walker.data.bones["Skull"].name = "Head"
    bpy.ops.humandiff.add_take(prompt="waves", seconds=0.5, wait=False)
    bpy.ops.humandiff.delete()
    run_timer()
    assert "was deleted" in session.notice.lines[0] and not bpy.data.actions
