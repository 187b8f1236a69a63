"""From the tiny data set through `train` to every use of the model."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import humandiff
from conftest import COMMAND
from humandiff import HumanDiffError
from humandiff.formats.ply import export_ply
from humandiff.unet4d.cube import MEANS, QUATS
from humandiff.video import render_clip
from humandiff_training.captioning import draw_examples
from humandiff_training.config import PRESETS, read_config
from humandiff_training.dataset import Dataset
from humandiff_training.evaluation.prompts import read_prompts
from humandiff_training.evaluation.report import evaluate_model
from humandiff_training.unet4d import report
from humandiff_training.unet4d.pairs import StoredPairs, pairs_folder
from humandiff_training.unet4d.posed_pairs import PosedPairs
from humandiff_training.unet4d.run import train_unet4d
from humandiff_training.unet4d.structuring import structure_clip

CPU = torch.device("cpu")
LEARNS = """
spatial_training.steps = 50
temporal_training = {steps = 220, checkpoint_every = 220}
rendered = {views = 1, most_patches = 2}
previews = 1
"""
BRIEF = """
spatial_training = {steps = 2, batch_size = 2, pieces = 2}
temporal_training = {steps = 2, batch_size = 2, pieces = 2}
previews = 0
clips = 2
"""


def settings_file(folder, changes):
    (folder / "settings.toml").write_text(
        f'preset = "unet4d-tiny"\nstructure.side = 4\nnetwork.signal = 0.5\n{changes}'
    )
    return str(folder / "settings.toml")


def linked(dataset, folder):
    """Training adds pairs to its data set's folder, which other tests share."""
    folder.mkdir(exist_ok=True)
    for path in dataset.iterdir():
        (folder / path.name).symlink_to(path)
    return folder


@pytest.fixture(scope="module")
def data(tiny_dataset, tmp_path_factory):
    return linked(tiny_dataset, tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="module")
