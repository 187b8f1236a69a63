"""Kill, Ctrl-C, a full disk and a second command, during each command that writes."""

import json
import os
import shutil
import signal
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

import faults
import humandiff
from faults import Fault, Running, run
from figures import walking_clip
from humandiff.camera import orbit_camera
from humandiff.model_folder import write_model
from humandiff.skeleton import JOINT
from humandiff_training import dataset, workers

KINDS = ("kill", "ctrl-c", "hang-up", "full disk", "kill -9")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "мои 作品 [1] 100%d").mkdir()
    return tmp_path / "мои 作品 [1] 100%d"


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    paths = [tmp_path_factory.mktemp("clips") / "шаг 1.npz" for _ in range(2)]
    for path, frames in zip(paths, (4, 3), strict=True):
        walking_clip(frames, count=300, speed=frames).save(path)
    return paths


def contents(folder, hidden=True):
    files = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    return files if hidden else {name: file for name, file in files.items() if ".humandiff-" not in name}


def succeed(*arguments, **how):
    status, printed = run(*arguments, **how)
    assert status == 0 and "network" not in printed, printed
    return printed


def meet(fault, folder, *arguments, **how):
    """It ends as that fault should end it: quietly or with one line, and only `kill -9` leaves anything hidden."""
    status, printed = run(*arguments, fault=fault, **how)
    assert status == {"kill -9": -signal.SIGKILL, "full disk": 1}.get(fault.kind, 130), printed
    assert "Traceback" not in printed and "network" not in printed, printed
    if fault.kind == "full disk":
        assert printed.splitlines()[-1].startswith("humandiff: Cannot write") and "too large" in printed
    assert fault.kind == "kill -9" or not list(folder.rglob(".humandiff-*"))


def assert_survives(folder, earlier, later, at, kinds=KINDS, **how):
    """What `earlier` wrote stays as it is while `later` meets each fault, and no trace outlasts a run that succeeds."""
    succeed(*earlier, **how)
    before = contents(folder)
    for kind in kinds:
        meet(Fault(kind, at), folder, *later, **how)
        assert contents(folder, hidden=kind != "kill -9") == before
    succeed(*later, **how)
    assert not list(folder.rglob(".humandiff-*")) and contents(folder) != before


def test_generate_a_crowd_whose_prompt_stays_out_of_its_names(folder):
    generate = ["generate", "a man ../x\n$HOME", "--seconds", 0.1, "--detail", "standard", "-o", folder / "люди.npz"]
    earlier, later = ([*generate, "--count", 2, "--fps", fps] for fps in (30, 24))
    succeed(*earlier)
    before = contents(folder.parent)
    assert sorted(before) == [f"{folder.name}/люди_seed{seed}.npz" for seed in (0, 1)]
    for kind in ("kill -9", "full disk", "ctrl-c"):
        meet(Fault(kind, "люди_seed1.npz"), folder, *later)
    assert contents(folder.parent) == before


@pytest.mark.parametrize("verb", ["render a.mp4 --size 64", "export a.usdc"])
def test_render_and_export(folder, clips, verb):
    verb, name, *options = verb.split()
    assert_survives(folder, *([verb, clip, "-o", folder / name, *options] for clip in clips), name)


@pytest.mark.parametrize("verb", ["render a_##.png --size 64", "export a_##.ply"])
def test_a_sequence_is_put_back_even_after_a_kill_among_its_moves(folder, clips, verb):
    verb, name, *options = verb.split()
    earlier, later = ([verb, clip, "-o", folder / name, *options] for clip in clips)
    succeed(*earlier)
    before = contents(folder)
    for kind in ("kill -9", "full disk", "ctrl-c", "kill"):
        meet(Fault(kind, "a_01.*"), folder, *later)
        assert (contents(folder) == before) == (kind != "kill -9")


def test_refine(folder, generator, tmp_path):
    for seed in range(2):
        generator.generate("a man waves", seed=seed, seconds=0.1).save(tmp_path / f"{seed}.npz")
    earlier, later = (["refine", tmp_path / f"{seed}.npz", "-o", folder / "a.npz"] for seed in range(2))
    assert_survives(folder, earlier, later, "a.npz", KINDS[1:2] + KINDS[3:])


def test_dataset_preview(folder, tiny_dataset):
    preview = ["dataset", "preview", tiny_dataset, "--count", 1, "-o", folder / "лист.png", "--first"]
    assert_survives(folder, [*preview, 0], [*preview, 1], "лист.png", KINDS[1:2] + KINDS[3:])


