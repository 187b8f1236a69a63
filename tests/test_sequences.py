import re
from dataclasses import replace
from pathlib import Path

import pytest

from figures import walking_clip
from humandiff import Clip, HumanDiffError, export
from humandiff.outputs import Output, write_together


def clip_of(frames):
    return walking_clip(frames, count=200)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("take [1].v2.PLY", "take [1].v2_{:04}.ply"),
        ("take #2.ply", "take #2_{:04}.ply"),
        ("##.ply", "{:02}.ply"),
        ("шаг.###.spz", "шаг.{:03}.spz"),
        ("a_##_b.glb", "a_{:02}_b.glb"),
        ("a_####.splat", "a_{:04}.splat"),
    ],
)
def test_a_sequence_has_one_numbered_file_a_frame(tmp_path, name, written):
    progress = []
    paths = export(clip_of(3), tmp_path / name, on_progress=progress.append)
    assert sorted(contents(tmp_path)) == [path.name for path in paths] == [written.format(i) for i in range(3)]
    assert len(set(contents(tmp_path).values())) == 3 and progress == [1 / 3, 2 / 3, 1]


def test_numbers_widen_together_so_that_names_sort(tmp_path):
    paths = export(clip_of(101), tmp_path / "a##.splat")
    assert paths == sorted(paths) and paths[0].name == "a000.splat"


@pytest.mark.parametrize("suffix", [".ply", ".spz", ".glb"])
def test_a_shorter_export_removes_only_our_stale_frames(tmp_path, suffix):
    export(clip_of(6), tmp_path / f"walk_####{suffix}")
    export(clip_of(3), tmp_path / f"walk_2_####{suffix}")
    export(clip_of(9), tmp_path / f"walk_0008{suffix}", frame=8)
    (tmp_path / f"walk_0005{suffix}").rename(tmp_path / f"walk_0500{suffix}")
    (tmp_path / f"walk_0004{suffix}").write_bytes(b"someone else's")
    before = contents(tmp_path)
    export(clip_of(2), tmp_path / f"walk_####{suffix}")
    kept = before.keys() - {f"walk_0002{suffix}", f"walk_0003{suffix}"}
    assert contents(tmp_path) == {name: before[name] for name in kept}


def test_a_sequence_does_not_replace_a_file_that_is_not_ours(tmp_path):
    (tmp_path / "walk_0001.ply").write_bytes(b"a scan")
    with pytest.raises(HumanDiffError, match=r"walk_0001\.ply is in the way"):
        export(clip_of(3), tmp_path / "walk.ply")
    assert contents(tmp_path) == {"walk_0001.ply": b"a scan"}


@pytest.mark.parametrize(("owner", "method", "call"), [(Clip, "frame", 2), (Path, "replace", 2), (Path, "replace", 6)])
def test_a_failed_export_leaves_the_earlier_sequence_as_it_was(tmp_path, monkeypatch, owner, method, call):
    export(clip_of(4), tmp_path / "walk.ply")
    before, original, calls = contents(tmp_path), getattr(owner, method), iter(range(1, 100))

    def fail_once(*arguments):
        if next(calls) == call:
            raise OSError(28, "No space left on device")
        return original(*arguments)

    monkeypatch.setattr(owner, method, fail_once)
    with pytest.raises(HumanDiffError, match="No space left"):
        export(replace(clip_of(3), fps=24), tmp_path / "walk.ply")
    assert contents(tmp_path) == before


def test_a_crowd_of_sequences_replaces_the_earlier_one_whole_or_not_at_all(tmp_path):
    def fill_up(share):
        if share > 0.8:
            raise OSError(28, "No space left on device")

    outputs, progress = [Output(tmp_path / "a_##.spz").for_seed(seed) for seed in (0, 1)], []
    for frames in (3, 2):
        write_together(outputs, [clip_of(frames)] * 2, progress.append)
    before = contents(tmp_path)
    assert sorted(before) == ["a_seed0_00.spz", "a_seed0_01.spz", "a_seed1_00.spz", "a_seed1_01.spz"]
    assert progress[-4:] == [0.25, 0.5, 0.75, 1]
    with pytest.raises(HumanDiffError, match=re.escape(f"{tmp_path / 'a_seed1_##.spz'}: No space left")):
        write_together(outputs, [clip_of(4)] * 2, fill_up)
    assert contents(tmp_path) == before


def test_a_second_writer_of_one_sequence_is_refused(tmp_path):
    def meanwhile(_):
        with pytest.raises(HumanDiffError, match="Another command is writing"):
            export(clip_of(5), tmp_path / "walk.ply")

    export(clip_of(2), tmp_path / "walk.ply", on_progress=meanwhile)
    assert sorted(contents(tmp_path)) == ["walk_0000.ply", "walk_0001.ply"]
