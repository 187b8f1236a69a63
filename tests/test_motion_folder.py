"""Reading a motions folder: captions.csv, BVH files, and the split."""

import shutil

import pytest
import torch

from figures import rest_joints
from humandiff.errors import HumanDiffError
from humandiff_training.example.motions import write_example_motions
from humandiff_training.motions.build import build_takes
from humandiff_training.motions.bvh import read_bvh
from humandiff_training.motions.captions import Span, read_spans
from humandiff_training.motions.splits import split_files

HEADER = "file,start_s,end_s,action,description\n"


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("motions")
    write_example_motions(folder)
    return folder


@pytest.mark.parametrize(
    "text",
    [
        HEADER + 'a.bvh,0.5,2,sit_down,"Sits, slowly."\n',
        "\ufefffile;start_s;end_s;action;description\r\na.bvh;0,5;2;sit_down;Sits, slowly.\r\n;;;;\r\n",
        'My takes\n\nAction, File, Start_s, End_s, Description, notes\nSit down, a.bvh , .5, 2.0, "Sits,  slowly.",x',
        "file\tstart_s\tend_s\taction\tdescription\ra.bvh\t0.5\t2\tsit_down\tSits, slowly.\r",
    ],
)
def test_captions_read_the_same_however_they_were_saved(tmp_path, text):
    (tmp_path / "captions.csv").write_bytes(text.encode())
    (span,) = read_spans(tmp_path / "captions.csv")
    assert span == Span("a.bvh", 0.5, 2.0, "sit_down", "Sits, slowly.", span.line)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"file,from,to\nwalk_1.bvh,0,1\n", "no header"),
        (HEADER.encode("utf-16"), "not UTF-8"),
        (HEADER.encode(), "no rows"),
        ("walk_1.bvh,soon,2,walk,Walks.", "line 2 has 'soon' as start_s"),
        ("walk_1.bvh,0,nan,walk,Walks.", "'nan' as end_s"),
        ("walk_1.bvh,2,1,walk,Walks.", "later time"),
        ("walk_1.bvh,0,2,,Walks.", "no action"),
        ("walk_1.bvh,0,2,walk,Walks, then stops.", "in quotes"),
        ("gone.bvh,0,2,walk,Walks.", "gone.bvh, which is not there"),
        ("walk_1.bvh,0,120,walk,Walks.", "lasts 4.00 s"),
        ("walk_1.bvh,1,1.2,walk,Walks.", "Lengthen it"),
    ],
)
def test_bad_captions_are_named(example, tmp_path, content, message):
    shutil.copy(example / "walk_1.bvh", tmp_path)
    (tmp_path / "captions.csv").write_bytes(content if isinstance(content, bytes) else (HEADER + content).encode())
    with pytest.raises(HumanDiffError, match=message):
        build_takes(tmp_path, rest_joints())


def test_a_folder_without_captions_is_named(tmp_path):
    with pytest.raises(HumanDiffError, match=r"Cannot read .*captions\.csv"):
        build_takes(tmp_path, rest_joints())


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: "", "not a whole BVH"),
        (lambda text: text.replace("Frame Time: 0.033333", "Frame Time: 0.001"), "Use a longer recording"),
        (
            lambda text: text.replace("LHipJoint", "?").replace("RHipJoint", "LHipJoint").replace("?", "RHipJoint"),
            "links",
        ),
        (lambda text: text.replace("LeftForeArm", "elbow.L"), "no joint LeftForeArm"),
        (lambda text: text.replace("-42.000000", "0"), "has no length"),
    ],
)
def test_damaged_bvh_is_named(example, tmp_path, damage, message):
    (tmp_path / "a.bvh").write_text(damage((example / "walk_2.bvh").read_text()))
    with pytest.raises(HumanDiffError, match=message):
        read_bvh(tmp_path / "a.bvh")


def test_bvh_is_turned_to_z_up_and_30_frames_a_second(example, tmp_path):
    text = (example / "walk_2.bvh").read_text().replace("Frame Time: 0.033333", "Frame Time: 0.016667")
    (tmp_path / "fast.bvh").write_bytes(("\ufeff" + text + "\n\n").replace("\n", "\r\n").encode())
    normal, fast = read_bvh(example / "walk_2.bvh"), read_bvh(tmp_path / "fast.bvh")
    torch.testing.assert_close(normal.positions[31, 0], torch.tensor([0.0, -100.0, 93.0]))
    torch.testing.assert_close(fast.rotations[1:], normal.rotations[1::2], atol=1e-4, rtol=0)


def test_splits_are_fixed_and_leave_every_action_in_train():
    spans = [Span(f"walk{n}.bvh", 0, 1, "walk", "Walks.", n) for n in range(20)]
    spans += [Span(f"walk{n}.bvh", 1, 2, f"rare{n}", "Does something.", n) for n in range(10)]
    splits = split_files(spans)
    assert splits == split_files(spans[::-1])
    assert sorted(split for split in splits.values() if split != "train") == ["test"] * 2 + ["validation"] * 2
    assert {span.action for span in spans if splits[span.file] == "train"} == {span.action for span in spans}
