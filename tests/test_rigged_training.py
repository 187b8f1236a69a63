"""The tiny example, from a data set through `train` to `generate`."""

import json

import pytest
import torch

import humandiff
from humandiff import HumanDiffError
from humandiff_training.config import read_config
from humandiff_training.dataset import Dataset
from humandiff_training.rigged.config import PRESETS


@pytest.fixture(scope="module")
def run(tiny_dataset, humandiff_command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    humandiff_command("train", "rigged-tiny", "--data", tiny_dataset, "-o", folder)
    return folder


def test_held_out_figures_survive_the_codec(run):
    assert json.loads((run / "codec/check.json").read_text())["mean_psnr"] > 30


@pytest.mark.parametrize("stage", ["motion", "look", "plan"])
def test_losses_fall_and_previews_are_written(run, stage):
    records = [json.loads(line) for line in (run / stage / "log.jsonl").read_text().splitlines()]
    names = [name for name in records[0] if name not in ("step", "seconds", "learning_rate")]
    first, last = (sum(record[name] for name in names) for record in (records[0], records[-1]))
    assert last < 0.75 * first and len(list((run / stage).glob("preview_*.png"))) == 2


def test_the_trained_model_follows_its_prompt(run, tiny_dataset):
    generator, legs = humandiff.load(run), Dataset(tiny_dataset).parts["lower"]

    def mean_over_seeds(prompt, measure):
        return torch.stack([measure(generator.generate(prompt, seed=seed, seconds=2)) for seed in range(4)]).mean()

    def depth(clip):
        return clip.canonical.means[legs, 1].std()

    def travel(clip):
        return clip.joint_positions[-1, 0, :2].norm()

    assert mean_over_seeds("a woman in a skirt", depth) > 1.3 * mean_over_seeds("a woman in trousers", depth)
    assert mean_over_seeds("a man walks", travel) > 0.5 + mean_over_seeds("a man waves", travel)


def test_a_finished_run_is_left_as_it_is(run, tiny_dataset, humandiff_command):
    before = (run / "model.json").read_bytes()
    assert "Training" not in humandiff_command("train", "rigged-tiny", "--data", tiny_dataset, "-o", run).stderr
    assert (run / "model.json").read_bytes() == before


def test_a_settings_file_changes_its_preset(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_bytes('preset = "rigged-tiny"\r\n[look_training]\r\nsteps = 7\r\nlearning_rate = 1'.encode("utf-8-sig"))
    config = read_config(str(path))
    assert (config.look_training.steps, config.look_training.learning_rate) == (7, 1.0)
    assert config.motion == PRESETS["rigged-tiny"].motion
    for text, message in (("[look]\nwidht = 64", "look.widht is not a setting"), ("captions = 0", "positive")):
        path.write_text(text)
        with pytest.raises(HumanDiffError, match=message):
            read_config(str(path))
