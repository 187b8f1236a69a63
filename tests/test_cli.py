import json
import shutil
import signal
import socket
import sys
from pathlib import Path

import av
import numpy as np
import pytest
import torch
from PIL import Image
from rich.progress import Progress

import humandiff
import humandiff.generator
from figures import walking_clip
from humandiff import cli
from humandiff.skeleton import JOINT
from splat_readers import read_glb, read_ply

PROMPT = "a woman in a red dress with long black hair dances salsa"


@pytest.fixture(scope="module")
def no_network():
    with socket.socket() as closed:  # bound but not listening, so connections are refused
        closed.bind(("127.0.0.1", 0))
        yield {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"}


@pytest.fixture(scope="module")
def clip_path(humandiff_command, generator, no_network, tmp_path_factory):
    """From the installed command, which needs no network once `generator` has fetched CLIP."""
    path = tmp_path_factory.mktemp("a folder with spaces") / "салса.npz"
    humandiff_command(
        "generate", PROMPT, "-o", path, "--seed", 2, "--seconds", 0.5, "--detail", "standard", **no_network
    )
    return path


@pytest.fixture
def run(generator, monkeypatch, capsys, tmp_path):
    """The command in this process and in an empty folder, with the bundled model already loaded."""
    load = humandiff.generator.load
    monkeypatch.setattr(humandiff.generator, "load", lambda *how: generator if how == (None, "cpu") else load(*how))
    monkeypatch.setattr(cli, "entry_points", lambda group: [])
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["humandiff", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            cli.main()
        printed = capsys.readouterr()
        assert (ending.value.code or 0) == status, printed.err
        return printed

    return run


def contents():
    return {str(path): path.is_file() and path.read_bytes() for path in sorted(Path().rglob("*"))}


def refusal(run, *arguments, status=1):
    before = contents()
    (line,) = run(*arguments, status=status).err.splitlines()
    assert contents() == before
    return line


def test_the_command_gives_the_same_clip_as_python(clip_path, generator):
    expected = generator.generate(PROMPT, seed=2, seconds=0.5).frame(-1)
    torch.testing.assert_close(humandiff.Clip.load(clip_path).frame(-1).means, expected.means, atol=1e-3, rtol=0)


def test_only_the_first_run_needs_the_network(humandiff_command, no_network, tmp_path):
    empty_cache = {"HF_HUB_CACHE": str(tmp_path / "cache")}
    result = humandiff_command("generate", "a man", "-o", tmp_path / "a.npz", status=1, **no_network, **empty_cache)
    (line,) = result.stderr.splitlines()
    assert "Cannot download the CLIP text encoder" in line and not (tmp_path / "a.npz").exists()


def test_a_prompt_becomes_an_orbiting_video_of_it(run):
    run("generate", PROMPT, "-o", "salsa.mp4", "--seconds", 0.5, "--size", 128)
    with av.open("salsa.mp4") as video:
        frames = np.stack([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]).astype(int)
    assert frames.shape == (15, 128, 128, 3) and np.abs(frames[0] - frames[4]).mean() > 1
    assert ((frames[..., 0] > 2 * frames[..., 1] + 20).sum((1, 2)) > 100).all()


def test_a_prompt_becomes_an_export_of_its_middle_frame(run, clip_path):
    run("generate", PROMPT, "-o", "salsa.glb", "--seed", 2, "--seconds", 0.5)
    expected = humandiff.Clip.load(clip_path).frame(7).means
    torch.testing.assert_close(read_glb("salsa.glb").means, expected, atol=1e-3, rtol=0)


def test_a_kept_look_runs_a_cycle_on_the_spot(run, generator, clip_path):
    run("generate", "runs", "-o", "run.npz", "--look", clip_path, "--loop", "--in-place", "--seconds", 1)
    clip, person = humandiff.Clip.load("run.npz"), humandiff.Clip.load(clip_path)
    assert torch.equal(clip.canonical.colors, person.canonical.colors)
    expected = generator.generate("runs", seconds=1, look=person, loop=True, in_place=True)
    torch.testing.assert_close(clip.joint_positions, expected.joint_positions, atol=1e-3, rtol=0)


def test_a_motion_is_kept_from_a_clip_or_its_bvh(run):
    original = walking_clip(20, count=200)
    original.save("walk.npz")
    run("export", "walk.npz", "-o", "walk.bvh")
    Path("map.txt").write_text("LeftArm = LeftArm")
    for source in (["walk.npz"], ["walk.bvh", "--joint-map", "map.txt"]):
        run("generate", "a man in a suit", "-o", "man.npz", "--motion", *source)
        clips = humandiff.Clip.load("man.npz"), original
        strides = [clip.joint_positions[:, JOINT["LeftFoot"], 1] - clip.joint_positions[:, 0, 1] for clip in clips]
        assert len(clips[0].canonical) == 13_824 and np.corrcoef(strides)[0, 1] > 0.95


def test_a_crowd_is_named_by_its_seeds(run, clip_path):
    run("generate", PROMPT, "-o", "crowd.npz", "--seed", 1, "--count", 2, "--seconds", 0.5)
    assert list(contents()) == ["crowd_seed1.npz", "crowd_seed2.npz"]
    first, second, alone = (humandiff.Clip.load(path).frame(-1).means for path in (*contents(), clip_path))
    assert (second - alone).abs().max() < 1e-3 < (first - alone).abs().max()


def test_unknown_words_get_a_warning_and_a_clip(run, generator, monkeypatch):
    monkeypatch.setattr(generator, "_words", {"a", "man", "waves"})
    (line,) = run("generate", "a Centaur waves", "-o", "b.npz", "--seconds", 0.1).err.splitlines()
    assert "warning" in line and "'Centaur'" in line and "waves" not in line and Path("b.npz").exists()


def test_render_and_export(run, clip_path):
    run("render", clip_path, "-o", "still.png", "--frame", 3, "--size", 64, "--transparent")
    run("export", clip_path, "-o", "salsa.ply")
    assert "holds frame 0" in run("export", clip_path, "-o", "up.spz").err
    assert not run("export", clip_path, "-o", "down.spz", "--frame", 0, "--y-down").err
    files = contents()
    assert list(files) == ["down.spz", *(f"salsa_{index:04}.ply" for index in range(15)), "still.png", "up.spz"]
    assert files["down.spz"] != files["up.spz"] and 1.3 < read_ply("salsa_0007.ply").means[:, 2].max() < 2.3
    with Image.open("still.png") as picture:
        assert picture.size == (64, 64) and picture.getchannel("A").getextrema() == (0, 255)


def test_info_and_help_load_nothing_slow(humandiff_command, clip_path):
    shown = humandiff_command("info", clip_path, "--json", PYTHONPROFILEIMPORTTIME="1")
    facts = json.loads(shown.stdout)
    assert (facts["prompt"], facts["frames"], facts["seeds"]["look"], facts["gaussians"]) == (PROMPT, 15, 2, 13_824)
    for result in shown, humandiff_command("--help", PYTHONPROFILEIMPORTTIME="1"):
        imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
        assert "typer" in imported and not imported & {"torch", "numba", "scipy", "av", "pxr"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-o a.npz --seconds -3", "cannot last -3 seconds"),
        ("-o a.npz --fps 24 --interpolation 2", "only one"),
        ("-o a.fbx", "End its name in"),
        ("-o missing/a.npz", "Cannot write missing"),
        ("-o missing/a.usdc", "Cannot write missing"),
        ("-o folder.glb", "It is a folder"),
        ("-o scan.ply", "scan_0001.ply is in the way"),
        ("-o a.mp4 --size 101", "odd size"),
        ("-o a.gif --transparent", "PNG sequence"),
        ("-o a.ply --transparent", "for PNG files"),
        ("-o a.npz --y-down", "for .spz files"),
        ("-o a_##.bvh", "whole clip"),
        ("-o a.npz --count 0", "count cannot be 0"),
        ("-o a.npz --count 1000 --seconds 600 --fps 30", "Ask for fewer"),
        ("-o missing/a.npz --count 2", "Cannot write missing"),
        ("-o b.npz --look a.npz", "a.npz is damaged"),
        ("-o b.npz --motion missing.npz", "Cannot read missing.npz"),
        ("-o b.npz --motion missing.bvh", "missing.bvh"),
        ("-o b.npz --motion walk.bvh --joint-map a.npz", "a.npz, line 1"),
        ("-o b.npz --joint-map a.npz", "for a BVH file"),
    ],
)
def test_bad_options_are_refused_before_the_model_loads(run, monkeypatch, arguments, cause):
    monkeypatch.setattr(humandiff.generator, "load", lambda *_: pytest.fail("The model was loaded"))
    Path("folder.glb").mkdir()
    humandiff.export(walking_clip(2, count=10), "walk.bvh")
    for name in ("a.npz", "scan_0001.ply"):
        Path(name).write_text("an earlier file")
    assert cause in refusal(run, "generate", "a man", *arguments.split())


def test_bad_requests_get_one_line_and_leave_nothing(run):
    Path("a.npz").write_text("an earlier clip")
    assert "no words" in refusal(run, "generate", "", "-o", "a.npz")
    assert "--seconds" in refusal(run, "generate", "a man", "-o", "a.npz", "--seconds", "long", status=2)
    assert "no device 'tpu'" in refusal(run, "generate", "a man", "-o", "a.npz", "--device", "tpu")
    assert "damaged" in refusal(run, "info", "a.npz")
    assert "damaged" in refusal(run, "render", "a.npz", "-o", "a.mp4")
    assert "Cannot read ?[2J.npz" in refusal(run, "export", "\x1b[2J.npz", "-o", "a.ply")


def test_a_damaged_model_is_named(run, tmp_path_factory):
    model = tmp_path_factory.mktemp("model")
    assert "There is no model in" in refusal(run, "generate", "a man", "-o", "a.npz", "--model", model)
    shutil.copytree(Path(humandiff.__file__).parent / "weights" / "rigged", model, dirs_exist_ok=True)
    weights = bytearray((model / "look.safetensors").read_bytes())
    weights[-1000] ^= 1
    (model / "look.safetensors").write_bytes(weights)
    assert "look.safetensors fails its checksum" in refusal(run, "generate", "a man", "-o", "a.npz", "--model", model)


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(("command", "name"), [("export", "a.ply"), ("render", "a.mp4")])
def test_ctrl_c_and_kill_end_a_command_quietly_and_leave_nothing(run, monkeypatch, sent, command, name):
    walking_clip(3, count=200).save("walk.npz")
    monkeypatch.setattr(Progress, "update", lambda *_, **__: signal.raise_signal(sent))
    handlers = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: lambda *_: pytest.fail("Killed outright")}
    earlier = signal.signal(sent, handlers[sent])
    try:
        assert not run(command, "walk.npz", "-o", name, status=130).err.strip()
    finally:
        signal.signal(sent, earlier)
    assert list(contents()) == ["walk.npz"]