def test_of_two_writers_of_one_file_the_last_wins_whole(folder, clips):
    first, second = (["export", clip, "-o", folder / "a.bvh"] for clip in clips)
    paused = Running(faults.command, *first, fault=Fault("pause", "a.bvh"))
    succeed(*second)
    assert b"Frames: 3" in contents(folder, hidden=False)["a.bvh"]
    assert paused.finish()[0] == 0 and list(contents(folder)) == ["a.bvh"] and b"Frames: 4" in contents(folder)["a.bvh"]


def add_one(number):
    return number + 1


def compile_into(cache):
    import numba

    from humandiff.rendering.kernels import kernel

    numba.config.CACHE_DIR = str(cache)
    assert kernel(add_one)(1) == 2


def test_the_cache_of_kernels_takes_a_kill_and_two_writers(folder):
    assert run(folder, function=compile_into, fault=Fault("kill -9", "*.nbc"))[0] == -signal.SIGKILL
    paused = Running(compile_into, folder, fault=Fault("pause", "*.nbc"))
    succeed(folder, function=compile_into)
    assert paused.finish()[0] == 0
    succeed(folder, function=compile_into, fault=Fault("kill -9"))  # it only reads


def refuse_a_second(fault_at, *arguments):
    paused = Running(faults.command, *arguments, fault=Fault("pause", fault_at))
    status, printed = run(*arguments)
    first_status, first_printed = paused.finish()
    assert status == 1 and "Another command is writing" in printed, printed
    assert first_status == 0, first_printed


def assert_whole(folder):
    """Every file that a user can see opens."""
    readers = {".json": lambda path: json.loads(path.read_bytes()), ".safetensors": load_file}
    readers[".png"] = lambda path: Image.open(path).verify()
    for name in contents(folder, hidden=False):
        readers.get((folder / name).suffix, os.stat)(folder / name)


def go_through(folder, faults_in_turn, *arguments):
    """Each run goes on from the last, and loses none of its files."""
    for fault in faults_in_turn:
        before = contents(folder, hidden=False)
        meet(fault, folder, *arguments)
        assert_whole(folder)
        assert before.keys() <= contents(folder).keys()


def test_dataset_build_goes_on_to_the_same_files(folder, tiny_build, tiny_dataset):
    build = [*tiny_build, "-o", folder]
    in_turn = Fault("kill -9", "pieces/upper+*"), Fault("full disk"), Fault("ctrl-c", "pieces/lower+*")
    go_through(folder, [*in_turn, Fault("kill", "figures/*")], *build)
    refuse_a_second("dataset.json", *build)
    files, expected = contents(folder), contents(tiny_dataset)
    assert [name for name in expected if "pairs" not in name and files.get(name) != expected[name]] == []
    assert files.keys() <= expected.keys()


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def lose_a_worker():
    with pytest.raises(humandiff.HumanDiffError, match="process was killed"), workers.worker_pool(2, int) as pool:
        pool.submit(die).result()


def test_a_killed_worker_stops_the_job():
    assert run(function=lose_a_worker) == (0, "")


def first_of(source, count, folder, **changes):
    """A data set of the first few entries of another."""
    whole = dataset.Dataset(source)
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("pairs*"))
    entries = [replace(entry, split="train", **changes) for entry in whole.entries[:count]]
    dataset.write_index(folder, entries, {part: voxels.tolist() for part, voxels in whole.parts.items()}, "a part", 5)
    return folder


def test_train(folder, tiny_dataset, tmp_path):
    tables = "".join(f"[{stage}_training]\nsteps = 2\ncheckpoint_every = 1\n" for stage in ("motion", "look", "plan"))
    (tmp_path / "a b.toml").write_text(f'preset = "rigged-tiny"\npreviews = false\ncaptions = 40\n{tables}')
    train = ["train", tmp_path / "a b.toml", "--data", first_of(tiny_dataset, 16, tmp_path / "data"), "-o", folder]
    in_turn = Fault("kill -9", "motion/checkpoint.*"), Fault("full disk"), Fault("ctrl-c", "look/checkpoint.*")
    go_through(folder, in_turn, *train)
    refuse_a_second("model.json", *train)
    assert json.loads((folder / "model.json").read_bytes())["architecture"] == "rigged"


