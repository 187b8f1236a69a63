"""What the motion denoiser is taught, on the example motions."""

import pytest
import torch

from example_takes import example_takes, take_of
from figures import rest_joints
from humandiff.diffusion import SamplingSettings
from humandiff.errors import HumanDiffError
from humandiff.rigged.footlock import sole_points
from humandiff.rigged.motion_denoiser import MotionDenoiser, MotionSettings
from humandiff.rigged.motion_features import VELOCITY, decode
from humandiff.rigged.motion_sampling import MotionSampler
from humandiff_training.rigged.motion_task import MotionTask
from humandiff_training.rigged.motion_windows import MotionWindows
from humandiff_training.rigged.plans import PlanBasis
from humandiff_training.trainer import TrainerSettings, train

SETTINGS = MotionSettings(width=64, depth=1, plan_size=8)


@pytest.fixture(scope="module")
def windows():
    return MotionWindows(example_takes(), "train", SETTINGS.window, "cpu")


@pytest.fixture(scope="module")
def basis(windows):
    return PlanBasis.fit(windows, SETTINGS.plan_size)


def index_of(action):
    return next(i for i, take in enumerate(example_takes()) if (take.action, take.split) == (action, "train"))


def test_the_losses_watch_the_real_soles(windows):
    features = take_of("wave").features[:1]
    soles = sole_points(decode(features, rest_joints())[0], rest_joints())[0].flatten(0, 1)
    torch.testing.assert_close(windows.points(features[None])[0, 0].T[:4, :2], soles[:, :2])


def test_windows_stay_inside_their_take(windows):
    takes = torch.tensor([index_of("walk"), index_of("wave")]).repeat(100)
    speeds = -windows.draw(takes, True, torch.Generator().manual_seed(0))[..., 1]
    assert speeds[::2].min() > 0.015 and speeds[1::2].abs().max() < 0.002


def test_held_out_takes_are_never_drawn(windows):
    drawn = windows.draw_takes(2000, torch.Generator().manual_seed(0)).unique().tolist()
    assert {example_takes()[index].split for index in drawn} == {"train"}


def test_plans_of_one_take_are_nearer_to_each_other_than_to_another_action(windows, basis):
    walks, waves = basis.openings(windows, torch.tensor([index_of("walk"), index_of("wave")]))
    assert 2 * max(torch.pdist(walks).max(), torch.pdist(waves).max()) < torch.cdist(walks, waves).min()


def test_a_new_action_follows_its_known_frames_without_a_jump(windows, basis):
    features, _, opens, known = MotionTask(windows, basis, SETTINGS).draw(300, torch.Generator().manual_seed(0))
    speeds = features[..., VELOCITY].norm(dim=-1)
    assert known[opens, 0].all() and not known[opens, -1].any() and (known[:, 0] & known[:, -1]).any()
    assert (speeds[opens, 0] - speeds[opens, -1]).abs().max() > 0.02
    steps = windows.points(features).diff(dim=1).norm(dim=2)
    assert steps[opens].max() < 1.5 * steps[~known.any(1)].max()


@pytest.mark.parametrize(("lengths", "cued"), [([8], False), ([128], False), ([129], False), ([120, 300, 15], True)])
def test_length_and_progress(lengths, cued):
    calls = []
    sampler = MotionSampler(MotionDenoiser(**vars(SETTINGS)), SamplingSettings(steps=2), lambda: calls.append(1))
    cue = take_of("wave").features[None, : sampler.cue_frames] if cued else None
    features = sampler.perform(torch.zeros(1, len(lengths), 8), lengths, [torch.Generator()], cue)
    assert features.shape[1] == sum(lengths) + cued * sampler.cue_frames
    assert len(calls) == sampler.step_count(lengths, cued)


def test_an_impossible_window_is_refused():
    with pytest.raises(HumanDiffError, match="multiple of 16"):
        MotionWindows(example_takes(), "train", 1000, "cpu")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_training_and_sampling_on_cuda(tmp_path):
    windows = MotionWindows(example_takes(), "train", SETTINGS.window, "cuda")
    task = MotionTask(windows, PlanBasis.fit(windows, SETTINGS.plan_size), SETTINGS)
    network = train(task, TrainerSettings(steps=5, batch_size=8), tmp_path, torch.device("cuda"))
    plans = torch.zeros(1, 1, 8, device="cuda")
    assert MotionSampler(network, SamplingSettings()).perform(plans, [200], [torch.Generator()]).isfinite().all()
