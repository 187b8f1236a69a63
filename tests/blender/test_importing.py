"""Clips and PLY files as users have them, good and bad."""

import json

import bpy
import numpy as np
import pytest
from scenes import import_clip, posed

NAMES = "x y z f_dc_0 f_dc_1 f_dc_2 opacity scale_0 scale_1 scale_2 rot_0 rot_1 rot_2 rot_3"


def splats(count, seed=0):
    generator = np.random.default_rng(seed)
    columns = {name: generator.normal(size=count) for name in NAMES.split()}
    return columns | {f"scale_{axis}": generator.uniform(-5, -4, count) for axis in range(3)}


def write_ply(path, columns, form="binary_little_endian", kind="float", newline="\n"):
    table = np.column_stack(list(columns.values()))
    header = ["ply", f"format {form} 1.0", "comment é", f"element vertex {len(table)}"]
    header += [*(f"property {kind} {name}" for name in columns), "element face 0", "end_header", ""]
    code = (">" if "big" in form else "<") + {"float": "f4", "double": "f8"}[kind]
    rows = "".join(" ".join(map(str, row)) + newline for row in table)
    path.write_bytes(
        newline.join(header).encode() + (rows.encode() if form == "ascii" else table.astype(code).tobytes())
    )
    return path


def upright_means(columns):
    return np.column_stack([columns["x"], columns["z"], -columns["y"]])


@pytest.mark.parametrize(
    "variant", [{}, {"form": "ascii", "newline": "\r\n"}, {"form": "binary_big_endian"}, {"kind": "double"}], ids=str
)
def test_ply_files_of_other_tools_give_the_same_gaussians(tmp_path, variant):
    columns = dict(reversed((splats(50) | {"f_rest_0": np.ones(50)}).items()))
    body = import_clip(write_ply(tmp_path / "a statue.PLY", columns, **variant))
    means, _, scales, rgba = posed(body, 1)
    assert np.allclose(means, upright_means(columns), atol=1e-5)
    assert np.allclose(scales[:, 2], np.exp([columns[f"scale_{axis}"] for axis in range(3)]).min(axis=0))
    assert np.allclose(rgba[:, 3], 1 / (1 + np.exp(-columns["opacity"])), atol=0.003)
    assert body.name == "a statue"
    assert body.humandiff_settings.drawing == "FACING"  # they are not flat


def test_unrelated_frames_are_shown_in_numeric_order_and_never_blended(tmp_path):
    frames = {number: splats(count, number) for number, count in ((9, 30), (10, 50), (11, 40))}
    for number, columns in frames.items():
        write_ply(tmp_path / f"take{number}.ply", columns)
    write_ply(tmp_path / "other12.ply", splats(70))
    body = import_clip(tmp_path / "take10.ply", fps=12)
    for frame, number in ((1, 9), (2.5, 9), (3, 10), (5, 11), (9, 11)):
        means, _, _, rgba = posed(body, frame)
        assert np.allclose(means[rgba[:, 3] > 0], upright_means(frames[number]), atol=1e-5)


def test_dropping_several_files_makes_one_human_for_each_clip_and_sequence(clips):
    names = ["walk_0002.ply", "dancer.npz", "walk_0001.ply"]
    bpy.ops.humandiff.import_clip(directory=str(clips), files=[{"name": name} for name in names])
    assert len([obj for obj in bpy.data.objects if "humandiff" in obj]) == 2
    assert tuple(bpy.data.objects["walk"].animation_data.action.frame_range) == (1, 9)
    (handler,) = [cls for cls in bpy.types.FileHandler.__subclasses__() if cls.bl_label == "HumanDiff"]
    assert handler.is_registered and handler.bl_import_operator == "humandiff.import_clip"


def test_a_human_remembers_where_it_came_from(clips):
    record = import_clip(clips / "stored.npz")["humandiff"].to_dict()
    assert record == {
        "prompt": "a man in a white shirt and blue jeans walks",
        "seeds": {"look": "4294967295"},
        "model": "4d",
    }


def test_a_human_is_not_put_into_a_hidden_collection(clips):
    bpy.context.collection.hide_viewport = True
    assert import_clip(clips / "short.npz").visible_get()


def assert_refused(path, cause, session):
    before = bpy.data.objects.keys(), bpy.data.meshes.keys()
    with pytest.raises(RuntimeError, match=cause):
        bpy.ops.humandiff.import_clip(filepath=str(path))
    assert session.notice.is_error and "Traceback" not in session.notice.lines[0]
    assert (bpy.data.objects.keys(), bpy.data.meshes.keys()) == before


@pytest.mark.parametrize(
    ("header", "change", "cause"),
    [
        ({"version": 99}, {}, "Upgrade the add-on"),
        ({"fps": 0}, {}, "frame rate"),
        ({"fps": 1e-6}, {}, "frame rate"),
        ({"joint_names": ["Hips"] * 31}, {}, "joint names"),
        ({}, {"means": lambda a: a * np.nan}, "means is not finite"),
        ({}, {"colors": lambda a: a[:-1]}, "colors has the wrong shape"),
        ({}, {"opacities": lambda a: a * 0}, "transparent"),
        ({}, {"parents": lambda a: a[::-1]}, "tree"),
        ({}, {"skin_joints": lambda a: a + 31}, "does not exist"),
        ({}, {"means": lambda a: a.astype(object)}, "damaged"),
    ],
)
def test_a_bad_clip_is_refused(clips, tmp_path, session, header, change, cause):
    with np.load(clips / "short.npz") as archive:
        arrays = {name: change.get(name, lambda a: a)(array) for name, array in archive.items()}
    arrays["header"] = np.frombuffer(json.dumps(json.loads(arrays["header"].tobytes()) | header).encode(), np.uint8)
    np.savez(tmp_path / "bad.npz", **arrays)
    assert_refused(tmp_path / "bad.npz", cause, session)


def test_a_clip_that_would_outlast_the_timeline_is_refused(clips, session):
    bpy.context.scene.frame_current = 1_048_570
    assert_refused(clips / "short.npz", "beyond Blender's last frame", session)


@pytest.mark.parametrize("name", ["short.npz", "walk_0000.ply"])
def test_a_missing_empty_or_cut_file_is_refused(clips, tmp_path, session, name):
    assert_refused(tmp_path / name, "Cannot read", session)
    for size in (0, 100, 50_000):
        (tmp_path / name).write_bytes((clips / name).read_bytes()[:size])
        assert_refused(tmp_path / name, "is damaged", session)


def test_a_mesh_and_an_enormous_sequence_are_refused(tmp_path, session, addon, monkeypatch):
    assert_refused(write_ply(tmp_path / "mesh.ply", {name: np.ones(3) for name in "xyz"}), "not a Gaussian", session)
    monkeypatch.setattr(addon("formats.ply"), "MAX_STORED_GAUSSIANS", 99)
    (tmp_path / "big_2.ply").write_text("never read")
    assert_refused(write_ply(tmp_path / "big_1.ply", splats(50)), "Select fewer files", session)
