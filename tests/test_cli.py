import json
import shutil
import socket
from pathlib import Path

import av
import numpy as np
import pytest
import torch
from plyfile import PlyData

import humandiff

PROMPT = "a woman in a red dress with long black hair dances salsa"


@pytest.fixture(scope="module")
def clip_path(humandiff_command, tmp_path_factory):
    path = tmp_path_factory.mktemp("a folder with spaces") / "салса.npz"
    humandiff_command("generate", PROMPT, "-o", path, "--seed", 2, "--seconds", 0.5)
    return path


def test_the_command_gives_the_same_clip_as_python(clip_path, generator):
    expected = generator.generate(PROMPT, seed=2, seconds=0.5).frame(-1)
    torch.testing.assert_close(humandiff.Clip.load(clip_path).frame(-1).means, expected.means, atol=1e-3, rtol=0)


def test_a_prompt_becomes_an_orbiting_video_of_it(humandiff_command, tmp_path):
    humandiff_command("generate", PROMPT, "-o", tmp_path / "salsa.mp4", "--seconds", 1, "--size", 128)
    with av.open(tmp_path / "salsa.mp4") as video:
        frames = np.stack([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]).astype(int)
    assert frames.shape == (30, 128, 128, 3) and np.abs(frames[0] - frames[8]).mean() > 1
    assert ((frames[..., 0] > 2 * frames[..., 1] + 20).sum((1, 2)) > 100).all()


def test_info_render_and_export(clip_path, humandiff_command, tmp_path):
    facts = json.loads(humandiff_command("info", clip_path, "--json").stdout)
    assert (facts["prompt"], facts["frames"], facts["seeds"]["look"], facts["gaussians"]) == (PROMPT, 15, 2, 13_824)
    humandiff_command("render", clip_path, "-o", tmp_path / "still.png", "--frame", 3, "--size", 64)
    humandiff_command("export", clip_path, "-o", tmp_path / "salsa.ply")
    assert sorted(p.name for p in tmp_path.iterdir()) == [f"salsa_{i:04d}.ply" for i in range(15)] + ["still.png"]
    assert 1.3 < np.ptp(PlyData.read(tmp_path / "salsa_0007.ply")["vertex"]["y"]) < 2.3


@pytest.fixture
def refused(humandiff_command, tmp_path):
    def check(message, *arguments, status=1, **environment):
        before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
        (line,) = humandiff_command(*arguments, status=status, **environment).stderr.splitlines()
        assert message in line
        assert before == {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    return check


def test_bad_requests_get_one_line_and_leave_nothing(refused, tmp_path):
    output = tmp_path / "clip.npz"
    output.write_bytes(b"an earlier clip")
    refused("no words", "generate", "", "-o", output)
    refused("cannot last -3 seconds", "generate", "a man", "-o", output, "--seconds", -3)
    refused("--seconds", "generate", "a man", "-o", output, "--seconds", "long", status=2)
    refused("End its name in", "generate", "a man", "-o", tmp_path / "clip.fbx")
    refused("Cannot write", "generate", "a man", "-o", tmp_path / "missing" / "clip.npz")
    refused("no device 'tpu'", "generate", "a man", "-o", output, "--device", "tpu")
    refused("damaged", "info", output)
    refused("damaged", "render", output, "-o", tmp_path / "clip.mp4")


def test_a_damaged_model_is_named(refused, tmp_path):
    model = shutil.copytree(Path(humandiff.__file__).parent / "weights" / "rigged", tmp_path / "model")
    weights = bytearray((model / "look.safetensors").read_bytes())
    weights[-1000] ^= 1
    (model / "look.safetensors").write_bytes(weights)
    refused("look.safetensors fails its checksum", "generate", "a man", "-o", tmp_path / "a.npz", "--model", model)
    refused("There is no model in", "generate", "a man", "-o", tmp_path / "a.npz", "--model", tmp_path)


def test_only_the_first_run_needs_the_network(refused, humandiff_command, generator, tmp_path, tmp_path_factory):
    arguments = "generate", "a man", "-o", tmp_path / "a.npz", "--seconds", 1
    with socket.socket() as closed:  # bound but not listening, so connections are refused
        closed.bind(("127.0.0.1", 0))
        hub = f"http://127.0.0.1:{closed.getsockname()[1]}"
        empty_cache = str(tmp_path_factory.mktemp("cache"))
        refused("Cannot download the CLIP text encoder", *arguments, HF_ENDPOINT=hub, HF_HUB_CACHE=empty_cache)
        humandiff_command(*arguments, HF_ENDPOINT=hub)
