"""The bundled model, through the Python interface."""

from pathlib import Path

import pytest
import torch

import humandiff
from humandiff.skeleton import JOINT
from humandiff_training.evaluation.motion_measures import measure
from humandiff_training.evaluation.surface_measures import holes, strays


def colour_between(clip, lower_joint, upper_joint):
    """The median colour down the middle of the standing figure's front."""
    gaussians, joints = clip.canonical, clip.skinning.rig.rest_joints
    x, y, z = gaussians.means.T
    band = (z > joints[JOINT[lower_joint], 2]) & (z < joints[JOINT[upper_joint], 2]) & (x.abs() < 0.22) & (y < 0)
    return gaussians.colors[band & (gaussians.opacities > 0.5)].median(0).values


def test_a_clip_has_the_public_shape(generator):
    clip = generator.generate("a woman in a red dress waves", seed=3, seconds=2.0, fps=24)
    gaussians = clip.frame(10)
    assert (len(clip), clip.fps, clip.model, len(gaussians)) == (48, 24, "rigged", 13_824)
    assert clip.joint_positions.shape == (48, 31, 3) and clip.joint_names[0] == "Hips"
    assert all(tensor.min() >= 0 and tensor.max() <= 1 for tensor in (gaussians.colors, gaussians.opacities))
    torch.testing.assert_close(gaussians.quats.norm(dim=1), torch.ones(13_824))
    start = clip.joint_positions[0]
    assert start[0, :2].norm() < 1e-4 and start[JOINT["LeftUpLeg"], 0] > 0.05 > start[JOINT["RightUpLeg"], 0]


def test_a_seed_is_repeatable_and_others_differ(generator):
    first, again, other = (generator.generate("a man dances", seed=seed) for seed in (5, 5, 6))
    torch.testing.assert_close(first.frame(60).tensors(), again.frame(60).tensors(), atol=0, rtol=0)
    assert (first.canonical.colors - other.canonical.colors).abs().mean() > 0.03
    assert (first.joint_positions - other.joint_positions).norm(dim=-1).mean() > 0.05


@pytest.mark.parametrize(("top", "bottom"), [("red", "blue"), ("blue", "red"), ("green", "red")])
def test_a_colour_goes_to_the_garment_it_was_said_of(generator, top, bottom):
    channel = {"red": 0, "green": 1, "blue": 2}
    clip = generator.generate(f"a man in a {top} sweater and {bottom} trousers", seconds=1)
    assert colour_between(clip, "Spine", "Spine1").argmax() == channel[top]
    assert colour_between(clip, "LeftFoot", "LeftLeg").argmax() == channel[bottom]


@pytest.mark.parametrize("seconds", [1, 4, 10])
def test_walking_goes_on_for_the_whole_clip_without_skating(generator, seconds):
    clip = generator.generate("a woman walks forward", seed=1, seconds=seconds)
    hips = clip.joint_positions[:, 0, :2]
    strides = (hips[15:] - hips[:-15]).norm(dim=1)
    assert len(clip) == 30 * seconds and strides.median() > 0.3 and strides[-15:].min() > 0.2
    assert measure(clip.joint_positions).skating < 0.08
    visible = clip.canonical.opacities > 0.5
    lowest = torch.stack([clip.frame(frame).means[visible, 2].min() for frame in range(0, len(clip), 5)])
    assert lowest.min() > -0.03 and lowest.median().abs() < 0.015


def test_walking_never_pauses(generator):
    for clip in generator.generate("a woman walks forward", seconds=10, count=8):
        hips = clip.joint_positions[:, 0, :2]
        assert (hips[30:] - hips[15:-15]).norm(dim=1).min() > 0.2


def test_another_frame_rate_shows_the_same_motion(generator):
    fast, plain = (generator.generate("a man runs", 0, *timing).joint_positions for timing in ((59 / 60, 60), (1, 30)))
    torch.testing.assert_close(fast[::2], plain, atol=1e-4, rtol=0)


def test_a_sitter_stays_at_chair_height_whatever_their_size(generator):
    for person in ("a short woman", "a tall man"):
        joints = generator.generate(f"{person} sits on a chair", seconds=6).joint_positions
        assert (joints[:, JOINT["LeftUpLeg"], 2] - 0.09 - 0.45).abs().max() < 0.03


def test_what_cannot_be_honoured_is_named(generator):
    assert generator.unknown_words("a Panda with wings walks slowly in a navy jumper") == ["Panda", "wings"]


@pytest.mark.parametrize("prompt", ["a man", "jumping", "a lady with a blonde bob in a yellow blouse"])
def test_an_open_prompt_gives_one_crisp_person(generator, prompt):
    clip = generator.generate(prompt, seconds=1)
    opacities = clip.canonical.opacities
    assert strays(clip) < 0.002 and holes(clip) < 0.02
    assert ((opacities > 0.05) & (opacities < 0.95)).float().mean() < 0.04


def test_progress_rises_to_one_and_can_abort(generator):
    shares = []
    generator.generate("a man runs", seconds=6, on_progress=shares.append)
    assert shares == sorted(set(shares)) and shares[-1] == 1
    with pytest.raises(ZeroDivisionError):
        generator.generate("a man runs", on_progress=lambda share: 1 / 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prompt": " .. "}, "no words"),
        ({"prompt": "a " * 2000}, "Shorten"),
        ({"seconds": 0}, "cannot last 0"),
        ({"seconds": float("nan")}, "cannot last nan"),
        ({"seconds": 1e9}, "cannot last"),
        ({"fps": -1}, "frame rate"),
        ({"seed": -1}, "seed"),
    ],
)
def test_impossible_requests_are_refused(generator, options, message):
    with pytest.raises(humandiff.HumanDiffError, match=message):
        generator.generate(**{"prompt": "a man"} | options)


def test_the_bundled_model_is_small_and_carries_its_card():
    folder = Path(humandiff.__file__).parent / "weights" / "rigged"
    assert sum(path.stat().st_size for path in folder.iterdir()) <= 30e6
    assert "mocap.cs.cmu.edu" in (folder / "CREDITS.md").read_text() and (folder / "README.md").exists()


@pytest.mark.parametrize("prompt", ["a heavy man lies on the floor", "a woman in boots kneels", "a man does push-ups"])
def test_a_figure_rests_on_the_floor_and_not_in_it(generator, prompt):
    clip = generator.generate(prompt, seconds=2)
    visible = clip.canonical.opacities > 0.5
    lowest = torch.stack([clip.frame(frame).means[visible, 2].min() for frame in range(0, len(clip), 6)])
    assert lowest.min() > -0.03 and lowest.median() < 0.02
