"""Past each limit of docs/limits.md, a command refuses in one line, under a cap on its memory and its CPU time."""

import io
import json
import shutil
import zipfile
from functools import reduce
from pathlib import Path

import numpy as np
import pytest

import humandiff
from faults import capped, run
from figures import walking_clip
from humandiff.retargeting import bvh_reader

BUNDLED = Path(humandiff.__file__).parent / "weights" / "rigged"
ROOT = "HIERARCHY ROOT a { OFFSET 0 0 0"


def assert_refused(cause, *arguments):
    status, printed = run(*arguments, function=capped)
    assert status == 1 and len(printed.splitlines()) == 1 and cause in printed, printed


@pytest.mark.parametrize(
    ("prompt", "options", "cause"),
    [
        pytest.param("a man " * 10**6, "", "Shorten it to 2,000", id="prompt"),
        ("a man", "--seconds 1e9", "from 0.1 to 600"),
        ("a man", "--fps 1e9", "from 1 to 240"),
        ("a man", "--count 1000000000", "from 1 to 1,000"),
        ("a man", "--count 1000 --seconds 600 --fps 240", "over 1,000,000 frames"),
        ("a man", "--size 1000000", "from 16 to 4096"),
    ],
)
def test_requests(tmp_path, prompt, options, cause):
    assert_refused(cause, "generate", prompt, "-o", tmp_path / "a.png", *options.split())


def declaring(shape):
    """An array's header, and none of its numbers."""
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), {"descr": "<f4", "fortran_order": False, "shape": shape})
    return file.getvalue()


def of_sizes(gaussians, frames, joints=31, **more):
    shapes = dict.fromkeys(("means", "scales", "colors"), (gaussians, 3)) | {"opacities": (gaussians,)}
    shapes |= dict.fromkeys(("quats", "skin_joints", "skin_weights"), (gaussians, 4))
    shapes |= {"parents": (joints,), "rest_joints": (joints, 3), "rotations": (frames, joints, 4)}
    return {name: declaring(shape) for name, shape in (shapes | {"root_positions": (frames, 3)} | more).items()}


@pytest.mark.parametrize(
    ("members", "method", "cause"),
    [
        (of_sizes(10**12, 2), zipfile.ZIP_STORED, "10,000,000 Gaussians"),
        (of_sizes(5, 10**9), zipfile.ZIP_STORED, "1,000,000 frames"),
        (of_sizes(5, 2, 10**9), zipfile.ZIP_STORED, "256 joints"),
        (of_sizes(10**5, 10**5, offsets=(10**5, 10**5, 3)), zipfile.ZIP_DEFLATED, "limit of 4 GB"),
        ({"header": declaring((10**10,))}, zipfile.ZIP_DEFLATED, "header is over 1 MB"),
        ({"header": declaring((10**5,)) + b"[" * 400_000}, zipfile.ZIP_DEFLATED, "recursion"),
        ({}, zipfile.ZIP_BZIP2, "not compressed as numpy does"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_clips(tmp_path, members, method, cause):
    walking_clip(2, count=5).save(tmp_path / "sound.npz")
    with zipfile.ZipFile(tmp_path / "sound.npz") as sound, zipfile.ZipFile(tmp_path / "a.npz", "w", method) as archive:
        kept = {name.removesuffix(".npy"): sound.read(name) for name in sound.namelist()}
        for name, contents in (kept | members).items():
            archive.writestr(f"{name}.npy", contents)
    assert_refused(cause, "export", tmp_path / "a.npz", "-o", tmp_path / "a.ply")


def sparse(path, size):
    """Takes no room on the disk."""
    with path.open("ab") as file:
        file.truncate(size)


@pytest.fixture
def model(tmp_path):
    return shutil.copytree(
        BUNDLED, tmp_path / "model", copy_function=lambda source, copy: Path(copy).symlink_to(source)
    )


@pytest.mark.parametrize(
    ("table", "changes", "cause"),
    [
        ("look", {"width": 2**20}, "from 1 to 4096"),
        ("look", {"depth": 10**9}, "from 1 to 64"),
        ("motion", {"width": 4096, "depth": 64}, "larger networks than its files hold"),
        ("sampling", {"look": {"steps": 10**9}}, "from 1 to 1000"),
        ("plan", reduce(lambda inner, _: {"a": inner}, range(50), {}), "nested over 8 deep"),
        ("crc32", {"../model/look": 0}, "lacks one of"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_models_declared_sizes(model, tmp_path, table, changes, cause):
    settings = json.loads((model / "model.json").read_bytes())
    settings[table] |= changes
    (model / "model.json").unlink()
    (model / "model.json").write_text(json.dumps(settings))
    assert_refused(cause, "generate", "a man", "--model", model, "-o", tmp_path / "a.npz")


@pytest.mark.parametrize(("name", "cause"), [("model.json", "over 16 MB"), ("look.safetensors", "over 8 GB")])
def test_a_models_files(model, tmp_path, name, cause):
    (model / name).unlink()
    sparse(model / name, 2**33 + 1)
    assert_refused(cause, "generate", "a man", "--model", model, "-o", tmp_path / "a.npz")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ROOT + " JOINT a { OFFSET 0 0 0" * 5000, "nests joints over 64 deep"),
        (ROOT + " JOINT a { OFFSET 0 0 0 }" * 5000, "past the limit of 1,024"),
        (ROOT + " CHANNELS 1 Xrotation } MOTION Frames: 999999999", "at most 150,000 frames"),
        (ROOT + " CHANNELS 1 Xrotation } MOTION Frames: 700 Frame Time: 1", "Cut it to 600 s"),
        (ROOT + "a" * 2**21, "line 1 is longer"),
        (None, "over 512 MB"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_bvh_files(tmp_path, text, cause):
    (tmp_path / "a.bvh").write_text(text or "")
    if text is None:
        sparse(tmp_path / "a.bvh", bvh_reader.LARGEST_FILE + 1)
    assert_refused(cause, "generate", "a man", "--motion", tmp_path / "a.bvh", "-o", tmp_path / "a.npz")
