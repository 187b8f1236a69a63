"""`humandiff dataset polish`, on the tiny example."""

import pytest
import torch

from humandiff import HumanDiffError
from humandiff_training.dataset import Dataset, shard_path
from humandiff_training.detail import scores
from humandiff_training.detail.studio import Studio
from humandiff_training.folders import claim_folder
from humandiff_training.polish.run import PolishSettings, polish_dataset

SETTINGS = PolishSettings(figures=3, steps=60)


@pytest.fixture(scope="module")
def polished(tiny_dataset, example, humandiff_command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("polished")
    options = "--figures", SETTINGS.figures, "--steps", SETTINGS.steps
    humandiff_command("dataset", "polish", tiny_dataset, "--wardrobe", example / "wardrobe", *options, "-o", folder)
    return folder


def test_a_held_out_figure_comes_nearer_to_its_meshes(tiny_dataset, polished, example, tmp_path):
    studios = [Studio(data, example / "wardrobe", tmp_path) for data in (tiny_dataset, polished)]
    index, levels = studios[0].dataset.indices("test")[:1], {"standard": lambda clip: clip}
    before, after = (scores.score(studio, index, levels, None, size=256) for studio in studios)
    for framing in ("head", "figure"):
        assert after[framing, "standard", "PSNR"] > before[framing, "standard", "PSNR"] + 1


def test_only_places_shapes_and_shades_change(tiny_dataset, polished):
    before, after = Dataset(tiny_dataset), Dataset(polished)
    assert after.entries == before.entries and len(after.takes) == len(before.takes)
    for index in (0, len(before) - 1):
        old, new = before.arrays(index), after.arrays(index)
        assert {name for name in old if not torch.equal(old[name], new[name])} == {"means", "spreads", "albedo"}
    assert not (polished / "polishing").exists()


def test_a_finished_polish_is_left_as_it_is(tiny_dataset, polished, example):
    written = shard_path(polished, 0).stat().st_mtime_ns
    polish_dataset(tiny_dataset, example / "wardrobe", polished, SETTINGS)
    assert shard_path(polished, 0).stat().st_mtime_ns == written


def test_polishing_twice_in_place_or_with_other_settings_is_refused(tiny_dataset, polished, example, tmp_path):
    for data, folder, settings, cause in (
        (polished, tmp_path, SETTINGS, "polished already"),
        (tiny_dataset, tiny_dataset, SETTINGS, "already holds other files"),
        (tiny_dataset, polished, PolishSettings(3, 61), "polish.steps = 60"),
    ):
        with pytest.raises(HumanDiffError, match=cause):
            polish_dataset(data, example / "wardrobe", folder, settings)


def test_a_run_that_began_on_plain_figures_does_not_go_on_with_polished_ones(tiny_dataset, polished, tmp_path):
    plain, other = (claim_folder(tmp_path, "config.json", {"data": Dataset(d).build}) for d in (tiny_dataset, polished))
    with plain:
        pass
    with pytest.raises(HumanDiffError, match="other settings"), other:
        pass
