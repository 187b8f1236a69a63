"""Whatever a file holds, each of our readers gives something usable, or one line that says why not."""

import csv
import importlib
import io
import json
import shutil
import sys
import types
import zipfile
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import humandiff.generator
from bvh_families import FAMILIES, lively_walk, write_family
from figures import rest_joints, walking_clip
from fuzzing import NUMBERS, altered, damaged, examples, values
from humandiff import Clip, HumanDiffError, export
from humandiff.retargeting import motion_from_bvh
from humandiff.retargeting.bvh_reader import read_bvh
from humandiff.retargeting.joint_map import read_joint_map
from humandiff.stored_frames import StoredFrames
from humandiff.video import Studio
from humandiff_training.config import read_config
from humandiff_training.evaluation.prompts import read_prompts
from humandiff_training.motions.captions import read_spans
from humandiff_training.tables import read_table
from humandiff_training.wardrobe.body import VERTICES
from humandiff_training.wardrobe.meshes import read_mesh

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning", "ignore::SyntaxWarning")
TYPED = {
    "captions.csv": (read_spans, 'file,start_s,end_s,action,description\na.bvh,0,1.5,walk,"walks, slowly"\n'),
    "config.toml": (
        lambda path: read_config(str(path)),
        'preset = "unet4d-tiny"\nclips = 3\ncube_weight = 0.5\n[network]\nwidths = [64, 64]\nhead_width = 32\n'
        '[structure]\nside = 8\nlayout = "template"\n[sampling]\nsteps = 4\n',
    ),
    "prompts.toml": (
        lambda path: read_prompts(str(path)),
        'version = 1\n[actions.walk]\n"a man walks" = "sex=male, top=shirt*(navy/blue)"\n'
        '[sequences]\n"walks, then sits" = "walk > sit"\n[swaps]\nlooks = ["a man"]\nactions = ["runs"]\n',
    ),
    "map.txt": (lambda path: read_joint_map(path, read_bvh(path.with_name("walk.bvh"), False)), "Head = Head\nup: Y\n"),
    "map.json": (lambda path: read_joint_map(path, read_bvh(path.with_name("walk.bvh"), False)), '{"Head": "Head"}'),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Sound samples, and room for damaged ones."""
    folder, clip = tmp_path_factory.mktemp("samples"), walking_clip(2, count=5, fps=10)
    frames = [clip.frame(index) for index in range(2)]
    stored = StoredFrames(*(torch.stack([getattr(f, name) for f in frames]) for name in ("means", "quats", "scales")))
    replace(clip, seeds={"look": 1}, joins=(1,)).save(folder / "rigged.npz")
    replace(clip, deformation=stored).save(folder / "stored.npz")
    export(clip, folder / "frame.ply", 0)
    write_family(folder / "walk.bvh", lively_walk(4), FAMILIES["Bandai-Namco"])
    return folder


@pytest.fixture(scope="module")
def addon():
    """The extension's readers, which need no Blender, without its __init__.py, which does."""
    package = sys.modules["addon"] = types.ModuleType("addon")
    package.__path__ = [str(Path(__file__).parents[1] / "blender_addon")]
    importlib.import_module("addon.formats.ply")
    return package


@contextmanager
def may_refuse(error=HumanDiffError):
    try:
        yield
    except error as refusal:
        assert "\n" not in str(refusal)


@pytest.mark.parametrize("name", TYPED)
@examples(40)
@given(st.data())
def test_files_that_people_type(folder, name, data):
    read, text = TYPED[name]
    (folder / name).write_text(text)
    assert read(folder / name)
    (folder / name).write_bytes(data.draw(damaged(text.encode())))
    with may_refuse():
        read(folder / name)


@examples(30)
@given(
    st.lists(st.lists(st.text("ab é舞,;|'\"\t\n", max_size=6).map("x{}y".format), min_size=2, max_size=2), min_size=1),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_a_table_comes_back_from_any_dialect(folder, rows, delimiter, quoting, ending):
    with (folder / "table.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=delimiter, quoting=quoting, lineterminator=ending).writerows([["A", "B"], *rows])
    found = [[row["a"], row["b"]] for _, row in read_table(folder / "table.csv", ["a", "b"])]
    assert found == [[" ".join(cell.split()) for cell in row] for row in rows]


@examples(40)
@given(st.data())
def test_bvh_files(folder, data):
    (folder / "damaged.bvh").write_bytes(data.draw(damaged((folder / "walk.bvh").read_bytes())))
    with may_refuse():
        motion = motion_from_bvh(folder / "damaged.bvh", rest_joints(), 30)
        assert motion.rotations.isfinite().all() and motion.root_positions.isfinite().all()


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@st.composite
def damaged_clips(draw, folder):
    """Damage to the archive, to its header, to an array's own header, or to an array's type, shape or values."""
    path = folder / draw(st.sampled_from(["rigged.npz", "stored.npz"]))
    arrays, where = dict(np.load(path)), draw(st.sampled_from(["value", "header", "type", "shape", "npy", "zip"]))
    name = "header" if where == "header" else draw(st.sampled_from(sorted(arrays)))
    array, members = arrays[name], {name: npy(array) for name, array in arrays.items()}
    if where == "header":
        members[name] = npy(np.frombuffer(json.dumps(draw(altered(json.loads(array.tobytes())))).encode(), np.uint8))
    elif where == "type":
        members[name] = npy(array.astype(draw(st.sampled_from(["f2", ">f8", "g", "i1", "u8", "?", "c8", "U3", "O"]))))
    elif where == "shape":
        members[name] = npy(draw(st.sampled_from([array[:0], array[1:], array[None], array.T, array[0]])))
    elif where == "value":
        array = array.astype(np.float64)
        array[draw(st.sampled_from([0, ...]))] = draw(st.sampled_from([each for each in NUMBERS if each != 10**400]))
        members[name] = npy(array)
    elif where == "npy":
        members[name] = members[name][:10] + draw(damaged(members[name][10:80].rstrip())).ljust(70) + members[name][80:]
    with zipfile.ZipFile(file := io.BytesIO(), "w", draw(st.sampled_from([0, zipfile.ZIP_DEFLATED]))) as archive:
        for name, contents in members.items():
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), contents, archive.compression)
    start, rest = file.getvalue()[:-600], file.getvalue()[-600:]  # the directory; checksums guard the members
    return start + (draw(damaged(rest, is_text=False)) if where == "zip" else rest)


@examples(60)
@given(st.data())
def test_clips(folder, addon, generator, data):
    (folder / "damaged.npz").write_bytes(data.draw(damaged_clips(folder)))
    with may_refuse(addon.errors.AddonError):
        assert np.isfinite(addon.formats.clip.load(folder / "damaged.npz").gaussians.means).all()
    with may_refuse():
        clip = Clip.load(folder / "damaged.npz")
        assert Studio(clip, 16).picture(-1).shape == (16, 16, 3)
        export(clip, folder / data.draw(st.sampled_from(["out.spz", "out.glb", "out.bvh"])))
        kept = dict.fromkeys(["look", "motion"], folder / "rigged.npz")
        kept[data.draw(st.sampled_from(sorted(kept)))] = clip
        assert generator.generate("a man", detail="standard", **kept).frame(-1).means.isfinite().all()


@examples(40)
@given(st.data())
def test_ply_files(folder, addon, data):
    header, end, body = (folder / "frame.ply").read_bytes().partition(b"end_header\n")
    if data.draw(st.booleans()):
        header = header.replace(b"binary_little_endian", b"ascii")
        body = "\n".join(" ".join(map(str, row)) for row in np.frombuffer(body, "<f4").reshape(5, -1)).encode()
    parts = data.draw(st.tuples(damaged(header), st.just(body)) | st.tuples(st.just(header), damaged(body)))
    (folder / "damaged.ply").write_bytes(end.join(parts))
    with may_refuse(addon.errors.AddonError):
        clip = addon.formats.ply.load([folder / "damaged.ply"])
        assert np.isfinite(clip.gaussians.means).all() and 0 < clip.fps <= 1000


@examples(30)
@given(st.data(), st.sampled_from(["obj", "mhclo", "mhmat"]))
def test_wardrobe_assets(folder, data, suffix):
    texts = {
        "obj": "vt 0 0\nvt 0.5 1\nf 1/1 2/2 3/1\n",
        "mhclo": "x_scale 1 2 1.5\ny_scale 3 4 1\nz_scale 5 6 1\nverts 0\n7\n8\n1 2 3 0.5 0.25 0.25 0 0.1 0\n",
        "mhmat": "diffuseTexture a.png\n",
    }
    Image.new("RGB", (2, 2)).save(folder / "a.png")
    for each, text in texts.items():
        (folder / f"{folder.name}.{each}").write_text(text)
    assert read_mesh(folder).faces.tolist() == [[0, 1, 2]]
    (folder / f"{folder.name}.{suffix}").write_bytes(data.draw(damaged(texts[suffix].encode())))
    with may_refuse():
        mesh, body = read_mesh(folder), np.ones((VERTICES, 3))
        assert np.isfinite(mesh.binding @ body + mesh.offsets).all() and np.isfinite(mesh.uvs).all()
        assert body[mesh.gauges].shape == (3, 2, 3)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    bundled = Path(humandiff.__file__).parent / "weights" / "rigged"
    folder = shutil.copytree(bundled, tmp_path_factory.mktemp("model"), dirs_exist_ok=True)
    return folder, json.loads((bundled / "model.json").read_bytes()) | {"words": ["man"]}


@examples(8)
@given(st.data())
def test_model_settings(model, generator, monkeypatch, data):
    monkeypatch.setattr(humandiff.generator, "TextEncoder", lambda *_: generator.encoder)  # so no name is looked up
    folder, settings = model
    (folder / "model.json").write_text(
        json.dumps(data.draw(altered(settings, st.sampled_from([1, 2, 16, 96, 4096, 0.3]) | values)))
    )
    with may_refuse():
        loaded = humandiff.load(folder)
        assert loaded.unknown_words("a Centaur") in ([], ["Centaur"])
        assert loaded.generate("a man", seconds=0.1, detail="standard").frame(0).means.isfinite().all()
