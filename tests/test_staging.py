"""Repeating and steering, on generated walks and runs and on loops whose cycle is known."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from figures import rest_joints
from humandiff import HumanDiffError
from humandiff.rigged.poses import TOES, Poses, rotate, yaw_matrices
from humandiff.staging import cycles, directing
from humandiff.staging.paths import Track

FPS = 30
ALONG = np.linspace(0, 1, 200)
SLALOM = np.stack([1.2 * np.sin(4 * math.pi * ALONG), -14 * ALONG, 0 * ALONG], axis=1) + np.array([3, 1, 0])
CORNERS = np.array([[0, 0, 0], [4, 0, 0], [4, 0, 0], [4, 4, 0], [0, 4, 0.0]])
HILL = np.stack([10 * ALONG, 0 * ALONG, 1 - np.cos(2 * math.pi * ALONG)], axis=1) * (1, 1, 0.5)


@pytest.fixture(scope="module")
def walk(generator):
    return generator.generate("a man walks forward", seed=1, loop=True)


@pytest.fixture(scope="module")
def run(generator):
    return generator.generate("a woman runs forward", seed=1, seconds=2, loop=True)


@pytest.fixture(scope="module")
def waving(generator):
    return generator.generate("a man waves", seed=1, loop=True, in_place=True)


def toe_speeds(clip):  # [T - 1, 2], metres a second
    return clip.joint_positions[:, TOES].diff(dim=0).norm(dim=-1) * clip.fps


def endless_walk(loop, frames):
    poses = cycles.repeated(Poses.from_motion(loop.skinning.motion), frames)
    return poses.positions(loop.skinning.rig.rest_joints)


def assert_planted_feet_stay(loop, clip):
    planted = endless_walk(loop, len(clip))[:, TOES].diff(dim=0).norm(dim=-1) * FPS < 0.1
    assert planted.sum() > 3 and toe_speeds(clip)[planted].quantile(0.98) < 0.15


def circling(frames, turn):
    """A swaying body that goes round a circle, by `turn` in each 40 frames."""
    phases = torch.arange(frames) / 40
    turns = yaw_matrices(turn * phases + 0.3)
    sway = 0.05 * (math.tau * phases + 1).sin()
    roots = rotate(turns, torch.stack([1 + sway, 0 * sway, 0.9 + sway], dim=1)) + torch.tensor([2.0, 1.0, 0.0])
    return Poses((turns @ yaw_matrices(sway))[:, None].expand(-1, len(rest_joints()), 3, 3), roots)


@pytest.mark.parametrize("turn", [0.05, -1.0, 2.6, math.pi])
def test_repeating_finds_the_travel_and_turn_of_a_cycle(turn):
    repeated, expected = cycles.repeated(circling(40, turn), 200, first=7), circling(207, turn)
    torch.testing.assert_close(repeated.root_positions, expected.root_positions[7:], atol=0.003, rtol=0)
    torch.testing.assert_close(repeated.rotations, expected.rotations[7:], atol=0.003, rtol=0)


@pytest.mark.parametrize(("turn", "count"), [(0.05, 1), (-1.0, 6), (math.pi, 2)])
def test_a_closed_cycle_ends_as_it_began(turn, count):
    cycle = cycles.closed(circling(40, turn), FPS)
    assert len(cycle.rotations) == 40 * count + 1
    torch.testing.assert_close(cycle.rotations[-1], cycle.rotations[0], atol=1e-4, rtol=0)
    moves = cycle.root_positions.diff(dim=0)
    assert (moves[-1] - moves[0]).norm() < 1.5 * moves.diff(dim=0).norm(dim=-1).max()


@pytest.mark.parametrize("gait", ["walk", "run"])
@pytest.mark.parametrize("points", [SLALOM, CORNERS, HILL], ids=["slalom", "corners", "hill"])
def test_a_loop_follows_a_path_to_its_end_with_its_feet_planted(request, gait, points):
    loop, path = request.getfixturevalue(gait), Track(points)
    clip = directing.along(loop, path, is_loop=True)
    line, turns, _ = path.at(torch.linspace(0, path.length, 1000))
    hips = clip.joint_positions[:, 0]
    gaps, nearest = torch.cdist(hips[:, :2], line[:, :2]).min(1)
    assert gaps.max() < 0.2 and (hips[[0, -1], :2] - torch.tensor(points[[0, -1], :2])).norm(dim=1).max() < 0.25
    assert (hips[:, 2] - line[nearest, 2] - loop.joint_positions[:, 0, 2].mean()).abs().max() < 0.2
    sideways = Poses.from_motion(clip.skinning.motion).rotations[:, 0, :, 0]
    assert (sideways * turns[nearest, :, 0]).sum(-1).min() > 0.75
    assert_planted_feet_stay(loop, clip)


def test_another_body_treads_in_the_same_footsteps(walk):
    climb = directing.along(walk, Track(HILL), is_loop=True)
    smaller = replace(walk.skinning.rig, rest_joints=0.92 * walk.skinning.rig.rest_joints)
    gaussians = replace(walk.canonical, means=0.92 * walk.canonical.means)
    other = replace(walk, canonical=gaussians, deformation=replace(walk.skinning, rig=smaller))
    retraced = directing.retraced(climb, other)
    assert (retraced.joint_positions - climb.joint_positions)[:, TOES, :2].norm(dim=-1).quantile(0.9) < 0.01
    assert retraced.canonical is other.canonical


def test_a_crowds_walkers_go_round_and_those_who_stand_loop(walk, waving):
    ring = np.stack([1.5 - 1.5 * np.cos(math.tau * ALONG), -1.5 * np.sin(math.tau * ALONG), 0 * ALONG], axis=1)[:-1]
    hips = directing.in_crowd(walk, ring, 900).joint_positions[:, 0, :2]
    assert len(hips) == 900 and ((hips - torch.tensor([1.5, 0])).norm(dim=1) - 1.5).abs().max() < 0.2
    assert (hips[30:] - hips[:-30]).norm(dim=1).min() > 0.3

    joints = directing.in_crowd(waving, ring, 900).joint_positions
    torch.testing.assert_close(joints[-1], joints[0], atol=1e-3, rtol=0)
    assert len(joints) == 121 and (joints[0] - waving.joint_positions[0]).norm(dim=-1).max() > 0.02


def test_what_cannot_be_walked_is_refused(walk, waving):
    with pytest.raises(HumanDiffError, match="hardly travels"):
        directing.along(waving, Track(SLALOM), is_loop=True)
    with pytest.raises(HumanDiffError, match="over 10 minutes"):
        directing.along(walk, Track(500 * SLALOM), is_loop=True)
    with pytest.raises(HumanDiffError, match="Shorten the frame range to 2,000"):
        directing.check_crowd([walk] * 100, 2001)
    for points, cause in ((CORNERS[1:3], "0 m long"), (CORNERS[:, ::-1], "steeper")):
        with pytest.raises(HumanDiffError, match=cause):
            Track(points)
