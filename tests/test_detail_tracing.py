"""Children traced from a surface."""

import torch

from humandiff.detail.children import Families, place_children
from humandiff.detail.parents import describe
from humandiff.detail.refiner import load_refiner
from humandiff.rotations import quats_to_matrices
from humandiff_training.detail.clusters import fit_children


def test_children_lie_on_a_raised_and_tilted_patch_and_take_its_two_tones(generator):
    clip, layout = generator.generate("a man in a grey shirt stands", seconds=0.2), load_refiner(None).layout
    parents = describe(clip.canonical, clip.skinning.rig, layout)
    is_plain = (parents.shapes[:, 1:3].norm(dim=1) < 0.3) & ((parents.colors - 0.45).abs().amax(1) < 0.2)
    parents = parents[is_plain.nonzero()[:20, 0]]
    assert len(parents) == 20
    frames, widths = quats_to_matrices(parents.frames), parents.shapes[:, :1, None].exp()
    x, y = 2 * torch.rand(2, 20, 600, generator=torch.Generator().manual_seed(0)) - 1
    points = parents.means[:, None] + widths * torch.stack([x, y, 0.2 + 0.3 * x - 0.4 * y], 2) @ frames.mT
    normals = torch.nn.functional.normalize(frames @ torch.tensor([-0.3, 0.4, 1.0]))[:, None]
    colours = parents.colors[:, None] * torch.where(y > 0, 1.3, 0.6)[..., None]

    changes = fit_children(parents, torch.stack([points, normals.expand_as(points), colours]), 16)
    children = place_children(parents, [Families(torch.arange(20), changes)], torch.zeros_like(layout.is_hair))
    traced = children.gaussians
    x, y, z = ((traced.means.view(20, 16, 3) - parents.means[:, None]) @ frames / widths).unbind(2)
    assert (z - (0.2 + 0.3 * x - 0.4 * y)).abs().max() < 0.01
    assert x.amin(1).max() < -0.6 and x.amax(1).min() > 0.6
    assert (quats_to_matrices(traced.quats)[..., 2].view(20, 16, 3) * normals).sum(2).abs().min() > 0.999
    gains = traced.colors.view(20, 16, 3) / parents.colors[:, None]
    assert (gains - torch.where(y > 0, 1.3, 0.6)[..., None]).abs().mean() < 0.05