def write_weights(folder, value):
    write_model(folder, {}, {name: {"weight": torch.full((1000,), value)} for name in ("look", "plan")})


def test_a_model_is_replaced_whole_or_not_at_all(folder):
    write_weights(folder, 1.0)
    before = contents(folder)
    for kind in ("kill -9", "ctrl-c", "full disk"):
        assert run(folder, 2.0, function=write_weights, fault=Fault(kind, "plan.*"))[0] != 0
    assert contents(folder) == before


def test_finetune(folder, tiny_dataset, tmp_path):
    data = first_of(tiny_dataset, 1, tmp_path / "captured", performance="one")
    dataset.write_performance(data, "one", dataset.Dataset(tiny_dataset).clip(0))
    finetune = ["finetune", "--data", data, "--steps", 1, "--reminders", 1, "-o", folder]
    go_through(
        folder, [Fault("kill -9", "look/checkpoint.*"), Fault("full disk"), Fault("ctrl-c", "model.json")], *finetune
    )
    assert "look/checkpoint.safetensors" in contents(folder) and "look.safetensors" not in contents(folder)


def test_evaluate(folder, tiny_dataset, tmp_path):
    sets = [tmp_path / name for name in ("one.toml", "two.toml")]
    for path, who in zip(sets, ("a man", "a woman"), strict=True):
        path.write_text(f'version = 1\n[looks]\n"{who}" = ""\n[sequences]\n"{who} waves, then sits" = "wave > sit"')
    evaluate = ["evaluate", "--data", tiny_dataset, "--only", "sequences", "--previews", 1, "-o", folder]
    evaluate += ["--cache", tmp_path / "cache", "--prompts"]
    refuse_a_second("report.html", *evaluate, sets[0])
    before = contents(folder)
    for fault in (Fault("kill -9", "report.html"), Fault("full disk"), Fault("ctrl-c", "report.html")):
        meet(fault, folder, *evaluate, sets[1])
        assert fault.kind == "kill -9" or contents(folder) == before
    assert {"report.html", "report.json", "previews/sequence-000.mp4"} < before.keys()


@pytest.fixture
def capture(tmp_path, pytestconfig, monkeypatch):
    """The synthetic figure before six cameras, drawn by our own rasteriser."""
    monkeypatch.syspath_prepend(pytestconfig.rootpath / "scripts")
    from test_capture import actor, filming, layouts

    clip, size, scale = walking_clip(2, count=1500, fps=5, speed=0.3), 64, filming.OVERSAMPLING
    cameras = [orbit_camera((0, 0, 0.9), 3.6, 60 * index + 7, scale * size, scale * size, 5, 36) for index in range(6)]
    pictures = [[torch.dstack(humandiff.render(clip.frame(i), camera)) for i in range(2)] for camera in cameras]
    keypoints = np.zeros((2, 25, 3))
    for (left, right), (name, x, y, z) in actor._LEFT_KEYPOINTS.items():
        keypoints[:, left] = clip.joint_positions[:, JOINT[name]].numpy() + np.array([x, y, z])
        keypoints[:, right] = clip.joint_positions[:, JOINT[name.replace("Left", "Right")]].numpy() + np.array(
            [-x, y, z]
        )
    keypoints[:, 1], keypoints[:, 8] = keypoints[:, [2, 5]].mean(1), keypoints[:, [9, 12]].mean(1)
    footage = filming.Footage(
        [[(255 * picture).byte().numpy() for picture in row] for row in pictures],
        np.stack([camera.viewmat.double().numpy() for camera in cameras]),
        np.diag([1 / scale, 1 / scale, 1]) @ cameras[0].K.double().numpy(),
        size,
        SimpleNamespace(keypoints=keypoints),
    )
    layouts.write_mvhumannet(footage, tmp_path / "съёмка 1")
    return tmp_path / "съёмка 1"


def with_the_fit(clip, *arguments):
    """Fitting writes nothing, so a clip stands in for its minutes."""
    from humandiff_training.captures import fitting

    fitting.fit_shot = lambda *_: humandiff.Clip.load(clip)
    faults.command(*arguments)


def test_fit(folder, capture, clips):
    fit = ["fit", capture, "-o", folder / "a.npz", "--first", 0, "--frames", 2, "--hold-out", 1]
    assert_survives(folder, *([clip, *fit] for clip in clips), "a.npz", function=with_the_fit)
