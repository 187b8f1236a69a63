"""Generate Human against the real backend, and all that can happen while it runs."""

import shlex
import shutil
import subprocess
import sys

import bpy
import numpy as np
import psutil
import pytest
import scenes

PROMPT = "a woman in a red dress waves"
LONG = {"prompt": PROMPT, "seconds": 300, "wait": False}


def humans():
    return [obj for obj in bpy.data.objects if "humandiff" in obj]


def backend_process(session):
    return psutil.Process(session.backend._process.popen.pid)


def is_denoising(session):
    return lambda: session.tasks[session.GENERATION].job.progress.fraction > 0


@pytest.fixture
def use_command(addon, monkeypatch):
    def use(*arguments):
        monkeypatch.delenv("HUMANDIFF_BACKEND", raising=False)
        addon("ui.locations").preferences().backend_command = shlex.join(map(str, arguments))

    return use


def test_a_prompt_becomes_the_backends_own_clip_as_one_undo_step(reference, tmp_path):
    scene = bpy.context.scene
    scene.cursor.location, scene.frame_current = (1, 2, 0), 10
    bpy.ops.ed.undo_push(message="Before")
    assert bpy.ops.humandiff.generate(prompt=PROMPT, seed=7, seconds=1.5, detail="STANDARD") == {"FINISHED"}

    (body,) = humans()
    assert body["humandiff"].to_dict() == {"prompt": PROMPT, "seeds": {"look": "7", "motion": "7"}, "model": "rigged"}
    assert tuple(body.parent.animation_data.action.frame_range) == (10, 45)
    reference("generate", path=tmp_path / "same.npz", prompt=PROMPT, seed=7, seconds=1.5, fps=24)
    expected = reference("frame", path=tmp_path / "same.npz", index=20)["means"] + (1, 2, 0)
    assert np.abs(scenes.posed(body, 30)[0] - expected).max() < 1e-4

    bpy.ops.ed.undo()
    assert not humans() and not bpy.data.armatures and bpy.context.scene.cycles.transparent_max_bounces == 8
    bpy.ops.ed.redo()
    assert np.abs(scenes.posed(humans()[0], 30)[0] - expected).max() < 1e-4


def test_one_person_comes_in_high_detail_and_keeps_it_in_another_take(reference, tmp_path):
    bpy.ops.humandiff.generate(prompt=PROMPT, seed=7, seconds=0.5)
    (body,) = humans()
    reference("generate", path=tmp_path / "same.npz", prompt=PROMPT, seed=7, seconds=0.5, fps=24, detail="high")
    expected = reference("frame", path=tmp_path / "same.npz", index=8)["means"]
    assert len(expected) >= 55_296 and np.abs(scenes.posed(body, 9)[0] - expected).max() < 1e-4
    assert body.humandiff_settings.drawing == "SURFACE"
    quads = body.evaluated_get(bpy.context.evaluated_depsgraph_get()).data.polygons  # the viewport's are fewer
    centres = np.array([quad.center for quad in quads])
    assert np.abs(centres - expected[::7]).max() < 1e-4
    bpy.ops.humandiff.add_take(prompt="runs", seconds=0.5)
    assert scenes.posed(body, 9)[0].shape == expected.shape


def test_blender_goes_on_working_during_a_generation(session, run_timer):
    bpy.context.scene.cursor.location = (1, 0, 0)
    bpy.ops.humandiff.generate(prompt=PROMPT, seconds=1, wait=False, detail="STANDARD")
    assert not humans() and not bpy.ops.humandiff.generate.poll() and bpy.app.timers.is_registered(session.tick)
    bpy.context.scene.cursor.location = (9, 9, 9)
    bpy.ops.mesh.primitive_cube_add(enter_editmode=True)
    run_timer()
    assert [tuple(body.parent.location) for body in humans()] == [(1, 0, 0)]


def test_cancel_stops_the_backends_work_and_keeps_it_resident(session, run_timer):
    bpy.ops.humandiff.generate(**LONG)
    run_timer(is_denoising(session))
    job, process = session.tasks[session.GENERATION].job, backend_process(session)
    assert bpy.ops.humandiff.cancel() == {"FINISHED"}
    job.wait()
    assert job.result is None and not job.error and job.progress.fraction < 1
    bpy.ops.humandiff.generate(prompt="a man walks", seconds=1, detail="STANDARD")
    assert [body["humandiff"]["prompt"] for body in humans()] == ["a man walks"]
    assert backend_process(session) == process


def test_loading_another_file_abandons_the_generation(session, run_timer, tmp_path):
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "other.blend"))
    bpy.ops.humandiff.generate(**LONG)
    run_timer(is_denoising(session))
    job = session.tasks[session.GENERATION].job
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "other.blend"))
    job.wait()
    assert session.tick() is None and not humans()
    bpy.ops.humandiff.generate(prompt=PROMPT, seconds=1, detail="STANDARD")
    assert len(humans()) == 1


