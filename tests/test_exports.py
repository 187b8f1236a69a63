import json
import shutil
import signal
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from plyfile import PlyData
from pxr import Sdf, Usd, UsdVol
from pygltflib import GLTF2

from figures import walking_clip
from humandiff import HumanDiffError, export
from humandiff.formats import usd
from humandiff.stored_frames import StoredFrames
from humandiff.video import render_clip
from splat_readers import install_node_packages, psnr, read_glb, read_ply, read_usd, splat_transform

NAMES = ["a.ply", "a.splat", "a.spz", "a.glb", "a.usdc"]
FRAME = 3


@pytest.fixture(scope="module")
def node_modules(pytestconfig):
    return install_node_packages(pytestconfig.cache.mkdir("node"))


@pytest.fixture(scope="module")
def rigged():
    """Narrow Gaussians of random colours, so that a wrong rotation, order or mirroring shows."""
    clip, generator = walking_clip(5, count=3000, fps=24), torch.Generator().manual_seed(0)
    colors, opacities = torch.rand(3000, 4, generator=generator).split([3, 1], dim=1)
    scales = clip.canonical.scales * torch.tensor([1.5, 0.4, 1])
    opacities = (1.4 * opacities[:, 0] - 0.1).clamp(0, 1)
    return replace(clip, canonical=replace(clip.canonical, colors=colors, opacities=opacities, scales=scales))


@pytest.fixture(scope="module")
def stored(rigged):
    frames = [rigged.frame(index) for index in range(len(rigged))]
    means, quats, scales = (torch.stack([getattr(f, name) for f in frames]) for name in ("means", "quats", "scales"))
    growth = torch.linspace(0.6, 1.4, len(frames))[:, None, None]
    signs = torch.tensor([1, -1, 1, -1, -1])[:, None, None]
    return replace(rigged, deformation=StoredFrames(means, quats * growth * signs, scales * growth))


@pytest.fixture(params=["rigged", "stored"])
def clip(request):
    return request.getfixturevalue(request.param)


def test_plyfile_reads_one_frame_and_a_sequence(clip, tmp_path):
    assert export(clip, tmp_path / "one.ply", FRAME) == [tmp_path / "one.ply"]
    assert psnr(read_ply(tmp_path / "one.ply"), clip, FRAME) > 60
    assert psnr(read_ply(export(clip, tmp_path / "all.ply")[FRAME]), clip, FRAME) > 60
    ply = PlyData.read(tmp_path / "one.ply", mmap=False)
    assert ply.byte_order == "<" and not ply.text and {p.val_dtype for p in ply["vertex"].properties} == {"f4"}
    assert psnr(read_ply(tmp_path / "all_0002.ply"), clip, FRAME) < 20  # the measure tells neighbouring frames apart


@pytest.mark.parametrize(
    ("name", "options", "axes"),
    [
        ("a.splat", {}, {}),
        ("a.spz", {}, {"up": (0, 1, 0), "front": (0, 0, 1)}),
        ("a.spz", {"y_down": True}, {}),
    ],
)
def test_splat_transform_reads_the_quantised_formats(clip, node_modules, tmp_path, name, options, axes):
    (path,) = export(clip, tmp_path / name, FRAME, **options)
    assert psnr(read_ply(splat_transform(node_modules, path), **axes), clip, FRAME) > 30


def test_an_spz_holds_a_figure_kilometres_away(stored, node_modules, tmp_path):
    means = stored.deformation.means + torch.tensor([0, -3000, 0])
    (path,) = export(replace(stored, deformation=replace(stored.deformation, means=means)), tmp_path / "a.spz")
    read = read_ply(splat_transform(node_modules, path), up=(0, 1, 0), front=(0, 0, 1))
    torch.testing.assert_close(read.means, means[0], atol=1e-3, rtol=0)


def test_pygltflib_reads_a_glb(clip, tmp_path):
    (path,) = export(clip, tmp_path / "a.glb", FRAME)
    assert psnr(read_glb(path), clip, FRAME) > 60


def test_splat_transform_turns_our_ply_into_the_same_upright_glb(rigged, node_modules, tmp_path):
    (path,) = export(rigged, tmp_path / "a.ply", FRAME)
    assert psnr(read_glb(splat_transform(node_modules, path, ".glb"), front=(0, 0, -1)), rigged, FRAME) > 60


def test_the_khronos_validator_accepts_a_glb(rigged, node_modules, tmp_path):
    (path,) = export(rigged, tmp_path / "a.glb")
    program = """require(process.argv[1]).validateBytes(new Uint8Array(require("fs").readFileSync(process.argv[2])))
        .then(report => console.log(JSON.stringify(report.issues.messages)))"""
    messages = json.loads(subprocess.check_output(["node", "-e", program, node_modules / "gltf-validator", path]))
    # This validator is older than the extension, and knows neither its name nor its attributes'.
    assert [message for message in messages if "KHR_gaussian_splatting" not in json.dumps(message)] == []


