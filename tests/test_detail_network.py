"""The refinement's network: seams, steadiness and storing."""

from dataclasses import replace

import pytest
import torch

from humandiff.detail.network import Splitter
from humandiff.detail.parents import describe
from humandiff.detail.refiner import load_refiner
from humandiff.detail.seams import mend_seams
from humandiff.detail.tables import pack_table, unpack_table


@pytest.fixture(scope="module")
def standard(generator):
    return generator.generate("a bearded man with short brown hair stands", seed=1, seconds=0.2)


def test_hair_keeps_its_children_when_the_codec_turns_its_gaussians(standard):
    bundled, canonical = load_refiner(None), standard.canonical
    noise = 0.03 * torch.randn(canonical.quats.shape, generator=torch.Generator().manual_seed(0))
    quats = torch.nn.functional.normalize(canonical.quats + noise)
    before, after = (
        describe(each, standard.skinning.rig, bundled.layout) for each in (canonical, replace(canonical, quats=quats))
    )
    moves, is_hair = (after.spans - before.spans).norm(dim=(1, 2)), bundled.layout.is_hair[before.slots]
    assert moves[is_hair].median() < 0.1 * moves[~is_hair].median()


def test_the_complexion_follows_the_face_and_not_its_dye(generator, standard):
    layout, canonical = load_refiner(None).layout, standard.canonical
    darker = replace(canonical, colors=canonical.colors * torch.tensor([0.7, 0.6, 0.5]))
    older = generator.generate("an elderly woman stands", seed=1, seconds=0.2).canonical
    own = layout.complexion(canonical)
    assert 10 * (layout.complexion(darker) - own).norm() < (layout.complexion(older) - own).norm()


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
    errors = {name: (ours - restored.get_parameter(name)).std() for name, ours in network.named_parameters()}
    assert max(errors.values()) < 0.6 and errors["touches.0"] < 0.08 and errors["first.weight"] < 1e-3


def test_a_table_of_alike_columns_packs_smaller_and_one_of_zeros_comes_back():
    table = torch.randn(4000, 16, generator=torch.Generator().manual_seed(0))
    alike = (table[:, :1] + 0.1 * table) / 1.01**0.5
    packed = [pack_table(each, 0.3, torch.ones(16)) for each in (table, alike, 0 * table)]
    assert len(packed[1]["levels"]) < 0.6 * len(packed[0]["levels"]) < 0.6 * table.numel() / 2
    assert (unpack_table(packed[1], table.shape) - alike).std() < 0.1
    assert not unpack_table(packed[2], table.shape).any()


def test_a_crowds_rounding_moves_no_child_by_half_a_millimetre(standard):
    bundled, canonical = load_refiner(None), standard.canonical
    expected = bundled.refine(standard).canonical.means
    for seed in range(6):
        rounding = 3e-7 * torch.randn(canonical.means.shape, generator=torch.Generator().manual_seed(seed))
        rounded = replace(standard, canonical=replace(canonical, means=canonical.means + rounding))
        assert (bundled.refine(rounded).canonical.means - expected).norm(dim=1).max() < 5e-4
