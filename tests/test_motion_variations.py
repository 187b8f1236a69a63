"""Takes that are made from other takes."""

import pytest
import torch

from example_takes import example_takes, positions_of, take_of
from humandiff.skeleton import JOINT
from humandiff_training.evaluation.motion_measures import measure
from humandiff_training.motions.recipes import FAST, SLOW, Recipe
from humandiff_training.motions.takes import SHORTEST_TAKE, Takes

WALK, WAVE, IDLE = range(3)


def varied(source, **recipe):
    """The variation and its mirror image."""
    takes = Takes([take_of(action) for action in ("walk", "wave", "idle")], [Recipe(source, "group", 1, **recipe)])
    return takes[6], takes[7]


def travel(take):
    return positions_of(take.motion)[90, 0, :2]


@pytest.mark.parametrize("pace", [SLOW, FAST])
def test_a_retimed_walk_changes_speed_without_skating(pace):
    take, _ = varied(WALK, pace=pace)
    assert travel(take).norm() / travel(take_of("walk")).norm() == pytest.approx(pace, rel=0.04)
    assert len(take.features) >= SHORTEST_TAKE and measure(positions_of(take.motion)).skating < 0.01


def test_a_steered_walk_curves_to_the_side_that_it_names():
    left, right = varied(WALK, radius=2.0)
    assert (left.steering, right.steering) == ("left", "right")
    assert travel(left)[0] > 1 and travel(right)[0] < -1


def test_a_wave_goes_over_a_walk_and_the_other_arm_swings_on():
    joints = positions_of(varied(WALK, gesture=WAVE)[0].motion)
    walk = positions_of(take_of("walk").motion)
    assert (joints[:, JOINT["RightHand"], 2] > joints[:, JOINT["Spine1"], 2]).all()
    torch.testing.assert_close(joints[:, JOINT["LeftHand"]], walk[:, JOINT["LeftHand"]], atol=0.02, rtol=0)


def test_a_phone_is_held_to_the_ear_on_the_side_that_is_said():
    for take, side in zip(varied(WALK, gesture=IDLE, phone=True), ("Right", "Left"), strict=True):
        joints = positions_of(take.motion)
        assert side.lower() in take.gesture.description
        assert (joints[:, JOINT[f"{side}Hand"]] - joints[:, JOINT["Head"]]).norm(dim=1).max() < 0.2


def test_variations_keep_to_one_split_and_are_stored(tmp_path):
    takes = example_takes()
    takes.save(tmp_path)
    layered = [take for take in takes if take.gesture]
    assert layered and all(take.split == take.gesture.split for take in layered)
    assert [take.recipe for take in Takes.load(tmp_path)] == [take.recipe for take in takes]
