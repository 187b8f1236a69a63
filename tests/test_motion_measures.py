"""The motion measures and the action judge, on motions whose faults are known."""

import pytest
import torch

from example_takes import example_takes, positions_of, take_of
from humandiff.rigged.poses import rotate, yaw_matrices
from humandiff_training.evaluation.action_judge import ActionJudge
from humandiff_training.evaluation.motion_measures import compare


def report(positions):
    return compare([positions], ["walk"], example_takes())


def test_a_real_walk_passes():
    result = report(positions_of(take_of("walk").motion))
    assert result.skating < 0.03
    assert result.keeps_going == 1
    for ratio in (result.jerk_ratio, result.floor_contact_ratio, result.joint_speed_ratio):
        assert ratio == pytest.approx(1, abs=0.25)


def test_each_fault_shows_in_its_measure():
    walk = positions_of(take_of("walk").motion)[:120]
    gliding = walk + torch.arange(120)[:, None, None] * torch.tensor([0.02, 0, 0])
    assert report(gliding).skating > 0.9
    hovering = report(gliding + torch.tensor([0, 0, 0.06]))
    assert (hovering.skating, hovering.floor_contact_ratio) == (0, 0)
    assert report(walk + 0.003 * torch.randn(walk.shape, generator=torch.Generator().manual_seed(0))).jerk_ratio > 2
    frozen = report(walk[torch.arange(120).clamp_max(50)])
    assert frozen.keeps_going == 0
    assert frozen.joint_speed_ratio < 0.5


def test_the_judge_knows_actions_at_any_size_place_and_length():
    judge = ActionJudge(example_takes())
    accuracy = judge.accuracy()
    assert (accuracy.takes, accuracy.overall) == (3, 1)
    for action in ("walk", "wave", "idle"):
        positions = 0.85 * rotate(yaw_matrices(torch.tensor(2.0)), positions_of(take_of(action).motion))
        positions += torch.tensor([5.0, -3.0, 0.0])
        assert [judge.family(positions[:frames]) for frames in (30, 300)] == [action, action]
