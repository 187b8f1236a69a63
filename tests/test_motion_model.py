"""A tiny motion denoiser, trained on the example motions with real CLIP features, and sampled."""

import pytest
import torch

from example_takes import example_takes, positions_of, take_of
from figures import rest_joints
from humandiff.diffusion import SamplingSettings
from humandiff.errors import HumanDiffError
from humandiff.rigged.footlock import sole_points
from humandiff.rigged.motion_denoiser import MotionSettings
from humandiff.rigged.motion_features import decode
from humandiff.rigged.motion_sampling import generate_motion, window_count
from humandiff.skeleton import JOINT
from humandiff.text import TextEncoder
from humandiff_training.caption_bank import CaptionBank
from humandiff_training.evaluation.motion_measures import measure
from humandiff_training.rigged.motion_task import MotionTask
from humandiff_training.trainer import TrainerSettings, train

CAPTIONS = {"walk": "a man walks", "wave": "a man waves"}
SAMPLING = SamplingSettings(steps=6, guidance=1.0)


@pytest.fixture(scope="module")
def encoder():
    return TextEncoder()


def make_task(encoder, window=32):
    takes = example_takes()
    indices = torch.tensor([list(takes).index(take_of(action)) for action in CAPTIONS])
    settings = MotionSettings(width=64, depth=1, window=window)
    return MotionTask(takes, indices, CaptionBank(list(CAPTIONS.values()), encoder), settings, encoder.device)


@pytest.fixture(scope="module")
def network(encoder, tmp_path_factory):
    settings = TrainerSettings(steps=400, batch_size=16, learning_rate=5e-3, warmup_steps=10)
    return train(make_task(encoder), settings, tmp_path_factory.mktemp("run"), torch.device("cpu"))


@pytest.fixture
def generate(network, encoder):
    def run(action, seconds=4.0, fps=30.0, seed=0, on_step=None):
        text, generator = encoder.encode(CAPTIONS[action]), torch.Generator().manual_seed(seed)
        return generate_motion(network, text, rest_joints(), seconds, fps, generator, SAMPLING, on_step)

    return run


def test_the_text_chooses_the_action_and_it_lasts_over_many_windows(generate):
    walk, wave = positions_of(generate("walk", 10)), positions_of(generate("wave", 10))
    assert walk[0, 0, :2].abs().max() < 1e-6
    assert (walk[30:, 0, 1] - walk[:-30, 0, 1]).max() < -0.5
    assert measure(walk).lowest_joint > 0
    assert wave[:, 0, :2].abs().max() < 0.1
    assert (wave[:, JOINT["RightHand"], 2] > wave[:, JOINT["Spine1"], 2]).all()


def test_windows_join_without_a_jump(generate):
    steps = positions_of(generate("walk", 10)).diff(dim=0).norm(dim=-1)
    assert steps.max() < 1.5 * positions_of(take_of("walk").motion).diff(dim=0).norm(dim=-1).max()


def test_a_seed_fixes_the_take(generate):
    assert torch.equal(generate("walk").rotations, generate("walk").rotations)
    assert not torch.allclose(generate("walk").rotations, generate("walk", seed=1).rotations, atol=0.01)


@pytest.mark.parametrize(("seconds", "fps", "frames"), [(0.01, 30, 1), (32 / 30, 30, 32), (1.1, 30, 33), (3, 24, 72)])
def test_length_and_progress(generate, network, seconds, fps, frames):
    calls = []
    assert len(generate("walk", seconds, fps, on_step=lambda: calls.append(1))) == frames
    assert len(calls) == window_count(network, seconds, fps) * SAMPLING.steps


def test_another_frame_rate_shows_the_same_motion(generate):
    torch.testing.assert_close(positions_of(generate("walk", fps=60))[::2], positions_of(generate("walk")))


def test_the_losses_watch_the_real_soles(encoder):
    features = take_of("wave").features[:1]
    soles = sole_points(decode(features, rest_joints())[0], rest_joints())[0].flatten(0, 1)
    watched = make_task(encoder).watched_points(features[None])[0, 0].T[:4]
    torch.testing.assert_close(watched[:, :2], soles[:, :2])


def test_windows_stay_inside_their_take(encoder):
    task, generator = make_task(encoder, window=128), torch.Generator().manual_seed(0)
    captions = torch.arange(400) % 2
    speeds = -task.draw_windows(captions, torch.ones(400, dtype=torch.bool), generator)[..., 1]
    assert speeds[captions == 0].min() > 0.02
    assert speeds[captions == 1].abs().max() < 0.002


def test_an_impossible_window_is_refused(encoder):
    with pytest.raises(HumanDiffError, match="multiple of 16"):
        make_task(encoder, window=1000)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_training_and_sampling_on_cuda(tmp_path):
    encoder = TextEncoder(device="cuda")
    network = train(make_task(encoder), TrainerSettings(steps=5, batch_size=8), tmp_path, encoder.device)
    motion = generate_motion(network, encoder.encode("walks"), rest_joints().cuda(), 3, 30, torch.Generator(), SAMPLING)
    assert positions_of(motion).isfinite().all()
