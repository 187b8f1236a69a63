"""The refinement's network: cutting, seams, steadiness and storing."""

from dataclasses import replace

import pytest
import torch

from humandiff.detail.network import Splitter
from humandiff.detail.parents import describe
from humandiff.detail.refiner import load_refiner
from humandiff.detail.seams import mend_seams
from humandiff_training.detail import scores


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


def test_a_crowds_rounding_moves_no_child_by_half_a_millimetre(standard):
    bundled, canonical = load_refiner(None), standard.canonical
    expected = bundled.refine(standard).canonical.means
    for seed in range(6):
        rounding = 3e-7 * torch.randn(canonical.means.shape, generator=torch.Generator().manual_seed(seed))
        rounded = replace(standard, canonical=replace(canonical, means=canonical.means + rounding))
        assert (bundled.refine(rounded).canonical.means - expected).norm(dim=1).max() < 5e-4
