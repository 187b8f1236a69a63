"""A wardrobe's data set inside one of captures. It keeps its labels and takes, so that it can be captioned anew."""

import shutil
from pathlib import Path

from humandiff.errors import HumanDiffError
from humandiff.files import atomic_path, make_folder
from humandiff_training.dataset import INDEX, SHARD_SIZE, Dataset, shard_path, write_index

_FOLDER = "mixed"


def open_wardrobe(folder: Path, figures: int) -> Dataset:
    """A data set's first `figures` entries."""
    dataset = Dataset(folder)
    if dataset.is_captured or figures < 1:
        raise HumanDiffError(f"Cannot mix in {figures} figures of {folder}. Give one or more, built with --wardrobe.")
    dataset.entries = dataset.entries[:figures]
    return dataset


def write_mixed(folder: Path, wardrobe: Dataset | None) -> None:
    (folder / _FOLDER / INDEX).unlink(missing_ok=True)
    if wardrobe is None:
        return
    for shard in range(-(-len(wardrobe) // SHARD_SIZE)):
        make_folder((path := shard_path(folder / _FOLDER, shard)).parent)
        with atomic_path(path) as temporary:
            shutil.copyfile(shard_path(wardrobe.folder, shard), temporary)
    wardrobe.takes.save(folder / _FOLDER)
    parts = {part: voxels.tolist() for part, voxels in wardrobe.parts.items()}
    write_index(folder / _FOLDER, wardrobe.entries, parts, wardrobe.build)


def read_mixed(dataset: Dataset) -> Dataset | None:
    return Dataset(dataset.folder / _FOLDER) if (dataset.folder / _FOLDER / INDEX).exists() else None
