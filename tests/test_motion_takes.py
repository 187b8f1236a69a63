"""Retargeting, extension, mirroring, storage and wording of takes."""

import random
import subprocess
import sys
from dataclasses import replace

import pytest
import torch

from example_takes import example_takes, positions_of, take_of
from figures import rest_joints
from humandiff.errors import HumanDiffError
from humandiff.rigged.poses import TOES, swing
from humandiff.skeleton import JOINT
from humandiff.skinning import Motion
from humandiff_training.evaluation.motion_measures import measure
from humandiff_training.motions.actions import action_table, describe, swap_sides
from humandiff_training.motions.arms import clear_arms
from humandiff_training.motions.stance import standing_poses
from humandiff_training.motions.takes import OTHER_SIDE, SHORTEST_TAKE, Takes
from humandiff_training.motions.wording import action_phrase, continuous


def first_frames(take, frames, **labels):
    return replace(
        take, captured=Motion(take.captured.rotations[:frames], take.captured.root_positions[:frames]), **labels
    )


def test_a_retargeted_figure_stands_on_the_floor_with_hanging_arms():
    positions = positions_of(take_of("idle").captured)
    torch.testing.assert_close(positions[:, TOES, 2], rest_joints()[TOES, 2].expand(120, 2), atol=0.003, rtol=0)
    arm = positions[:, JOINT["LeftForeArm"]] - positions[:, JOINT["LeftArm"]]
    assert (arm[:, 2] / arm.norm(dim=-1) < -0.94).all()


def test_the_hand_that_waves_is_the_one_that_is_named():
    take = take_of("wave")
    for each, side in ((take, "Right"), (take.mirrored(), "Left")):
        assert side.lower() in each.description
        heights = positions_of(each.motion)[..., 2]
        assert (heights[:, JOINT[f"{side}Hand"]] > heights[:, JOINT["Neck"]]).all()


def test_a_mirrored_take_is_a_reflection():
    take = take_of("walk")
    reflected = positions_of(take.captured)[:, OTHER_SIDE] * torch.tensor([-1, 1, 1])
    torch.testing.assert_close(positions_of(take.mirrored().captured), reflected)
    assert swap_sides("turns left, upright, then rightwards") == "turns right, upright, then leftwards"


def test_arms_are_moved_out_of_the_hips():
    joints, arm, hand = rest_joints(), JOINT["LeftArm"], JOINT["LeftHand"]
    poses = standing_poses(joints, 10)
    poses.rotations[:, arm : hand + 4] = swing(joints[hand] - joints[arm], torch.tensor([-0.15, 0.0, -1.0]))
    assert poses.positions(joints)[5, hand, 0] < 0.12
    assert clear_arms(poses, joints).positions(joints)[5, hand, 0] > 0.18


def test_a_short_walk_goes_on_at_its_pace_without_a_seam():
    take = first_frames(take_of("walk"), 40)
    extended, captured = positions_of(take.motion), positions_of(take.captured)
    assert len(extended) == SHORTEST_TAKE
    pace = (captured[30, 0] - captured[0, 0]).norm()
    torch.testing.assert_close(extended[-1, 0] - extended[-31, 0], torch.tensor([0, -pace, 0]), atol=0.04, rtol=0)
    assert extended.diff(n=2, dim=0).abs().max() < 1.5 * captured.diff(n=2, dim=0).abs().max()


def test_an_action_that_ends_comes_to_rest_on_both_feet():
    positions = positions_of(first_frames(take_of("walk"), 55, action="stand_up").motion)
    assert measure(positions[150:]).joint_speed < 0.005
    assert (positions[-1, TOES, 2] < rest_joints()[TOES, 2] + 0.003).all()


def test_takes_survive_saving_and_load_without_the_building_libraries(tmp_path):
    example_takes().save(tmp_path)
    for take, loaded in zip(example_takes(), Takes.load(tmp_path), strict=True):
        assert (loaded.action, loaded.description, loaded.split) == (take.action, take.description, take.split)
        torch.testing.assert_close(positions_of(loaded.captured), positions_of(take.captured), atol=0.003, rtol=0)
    script = (
        "import sys, pathlib; sys.modules.update(dict.fromkeys(['anny', 'pymotion', 'ot', 'trimesh', 'sklearn']));"
        "import humandiff_training.rigged.motion_windows as windows, humandiff_training.motions.wording;"
        "windows.Takes.load(pathlib.Path(sys.argv[1]))[0].motion"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    (tmp_path / "takes.safetensors").write_bytes(b"damaged")
    with pytest.raises(HumanDiffError, match="Build the data set again"):
        Takes.load(tmp_path)


def test_an_action_is_drawn_no_more_for_having_more_takes():
    def share_of_waves(walks):
        takes = Takes([take_of("wave"), *[take_of("walk")] * walks])
        assert sum(takes.weights()) == pytest.approx(1)
        return sum(takes.weights()[:2])

    assert share_of_waves(1) == pytest.approx(share_of_waves(9))


def test_weights_can_leave_out_lively_and_held_out_takes():
    takes = example_takes()
    drawn = [take for take, weight in zip(takes, takes.unprompted_weights("train"), strict=True) if weight > 0]
    assert {(take.action, take.split) for take in drawn} == {("idle", "train"), ("walk", "train")}


@pytest.mark.parametrize(
    ("present", "expected"),
    [
        ("runs, stops and runs on", "running, stopping and running on"),
        ("slowly walks and then sits down", "slowly walking and then sitting down"),
        ("dances salsa with steps and turns", "dancing salsa with steps and turns"),
        ("does squats", "doing squats"),
        ("lies on the floor", "lying on the floor"),
        ("punches", "punching"),
    ],
)
def test_continuous_form(present, expected):
    assert continuous(present) == expected


def test_wordings_are_many_and_true():
    rng = random.Random(0)
    phrases = {action_phrase(take_of("wave"), rng).present for _ in range(500)}
    assert len(phrases) > 15
    assert {"waves", "waves their right hand"} <= phrases
    assert not any("left" in phrase or "both" in phrase for phrase in phrases)


def test_an_unknown_action_is_worded_by_its_description():
    take = replace(take_of("wave"), action="juggle", description="A person juggles three balls.")
    phrase = action_phrase(take, random.Random(0))
    assert (take.family, phrase.present, phrase.continuous) == ("juggle", "juggles three balls", "juggling three balls")


def test_every_entry_of_the_table_gives_whole_phrases():
    rng = random.Random(0)
    for action, entry in action_table().items():
        for case in entry.get("when", {}).values():
            replace(describe(action, ""), **case)  # a misspelt field raises
        take = replace(take_of("wave"), action=action)
        for phrase in (action_phrase(take, rng) for _ in range(30)):
            assert phrase.present != phrase.continuous
            assert not set(phrase.present) & set("{}|<>")
