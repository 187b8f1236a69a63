"""Reading, checking and fitting captures that Blender filmed."""

import json
import os
import pickle
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from scipy.spatial import KDTree

from humandiff import Clip, load
from humandiff.errors import HumanDiffError
from humandiff.gaussians import Gaussians
from humandiff.rigged.code_denoiser import sample_codes
from humandiff.rigged.look import decode_look
from humandiff.rigged.poses import Poses
from humandiff.skeleton import JOINT
from humandiff.skinning import Motion, Rig, Skinning
from humandiff.text import DEFAULT_ENCODER
from humandiff.unet4d.cube import MEANS
from humandiff_training.captures import captions, fitting
from humandiff_training.captures.build import assemble, build_from_captures, find_captures
from humandiff_training.captures.capture import KeypointSource
from humandiff_training.captures.codec_extension import extend
from humandiff_training.captures.finetuning import finetune
from humandiff_training.captures.fitting import load_shot, open_capture
from humandiff_training.captures.layouts import read_capture
from humandiff_training.captures.mixing import open_wardrobe, read_mixed
from humandiff_training.captures.rigged_source import captured_source
from humandiff_training.captures.scoring import score
from humandiff_training.captures.selection import liveliest
from humandiff_training.captures.settings import Choice, FitSettings
from humandiff_training.captures.sources import read_mask
from humandiff_training.config import PRESETS
from humandiff_training.dataset import Dataset, write_performance
from humandiff_training.rigged.run import train_rigged
from humandiff_training.trainer import TrainerSettings
from humandiff_training.unet4d.pairs import build_pairs, pair_path

