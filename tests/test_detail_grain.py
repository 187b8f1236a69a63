"""The losses that teach strands, and the network's cutting, seams and storing."""

import math
from dataclasses import replace

import pytest
import torch

from humandiff import Gaussians
from humandiff.camera import Camera
from humandiff.detail.network import Splitter
from humandiff.detail.parents import describe
from humandiff.detail.refiner import load_refiner
from humandiff.detail.seams import mend_seams
from humandiff_training.detail import scores
from humandiff_training.detail.album import Painting
from humandiff_training.detail.grain import cross_flow, grain_distances

SIZE = 64


def strands(seed, contrast=0.03):  # [3, H, W], running down the picture
    columns = torch.randn(SIZE, generator=torch.Generator().manual_seed(seed))
    return (0.4 + contrast * columns).expand(3, SIZE, SIZE)


def test_other_strands_of_the_same_kind_are_nearer_than_none_or_crossed_ones():
    real, alike = strands(0)[None], strands(1)[None]
    smooth = torch.full_like(real, 0.4)
    assert (alike - real).abs().mean() > (smooth - real).abs().mean()  # why a loss on pixels cannot teach them
    assert grain_distances(real, real) == 0
    assert 2 * grain_distances(alike, real) < min(grain_distances(smooth, real), grain_distances(alike.mT, real))


def test_an_outline_is_not_taken_for_grain():
    outline = (torch.arange(SIZE) > 28).float().expand(1, 3, SIZE, SIZE)
    assert grain_distances(torch.zeros_like(outline), outline) == 0


@pytest.mark.parametrize(
    ("degrees", "is_hair", "expected"), [(90, True, -1), (0, True, 1), (45, True, 0), (0, False, 0)]
)
def test_hair_is_asked_to_lie_along_the_real_strands(degrees, is_hair, expected):
    half = math.radians(degrees) / 2
    strand = Gaussians(
        torch.tensor([[0.0, 0.0, 1.0]]),
        torch.tensor([[math.cos(half), 0, 0, math.sin(half)]]),
        torch.tensor([[4e-3, 2e-4, 1e-4]]),
        torch.ones(1),
        torch.ones(1, 3),
    )
    camera = Camera(torch.eye(4), torch.tensor([[500.0, 0, SIZE / 2], [0, 500, SIZE / 2], [0, 0, 1]]), SIZE, SIZE)
    pictures = torch.cat([strands(0), torch.ones(1, SIZE, SIZE)]).expand(2, -1, -1, -1)
    assert cross_flow(Painting(strand, torch.tensor([is_hair]), False, camera, pictures)) == pytest.approx(
        expected, abs=0.15
    )


@pytest.fixture(scope="module")
def standard(generator):
    return generator.generate("a bearded man with short brown hair stands", seed=1, seconds=0.2)


def test_cutting_gives_hair_more_gaussians_and_keeps_the_picture(standard):
    bundled = load_refiner(None)
    layout, settings = bundled.layout, bundled.network.settings
    uncut = Splitter(layout, replace(settings, hair_pieces=1, face_pieces=1))
    networks, parents = (
        (uncut, uncut.cut(layout, settings)),
        describe(standard.canonical, standard.skinning.rig, layout),
    )
    before, after = (layout.is_hair[parents.slots[network(parents).parents]].sum() for network in networks)
    assert after == settings.hair_pieces * before > 0
    camera = scores.portrait(standard, 0)
    before, after = (scores.draw(replace(bundled, network=each).refine(standard), camera) for each in networks)
    assert (before - after).abs().mean() < 0.01


def test_hair_that_grazes_the_skin_is_raised_and_the_face_fades_only_at_the_throat(standard):
    bundled = load_refiner(None)
    parents = describe(standard.canonical, standard.skinning.rig, bundled.layout)
    face, hair = (torch.isin(parents.slots, bundled.layout.slots[part]).nonzero()[:, 0] for part in ("face", "hair"))
    brow = face[parents.means[face, 2].argsort()[-50]]
    normal = torch.nn.functional.normalize(parents.spans[brow, 2], dim=0)
    parents.means[hair[0]] = parents.means[brow] - 0.0005 * normal
    children = bundled.network(parents)
    before, owners = children.gaussians, children.parents
    after = mend_seams(before, owners, parents, bundled.layout)
    moves, faded = after.means - before.means, after.opacities < before.opacities
    assert (moves[owners == hair[0]] @ normal > 0.003).all() and not moves[~torch.isin(owners, hair)].any()
    nose = parents.means[face, 1].min()
    assert faded.any() and torch.isin(owners[faded], face).all() and before.means[faded, 1].min() > nose + 0.03


def test_stored_tables_come_back_within_their_rounding():
    bundled = load_refiner(None)
    network, restored = (Splitter(bundled.layout, bundled.network.settings).requires_grad_(False) for _ in range(2))
    for parameter in network.parameters():
        parameter.normal_(generator=torch.Generator().manual_seed(0))
    restored.load_tensors(network.tensors())
    for ours, theirs in zip(network.parameters(), restored.parameters(), strict=True):
        assert torch.allclose(ours, theirs, atol=0.15)
