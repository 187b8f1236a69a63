"""A user's own motion on a figure: BVH files of every family, joint maps, and clips of another body."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
import torch

from bvh_families import FAMILIES, Performance, example, lively_walk, performance_of, write_family
from bvh_scores import score
from conftest import SHARED
from figures import rest_joints, walking_clip
from humandiff.errors import HumanDiffError
from humandiff.formats.bvh import write_bvh
from humandiff.retargeting import motion_for_body, motion_from_bvh
from humandiff.rigged.footlock import sole_points
from humandiff.rigged.poses import TOES, Poses
from humandiff.skeleton import JOINT, JOINT_NAMES
from humandiff.skinning import Motion, Skinning
from humandiff_training.evaluation.motion_measures import measure

SMPL = FAMILIES["SMPL"]


@pytest.fixture
def retarget(tmp_path):
    def run(performance, family, fps=30, joint_map=None):
        write_family(tmp_path / "a.bvh", performance, family)
        return motion_from_bvh(tmp_path / "a.bvh", rest_joints(), fps, joint_map)

    return run


@pytest.fixture(scope="module")
def smpl_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("bvh") / "smpl.bvh"
    write_family(path, lively_walk(), SMPL)
    return path


@pytest.fixture(scope="module")
def walk(smpl_file):
    return motion_from_bvh(smpl_file, rest_joints(), 30)


def positions_of(motion, joints=None):
    return Poses.from_motion(motion).positions(rest_joints() if joints is None else joints)


def assert_faithful(performance, family, motion):
    result = score(performance, family, motion, rest_joints())
    assert result.limbs < 5 and result.twist < 15 and result.feet < 15 and result.extra_skating <= 0.02, result
    assert result.trunk < (15 if family.rest == "random" else 3), result


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_gives_back_the_performance(retarget, name):
    family = FAMILIES[name]
    motion = retarget(lively_walk(), family)
    assert_faithful(lively_walk(), family, motion)
    positions = positions_of(motion)
    assert len(motion) == pytest.approx(60, abs=1)
    assert positions[0, 0, :2].abs().max() < 1e-6
    torch.testing.assert_close(positions[55, 0, :2], torch.tensor([0, -1.79]), atol=0.08, rtol=0)
    assert sole_points(Poses.from_motion(motion), rest_joints())[..., 2].flatten(1).amin(1).abs().max() < 0.01


@pytest.mark.skipif(not (SHARED / "motions").is_dir(), reason="needs the captured motions in ../shared")
@pytest.mark.parametrize(
    ("file", "name"), [("cmu_07_12", "Unreal"), ("cmu_16_42", "Biovision"), ("m2m_pushup", "Mixamo, bones along Y")]
)
def test_captured_motion_survives_too(retarget, file, name):
    performance, family = performance_of(SHARED / "motions" / f"{file}.bvh", 0.05644), FAMILIES[name]
    assert_faithful(performance, family, retarget(performance, family))


@pytest.mark.parametrize("name", ["Bandai-Namco", "nameless, inline twists"])
def test_limbs_that_never_bend_are_still_found(retarget, name):
    assert_faithful(example("idle"), FAMILIES[name], retarget(example("idle"), FAMILIES[name]))


def test_misleading_names_are_overruled_by_the_shape(smpl_file, walk, tmp_path):
    swaps = {"left": "right", "right": "left", "knee": "elbow", "elbow": "knee"}
    (tmp_path / "a.bvh").write_text(re.sub("|".join(swaps), lambda match: swaps[match[0]], smpl_file.read_text()))
    torch.testing.assert_close(motion_from_bvh(tmp_path / "a.bvh", rest_joints(), 30).rotations, walk.rotations)


def test_a_t_pose_before_the_motion_is_not_played(retarget):
    hands = positions_of(retarget(lively_walk(), replace(FAMILIES["CMU"], fps=30)))[:, JOINT["LeftHand"]]
    assert len(hands) == 61 and hands.diff(dim=0).norm(dim=-1).max() < 0.12


@pytest.mark.parametrize(("fps", "frames"), [(12, 24), (60, 119), (240, 473)])
def test_the_frame_rate_changes_the_frames_and_not_the_pace(retarget, fps, frames):
    family = replace(SMPL, fps=60)
    positions = positions_of(retarget(lively_walk(), family, fps))
    assert len(positions) == frames
    torch.testing.assert_close(positions[fps], positions_of(retarget(lively_walk(), family))[30], atol=0.01, rtol=0)


def test_a_single_frame_is_a_pose(smpl_file, walk, tmp_path):
    header, rows = smpl_file.read_text().split("Frames:")
    (tmp_path / "a.bvh").write_text(header + "Frames: 1\n" + "\n".join(rows.splitlines()[1:3]))
    pose = positions_of(motion_from_bvh(tmp_path / "a.bvh", rest_joints(), 24))
    torch.testing.assert_close(pose, positions_of(walk)[:1], atol=0.06, rtol=0)


def test_a_walk_on_the_spot_stays_there_with_its_feet_on_the_floor(retarget):
    source = lively_walk()
    positions = positions_of(retarget(replace(source, positions=source.positions * [1, 0, 1]), SMPL))
    assert positions[:, 0, :2].abs().max() < 0.02
    assert (positions[:, TOES, 2].amin(1) - rest_joints()[TOES[0], 2]).abs().max() < 0.01


def test_someone_who_lies_throughout_is_not_stood_up(retarget):
    idle, tip = example("idle"), np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
    lying = Performance(idle.t_pose, tip @ idle.turns, idle.positions @ tip.T + [0, 0, 0.1])
    assert positions_of(retarget(lying, SMPL))[..., 2].max() < 0.35


def test_an_exported_clip_comes_back_as_it_was(walk, tmp_path):
    clip = walking_clip(count=50)
    write_bvh(replace(clip, deformation=Skinning(clip.skinning.rig, walk)), tmp_path / "a.bvh")
    again = motion_from_bvh(tmp_path / "a.bvh", rest_joints(), 30)
    assert (positions_of(again) - positions_of(walk)).norm(dim=-1).mean() < 0.01


def chain(name, *offsets, children=""):
    """Joints that never turn, and an End Site unless they have `children`."""
    text = children or "End Site { OFFSET 0 0 0 }"
    for index, offset in reversed(list(enumerate(offsets))):
        text = "JOINT {}{} {{ OFFSET {} {} {} {} }}".format(name, index, *offset, text)
    return text


def both(name, *offsets):
    return chain(f"{name}A", *offsets) + chain(f"{name}B", *[(-x, y, z) for x, y, z in offsets])


LEGS = both("leg", (9, 0, 0), (0, -42, 0), (0, -42, 0), (0, -6, 13))
ARMS = both("arm", (18, 10, 0), (28, 0, 0), (25, 0, 0), (9, 0, 0))
LOWER_ARMS = both("low", (18, 6, 0), (28, 0, 0), (25, 0, 0), (9, 0, 0))
PERSON = LEGS + chain("back", (0, 20, 0), (0, 20, 0), children=ARMS)
PAW = (7, -5, 0), (0, -20, 4), (0, -20, -4), (0, -8, 3)
ARM_NAMES = "LeftArm, LeftForeArm, LeftHand, RightArm, RightForeArm, RightHand"
LEG_NAMES = "LeftUpLeg, LeftLeg, LeftFoot, RightUpLeg, RightLeg, RightFoot"


def still(tmp_path, *bodies, joint_map=None):
    roots = [f"ROOT hips {{ OFFSET 0 0 0 CHANNELS 1 Yposition {body} }}" for body in bodies]
    lines = ["HIERARCHY", *roots, "MOTION", "Frames: 1", "Frame Time: 0.1", "90 " * len(bodies)]
    (tmp_path / "a.bvh").write_text("\n".join(lines))
    return motion_from_bvh(tmp_path / "a.bvh", rest_joints(), 30, joint_map)


@pytest.mark.parametrize(
    ("bodies", "missing", "cause"),
    [
        ([chain("snake", *[(0, 0, 10)] * 20)], f"{LEG_NAMES}, {ARM_NAMES}", "not shaped like a person's"),
        ([LEGS + chain("back", (0, 40, 0))], ARM_NAMES, "not shaped like a person's"),
        ([chain("back", (0, 40, 0), children=ARMS)], LEG_NAMES, "not shaped like a person's"),
        (
            [both("hind", *PAW) + chain("back", (0, 0, 25), (0, 0, 25), children=both("fore", *PAW))],
            "Left",
            "four-legged",
        ),
        ([LEGS + chain("back", (0, 40, 0), children=ARMS + LOWER_ARMS)], ARM_NAMES, "More limbs fit"),
        ([PERSON, PERSON], f"{LEG_NAMES}, {ARM_NAMES}", "More limbs fit"),
        ([PERSON.replace("0 -6 13", "0 -6 0")], "LeftUpLeg", "which side is left"),
    ],
    ids=["snake", "no arms", "no legs", "dog", "four arms", "two people", "no front"],
)
def test_a_skeleton_that_is_not_one_persons_names_what_is_missing(tmp_path, bodies, missing, cause):
    with pytest.raises(HumanDiffError, match=f"Cannot find {missing}.* in .*{cause}.*joint map"):
        still(tmp_path, *bodies)


def test_a_line_or_two_of_a_joint_map_settle_a_doubt(tmp_path):
    plain = positions_of(still(tmp_path, PERSON))
    torch.testing.assert_close(positions_of(still(tmp_path, PERSON, PERSON, joint_map={"LeftLeg": "legA1 (2)"})), plain)
    hanging = both("low", (18, 6, 0), (0, -28, 0), (0, -25, 0), (0, -9, 0))
    body = LEGS + chain("back", (0, 40, 0), children=ARMS + hanging)
    maps = [{"LeftHand": f"{pair}A2", "RightHand": f"{pair}B2"} for pair in ("arm", "low")]
    out, down = (positions_of(still(tmp_path, body, joint_map=joint_map)) for joint_map in maps)
    assert out[0, JOINT["LeftHand"], 0] > 0.65 and down[0, JOINT["LeftHand"], 0] < 0.25


def test_a_joint_map_that_swaps_the_sides_mirrors_the_motion(smpl_file, walk):
    mirrored = positions_of(motion_from_bvh(smpl_file, rest_joints(), 30, {"LeftHand": "right_wrist"}))
    others = [JOINT[name.replace("Left", "Right")] for name in JOINT_NAMES if "Left" in name]
    lefts = [JOINT[name] for name in JOINT_NAMES if "Left" in name]
    expected = positions_of(walk)[:, others] * torch.tensor([-1, 1, 1])
    torch.testing.assert_close(mirrored[:, lefts], expected, atol=0.002, rtol=0)


@pytest.mark.parametrize(
    "text",
    [
        "# mine\nLeftArm = left_shoulder\n\nup: -y  # on its head\n",
        "\ufeffleft_arm;Left Shoulder;\r\nUp;-Y;\r\n;;\r\n",
        '"LeftArm","left_shoulder"\r"up"\t"−Y"',
        "LeftArm\u00a0-> “left_shoulder”\nup -> -Y",
        json.dumps({"LeftArm": "left_shoulder", "up": "-Y"}, indent=1),
    ],
)
def test_a_joint_map_reads_the_same_however_it_was_typed(smpl_file, tmp_path, text):
    (tmp_path / "map.txt").write_bytes(text.encode())
    positions = positions_of(motion_from_bvh(smpl_file, rest_joints(), 30, tmp_path / "map.txt"))
    assert (positions[:, JOINT["Head"], 2] < positions[:, 0, 2] - 0.5).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "names no joints"),
        ("LeftArm left_shoulder", "line 1 is not a pair"),
        ("left_elbow = LeftForeArm", "Put the figure's joint first"),
        ("\nLeftArm = left_sholder", "line 2 names 'left_sholder'.* such as 'left_shoulder'"),
        ("LeftArm = left_shoulder\nLeftArm = left_collar", "line 2 names LeftArm a second time"),
        ("up = W", "Choose one of X, Y, Z"),
        ('{"LeftArm": 3}', "Give two joint names"),
        ('{"LeftArm": "left_shoulder",', "not valid JSON"),
        ("LeftArm = left_wrist\nLeftForeArm = left_elbow\nLeftHand = left_knee", "no bone leads there"),
        ("LeftArm = left_shoulder\nLeftUpLeg = right_hip", "on different sides"),
        ("LeftHand = pelvis", "Cannot find LeftArm, LeftForeArm, RightArm"),
        ("#" * 70_000, "over 64 kB"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_joint_map_is_refused_with_its_cause(smpl_file, tmp_path, text, message):
    (tmp_path / "map.txt").write_text(text)
    with pytest.raises(HumanDiffError, match=message):
        motion_from_bvh(smpl_file, rest_joints(), 30, tmp_path / "map.txt")


def other_body(size):
    """With wider hips, a lower knee and a longer foot as well."""
    joints = rest_joints() * torch.tensor([1.2, 1.15, 1.0]) * size
    joints[[JOINT["LeftLeg"], JOINT["RightLeg"]], 2] -= 0.03
    return joints


@pytest.mark.parametrize("size", [0.7, 1.15])
def test_another_body_keeps_the_performance_and_its_footing(walk, size):
    joints = other_body(size)
    motion = motion_for_body(walk, rest_joints(), joints, 30)
    before, after = (sole_points(Poses.from_motion(m), j) for m, j in ((walk, rest_joints()), (motion, joints)))
    planted = before[:, :, 1].diff(dim=0).norm(dim=-1) < 0.002
    assert planted.any(1).float().mean() > 0.9
    assert after[:, :, 1].diff(dim=0).norm(dim=-1)[planted].max() < 0.003
    torch.testing.assert_close(after[..., 2].amin(-1), before[..., 2].amin(-1) * size, atol=0.004, rtol=0)
    torch.testing.assert_close(motion.rotations[:, JOINT["LowerBack"] :], walk.rotations[:, JOINT["LowerBack"] :])
    assert measure(positions_of(motion, joints)).skating <= measure(positions_of(walk)).skating + 0.02


def test_the_same_body_changes_nothing(walk):
    assert motion_for_body(walk, rest_joints(), rest_joints(), 30) is walk
    nearly = motion_for_body(walk, rest_joints(), rest_joints() * 1.0001, 30)
    torch.testing.assert_close(positions_of(nearly), positions_of(walk), atol=0.002, rtol=0)


def test_a_loop_stays_a_loop_on_another_body(walk):
    frames = torch.arange(61) % 30 + 15
    loop = Motion(walk.rotations[frames], walk.root_positions[frames] * torch.tensor([1, 0, 1]))
    positions = positions_of(motion_for_body(loop, rest_joints(), other_body(0.8), 30), other_body(0.8))
    torch.testing.assert_close(positions[60], positions[0], atol=0.003, rtol=0)
