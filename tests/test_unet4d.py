"""The network, the loss and the presets."""

import math
from dataclasses import replace

import pytest
import timm
import torch
from torch.nn.functional import layer_norm, scaled_dot_product_attention

from figures import walking_clip
from humandiff import HumanDiffError, render
from humandiff.camera import orbit_camera
from humandiff.text import TextFeatures
from humandiff.unet4d.cube import MEANS, MOVING, SHARED, to_gaussians
from humandiff.unet4d.layers import TemporalAttention
from humandiff.unet4d.network import NetworkSettings, UNet4D
from humandiff_training.config import PRESETS, read_config
from humandiff_training.unet4d.perceptual import VGG_16, Perceptual, read_vgg
from humandiff_training.unet4d.rendered_loss import render_views, select_patches
from humandiff_training.unet4d.structuring import Structure, structure_clip
from humandiff_training.unet4d.task import CubeTask, create_network, noised, statistics

TINY = PRESETS["unet4d-tiny"]
PAPER_SHAPED = NetworkSettings((32, 64), (1, 1), (3, 3), attention_levels=1, head_width=32, condition_width=32)
BOTH_SHAPES = pytest.mark.parametrize("settings", [PAPER_SHAPED, TINY.network], ids=["paper", "quick"])


def text(count, width=16):
    return TextFeatures(torch.randn(count, 5, width), torch.arange(5).expand(count, -1) < 4)


def stirred(network):
    """Layers that start at zero would hide everything before them."""
    with torch.no_grad():
        for parameter in network.parameters():
            parameter.add_(0.05 * torch.randn_like(parameter))
    return network


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def vgg():
    return read_vgg(VGG_16)


class Walks:
    def __init__(self):
        clips = (walking_clip(count=512, speed=speed) for speed in (0, 1, 2))
        self.cubes = torch.stack([structure_clip(clip, Structure(8, 4, layout="template"))[0] for clip in clips])

    def __len__(self):
        return 3

    def clips(self, indices):
        return self.cubes[indices], torch.ones(len(indices))

    def draw(self, count, generator, one_frame):
        return self.cubes[:count], text(count)


@pytest.fixture(scope="module")
def walks():
    return Walks()


@BOTH_SHAPES
def test_the_second_stage_starts_where_the_first_ended(settings):
    first = stirred(UNet4D(replace(settings, temporal=False), 4, 3, 16))
    second = UNet4D(settings, 4, 3, 16)
    second.load_state_dict({**second.state_dict(), **first.state_dict()})
    noisy, times, words = torch.randn(2, 3, 64, 14), torch.rand(2), text(2)
    alone = torch.cat([first(frame, times, words) for frame in noisy.split(1, dim=1)], dim=1)
    together = second(noisy, times, words)
    torch.testing.assert_close(together[..., MOVING], alone[..., MOVING])
    torch.testing.assert_close(together[..., SHARED], alone[..., SHARED].mean(1, keepdim=True).expand(-1, 3, -1, -1))


@BOTH_SHAPES
def test_a_frame_depends_on_its_clip_and_its_words_alone(settings):
    network, noisy, words = stirred(UNet4D(settings, 4, 3, 16)), torch.randn(2, 3, 64, 14), text(2)
    words.tokens.requires_grad_()
    network(noisy.requires_grad_(), torch.rand(2), words)[0, 0, :, MOVING].square().sum().backward()
    assert (noisy.grad.abs().sum((2, 3)) > 0).tolist() == [[True] * 3, [False] * 3]
    assert (words.tokens.grad.abs().sum(2) > 0).tolist() == [[True] * 4 + [False], [False] * 5]
    assert all(parameter.grad is not None for parameter in network.parameters())


def test_temporal_attention_matches_one_voxel_at_a_time():
    layer, x = stirred(TemporalAttention(32, 3, 32)), torch.randn(2, 3, 2, 2, 2, 32)
    track = x[1, :, 0, 1, 1]
    attended = scaled_dot_product_attention(*layer.qkv(layer_norm(track, [32]) + layer.positions).chunk(3, dim=-1))
    torch.testing.assert_close(layer(x)[1, :, 0, 1, 1], track + layer.out(attended + layer.positions))


def test_activation_checkpointing_changes_no_gradient():
    network, inputs = stirred(UNet4D(PAPER_SHAPED, 4, 3, 16)), (torch.randn(1, 3, 64, 14), torch.rand(1), text(1))
    gradients = []
    for network.recompute in (False, True):
        gradients.append(torch.autograd.grad(network(*inputs).square().sum(), list(network.parameters())))
    torch.testing.assert_close(*gradients)


def test_the_paper_preset_has_the_papers_sizes():
    config = PRESETS["unet4d-paper"]
    first, second = config.spatial_training, config.temporal_training
    assert (first.steps, first.steps + second.steps, first.batch_size, first.ema_decay) == (200_000, 300_000, 8, 0.9999)
    assert (first.rate_at(0), first.rate_at(first.steps)) == pytest.approx((5e-5, 1e-6))
    with torch.device("meta"):
        network = create_network(config, 768, False)
    assert (network.frames, *network.mean.shape) == (16, 13_824, 14)
    assert round(sum(parameter.numel() for parameter in network.parameters()), -6) == 358_000_000