LAYOUTS = ("easymocap", "mvhumannet", "zju")
SETTINGS = FitSettings(frames=3, fps=5, hold_out=1, steps_a_frame=15)
CAPTION = "a woman in a harlequin skirt walks"
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def studio(example, generator, tmp_path_factory, pytestconfig):
    """A folder with one performance in each layout, and the truth behind it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(pytestconfig.rootpath / "scripts")
        from test_capture import actor, filming, layouts
    if not filming.BLENDER:
        pytest.skip("scripts/environment.py has not made Blender's environment")
    wear = ["skin", "tshirt", "skirt:diamonds", "shoes"]
    walk = generator.generate("a woman walks", seconds=1)
    footage = filming.film(actor.perform(example / "wardrobe", wear, "female", walk, [6, 12, 18]), 8, 96)
    folder = tmp_path_factory.mktemp("captures")
    for layout, write in layouts.WRITERS.items():
        write(footage, folder / layout)
    return folder, footage


@pytest.fixture
def copy_of(studio, tmp_path):
    return lambda layout: shutil.copytree(studio[0] / layout, tmp_path / layout)


def shot_of(folder, settings=SETTINGS):
    return load_shot(*open_capture(folder, settings), 0, settings)


def to_truth(shot, footage):
    """From the shot's world to Blender's, by way of the first camera."""
    return np.linalg.inv(footage.viewmats[0]) @ shot.views[0].camera.viewmat.double().numpy()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_true_cameras_and_an_upright_person_in_metres(studio, layout):
    (folder, footage), settings = studio, replace(SETTINGS, hold_out=0)
    shot = shot_of(folder / layout, settings)
    transform = to_truth(shot, footage)
    assert np.allclose(transform[2], [0, 0, 1, 0], atol=0.04)
    errors = np.linalg.norm(shot.keypoints.moved(transform).points - footage.actor.keypoints, axis=-1)
    assert np.median(errors) < 0.015
    assert np.allclose(shot.keypoints.middle("hip")[0, :2], 0) and shot.keypoints.across()[0, 0] > 0.3
    assert len(shot.views) == 24
    for camera, view in enumerate(shot.views[::3]):
        left, top = -view.whole[0], -view.whole[1]
        assert np.allclose(view.camera.viewmat.numpy(), footage.viewmats[camera] @ transform, atol=1e-4)
        assert np.allclose(view.camera.K[:2, 2].numpy() + np.array([left, top]), footage.K[:2, 2] + 0.5, atol=1e-3)
        truth = footage.picture(camera, 0)[top : top + view.camera.height, left : left + view.camera.width]
        assert np.abs(truth.astype(int) - view.pixels.numpy()).mean() < 12


def edit_json(path, change):
    contents = json.loads(path.read_text())
    change(contents)
    path.write_text(json.dumps(contents))


def change_poses(change):
    def on_all(cameras):
        for pose in cameras.values():
            rotation, translation = change(np.array(pose["rotation"]), np.array(pose["translation"]))
            pose.update(rotation=rotation.tolist(), translation=translation.tolist())

    return lambda folder: edit_json(folder / "camera_extrinsics.json", on_all)


def resize(pattern):
    def apply(folder):
        for path in folder.glob(pattern):
            Image.open(path).resize((48, 48)).save(path)

    return apply


def zju_in_metres(folder):
    annots = np.load(folder / "annots.npy", allow_pickle=True).item()
    annots["cams"]["T"] = [each / 1000 for each in annots["cams"]["T"]]
    np.save(folder / "annots.npy", annots)


def change_keypoints(factors):
    def scale(people):
        people[0]["keypoints3d"] = (np.array(people[0]["keypoints3d"]) * factors).tolist()

    return lambda folder: [edit_json(path, scale) for path in folder.glob("smplx/keypoints3d/*")]


def write(pattern, contents):
    return lambda folder: [path.write_bytes(contents) for path in folder.glob(pattern)]


FLIP = np.diag([1, -1, -1])
MISTAKES = [
    ("zju", zju_in_metres, r"annots.npy has the wrong units.* by 1000\."),
    ("mvhumannet", change_poses(lambda r, t: (r, 1000 * t)), r"camera_scale.pkl has the wrong units.* by 0.001\."),
    ("mvhumannet", write("camera_scale.pkl", pickle.dumps(1.0)), "camera_scale.pkl"),
    ("mvhumannet", change_keypoints([100, 100, 100, 1]), "keypoints3d has the wrong units"),
    ("mvhumannet", change_keypoints([1, -1, -1, 1]), "keypoints3d miss the masks"),
    ("mvhumannet", change_poses(lambda r, t: (r.T, -r.T @ t)), "extrinsics.json holds camera-to-world poses. "),
    ("mvhumannet", change_poses(lambda r, t: (FLIP @ r, FLIP @ t)), "extrinsics.json uses OpenGL's axes"),
    ("mvhumannet", change_poses(lambda r, t: (-r, t)), "extrinsics.json: .* mirrors"),
    ("easymocap", resize("images/*/*"), r"intri.yml suits images of about 98 × 95, but .*000000.jpg is 48 × 48"),
    ("easymocap", resize("mask/3/000001.png"), "000001.png is 48 × 48, but .* is 96 × 96"),
    ("easymocap", lambda folder: shutil.rmtree(folder / "annots"), "annots holds no 2D keypoints"),
    ("easymocap", write("annots/*/*", b"[]"), "Keypoints are missing.*annots gives a person in only 0"),
    ("easymocap", write("annots/2/*", json.dumps([{"keypoints": [[1, 1, 1]] * 17}]).encode()), "json: .* 17 keypoints"),
    ("easymocap", write("intri.yml", b"names: [1]"), "intri.yml: it lacks 'K_1'"),
    ("easymocap", write("images/1/000001.jpg", b"text"), "Cannot read .*000001.jpg"),
    ("mvhumannet", write("camera_scale.pkl", pickle.dumps(range(3))), "scale.pkl: it would run builtins.range"),
]


@pytest.mark.parametrize(("layout", "spoil", "message"), MISTAKES)
def test_a_mistake_is_named_with_its_file_before_fitting(copy_of, layout, spoil, message):
    folder = copy_of(layout)
    spoil(folder)
    with pytest.raises(HumanDiffError, match=message):
        open_capture(folder, SETTINGS)


def test_a_missing_camera_and_a_dropped_frame_are_left_out(copy_of):
    folder = copy_of("easymocap")
    shutil.rmtree(folder / "images" / "2")
    (folder / "images" / "3" / "000001.jpg").unlink()
    shot = shot_of(folder)
    frames = {name: [view.frame for view in shot.views if view.recorder == name] for name in "123"}
    assert frames == {"1": [0, 1, 2], "2": [], "3": [0, 2]}


@pytest.mark.parametrize("person", [1, 13, 255, (0, 0, 85), (255, 0, 0), (9, 9, 9, 255)])
def test_masks_mark_the_person_with_any_value(tmp_path, person):
    pixels = np.zeros((2, 2, *np.shape(person)), np.uint8)
    pixels[0, 1] = person
    Image.fromarray(pixels).save(tmp_path / "mask.png")
    assert read_mask(tmp_path / "mask.png").tolist() == [[0, 255], [0, 0]]


def test_the_liveliest_stretches_are_chosen_and_do_not_overlap(studio):
    capture, still = read_capture(studio[0] / "mvhumannet"), studio[1].actor.keypoints[0]
    moves = np.zeros(60)
    moves[10:20], moves[40:50] = 0.1, 0.2
    points = [np.column_stack([still + np.array([x, 0, 0]), np.ones(25)]) for x in moves.cumsum()]
    capture = replace(
        capture,
        recorders=[replace(capture.recorders[0], images=[None] * 60)],
        keypoints=KeypointSource(capture.folder, points.__getitem__, in_3d=True),
    )
    windows = liveliest(capture, 11, 5, 3)
    assert [(window.first, window.speed) for window in windows] == [(39, 1.0), (9, 0.5), (20, 0.0)]


def test_offsets_move_gaussians_at_rest_so_that_they_turn_with_the_joint():
    quarter_turn, identity = [0.5**0.5, 0, 0, 0.5**0.5], [1.0, 0, 0, 0]
    rig = Rig(torch.zeros(31, 3), torch.zeros(1, 4, dtype=torch.long), torch.full((1, 4), 0.25))
    motion = Motion(torch.tensor([[quarter_turn, *[identity] * 30]]), torch.zeros(1, 3))
    rest = Gaussians(torch.zeros(1, 3), torch.tensor([identity]), torch.ones(1, 3), torch.ones(1), torch.ones(1, 3))
    posed = Skinning(rig, motion, torch.tensor([[[1.0, 0, 0]]])).deform(rest, 0)
    assert torch.allclose(posed.means, torch.tensor([[0.0, 1, 0]]), atol=1e-6)


def test_the_front_view_is_the_one_that_the_person_faces(studio):
    shot = shot_of(studio[0] / "easymocap")
    nearest = min(shot.views, key=lambda view: view.camera.viewmat.inverse()[1, 3]).recorder
    own = captions.front_video([view for view in shot.views if view.recorder == nearest], shot.keypoints)
    assert captions.front_video(shot.views, shot.keypoints) == own


@pytest.fixture(scope="module")
def built(studio, tmp_path_factory):
    """A data set of three captures, of which one is broken and one has no caption: its arguments, and what it said."""
    folder, said = tmp_path_factory.mktemp("data"), []
    root = shutil.copytree(studio[0], tmp_path_factory.mktemp("footage"), dirs_exist_ok=True)
    table = root / "captions.csv"
    zju_in_metres(root / "zju")
    table.write_text(f"Capture;Caption\r\neasymocap;{CAPTION}\r\n", encoding="utf-8-sig")
    arguments = find_captures(root), folder, SETTINGS, Choice(), captions.CaptionFile(table), CPU, said.append
    build_from_captures(*arguments)
    return arguments, said


@pytest.fixture(scope="module")
def fitted(built):
    return Clip.load(built[0][1] / "clips" / "easymocap-000000.npz")


def test_a_fit_matches_a_held_out_camera_and_the_true_joints(studio, fitted):
    shot = shot_of(studio[0] / "easymocap")
    assert (len(fitted), fitted.fps, len(fitted.canonical)) == (3, 5, 24**3)
    assert score(fitted, shot.held_out).box > 17.5  # the person is 70 pixels tall, and mostly edge
    assert not {view.recorder for view in shot.views} & {view.recorder for view in shot.held_out}
    assert score(fitted, [replace(view, frame=2 - view.frame) for view in shot.held_out[::2]]).box < 15
    transform = to_truth(shot, studio[1])
    joints = fitted.joint_positions.numpy() @ transform[:3, :3].T + transform[:3, 3]
    assert np.linalg.norm(joints - studio[1].actor.joints, axis=-1).mean() < 0.035
    heights = fitted.canonical.means[fitted.canonical.opacities > 0.3, 2]
    assert abs(heights.min()) < 0.02 and 1.45 < heights.max() < 1.7


def test_fit_saves_both_clips_and_scores_them_as_saved(studio, fitted, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "fit_shot", lambda *_: fitted)  # the build has just made this very fit
    rigged, baked, sheet = (tmp_path / name for name in ("rigged.npz", "baked.npz", "sheet.png"))
    scores = fitting.fit_capture(studio[0] / "easymocap", rigged, SETTINGS, CPU, None, baked, sheet)
    assert scores[rigged].box > 17.5 and scores[baked].box == pytest.approx(scores[rigged].box, abs=0.1)
    assert Clip.load(baked).joint_positions is None and Image.open(sheet).width > 500


def test_a_build_skips_what_is_broken_resumes_and_gives_unet4d_its_pairs(built, studio, tiny_dataset, tmp_path):
    (captures, folder, settings, choice, *_), said = built
    report = json.loads((folder / "report.json").read_text())
    (clip,), reasons = report["clips"], {each["capture"]: each["skipped"] for each in report["skipped"]}
    assert "no caption for mvhumannet" in reasons["mvhumannet"] and "wrong units" in reasons["zju"]
    assert said[0].startswith("Up to 3 clips") and Image.open(folder / "sheet.jpg").width > 500

    folder, said, table = shutil.copytree(folder, tmp_path / "data"), [], tmp_path / "corrected.json"
    table.write_text('{"easymocap": "a jester"}')
    wardrobe, corrected = open_wardrobe(tiny_dataset, 2), captions.CaptionFile(table)
    build_from_captures(captures, folder, settings, choice, corrected, CPU, said.append, wardrobe)
    assert said[0].startswith("Up to 2 clips") and not any(line.startswith("Fitted") for line in said)
    data = Dataset(folder)
    captured, mixed = data.clip(0), read_mixed(data)
    assert (data.fps, captured.fps, captured.prompt) == (5, 5, "a jester")
    assert score(captured, shot_of(studio[0] / "easymocap").held_out).box == pytest.approx(clip["psnr_box"], abs=0.3)
    assert mixed.entries == wardrobe.entries and torch.equal(mixed.figure(1)[0].means, wardrobe.figure(1)[0].means)
    pairs, counts = build_pairs(folder, replace(PRESETS["unet4d-small"].structure, frames=3), 9)
    centres = load_file(pair_path(pairs, "train", 0))["moving"][..., MEANS]
    assert counts["train"] == 1 + len(wardrobe.indices("train")) > 1
    assert centres.shape == (3, 24**3, 3) and (centres[0] - centres[2]).abs().max() > 0.02


def test_an_extended_codec_gives_the_captured_person_and_all_that_it_gave_before(built, generator):
    codec, (person, _) = generator.model.codec, Dataset(built[0][1]).figure(0)
    looks = 0.2 * torch.randn(2, generator.model.look.size, generator=torch.Generator().manual_seed(0))
    extension = extend(codec, [person], looks[:1])
    drawn, _ = decode_look(extension.looks[0], extension.codec)
    shown = drawn.opacities > 0.3
    gaps, nearest = KDTree(person.means).query(drawn.means[shown])
    assert shown.sum() > 5000 and gaps.mean() < 0.001
    assert (drawn.colors[shown] - person.albedo[nearest]).abs().mean() < 0.01
    before, after = decode_look(looks[1], codec)[0], decode_look(extension.widened(looks)[1], extension.codec)[0]
    assert torch.allclose(before.means, after.means) and torch.allclose(before.colors, after.colors)


@pytest.fixture(scope="module")
def dense(fitted, generator, tiny_dataset, tmp_path_factory):
    """The fitted person at 15 frames a second, standing with one arm held up, beside three of a wardrobe's."""
    folder, motion = tmp_path_factory.mktemp("dense"), generator.generate("stands", seconds=2, fps=15).skinning.motion
    motion.rotations[:, JOINT["LeftArm"]] = torch.tensor([0.6, 0, -0.8, 0])
    clip = replace(fitted, deformation=Skinning(fitted.skinning.rig, motion), fps=15)
    (folder / "clips").mkdir()
    clip.save(folder / "clips" / "a.npz")
    write_performance(folder, "a", clip)
    record = {"clip": "a", "split": "train", "caption": "a woman in a harlequin skirt does the hornpipe"}
    assemble(folder, [record], {"rate": 15, "frames": len(clip)}, open_wardrobe(tiny_dataset, 3))
    return folder