def test_a_killed_backend_restarts_and_finishes_the_job(session, run_timer):
    bpy.ops.humandiff.generate(prompt=PROMPT, seconds=1, detail="STANDARD")
    first = backend_process(session)
    first.suspend()  # so that it dies with the next request in hand
    bpy.ops.humandiff.generate(prompt=PROMPT, seconds=1, wait=False, detail="STANDARD")
    first.kill()
    run_timer()
    assert len(humans()) == 2 and backend_process(session) != first


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"prompt": "  "}, "prompt is empty"), ({"seconds": 9999}, "cannot last"), ({"model": "absent"}, "no model in")],
)
def test_bad_requests_show_a_plain_error(session, options, cause):
    with pytest.raises(RuntimeError, match=cause):
        bpy.ops.humandiff.generate(**options)
    assert session.notice.is_error and cause in session.notice.lines[0] and not humans()


def test_the_model_folder_offers_its_models(addon, session, run_timer, tmp_path, reference):
    shutil.copytree(str(reference("bundled_model")["folder"]), tmp_path / "my run")
    (tmp_path / "not a model").mkdir()
    addon("ui.locations").preferences().model_folder = str(tmp_path)
    fields = bpy.context.scene.humandiff
    with pytest.raises(TypeError):
        fields.model = str(tmp_path / "not a model")
    fields.seconds, fields.model = 9999, str(tmp_path / "my run")
    run_timer()
    assert session.stores_frames[fields.model] is False and fields.seconds == 600


def test_a_model_of_stored_frames_plays_interpolated_frames(addon, session, run_timer, clips, reference, tmp_path):
    model = tmp_path / "my 4d run"
    reference("write_stored_frames_model", folder=model, clip=clips / "walker.npz")
    addon("ui.locations").preferences().model_folder = str(model)
    scene, panel = bpy.context.scene, bpy.context.scene.humandiff
    scene.render.fps, panel.model, panel.interpolation, panel.loop = 30, str(model), 4, True
    run_timer()
    assert addon("ui.fields").stores_frames(panel) and panel.seconds == pytest.approx(0.8)
    chosen = addon("ui.fields").from_panel(panel)
    bpy.ops.humandiff.generate(
        **{name: chosen[name] for name in ("prompt", "model", "interpolation", "seconds", "loop")}
    )

    (body,) = humans()
    assert body.parent is None and tuple(body.animation_data.action.frame_range) == (1, 19)
    reference("generate", path=tmp_path / "same.npz", prompt=panel.prompt, model=model, interpolation=4)
    frames = [reference("frame", path=tmp_path / "same.npz", index=index) for index in (0, 4, 9)]
    assert frames[0]["frames"] == 10 and np.abs(frames[0]["means"] - frames[1]["means"]).max() > 0.01
    for frame, expected in zip((1, 9, 19), frames, strict=True):
        assert np.abs(scenes.posed(body, frame)[0] - expected["means"]).max() < 1e-4
    with pytest.raises(RuntimeError, match="no armature"):
        bpy.ops.humandiff.add_take()


def test_words_that_the_model_has_not_learnt_are_named(session):
    bpy.ops.humandiff.generate(prompt="a panda with wings waves", seconds=0.5, detail="STANDARD")
    assert "“panda” or “wings”" in session.notice.lines[0] and not session.notice.is_error and len(humans()) == 1
    bpy.ops.humandiff.generate(prompt=PROMPT, seconds=0.5, detail="STANDARD")
    assert not session.notice.lines


def test_the_panels_buttons_fill_its_fields():
    fields = bpy.context.scene.humandiff
    bpy.ops.humandiff.randomize_seed()
    seed = fields.seed
    bpy.ops.humandiff.use_prompt(prompt="a man runs")
    assert (fields.prompt, fields.seed) == ("a man runs", seed) and seed != 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["no-such-backend"], "Cannot start the backend"),
        ([sys.executable, "-c", "import torch"], "No module named 'torch'"),
        ([sys.executable, "-uc", """print('Welcome!\\n{"type": "hello", "protocol": 99}'); input()"""], "protocol 99"),
    ],
)
def test_a_backend_that_cannot_serve_is_explained(use_command, arguments, cause):
    use_command(*arguments)
    with pytest.raises(RuntimeError, match=cause):
        bpy.ops.humandiff.generate()


def test_cancel_kills_a_backend_that_hangs(use_command, session, run_timer):
    use_command(sys.executable, "-c", "import time; time.sleep(600)")
    session.backend.stop()
    bpy.ops.humandiff.generate(wait=False)
    run_timer(lambda: session.backend._process is not None)
    job, process = session.tasks[session.GENERATION].job, backend_process(session)
    bpy.ops.humandiff.cancel()
    job.wait()
    assert not process.is_running()


_CRASHING_BLENDER = """
import sys
import bpy
bpy.ops.preferences.addon_enable(module=sys.argv[1])
session = sys.modules[sys.argv[1]].session
bpy.ops.humandiff.generate(seconds=300, wait=False)
while session.tasks[session.GENERATION].job.progress.label != "Loading the model":
    session.tasks[session.GENERATION].job.progress.cancelled.wait(0.001)
print("backend", session.backend._process.popen.pid, flush=True)
input()
"""


def test_no_backend_outlives_a_blender_that_crashes(addon):
    command = [sys.executable, "-c", _CRASHING_BLENDER, addon("ui.locations").PACKAGE]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as blender:
        backend = psutil.Process(next(int(line.split()[1]) for line in blender.stdout if line.startswith("backend")))
        blender.kill()
    _, alive = psutil.wait_procs([backend], timeout=60)
    assert not alive or backend.status() == psutil.STATUS_ZOMBIE
