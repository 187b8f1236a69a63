"""Sequences, loops, kept halves and crowds, with the bundled model."""

import pytest
import torch

import humandiff
from humandiff.rigged.clearance import clear_arms, torso_volumes
from humandiff.rigged.poses import UP, both_sides, swing
from humandiff.skeleton import JOINT
from humandiff.skinning import Motion
from humandiff_training.evaluation.motion_measures import measure
from humandiff_training.motions.stance import standing_poses

FLOOR = torch.tensor([1.0, 1.0, 0.0])


@pytest.fixture(scope="module")
def walker(generator):
    return generator.generate("a slim woman in a red dress walks forward", seed=2)


def accelerations(positions):
    return positions.diff(n=2, dim=0).norm(dim=-1).mean(1)


def test_a_sequence_shows_its_actions_in_order_and_goes_on_from_where_it_is(generator):
    clip = generator.generate("a man walks forward, then sits down, then waves", seed=1)
    joints, (first, second) = clip.joint_positions, clip.joins
    hips = joints[:, 0]
    assert len(clip) == 360 and abs(first - 120) < 20 and abs(second - 240) < 20
    assert hips[110, 1] < -2.5 and hips[:110, 2].min() > 0.75
    assert joints[220:240, both_sides("UpLeg"), 2].mean() == pytest.approx(0.54, abs=0.03)
    assert (joints[270:, both_sides("Hand"), 2].amax(1) > joints[270:, JOINT["Neck"], 2]).float().mean() > 0.3
    assert (hips[-1] - hips[150])[:2].norm() < 1 and hips.diff(dim=0).norm(dim=1).max() < 0.08
    assert measure(joints).skating < 0.05


@pytest.mark.parametrize(("prompt", "seconds", "fps"), [("runs", 4, 24), ("dances", 3, 30), ("waves", 0.5, 60)])
def test_a_loop_in_place_has_no_seam(generator, prompt, seconds, fps):
    joints = generator.generate(f"a man {prompt}", seconds=seconds, fps=fps, loop=True, in_place=True).joint_positions
    assert len(joints) == seconds * fps and joints[:, 0, :2].norm(dim=1).max() < 0.3
    assert accelerations(torch.cat([joints[-2:], joints[:2]])).max() < 1.5 * accelerations(joints).max()


def test_a_walking_loop_goes_straight_on_with_its_feet_planted(generator):
    joints = generator.generate("a woman walks", seconds=3, loop=True).joint_positions
    travel = (2 * joints[-1, 0] - joints[-2, 0] - joints[0, 0]) * FLOOR
    twice = torch.cat([joints, joints + travel])
    assert travel[1] < -2 and accelerations(twice).max() < 1.5 * accelerations(joints).max()
    assert measure(twice).skating < 0.03


def test_in_place_keeps_the_poses(generator, walker):
    still = generator.generate(walker.prompt, seed=2, in_place=True)
    torch.testing.assert_close(still.skinning.motion.rotations, walker.skinning.motion.rotations)
    assert still.joint_positions[:, 0, :2].norm(dim=1).max() < 0.1 < 2 < walker.joint_positions[-1, 0, :2].norm()


def test_a_kept_look_gets_a_new_take(generator, walker, tmp_path):
    walker.save(tmp_path / "walker.npz")
    clip = generator.generate("a man in a blue suit waves", seed=9, seconds=2, look=tmp_path / "walker.npz")
    torch.testing.assert_close(clip.canonical.tensors(), walker.canonical.tensors(), atol=0, rtol=0)
    assert clip.seeds == {"look": 2, "motion": 9} and clip.joint_positions[-1, 0, :2].norm() < 0.3


def test_a_kept_motion_gets_a_new_person_whose_feet_stay_planted(generator, walker):
    clip = generator.generate("a tall man in a blue sweater jumps", seed=9, motion=walker)
    old, new = (each.joint_positions[:, both_sides("Foot"), 1].diff(dim=1)[:, 0] for each in (walker, clip))
    assert clip.seeds == {"look": 9, "motion": 2} and torch.corrcoef(torch.stack([old, new]))[0, 1] > 0.99
    assert clip.canonical.means[:, 2].max() > walker.canonical.means[:, 2].max() + 0.05
    assert measure(clip.joint_positions).skating < 0.03
    assert len(generator.generate("a man", motion=walker, seconds=2, fps=12, loop=True)) == 24


