"""The evaluation's measures on clips whose faults are known, and its report."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

from example_takes import example_takes, positions_of, take_of
from humandiff import HumanDiffError
from humandiff.rigged.poses import Poses, rotate, swing, yaw_matrices
from humandiff.skeleton import JOINT
from humandiff.skinning import Motion
from humandiff_training.dataset import Dataset
from humandiff_training.evaluation import adherence, joins, judge, look_judge, pictures, report, variety, video_metrics
from humandiff_training.evaluation.action_judge import ActionJudge
from humandiff_training.evaluation.cache import Cache
from humandiff_training.evaluation.command import PARTS, evaluate
from humandiff_training.evaluation.contact_measures import floor_faults, hands_in_torso
from humandiff_training.evaluation.distances import distance, mirrored_poses, pose_trait
from humandiff_training.evaluation.goals import goals
from humandiff_training.evaluation.manner import ground_speed, manner
from humandiff_training.evaluation.prompts import Prompt, PromptSet
from humandiff_training.evaluation.results import Result
from humandiff_training.evaluation.surface_measures import strays, visible_tracks
from humandiff_training.evaluation.templates import template_prompts


@pytest.fixture(scope="module")
def dataset(tiny_dataset):
    return Dataset(tiny_dataset)


@pytest.fixture(scope="module")
def walker(dataset):
    clip = dataset.clip(
        next(i for i, entry in enumerate(dataset.entries) if dataset.takes[entry.take].action == "walk")
    )
    return moved(clip, Motion(clip.skinning.motion.rotations[:40], clip.skinning.motion.root_positions[:40]))


def moved(clip, motion):
    return replace(clip, deformation=replace(clip.skinning, motion=motion))


def example(action, frames=120):
    return positions_of(take_of(action).motion)[:frames]


def test_manner_tells_sides_directions_and_paces():
    walk, wave = example("walk"), take_of("wave")
    assert [manner(positions_of(take.motion))["hand"] for take in (wave, wave.mirrored())] == ["right", "left"]
    assert [manner(each)["direction"] for each in (walk, walk.flip(0), example("idle"))] == [
        "forward",
        "backward",
        "none",
    ]
    curved = next(take for take in example_takes() if take.steering == "left")
    turns = [manner(positions_of(take.motion)[:120])["turn"] for take in (curved, curved.mirrored(), take_of("walk"))]
    assert turns == ["left", "right", "none"]
    assert positions_of(curved.motion)[60, 0, 0] > 0.2  # a figure's left is +X
    usual = ground_speed(walk)
    clips = (walk[::2], 0.9 * walk, walk.repeat_interleave(2, 0), example("idle"))
    assert [manner(each, usual)["pace"] for each in clips] == ["fast", "usual", "slow", "none"]


def test_fast_tracks_and_strays_match_their_slow_twins(walker):
    noise = torch.randn(walker.canonical.means.shape, generator=torch.Generator().manual_seed(0))
    noise[torch.arange(len(noise)) % 20 > 0] = 0
    motion = walker.skinning.motion
    clip = replace(walker, canonical=replace(walker.canonical, means=walker.canonical.means + 0.05 * noise))
    clip = moved(clip, Motion(motion.rotations[::14], motion.root_positions[::14]))
    frames = torch.stack([clip.frame(index).means[clip.canonical.opacities > 0.3] for index in range(len(clip))])
    assert torch.allclose(visible_tracks(clip), frames, atol=1e-5)
    rippling = replace(clip, deformation=replace(clip.skinning, offsets=torch.full((3, len(noise), 3), 0.01)))
    assert (visible_tracks(rippling) - frames).norm(dim=-1).median() == pytest.approx(0.0173, abs=1e-3)
    slow = max(np.mean(KDTree(means).query(means, 6)[0][:, -1] > 0.04) for means in frames.numpy())
    assert slow > 0.005 and strays(clip) == pytest.approx(slow, abs=2e-4)


def test_sinking_floating_and_buried_hands_show(walker):
    def raised(heights):
        motion = walker.skinning.motion
        return floor_faults(
            moved(walker, replace(motion, root_positions=motion.root_positions + heights * torch.eye(3)[2]))
        )

    assert (raised(0)["penetration"], raised(0)["floating"], hands_in_torso(walker)) == (0, 0, 0)
    assert raised(-0.06)["penetration"] == 1 and raised(-0.06)["depth"] == pytest.approx(0.06, abs=0.02)
    assert raised(0.06)["floating"] == 1
    assert raised(0.3 * (torch.arange(40)[:, None] < 15))["floating"] == 0  # a jump

    joints, rotations = walker.skinning.rig.rest_joints, torch.eye(3).repeat(2, 31, 1, 1)
    shoulder, elbow, wrist, tip = (JOINT[f"Left{name}"] for name in ("Arm", "ForeArm", "Hand", "HandIndex1"))
    rotations[0, shoulder] = swing(joints[elbow] - joints[shoulder], torch.tensor([0.5, 0.0, -1.0]))
    rotations[0, elbow : tip + 2] = swing(joints[wrist] - joints[elbow], torch.tensor([-1.0, 0.0, 0.0]))
    assert hands_in_torso(moved(walker, Poses(rotations, joints[:1].repeat(2, 1)).to_motion())) == 0.5


def test_order_is_judged_and_a_cut_jolts():
    actions, walk, wave = ActionJudge(example_takes()), example("walk"), example("wave")
    cut = torch.cat([walk, wave + (walk[-1, 0] - wave[0, 0]) * torch.tensor([1.0, 1.0, 0.0])])
    assert joins.parts_seen(actions, cut, [120], ["wave", "walk"]) == ["walk", "wave"]
    assert joins.parts_seen(actions, cut, [], ["walk", "wave"]) == ["walk", "wave"]
    assert all(row["ratio"] > 2 for row in joins.jolt_summary([joins.jolts(cut, [120])]).values())
    assert all(row["ratio"] == 0 for row in joins.jolt_summary([joins.jolts(cut, [60])]).values())
    assert actions.family(walk.flip(0)) == "walk_backward"
    waving_walk = next(take for take in example_takes() if take.gesture and take.gesture.action == "wave")
    assert actions.see(positions_of(waving_walk.motion)[:120]) == ("walk", "wave")


@pytest.mark.parametrize(
    ("shown", "asked", "is_right"),
    [
        ([("walk", "none"), ("sit", "none"), ("sit", "wave")], ["walk", "sit_down", "wave"], True),
        ([("sit_down", "none"), ("idle", "none")], ["sit_down", "stand_up"], True),
        ([("sit", "none"), ("idle", "none")], ["sit_down", "stand_up"], False),
        ([("walk", "wave"), ("walk", "wave")], ["walk", "wave"], False),
        ([("walk", "none"), ("idle", "none")], ["walk", "stand_up"], False),
    ],
)
def test_a_change_of_posture_counts_only_where_it_must_have_happened(shown, asked, is_right):
    parts = iter(shown)
    scripted = SimpleNamespace(see=lambda _: next(parts))
    assert (joins.parts_seen(scripted, torch.zeros(120, 31, 3), [], asked) == asked) == is_right


def test_a_seam_is_crossed_as_the_motion_would_go_on():
    circling = rotate(yaw_matrices(torch.arange(150) * 0.02)[:, None], example("wave", 1) + torch.tensor([2.0, 0, 0]))
    across, seam = joins.across_seam(circling[:100])
    assert seam == 50 and torch.allclose(across, circling[50:], atol=1e-3)
    across, seam = joins.across_seam(example("walk", 100))  # three and a third strides
    assert joins.jolt_summary([joins.jolts(across, [seam])])["narrow"]["ratio"] > 2


def test_pose_distance_ignores_place_size_and_phase():
    wave, take = example("wave", 200), take_of("wave")
    elsewhere = 0.9 * rotate(yaw_matrices(torch.tensor(1.0)), wave[14:134]) + torch.tensor([3.0, 1.0, 0.0])
    assert distance(pose_trait(elsewhere), pose_trait(wave)) < 1
    other_hand = pose_trait(positions_of(take.mirrored().motion))
    assert distance(mirrored_poses(pose_trait(wave)), other_hand) < 5 < 100 < distance(pose_trait(wave), other_hand)


def test_adherence_counts_what_was_asked_and_goals_can_fail():
    def result(asked, action, sex):
        return Result("", 0, asked, {"action": action, "sex": sex})

    results = [
        result({"action": ("walk",), "sex": ("male",)}, "walk", "male"),
        result({"action": ("walk",)}, "run", "female"),
        result({"action": ("run",)}, "run", "female"),
    ]
    tables = {
        "adherence": adherence.by_attribute(results, {"action": 0.9}),
        "families": adherence.by_family(results, {}),
    }
    action = tables["adherence"]["action"]
    assert (action["right"], action["chance"]) == pytest.approx((2 / 3, 1 / 3))
    assert tables["families"]["walk"]["seen_instead"] == "run × 1" and results[1].faults == ["action: run, not walk"]
    unnamed = adherence.when_unnamed(results, [{"sex": sex, "age": "", "skin": ""} for sex in ("male", "female")])
    assert unnamed["sex: male"] == {"prompts": 2, "generated": 0, "training_figures": 0.5}
    worst = goals(tables)["worst family, over the judge on real motion"]
    assert worst["figure"] == pytest.approx(0.5 / 0.9) and not worst["met"]


def test_a_statue_wins_at_smoothness_and_loses_at_motion():
    texture = gaussian_filter(np.random.default_rng(0).normal(size=(96, 200)), 2)
    texture = np.dstack([(128 + 300 * texture).clip(0, 255).astype(np.uint8)] * 3)
    still, panning, shaking = (
        np.stack([texture[:, start : start + 96] for start in starts])
        for starts in ([0] * 9, range(0, 18, 2), [0, 6] * 4)
    )
    assert video_metrics.smoothness(still) == 1 > video_metrics.smoothness(panning) > 0.99
    assert video_metrics.smoothness(shaking) < 0.9
    assert video_metrics.amount_of_motion(still, 8)["dynamic degree"] == 0
    expected = {"dynamic degree": 1, "flow in pixels": 4}
    assert video_metrics.amount_of_motion(panning, 16) == pytest.approx(expected, rel=0.2)


def test_a_cache_is_read_until_its_source_changes(tmp_path):
    calls = []

    def compute():
        calls.append(1)
        return {"calls": np.array(len(calls))}

    assert [int(Cache(tmp_path).arrays(compute, "a", source)["calls"]) for source in (b"1", b"1", b"2")] == [1, 1, 2]
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(HumanDiffError, match="Delete it"):
        Cache(tmp_path).arrays(compute, "a", b"1")


def test_template_prompts_keep_to_held_out_combinations(dataset):
    prompts = template_prompts(dataset, "test-templates").singles
    plain = [prompt for prompt in prompts if prompt.expected["top"][0] not in ("jacket", "coat")]
    assert plain and all(prompt.is_held_out for prompt in plain)


def test_the_report_holds_every_part_worst_first(generator, dataset, tmp_path, monkeypatch):
    fewer = [(report, "_SHARPNESS_FIGURES", 2), (report, "_LOOPS", 1), (variety, "SEEDS", 2), (pictures, "VIEWS", 2)]
    fewer += [(look_judge, "_REFERENCES", 20), (judge, "REAL_FIGURES", 4)]
    for module, name, value in (*fewer, (video_metrics, "FRAMES", 2), (pictures, "_VBENCH_SIZE", 96)):
        monkeypatch.setattr(module, name, value)
    markup = "a man waves <script>alert(1)</script>"
    singles = [Prompt("a man walks", {"action": ("walk",)}, ("walk",)), Prompt(markup, {"action": ("fly",)}, ("fly",))]
    sequence = Prompt("a man walks, then waves", actions=("walk", "wave"))
    prompts = PromptSet("few", singles, [sequence], singles[:1], ["a man", "a woman"], ["walks"])
    report.evaluate_model(generator, dataset, prompts, tmp_path, PARTS, videos=1, previews=3)

    written, page = json.loads((tmp_path / "report.json").read_text()), (tmp_path / "report.html").read_text()
    badness = [result["badness"] for result in written["results"]]
    assert badness == sorted(badness, reverse=True) and badness[0] >= 3 and len(badness) == 3
    assert written["families"]["walk"]["right"] == 1 and written["families"]["fly"]["right"] == 0
    assert written["motion"]["clips"] == written["joins"]["wide"]["joins"] == written["seams"]["wide"]["joins"] == 1
    assert written["diversity"]["a man walks"]["closest_shape_mm"] > 0
    assert written["swaps"]["other look words"]["shape_mm"] > 0
    assert all(row["generated_least"] > 0 < row["held_out_real_median"] for row in written["novelty"].values())
    scores = {name: row["score"] for name, row in written["video"].items()}
    assert 1 > scores["subject consistency"] > scores["overall consistency"] > 0.1
    assert markup not in page and "&lt;script&gt;alert(1)" in page
    for result in written["results"]:
        assert result["preview"] in page and len(video_metrics.read_video(tmp_path / result["preview"])[0]) >= 40
    assert json.loads((tmp_path / "vbench/prompts.json").read_text()) == {"prompt-001.mp4": markup}
    frames, fps = video_metrics.read_video(tmp_path / "vbench/time/prompt-001.mp4")
    assert (len(frames), fps) == (120, 30)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"only": "prompts,wings"}, "'wings'"),
        ({"only": "seeds", "quick": True}, "one out"),
        ({"prompts": "tets"}, "tets"),
    ],
)
def test_bad_options_write_nothing(tiny_dataset, tmp_path, options, message):
    with pytest.raises(HumanDiffError, match=message):
        evaluate(tiny_dataset, tmp_path / "report", **options)
    assert not (tmp_path / "report").exists()
