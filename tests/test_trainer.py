import json
import subprocess
import sys
import time
from dataclasses import replace

import pytest
import torch
from PIL import Image
from safetensors.torch import load
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

import toy_training
from humandiff import HumanDiffError
from humandiff_training.folders import claim_folder
from humandiff_training.muon import MuonAdamW
from humandiff_training.trainer import train
from toy_training import CPU, SETTINGS, Regression


def checkpoint(folder):
    return load((folder / "checkpoint.safetensors").read_bytes())


def logged(folder, name):
    return [json.loads(line)[name] for line in (folder / "log.jsonl").read_text().splitlines()]


def assert_same_run(folder, other):
    torch.testing.assert_close(checkpoint(folder), checkpoint(other), rtol=0, atol=0)
    assert logged(folder, "error") == logged(other, "error")


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    train(Regression(), SETTINGS, folder, CPU, Regression(), lambda _, path: Image.new("RGB", (8, 8)).save(path))
    return folder


def test_it_learns_and_logs_to_tensorboard(unbroken):
    errors = logged(unbroken, "error")
    assert sum(errors[-5:]) < 0.3 * sum(errors[:5])
    board = EventAccumulator(str(unbroken / "tensorboard")).Reload()
    assert [event.value for event in board.Scalars("error")] == pytest.approx(errors)
    assert board.Scalars("validation_error")[-1].step == board.Images("preview")[-1].step == SETTINGS.steps


def test_a_killed_run_resumes_to_the_same_weights(unbroken, tmp_path):
    with subprocess.Popen([sys.executable, toy_training.__file__, tmp_path]) as process:
        while process.poll() is None and not (tmp_path / "checkpoint.safetensors").exists():
            time.sleep(0.001)
        process.kill()
    assert checkpoint(tmp_path)["run/step"] < SETTINGS.steps
    train(Regression(), SETTINGS, tmp_path, CPU)
    assert_same_run(tmp_path, unbroken)


def test_a_run_broken_at_every_place_resumes_to_the_same_weights(unbroken, tmp_path):
    def interrupt_at(last):
        def spoil(call, loss):
            if call == last:
                raise KeyboardInterrupt
            return loss

        return Regression(spoil)

    for last in range(1, 15):  # before, within and after an accumulation, a log entry and a checkpoint
        with pytest.raises(KeyboardInterrupt):
            train(interrupt_at(last), SETTINGS, tmp_path, CPU)
    train(Regression(), SETTINGS, tmp_path, CPU, deadline=time.monotonic())
    assert checkpoint(tmp_path)["run/step"] % SETTINGS.checkpoint_every == 1
    train(Regression(), SETTINGS, tmp_path, CPU)
    torch.testing.assert_close(checkpoint(tmp_path), checkpoint(unbroken), rtol=0, atol=0)
    assert logged(tmp_path, "step") == sorted(set(logged(tmp_path, "step")))


@pytest.mark.parametrize("spoil", [lambda loss: loss * torch.nan, lambda loss: loss + torch.inf])
def test_a_loss_that_is_not_finite_stops_it_and_keeps_the_checkpoint(tmp_path, spoil):
    with pytest.raises(HumanDiffError, match=r"diverged by step 8.*checkpoint is kept"):
        train(Regression(lambda call, loss: spoil(loss) if call == 13 else loss), SETTINGS, tmp_path, CPU)
    kept = checkpoint(tmp_path)
    assert kept["run/step"] == 6 and all(tensor.isfinite().all() for tensor in kept.values())


@pytest.mark.parametrize(("room", "message"), [(10_000, r"Cannot write .*checkpoint"), (100, "Cannot write the log")])
def test_a_full_disk_stops_it_and_keeps_the_checkpoint(unbroken, tmp_path, room, message):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_the_disk(call, loss):
        if call == 13:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        return loss

    with pytest.raises(HumanDiffError, match=message):
        try:
            train(Regression(fill_the_disk), SETTINGS, tmp_path, CPU)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert checkpoint(tmp_path)["run/step"] == 6
    train(Regression(), SETTINGS, tmp_path, CPU)
    assert_same_run(tmp_path, unbroken)


def test_a_batch_that_cannot_be_cut_is_refused(tmp_path):
    with pytest.raises(HumanDiffError, match="multiple of 3"):
        train(Regression(), replace(SETTINGS, pieces=3), tmp_path, CPU)


def test_muon_steps_as_torchs_does():
    torch.manual_seed(0)
    start = [torch.randn(shape) for shape in ((48, 32), (48, 32), (32, 64))]
    ours, theirs = ([nn.Parameter(each.clone()) for each in start] for _ in range(2))
    optimizers = [
        MuonAdamW([{"params": ours, "muon": True}], lr=0.1, weight_decay=0.1),
        torch.optim.Muon(theirs, lr=0.1, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
    ]
    for _ in range(3):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = torch.randn_like(one)
            other.grad = one.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    for before, one, other in zip(start, ours, theirs, strict=True):
        assert (one - other).norm() < 0.03 * (other - before).norm()  # torch's works in bfloat16


def test_a_folder_takes_a_new_setting_but_not_a_changed_one(tmp_path):
    for settings in ({"training": {"steps": 1}}, {"training": {"steps": 1, "pieces": 1}}):
        with claim_folder(tmp_path, "config.json", settings):
            pass
    for settings, message in (({"training": {"steps": 2}}, "steps = 1"), ({"cube": 1}, "another kind of model")):
        with pytest.raises(HumanDiffError, match=message):
            claim_folder(tmp_path, "config.json", settings).__enter__()