def test_equation_3_shares_the_noise_of_colours_over_time():
    noisy, times = noised(torch.ones(200, 2, 500, 14), 1.0, torch.Generator().manual_seed(0))
    torch.testing.assert_close(noisy.mean((1, 2, 3)), (times * math.pi / 2).cos(), rtol=0, atol=0.05)
    torch.testing.assert_close(noisy.std((1, 2, 3)), (times * math.pi / 2).sin(), rtol=0, atol=0.05)
    assert torch.equal(noisy[:, 0, :, SHARED], noisy[:, 1, :, SHARED]) and abs(times.mean() - 0.5) < 0.05


def test_statistics_are_each_voxels_own(walks):
    found, frames = statistics(walks, 3), walks.cubes.flatten(0, 1)
    deviation = frames.std(0, correction=0)
    torch.testing.assert_close(found["mean"], frames.mean(0))
    varied = deviation > deviation.mean(0).clamp_min(1e-4)
    torch.testing.assert_close(found["deviation"][varied], deviation[varied])
    assert varied.any() and found["deviation"].min() > 0


def test_a_mosaic_shows_what_cameras_around_the_figure_would(walks):
    frames, azimuths = walks.cubes[0, :2], torch.tensor([[0.0, 1.0, 2.0], [3.0, 4.0, 5.0]])
    mosaic, _ = render_views(frames, frames, azimuths, 64, torch.zeros(3))
    means = frames[1, :, MEANS]
    centre = (means.amin(0) + means.amax(0)) / 2
    fov = math.degrees(2 * math.atan((means - centre)[:, 2].max() / 0.92 / 20))
    expected, wrong = (
        render(to_gaussians(frames[1]), orbit_camera(centre, 20, math.degrees(a), 64, 64, 0, fov))[0] for a in (4, -4)
    )
    assert (mosaic[64:, 64:128] - expected).abs().mean() < 0.15 * (wrong - expected).abs().mean()


def test_only_patches_with_the_human_are_chosen():
    alphas = torch.zeros(32, 48)
    alphas[20, 3] = alphas[0, 47] = 1
    assert sorted(select_patches(alphas, TINY.rendered, torch.Generator()).tolist()) == [2, 3]
    everything = replace(TINY.rendered, human_patches_only=False, most_patches=99)
    assert len(select_patches(alphas, everything, torch.Generator())) == 6


def test_vgg_features_are_timms(vgg):
    with torch.device("meta"):
        model = timm.create_model("vgg16")
    model.load_state_dict(vgg, strict=False, assign=True)
    pictures, settings = torch.rand(1, 32, 32, 3), model.pretrained_cfg
    inputs = ((pictures - torch.tensor(settings["mean"])) / torch.tensor(settings["std"])).permute(0, 3, 1, 2)
    features = Perceptual(vgg, 5, torch.device("cpu")).features(pictures)
    torch.testing.assert_close(features[-1], model.features[:-1](inputs), rtol=1e-3, atol=1e-3)


def test_the_loss_is_equations_5_to_9(walks, vgg):
    def losses(**changes):
        config = replace(TINY, position_weight=1.0, rendered=replace(TINY.rendered, share=1.0, **changes))
        task = CubeTask(config, False, walks, 16, statistics(walks, 3), Perceptual(vgg, 2, torch.device("cpu")))
        network = task.create_network()  # which starts by predicting the mean
        return network, task.losses(network, 1, torch.Generator().manual_seed(0))

    (_, tenfold), (network, once) = losses(), losses(weight=1.0)
    cube_error = ((walks.cubes[0] - network.mean) / network.deviation).abs().mean()
    torch.testing.assert_close(tenfold["positions"] + tenfold["attributes"], cube_error)
    for name in ("pixels", "vgg"):
        torch.testing.assert_close(tenfold[name], 10 * once[name])
        assert torch.autograd.grad(once[name], network.readout.weight, retain_graph=True)[0].abs().sum(1).min() > 0


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("network.widths = [64]", "one entry a level"),
        ("network.widths = [64, 48]", "multiple of 32"),
        ("network.blocks = [1, 0]", "positive whole numbers"),
        ("network.kernels = [2, 2]", "odd"),
        ("structure.side = 6", "multiple of 4"),
        ("structure.layout = 'random'", "no layout"),
        ("posed_figures = 10", "need layout"),
        ("cube_weight = 0\nrendered.weight = 0", "no loss"),
        ("rendered.patch = 5", "divide size"),
        ("rendered.share = inf", "positive"),
    ],
)
def test_settings_that_cannot_work_are_refused(tmp_path, setting, message):
    (tmp_path / "mine.toml").write_text(f'preset = "unet4d-tiny"\n{setting}')
    with pytest.raises(HumanDiffError, match=rf"mine\.toml: .*{message}"):
        read_config(str(tmp_path / "mine.toml"))
