"""Crowds: where people are put, and that they keep moving."""

import bpy
import numpy as np
import pytest
import scenes


def rigs():
    return [obj for obj in bpy.data.objects if obj.type == "ARMATURE"]


def in_world(place):
    cos, sin = np.cos(place.heading), np.sin(place.heading)
    return place.circuit @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) + place.location


def test_walkers_stay_on_a_sloping_floor_for_the_whole_range_as_one_undo_step():
    scene = bpy.context.scene
    scene.frame_start, scene.frame_end = 11, 400
    floor = scenes.add_plane(1, (10, 0, 2), (0.1, 0, 0))
    floor.scale = (7, 5, 1)
    bpy.ops.ed.undo_push(message="Before")
    bpy.ops.humandiff.generate_crowd(prompt="a person walks forward", seed=5, seconds=2, count=3, ground=floor.name)

    assert [rig.children[0]["humandiff"]["seeds"]["look"] for rig in rigs()] == ["5", "6", "7"]
    assert {rig.users_collection[0].name for rig in rigs()} == {"Crowd: a person walks forward"}
    assert len({rig.data.bones["Head"].head_local.z for rig in rigs()}) == 3 and scene.frame_end == 400
    for rig in rigs():
        x, y, z = scenes.joints(rig, range(11, 401, 3)).T
        assert np.abs(x - 10).max() < 3.6 and np.abs(y).max() < 2.6
        assert np.abs(np.median((z - 2 - np.tan(0.1) * y)[1:3].min(axis=0))) < 0.06
        assert np.hypot(np.diff(x[0]), np.diff(y[0]))[:128].reshape(8, 16).sum(axis=1).min() > 0.2
    for obj in (*bpy.context.selected_objects, floor):  # as an Alt-click does
        obj.humandiff_settings.lighting = "SCENE"
    assert {rig.children[0].humandiff_settings.lighting for rig in rigs()} == {"SCENE"}
    bpy.ops.ed.undo()
    assert not rigs() and len(bpy.data.collections) == 1


def test_those_who_stay_line_a_curve_and_loop_out_of_step():
    scenes.add_curve([(0, 0, 1), (6, 0, 1)])
    bpy.ops.humandiff.generate_crowd(prompt="a person walks", seconds=2, in_place=True, count=3, ground="Route")
    tracks = np.array([scenes.joints(rig, range(5000, 5048)) for rig in rigs()])
    assert np.abs(tracks[:, :, 0, 1]).max() < 1.2 and np.diff(np.sort(tracks[:, 0, 0, 0])).min() > 0.5
    lifts = tracks[:, :, 1, 2] - 1
    assert np.ptp(lifts, axis=1).min() > 0.02 and lifts.min(axis=1).max() < 0.06
    assert np.corrcoef(lifts).min() < 0.5


def test_a_crowd_arrives_one_at_a_time_and_cancelling_takes_it_back(run_timer):
    bpy.ops.humandiff.generate_crowd(prompt="a person waves", seconds=1, count=2, wait=False)
    run_timer(rigs)
    assert len(rigs()) == 1
    bpy.ops.humandiff.cancel()
    assert not rigs() and not bpy.data.actions and not bpy.data.meshes and len(bpy.data.collections) == 1


def test_circuits_keep_to_a_floor_with_a_hole_and_to_a_narrow_one(addon):
    ground = addon("scene.ground")
    bpy.ops.mesh.primitive_torus_add(major_radius=6, minor_radius=2, major_segments=64)
    bpy.context.object.scale.z = 0.01
    bpy.context.view_layer.update()
    places = ground.over_floor(ground.Floor.of(bpy.context, bpy.context.object), 20, 0)
    radii = np.concatenate([np.hypot(*in_world(place).T[:2]) for place in places])
    starts = np.array([place.location for place in places])
    assert radii.min() > 4.1 and radii.max() < 8
    assert np.sort(np.linalg.norm(starts - starts[:, None], axis=-1))[:, 1].min() >= 0.7

    pavement = scenes.add_plane(1)
    pavement.scale = (20, 1.6, 1)
    bpy.context.view_layer.update()
    places = ground.over_floor(ground.Floor.of(bpy.context, pavement), 6, 0)
    assert max(np.abs(in_world(place)[:, 1]).max() for place in places) < 0.8
    assert np.median([np.ptp(in_world(place)[:, 0]) for place in places]) > 4


def test_circuits_go_both_ways_round_a_closed_curve_that_lies_on_a_slope(addon):
    ground, ring = addon("scene.ground"), scenes.add_curve([(5, 0, 3), (0, 5, 3), (-5, 0, 3), (0, -5, 3)], closed=True)
    ring.modifiers.new("Lay", "SHRINKWRAP").target = scenes.add_plane(30, rotation=(0.2, 0, 0))
    circuits = [in_world(place) for place in ground.along_curve(ground.curve_points(bpy.context, ring), 4, 0)]
    for way, circuit in zip((1, -1, 1, -1), circuits, strict=True):
        x, y, z = circuit.T
        assert np.abs(z - np.tan(0.2) * y).max() < 0.2
        assert np.ptp(angles := np.unwrap(np.arctan2(y, x))) > 6 and (way * np.diff(angles) > 0).all()


def test_ground_without_room_is_refused():
    scenes.add_plane(2)
    scenes.add_curve([(0, 0, 0), (1, 0, 0)])
    for name, cause in (("Plane", "floor has room for only"), ("Route", "room for 2"), ("Light", "no mesh or curve")):
        with pytest.raises(RuntimeError, match=cause):
            bpy.ops.humandiff.generate_crowd(count=30, ground=name)
    assert len(bpy.data.collections) == 1
