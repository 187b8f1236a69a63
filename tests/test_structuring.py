from dataclasses import replace

import pytest
import torch

from figures import posed_clip, walking_clip
from humandiff import Clip, HumanDiffError
from humandiff.rotations import quats_to_matrices
from humandiff.stored_frames import StoredFrames
from humandiff.unet4d.axes import renamed
from humandiff.unet4d.cube import COLORS, MEANS, QUATS, SCALES, SHARED, body_size, to_metres
from humandiff_training.transport import cube_grid
from humandiff_training.unet4d.structuring import Structure, structure, structure_clip

SETTINGS = Structure(side=6, frames=5, fps=5.0)
TEMPLATE = replace(SETTINGS, layout="template")


@pytest.fixture(scope="module")
def clip():
    return walking_clip(count=216)


@pytest.fixture(scope="module")
def frames(clip):
    return [clip.frame(number) for number in range(0, 30, 6)]


def covariances(quats, scales):
    axes = quats_to_matrices(quats) * scales[..., None, :]
    return axes @ axes.mT


def transport_cost(frame):
    return (frame[:, MEANS] - torch.from_numpy(cube_grid(6))).square().sum()


def test_equation_2(frames):
    cube, metres = structure(frames, TEMPLATE)
    means = torch.stack([frame.means for frame in frames])
    centred = means - means.mean((0, 1))
    assert metres == pytest.approx(2 * centred.abs().max().item())
    torch.testing.assert_close(cube[..., MEANS], centred / metres)
    shapes = torch.stack([covariances(frame.quats, frame.scales / metres) for frame in frames])
    torch.testing.assert_close(covariances(cube[..., QUATS], cube[..., SCALES]), shapes, rtol=0, atol=1e-8)


def test_in_place_takes_out_only_the_travel(frames):
    cube, metres = structure(frames, replace(TEMPLATE, in_place=True))
    for frame, real in zip(cube[..., MEANS] * metres, frames, strict=True):
        assert frame[:, :2].mean(0).abs().max() < 1e-5
        torch.testing.assert_close(frame - frame.mean(0), real.means - real.means.mean(0))


def test_binding_transports_the_first_frame_and_keeps_its_order(frames):
    unordered, bound, unbound = (
        structure(frames, replace(SETTINGS, layout=layout))[0] for layout in ("template", "first-frame", "every-frame")
    )
    order = torch.cdist(bound[0, :, MEANS], unordered[0, :, MEANS]).argmin(1)
    assert len(order.unique()) == 216 and torch.equal(bound, unordered[:, order])
    assert transport_cost(bound[0]) < 0.7 * transport_cost(unordered[0])
    assert torch.equal(unbound[0], bound[0]) and transport_cost(unbound[2]) < transport_cost(bound[2])
    assert (bound[..., SHARED] == bound[0, :, SHARED]).all() and (unbound[1, :, COLORS] != unbound[0, :, COLORS]).any()


def test_the_naming_of_axes_and_the_signs_of_quaternions_make_no_difference(frames):
    torch.manual_seed(0)
    turns, others = torch.randint(24, (216,)), []
    for frame in frames:
        quats, scales = renamed(frame.quats, frame.scales, turns)
        others.append(replace(frame, quats=quats * torch.randn(216, 1).sign(), scales=scales))
    torch.testing.assert_close(structure(others, SETTINGS)[0], structure(frames, SETTINGS)[0])


def test_signs_stay_continuous_through_a_somersault():
    somersault = posed_clip({"Hips": torch.linspace(0, 2 * torch.pi, 25)}, torch.zeros(25, 3), count=216)
    quats = structure_clip(somersault, SETTINGS)[0][..., QUATS]
    assert (quats[1:] * quats[:-1]).sum(-1).min() > 0.7
    torch.testing.assert_close(quats[-1], -quats[0])


def test_hidden_gaussians_take_a_neighbours_colour(frames):
    hidden = torch.arange(216) % 5 == 0
    look = {"opacities": (~hidden).float(), "colors": frames[0].colors.masked_fill(hidden[:, None], 9)}
    cube, _ = structure([replace(frame, **look) for frame in frames], TEMPLATE)
    assert cube[..., COLORS].max() <= 1 and torch.equal(cube[0, ~hidden, COLORS], frames[0].colors[~hidden])


def test_a_cube_comes_back_in_metres_on_the_floor():
    clip = walking_clip(count=1728, speed=3)
    real = clip.frame(24)
    cube, _ = structure_clip(clip, Structure(side=12, frames=5))
    canonical, stored = to_metres(cube, float(body_size(walking_clip(1, count=4096).frame(0).means)))
    assert stored.means[..., 2].min() == pytest.approx(0, abs=0.02) and canonical.means[:, :2].mean(0).norm() < 1e-4
    assert stored.means[-1, :, 2].max() == pytest.approx(real.means[:, 2].max().item(), rel=0.06)
    assert stored.means[-1, :, 1].mean() == pytest.approx(real.means[:, 1].mean().item(), rel=0.06)
    assert (canonical.scales.argmin(1) == 2).all()


def test_what_cannot_be_structured_is_refused(clip, frames):
    for bad, settings, message in (
        (frames, replace(SETTINGS, side=7), "do not fill a 7³ cube"),
        ([frames[0], walking_clip(count=300).frame(0)], SETTINGS, "in every frame"),
        ([replace(frames[0], means=frames[0].means * torch.nan)], SETTINGS, "not finite"),
    ):
        with pytest.raises(HumanDiffError, match=message):
            structure(bad, settings)
    with pytest.raises(HumanDiffError, match="do not fit"):
        structure_clip(clip, replace(SETTINGS, frames=6))


@pytest.mark.parametrize("factor", [2, 3, 8])
def test_equation_10_keeps_each_join_once(frames, factor):
    stored = StoredFrames(*(torch.stack([getattr(f, name) for f in frames]) for name in ("means", "quats", "scales")))
    shares = [(i - 1) / (factor - 1) for i in range(2, factor + 1)]
    expected = [
        stored.means[0],
        *((1 - s) * stored.means[j - 1] + s * stored.means[j] for j in range(1, 5) for s in shares),
    ]
    torch.testing.assert_close(stored.interpolated(factor - 1).means, torch.stack(expected))


def test_interpolation_takes_the_short_way():
    ends = torch.tensor([[[1.0, 0, 0, 0]], [[-0.8, -0.6, 0, 0]]])
    middle = StoredFrames(torch.zeros(2, 1, 3), ends, torch.ones(2, 1, 3)).interpolated(2).quats[1, 0]
    torch.testing.assert_close(middle, torch.tensor([0.9**0.5, 0.1**0.5, 0, 0]))


def test_stored_frames_survive_their_file(frames, tmp_path):
    clip = Clip(*to_metres(structure(frames, SETTINGS)[0], 0.2), fps=5.0, prompt="walks")
    clip.save(tmp_path / "clip.npz")
    loaded = Clip.load(tmp_path / "clip.npz")
    assert (len(loaded), loaded.fps, loaded.joint_names, loaded.joint_positions) == (5, 5.0, None, None)
    torch.testing.assert_close(loaded.frame(3).tensors(), clip.frame(3).tensors())
    with pytest.raises(HumanDiffError, match="no skeleton"):
        _ = loaded.skinning