def test_a_take_starts_in_the_given_pose_place_and_heading(generator):
    before = generator.generate("a man walks in a circle to the left", seconds=2)
    clip = generator.generate("runs", look=before, start=before.skinning.motion, seconds=2)
    torch.testing.assert_close(clip.joint_positions[0], before.joint_positions[-1], atol=1e-4, rtol=0)
    old, new = (before.joint_positions[-1, 0] - before.joint_positions[-8, 0]), clip.joint_positions[:, 0].diff(dim=0)
    assert torch.cosine_similarity(old, new[:30].sum(0), dim=0) > 0.7
    pose = Motion(before.skinning.motion.rotations[:1], before.skinning.motion.root_positions[:1] + 3 * FLOOR)
    clip = generator.generate("waves", look=before, start=pose, seconds=1)
    torch.testing.assert_close(clip.joint_positions[0], before.joint_positions[0] + 3 * FLOOR, atol=1e-4, rtol=0)


def test_each_of_a_crowd_is_what_its_seed_gives_alone(generator):
    shares, prompt = [], "a person strolls"
    crowd = generator.generate(prompt, seed=7, seconds=5, on_progress=shares.append, loop=True, count=3)
    assert shares == sorted(set(shares)) and shares[-1] == 1
    alone = generator.generate(prompt, seed=9, seconds=5, loop=True)
    assert (crowd[2].frame(140).means - alone.frame(140).means).abs().max() < 1e-3
    assert (crowd[0].canonical.colors - crowd[1].canonical.colors).abs().mean() > 0.03


def test_hanging_arms_are_swung_out_of_a_wide_body(generator):
    heavy = generator.generate("a very heavy man in a t-shirt", seconds=0.1)
    rig = heavy.skinning.rig
    poses = standing_poses(rig.rest_joints, 3)
    for arm, outwards in zip(both_sides("Arm"), (1, -1), strict=True):  # straight down, as a slim actor holds them
        poses.rotations[:, arm : arm + 3] = (
            swing(torch.tensor([0.18 * outwards, 0, -1]), -UP) @ poses.rotations[:, arm : arm + 3]
        )
    volumes = torso_volumes(heavy.canonical, rig)
    hips = volumes[0]

    def least_distance(poses):
        """Of a wrist from the middle of the hips, where 1 is their clothed surface."""
        positions = poses.positions(rig.rest_joints)
        local = (positions[:, both_sides("Hand")] - positions[:, :1]) @ poses.rotations[:, 0] - hips.centre
        return (local / hips.radii)[..., :2].norm(dim=-1).min()

    assert least_distance(poses) < 0.97 < least_distance(clear_arms(poses, rig.rest_joints, volumes))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loop": True, "seconds": 0.2}, "too few for a loop"),
        ({"prompt": "walks, then runs, then jumps", "seconds": 1}, "too few for 3 actions"),
        ({"count": 0}, "count cannot be 0"),
        ({"count": 1000, "seconds": 600}, "Ask for fewer"),
        ({"joint_map": {"Hips": "pelvis"}}, "for a BVH file"),
        ({"look": "missing.npz"}, "Cannot read missing.npz"),
    ],
)
def test_impossible_directions_are_refused(generator, options, message):
    with pytest.raises(humandiff.HumanDiffError, match=message):
        generator.generate(**{"prompt": "a man"} | options)


def test_contradictions_are_refused(generator, walker):
    with pytest.raises(humandiff.HumanDiffError, match="lasts 4 seconds, not 5"):
        generator.generate("a man", seconds=5, motion=walker)
    with pytest.raises(humandiff.HumanDiffError, match="cannot go on from a pose"):
        generator.generate("a man", loop=True, start=walker.skinning.motion)