def test_usd_holds_the_whole_clip_in_time(clip, tmp_path, monkeypatch):
    monkeypatch.setattr(usd, "_BYTES_BETWEEN_SAVES", 150_000)
    (path,) = export(clip, tmp_path / "a.usdc")
    for time in (None, 1, 4):
        assert psnr(read_usd(path, time), clip, time or 0) > 60
    torch.testing.assert_close(read_usd(path, 2.5).means, (clip.frame(2).means + clip.frame(3).means) / 2)
    stage = Usd.Stage.Open(str(path))
    assert (stage.GetStartTimeCode(), stage.GetEndTimeCode(), stage.GetTimeCodesPerSecond()) == (0, 4, 24)
    orientations = UsdVol.ParticleField3DGaussianSplat(stage.GetDefaultPrim().GetChildren()[0]).GetOrientationsAttr()
    quats = np.array([orientations.Get(time) for time in range(5)])
    assert (quats[1:] * quats[:-1]).sum(-1).min() > 0.9


def test_usd_holds_one_frame(stored, tmp_path):
    (path,) = export(stored, tmp_path / "a.usd", -2)
    assert psnr(read_usd(path, 0), stored, FRAME) > 60 and not Usd.Stage.Open(str(path)).HasAuthoredTimeCodeRange()


def test_a_prompt_stays_text(rigged, tmp_path):
    prompt = 'она """ @a.usd@ </Human> \\ "}\r\nend_header\nelement vertex 1\n'
    for name in NAMES:
        export(replace(rigged, prompt=prompt + "\0\ud800"), tmp_path / name, FRAME)
    assert Sdf.Layer.FindOrOpen(str(tmp_path / "a.usdc")).customLayerData["prompt"] == prompt + " ?"
    assert GLTF2.load_binary(tmp_path / "a.glb").asset.extras["prompt"].startswith(prompt)
    assert (tmp_path / "a.ply").read_bytes().count(b"end_header") == 1 and len(read_ply(tmp_path / "a.ply")) == 3000


@pytest.mark.parametrize("name", NAMES)
def test_any_path_will_do(rigged, tmp_path, monkeypatch, name):
    folder = tmp_path / "мои 作品 [1] 100%d"
    folder.mkdir()
    monkeypatch.chdir(folder)
    for _ in range(2):
        export(rigged, f"舞 [2] {name.upper()}", 0)
    assert [file.name for file in folder.iterdir()] == [f"舞 [2] {name.upper()}"]


def test_extreme_opacities_and_scales_stay_finite(rigged, tmp_path):
    assert {0, 1} < set(rigged.canonical.opacities.tolist())
    flat = replace(rigged.canonical, scales=rigged.canonical.scales * torch.tensor([1, 1, 0]))
    (path,) = export(replace(rigged, canonical=flat), tmp_path / "a.ply", 0)
    assert np.isfinite(PlyData.read(path, mmap=False)["vertex"].data.tolist()).all()


@pytest.mark.parametrize("name", [*NAMES, "a.mp4", "a.gif", "a.png", "a_##.png"])
def test_a_disk_that_fills_keeps_the_earlier_file(rigged, tmp_path, name):
    resource = pytest.importorskip("resource")
    write = export if name in NAMES else lambda *arguments: render_clip(*arguments, size=64)
    before = {path: path.read_bytes() for path in write(rigged, tmp_path / name)}
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    with pytest.raises(HumanDiffError, match=r"Cannot write .*free space"):
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (min(map(len, before.values())) // 2, limits[1]))
            write(rigged, tmp_path / name)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            signal.signal(signal.SIGXFSZ, handler)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("name", ["a.ply", "a.usdc"])
def test_an_export_that_cannot_fit_is_refused_at_its_first_frame(rigged, tmp_path, monkeypatch, name):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=300_000))
    with pytest.raises(HumanDiffError, match="It needs about"):
        export(rigged, tmp_path / name, on_progress=lambda _: pytest.fail("It went on"))
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("name", NAMES)
def test_an_interrupted_or_broken_export_leaves_nothing(stored, tmp_path, name):
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        export(stored, tmp_path / name, on_progress=interrupt)
    broken = replace(stored.deformation, means=stored.deformation.means / 0)
    with pytest.raises(HumanDiffError, match="not finite"):
        export(replace(stored, deformation=broken), tmp_path / name)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.obj", {}, r"\.ply, \.splat"),
        ("a.glb", {"frame": 5}, "no frame 5"),
        ("a.usdc", {"frame": 5}, "no frame 5"),
        ("a.spz", {"frame": 0.5}, "whole number"),
        ("a.bvh", {"frame": 0}, "whole motion"),
        ("a_##.usdc", {}, "whole clip"),
        ("a_##.spz", {"frame": 0}, "names a sequence"),
        ("a.glb", {"y_down": True}, r"Only an \.spz"),
        ("missing/a.ply", {}, "Cannot write"),
        ("a" * 300 + ".spz", {}, "Cannot write"),
    ],
)
def test_bad_requests_are_refused(rigged, tmp_path, name, options, cause):
    with pytest.raises(HumanDiffError, match=cause):
        export(rigged, tmp_path / name, **options)
    assert not any(tmp_path.iterdir())
