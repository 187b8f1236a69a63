"""High detail: the bundled refinement, and training one from the tiny example."""

from dataclasses import replace

import pytest
import torch
from scipy.spatial import KDTree

import humandiff
from humandiff import Clip, Gaussians, HumanDiffError
from humandiff.detail.refiner import BUNDLED, load_refiner, refine
from humandiff.skinning import Motion
from humandiff.stored_frames import StoredFrames
from humandiff_training.config import read_config
from humandiff_training.dataset import Dataset
from humandiff_training.detail import scores
from humandiff_training.detail.run import train_detail
from humandiff_training.detail.studio import Studio
from humandiff_training.evaluation.surface_measures import holes
from humandiff_training.rigged.run import train_rigged
from humandiff_training.rigged.source import Source

PROMPT = "a woman with a ponytail in a striped t-shirt and a skirt runs"


@pytest.fixture(scope="module")
def standard(generator):
    return generator.generate(PROMPT, seed=3, seconds=1)


@pytest.fixture(scope="module")
def high(generator):
    return generator.generate(PROMPT, seed=3, seconds=1, detail="high")


def test_high_detail_has_four_times_the_gaussians_from_small_weights(high):
    assert (high.canonical.opacities > 0.05).sum() >= 55_296
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) <= 8e6


def test_the_person_and_the_motion_stay(standard, high):
    assert torch.equal(standard.joint_positions, high.joint_positions) and standard.seeds == high.seeds
    _, (_, camera) = scores.framings(standard, 0, 128)
    before, after = (scores.draw(clip, camera) for clip in (standard, high))
    assert (before - after)[before[..., 3] > 0.99].abs().median() < 0.02


def test_children_stay_with_their_parents_in_motion_and_leave_no_holes(standard, high):
    for frame in (0, 11, 22):
        parents, children = standard.frame(frame), high.frame(frame)
        assert KDTree(parents.means).query(children.means[children.opacities > 0.3])[0].max() < 0.05
    assert high.canonical.scales.max() < 1.5 * standard.canonical.scales.max()
    assert holes(high) < 0.01  # the evaluation's goal, which counts narrow gaps between limbs too


def test_a_close_up_is_sharper(standard, high):
    def steepest(clip):
        picture = scores.over_grey(scores.draw(clip, scores.portrait(standard, 0)))
        return picture.diff(dim=1).square().mean()

    assert steepest(high) > 2 * steepest(standard)


def test_the_command_refines_a_saved_clip_as_generating_does(standard, high, humandiff_command, tmp_path):
    standard.save(tmp_path / "saved.npz")
    humandiff_command("refine", tmp_path / "saved.npz", "-o", tmp_path / "fine.npz")
    assert torch.allclose(Clip.load(tmp_path / "fine.npz").frame(9).means, high.frame(9).means, atol=1e-4)


def test_a_kept_person_keeps_their_level_unless_asked(generator, standard, high):
    by_default = humandiff.Generator(generator.name, generator.model, generator.encoder, detail=None)
    sizes = [
        len(by_default.generate(PROMPT, seed=3, seconds=0.2, **options).canonical)
        for options in ({}, {"look": standard}, {"look": standard, "detail": "high"}, {"look": high, "detail": "high"})
    ]
    assert sizes == [len(clip.canonical) for clip in (high, standard, high, high)]


def test_cloth_offsets_pass_to_the_children(standard, high):
    still = Motion(torch.tensor([1.0, 0, 0, 0]).expand(1, 31, 4), standard.skinning.rig.rest_joints[:1])
    offsets = 0.1 * standard.canonical.means[None]
    moved = refine(replace(standard, deformation=replace(standard.skinning, motion=still, offsets=offsets)))
    assert torch.allclose(moved.frame(0).means, 1.1 * high.canonical.means, atol=0.01)


def test_gaussians_in_another_order_and_stored_frames_are_refused(standard, generator):
    order, posed = torch.randperm(13_824, generator=torch.Generator().manual_seed(0)), standard.frame(0)
    for clip in (
        replace(standard, canonical=Gaussians(*(x[order] for x in standard.canonical.tensors().values()))),
        replace(standard, canonical=Gaussians(*(x[:9000] for x in standard.canonical.tensors().values()))),
        replace(standard, deformation=StoredFrames(posed.means[None], posed.quats[None], posed.scales[None])),
    ):
        with pytest.raises(HumanDiffError, match="High detail needs a person as the rigged model generated them"):
            refine(clip)
    with pytest.raises(HumanDiffError, match="Choose standard or high"):
        generator.generate(PROMPT, detail="ultra")


def test_training_brings_a_held_out_figure_nearer_to_its_meshes(tiny_dataset, example, tmp_path):
    arguments = read_config("detail-tiny"), tiny_dataset, example / "wardrobe", tmp_path, torch.device("cpu")
    with pytest.raises(HumanDiffError, match="has no codec"):
        train_detail(*arguments)
    rigged, source = read_config("rigged-tiny"), Source(Dataset(tiny_dataset))
    train_rigged(replace(rigged, codec=replace(rigged.codec, figures=24)), source, tmp_path, "cpu", "codec")
    train_detail(*arguments)

    studio, trained = Studio(*arguments[1:3], tmp_path / "detail/meshes", tmp_path), load_refiner(tmp_path)
    untrained = replace(trained, network=type(trained.network)(trained.layout, trained.network.settings))
    levels = {"standard": lambda clip: clip, "untrained": untrained.refine, "trained": trained.refine}
    found = scores.score(studio, studio.dataset.indices("test")[:1], levels, None, size=256)
    standard, untrained, trained = (found["figure", level, "PSNR"] for level in levels)
    assert standard > 18  # the meshes are where the Gaussians are, in their colours
    assert trained > max(standard + 1, untrained + 0.3)