@pytest.mark.skipif("HUMANDIFF_SLOW_TESTS" not in os.environ, reason="takes 45 s; set HUMANDIFF_SLOW_TESTS=1")
def test_fine_tuning_ties_a_person_and_a_movement_to_their_own_words(dense, generator, tmp_path):
    finetune("rigged", dense, tmp_path, 70, 12, CPU)
    tuned, both = load(tmp_path, detail="standard"), "a woman in a harlequin skirt does the hornpipe"

    def reach(model, prompt):
        joints = model.generate(prompt, seconds=1).joint_positions
        return (joints[:, JOINT["LeftHand"], 2] - joints[:, JOINT["LeftArm"], 2]).mean()

    model, texts = tuned.model, map(tuned.encoder.encode_by_word, (both, "a man in a black suit walks"))
    own, other = (sample_codes(model.look, t, [torch.Generator().manual_seed(0)], model.sampling.look) for t in texts)
    number = model.codec.blocks[-1].first
    assert own[0, number] > other[0, number].abs() + 1
    assert reach(tuned, both) > 0.1 > reach(generator, both) and reach(tuned, "a man in a black suit walks") < -0.2
    assert generator.unknown_words(both) == ["harlequin", "hornpipe"] and not tuned.unknown_words(both)


def test_sparse_footage_trains_a_look_and_borrows_the_bundled_motion(built, generator, tmp_path):
    config = replace(PRESETS["rigged-tiny"], captions=4, previews=False, look_training=TrainerSettings(1, 4))
    train_rigged(config, captured_source(Dataset(built[0][1]), config.text_encoder), tmp_path, CPU)
    trained, (person, _) = load(tmp_path).model, Dataset(built[0][1]).figure(0)
    gaussians, _ = decode_look(torch.zeros(trained.look.size), trained.codec)
    assert (gaussians.means - person.means).norm(dim=1).mean() < 0.002
    assert torch.equal(trained.motion.head.weight, generator.model.motion.head.weight)


def test_a_mixed_data_set_teaches_a_captured_person_their_own_take_and_the_wardrobes(dense, tiny_dataset):
    source, wardrobe = captured_source(Dataset(dense), DEFAULT_ENCODER), Dataset(tiny_dataset).takes
    own = [entry for figure, entry in source.examples("train", 300) if figure == 3]
    assert len(own) == 12 and {entry.take < len(wardrobe) for entry in own} == {True, False}
    assert source.takes.weights("train")[len(wardrobe)] > 0
    joints = Poses.from_motion(source.takes[len(wardrobe)].motion).positions(source.takes.rest_joints)
    assert (joints[:, JOINT["LeftHand"], 2] > joints[:, JOINT["LeftArm"], 2]).all()


def test_the_commands_refuse_in_one_line(studio, humandiff_command, tmp_path):
    both = ["dataset", "build", "--captures", studio[0], "--wardrobe", tmp_path, "--motions", tmp_path]
    assert "one source" in humandiff_command(*both, status=1).stderr
    assert "--frames cannot be 0" in humandiff_command("fit", studio[0], "-o", "a.npz", "--frames", 0, status=1).stderr
