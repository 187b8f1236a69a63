import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from plyfile import PlyData
from scipy.spatial.transform import Rotation

from figures import walking_clip
from humandiff import Clip, HumanDiffError
from humandiff.formats.ply import export_ply
from humandiff.rotations import quats_to_matrices


def clip_of(frames):
    return walking_clip(frames, count=200)


def columns(path, names):
    vertices = PlyData.read(path, mmap=False)["vertex"]
    return np.column_stack([vertices[name] for name in names.split()])


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_an_independent_reader_recovers_the_frame_with_y_down(tmp_path):
    clip, path = clip_of(10), tmp_path / "one.ply"
    assert export_ply(clip, path, frame=7) == [path]
    ply, gaussians = PlyData.read(path, mmap=False), clip.frame(7)
    assert ply.byte_order == "<" and not ply.text and {p.val_dtype for p in ply["vertex"].properties} == {"f4"}
    x, y, z = gaussians.means.T
    np.testing.assert_allclose(columns(path, "x y z"), torch.column_stack([x, -z, y]), atol=1e-6)
    x, y, z = quats_to_matrices(gaussians.quats).unbind(1)
    rotations = Rotation.from_quat(columns(path, "rot_1 rot_2 rot_3 rot_0")).as_matrix()
    np.testing.assert_allclose(rotations, torch.stack([x, -z, y], dim=1), atol=1e-5)
    np.testing.assert_allclose(np.exp(columns(path, "scale_0 scale_1 scale_2")), gaussians.scales, rtol=1e-5)
    np.testing.assert_allclose(1 / (1 + np.exp(-columns(path, "opacity")[:, 0])), gaussians.opacities, atol=1e-6)
    colors = 0.5 + columns(path, "f_dc_0 f_dc_1 f_dc_2") / (2 * math.sqrt(math.pi))
    np.testing.assert_allclose(colors, gaussians.colors, atol=1e-6)


def test_extreme_opacities_and_scales_stay_finite(tmp_path):
    clip = clip_of(1)
    clip.canonical.opacities[:2] = torch.tensor([0.0, 1.0])
    clip.canonical.scales[0] = 0
    (path,) = export_ply(clip, tmp_path / "one.ply", frame=0)
    assert np.isfinite(columns(path, "opacity scale_0")).all()


def test_a_sequence_has_one_numbered_file_a_frame(tmp_path):
    clip = clip_of(3)
    paths = export_ply(clip, tmp_path / "take [1].v2.PLY")
    assert sorted(contents(tmp_path)) == [path.name for path in paths] == [f"take [1].v2_000{i}.ply" for i in range(3)]
    for index, path in enumerate(paths):
        np.testing.assert_allclose(columns(path, "z")[:, 0], clip.frame(index).means[:, 1], atol=1e-6)


def test_a_shorter_export_removes_only_our_stale_frames(tmp_path):
    export_ply(clip_of(6), tmp_path / "walk.ply")
    export_ply(clip_of(3), tmp_path / "walk_2.ply")
    export_ply(clip_of(9), tmp_path / "walk_0008.ply", frame=8)
    (tmp_path / "walk_0005.ply").rename(tmp_path / "walk_0500.ply")
    (tmp_path / "walk_0004.ply").write_bytes(b"ply\nsomeone else's")
    before = contents(tmp_path)
    export_ply(clip_of(2), tmp_path / "walk.ply")
    assert contents(tmp_path) == {name: before[name] for name in before.keys() - {"walk_0002.ply", "walk_0003.ply"}}


def test_a_sequence_does_not_replace_a_file_that_is_not_ours(tmp_path):
    (tmp_path / "walk_0001.ply").write_bytes(b"a scan")
    with pytest.raises(HumanDiffError, match=r"walk_0001\.ply is not from"):
        export_ply(clip_of(3), tmp_path / "walk.ply")
    assert contents(tmp_path) == {"walk_0001.ply": b"a scan"}


@pytest.mark.parametrize(("owner", "method", "call"), [(Clip, "frame", 2), (Path, "replace", 2), (Path, "replace", 6)])
def test_a_failed_export_leaves_the_earlier_sequence_as_it_was(tmp_path, monkeypatch, owner, method, call):
    export_ply(clip_of(4), tmp_path / "walk.ply")
    before, original, calls = contents(tmp_path), getattr(owner, method), iter(range(1, 100))

    def fail_once(*arguments):
        if next(calls) == call:
            raise OSError(28, "No space left on device")
        return original(*arguments)

    monkeypatch.setattr(owner, method, fail_once)
    with pytest.raises(HumanDiffError, match="No space left"):
        export_ply(replace(clip_of(3), fps=24), tmp_path / "walk.ply")
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "frame", "cause"),
    [("a.obj", 0, r"\.ply"), ("a.ply", 3, "no frame 3"), ("no/a.ply", 0, "Cannot write"), ("no/a.ply", None, "write")],
)
def test_bad_requests_are_refused(tmp_path, name, frame, cause):
    with pytest.raises(HumanDiffError, match=cause):
        export_ply(clip_of(3), tmp_path / name, frame)
    assert not contents(tmp_path)