def run(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unet4d")
    config = read_config(settings_file(folder, LEARNS))
    assert not train_unet4d(config, data, folder / "run", CPU, deadline=0)
    assert train_unet4d(config, data, folder / "run", CPU)
    return folder / "run"


@pytest.fixture(scope="module")
def trained(run):
    return humandiff.load(run)


def test_each_prompt_samples_its_own_moving_clip(trained, data):
    model = trained.model
    folder = pairs_folder(Dataset(data), replace(PRESETS["unet4d-tiny"].structure, side=4))
    pairs = StoredPairs(folder, "train", 8, trained.encoder)
    real, _ = pairs.clips(torch.arange(8))
    cubes = torch.cat([model.denoise(model.noise(i)[None], trained.encoder.encode(pairs.caption(i))) for i in range(8)])
    distances = torch.cdist(*(model.network.standardise(each).flatten(1) for each in (cubes, real)), p=1)
    assert (distances.argmin(1) == torch.arange(8)).sum() >= 7
    ours, theirs = (each[..., MEANS].diff(dim=1).flatten() for each in (cubes, real))
    assert ours.norm() > 0.3 * theirs.norm() and torch.cosine_similarity(ours, theirs, dim=0) > 0.4


def test_both_stages_use_the_rendered_loss_and_show_previews(run):
    for stage in ("spatial", "temporal"):
        record = json.loads((run / stage / "log.jsonl").read_text().splitlines()[-1])
        assert record["pixels"] > 0 and record["vgg"] > 0 and list((run / stage).glob("preview_*.png"))


def test_length_and_frame_rate(trained):
    assert trained.stores_frames and trained.longest_seconds == 0.8
    for options, expected in (
        ({}, (22, 35)),
        ({"interpolation": 3, "fps": 24}, (7, 10)),
        ({"interpolation": 1}, (4, 5)),
        ({"fps": 24}, (15, 24)),
        ({"seconds": 0.4}, (14, 35)),
    ):
        clip = trained.generate("a man walks", **options)
        assert (len(clip), clip.fps) == expected
    for options, message in (({"seconds": 4}, r"clips of 0\.8 seconds, not 4"), ({"interpolation": 0}, "from 1 to 49")):
        with pytest.raises(HumanDiffError, match=message):
            trained.generate("a man walks", **options)


def test_its_clips_stand_on_the_floor_render_and_export(run, humandiff_command, tmp_path):
    humandiff_command("generate", "a man walks", "--model", run, "--interpolation", 2, "-o", tmp_path / "clip.npz")
    facts = json.loads(humandiff_command("info", tmp_path / "clip.npz", "--json").stdout)
    assert (facts["deformation"], facts["frames"], facts["joints"]) == ("frames", 4, 0)
    clip = humandiff.Clip.load(tmp_path / "clip.npz")
    heights = clip.deformation.means[:, clip.canonical.opacities > 0.5, 2]
    assert abs(heights.min()) < 0.1 and 1.1 < heights.max() < 2.4
    render_clip(clip, tmp_path / "clip.gif", 32, orbit=True)
    export_ply(clip, tmp_path / "clip.ply")
    assert (tmp_path / "clip.gif").stat().st_size and len(list(tmp_path.glob("clip_*.ply"))) == 4


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_evaluation_reports_adherence_beside_the_judges_accuracy(trained, data, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "_REFERENCES", 30)
    written = evaluate_model(
        trained, Dataset(data), read_prompts("tuning").limited(3), tmp_path, ["novelty"], previews=3
    )
    action = written["adherence"]["action"]
    assert action["judge_on_real_data"] >= 0.5 and "hair" not in written["adherence"]
    assert all(row["generated_least"] > 0 for row in written["novelty"].values())
    assert [(tmp_path / result["preview"]).is_file() for result in written["results"]] == [True] * 3


@pytest.mark.parametrize(
    ("ablation", "losses", "stages"),
    [
        ("cube_weight = 0\nrendered.views = 1\nrendered.human_patches_only = false", {"pixels", "vgg"}, 2),
        ("rendered.weight = 0\nnetwork.temporal = false\npretraining = false", {"positions", "attributes"}, 1),
        ("structure.layout = 'every-frame'", {"positions", "attributes", "pixels", "vgg"}, 2),
    ],
)
def test_the_ablations_train(data, tmp_path, ablation, losses, stages):
    train_unet4d(read_config(settings_file(tmp_path, BRIEF + ablation)), data, tmp_path / "run", CPU)
    logs = [json.loads(path.read_text()) for path in tmp_path.glob("run/*/log.jsonl")]
    assert len(logs) == stages
    assert {name for name in ("positions", "attributes", "pixels", "vgg") if logs[0].get(name)} == losses
    has_temporal = any("temporal" in name for name in load_file(tmp_path / "run/network.safetensors"))
    assert has_temporal == ("temporal = false" not in ablation)


def test_posing_on_the_device_gives_what_structuring_would(data, trained):
    dataset, settings = Dataset(data), PRESETS["unet4d-small"].structure
    pairs = PosedPairs.from_dataset(dataset, "train", 2, 2, settings, trained.encoder)
    cubes, metres = pairs.clips(torch.arange(2))
    pool = Dataset(data)
    pool.entries = pool.entries[: pool.indices("train")[1] + 1]
    index, dataset.entries[index] = draw_examples(pool, "train", 2, seed=0)[1]
    expected, unit = structure_clip(dataset.clip(index), settings)
    errors = (cubes[1] - expected).abs().mean((0, 1))
    assert errors[MEANS].max() < 0.006 and errors[QUATS].max() < 0.03 and errors[QUATS.stop :].max() < 0.002
    assert metres[1] == pytest.approx(unit, rel=0.02)
    frames, _ = pairs.draw(3, torch.Generator().manual_seed(0), one_frame=True)
    assert torch.cdist(frames.flatten(1), cubes.flatten(0, 1).flatten(1), p=np.inf).amin(1).max() < 1e-5


def test_two_processes_give_the_same_model_as_one(tiny_dataset, data, tmp_path):
    settings, unstructured = settings_file(tmp_path, BRIEF), linked(tiny_dataset, tmp_path / "data")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [COMMAND, "train", settings, "--data", unstructured, "-o", tmp_path / "two"]
    interface = {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    subprocess.run([*torchrun, *loopback, *command], check=True, env=os.environ | interface)
    train_unet4d(read_config(settings), data, tmp_path / "one", CPU)
    one, two = (load_file(tmp_path / name / "temporal/checkpoint.safetensors") for name in ("one", "two"))
    torch.testing.assert_close(two, one, rtol=1e-3, atol=1e-5)
