"""Reading and writing BVH files."""

import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from pymotion.io.bvh import BVH
from pymotion.ops.skeleton import fk
from scipy.spatial.transform import Rotation

from figures import posed_clip, walking_clip
from humandiff.errors import HumanDiffError
from humandiff.formats.bvh import write_bvh
from humandiff.retargeting.bvh_reader import read_bvh
from humandiff.skeleton import JOINT, JOINT_NAMES
from humandiff.skinning import Motion, Skinning

ARM = """HIERARCHY
ROOT Bip01 Root
{
  OFFSET 7 7 7
  CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation
  JOINT arm
  {
    OFFSET 2.5 0 0
    CHANNELS 3 Zrotation Xrotation Yrotation
    End Site
    {
      OFFSET 0 1 0
    }
  }
}
MOTION
Frames: 2
Frame Time: 0.0333333
0 0 0 0 0 0 0 0 0
1.5 2 3 90.0 0 0 0 90 0
"""


def read_text(tmp_path, text):
    (tmp_path / "a.bvh").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_bvh(tmp_path / "a.bvh")


def positions_in(bvh):
    return torch.stack(list(bvh.posed(bvh.values).positions.values()), dim=1)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", " \r\n") + "\r\n\x1a",
        lambda text: text.replace("\n", "\r").replace(" ", "\t").rstrip(),
        lambda text: text.replace("\n", "\n\n").replace(" 2 ", "\u00a02.0e+000 "),
        lambda text: re.sub(r"\s*([{}])\s*", r"\1", text).lower().replace("bip01 root", "Bip01 Root"),
        lambda text: "# by hand\n" + text.replace(".", ",").replace("0,03", ",03").replace("Frames: ", "Frames:"),
        lambda text: text.replace("JOINT arm", "JOINT \xe9paule").encode("latin-1"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, save):
    bvh = read_text(tmp_path, save(ARM))
    assert (bvh.joints[0].name, bvh.fps) == ("Bip01 Root", 30)
    expected = [[[0, 0, 0], [2.5, 0, 0], [2.5, 1, 0]], [[1.5, 2, 3], [1.5, 4.5, 3], [1.5, 4.5, 4]]]
    torch.testing.assert_close(positions_in(bvh), torch.tensor(expected))


@pytest.mark.parametrize(("written", "fps"), [(".0083333", 120), ("0.0167", 60), ("0.0333667", 29.97), ("0.08", 12.5)])
def test_a_rounded_frame_time_means_the_whole_rate(tmp_path, written, fps):
    assert read_text(tmp_path, ARM.replace("0.0333333", written)).fps == pytest.approx(fps, abs=1e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "ends before its motion"),
        (ARM.encode("utf-16"), "not UTF-8"),
        ("ply\n" + ARM, "line 1 has 'ply' where a BVH file has HIERARCHY"),
        (ARM.replace("  }\n}", "}"), "'MOTION' where a BVH file has JOINT or END or }"),
        (ARM.replace("2.5 0 0", "2.5 0"), "line 9 has 'CHANNELS' where a number belongs"),
        (ARM.replace("3 Zrotation", "3 Wrotation"), "'Wrotation' where a channel"),
        (ARM.replace("Frames: 2", "Frames: 3"), "declares 3 frames and holds 2"),
        (ARM.replace("Frames: 2", "Frames: 1"), "line 20 comes after the 1 frames"),
        (ARM.replace("Frames: 2", "Frames: 0"), "Export it with its motion"),
        (ARM.replace("0.0333333", "30"), "frame time of 30. Give it in seconds"),
        (ARM.replace("90.0", "nan"), "line 20 has 'nan'"),
        (ARM.replace("90.0", "-1.#IND"), "line 20 has '-1.#IND'"),
        (ARM.replace("90.0 ", ""), "line 20 has 8 numbers for 9 channels"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(HumanDiffError, match=re.escape(message)):
        read_text(tmp_path, text)


def test_what_is_no_readable_file_is_refused_unread(tmp_path):
    for name, message in (("gone.bvh", "Cannot read"), (".", "not a file")):
        with pytest.raises(HumanDiffError, match=message):
            read_bvh(tmp_path / name)


@pytest.mark.parametrize("seed", range(20))
def test_any_tree_and_any_channels_pose_as_their_matrices_multiply(tmp_path, seed):
    random = np.random.default_rng(seed)
    kinds = [axis + kind for axis in "XYZ" for kind in ("position", "rotation", "scale")]
    row, expected = [], []

    def block(rotation, position, depth):
        offset, channels = random.uniform(1, 2, 3), random.permutation(kinds)[: random.integers(depth == 0, 10)]
        lines = [f"{'JOINT' if depth else 'ROOT'} same {{", "OFFSET {} {} {}".format(*offset)]
        lines.append(f"CHANNELS {len(channels)} {' '.join(channels)}")
        turned = rotation
        for channel in channels:
            row.append(random.uniform(-400, 400) if "rotation" in channel else random.uniform(1, 2))
            if "position" in channel:
                offset["XYZ".index(channel[0])] = row[-1]
            elif "rotation" in channel:
                turned = turned * Rotation.from_euler(channel[0], row[-1], degrees=True)
        expected.append(position := position + rotation.apply(offset))
        for _ in range(random.integers(3) if depth < 5 else 0):
            lines += block(turned, position, depth + 1)
        return [*lines, "}"]

    roots = [line for _ in range(1 + seed % 2) for line in block(Rotation.identity(), np.zeros(3), 0)]
    lines = ["HIERARCHY", *roots, "MOTION", "Frames: 1", "Frame Time: 0.1", " ".join(map(str, row))]
    bvh = read_text(tmp_path, "\n".join(lines))
    np.testing.assert_allclose(positions_in(bvh)[0], expected, atol=1e-4)
    assert len({joint.name for joint in bvh.joints}) == len(expected)


def read_independently(path):
    bvh = BVH()
    bvh.load(str(path))
    quats, positions, parents, offsets, _, _ = bvh.get_data()
    return bvh.data, fk(quats, positions[:, 0], offsets, parents)[0]


def test_another_reader_finds_the_clips_joints_in_its_export(tmp_path):
    clip = walking_clip(frames=20, count=50, fps=24)
    quats = torch.randn(20, len(JOINT_NAMES), 4, generator=torch.Generator().manual_seed(0))
    quats[0] = torch.tensor([1.0, 1, 0, 0])  # gimbal lock
    motion = Motion(quats / quats.norm(dim=-1, keepdim=True), clip.skinning.motion.root_positions)
    clip = replace(clip, deformation=Skinning(clip.skinning.rig, motion))
    write_bvh(clip, tmp_path / "a.bvh")
    data, positions = read_independently(tmp_path / "a.bvh")
    assert tuple(data["names"]) == JOINT_NAMES
    assert data["frame_time"] == pytest.approx(1 / 24)
    np.testing.assert_allclose(positions[..., [0, 2, 1]] * [0.01, -0.01, 0.01], clip.joint_positions, atol=1e-4)


def test_exported_angles_do_not_jump_in_a_somersault(tmp_path):
    write_bvh(posed_clip({"Hips": torch.arange(70) * 0.2}, torch.zeros(70, 3), count=50), tmp_path / "a.bvh")
    angles = read_independently(tmp_path / "a.bvh")[0]["rotations"][:, JOINT["Hips"]]
    assert np.abs(np.diff(angles, axis=0)).max() == pytest.approx(np.degrees(0.2), abs=0.01)
