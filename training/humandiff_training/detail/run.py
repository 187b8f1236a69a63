"""`humandiff train detail`: meshes, then pictures of them, then the network."""

from dataclasses import asdict
from pathlib import Path

import torch
from safetensors.torch import load_file, save

from humandiff.detail.layout import Layout
from humandiff.detail.network import Splitter
from humandiff.detail.refiner import ARCHITECTURE, Refiner
from humandiff.errors import HumanDiffError
from humandiff.files import make_folder, write_file
from humandiff_training import processes
from humandiff_training.detail.album import Album, Painter
from humandiff_training.detail.config import DetailConfig
from humandiff_training.detail.layouts import fit_layout, varied_figures
from humandiff_training.detail.studio import Studio
from humandiff_training.detail.task import GrainTask, ShapeTask
from humandiff_training.detail.views import Cameras, part_cameras, portrait_cameras, write_views
from humandiff_training.folders import claim_folder
from humandiff_training.progress import track
from humandiff_training.trainer import train

_SHARD_FIGURES = 20


def train_detail(config: DetailConfig, data: Path, wardrobe: Path | None, run: Path, device: torch.device) -> None:
    """Into `run`/detail, for the rigged model whose codec is in `run`."""
    if wardrobe is None:
        raise HumanDiffError("Detail is learnt from the source meshes. Give --wardrobe the folder that built the data.")
    if device.type != "cpu":
        raise HumanDiffError("Detail trains on the CPU only. Leave --device out.")
    folder = run / ARCHITECTURE
    studio = Studio(data, wardrobe, run, folder / "meshes")
    with claim_folder(folder, "config.json", asdict(config) | {"data": studio.dataset.build}):
        indices = varied_figures(studio, config.figures)
        painter = Painter(studio, _layout(studio, indices, folder / "layout.safetensors"))
        views = _album(studio, indices, part_cameras, config.views, config.size, folder / "views")
        portraits = _album(
            studio, indices, portrait_cameras, config.portraits, config.portrait_size, folder / "portraits"
        )
        shaped = train(ShapeTask(painter, views, config.network), config.shape_training, folder / "shape", device)
        assert isinstance(shaped, Splitter)
        task = GrainTask(painter, views, portraits, shaped, config.network)
        network = train(task, config.grain_training, folder / "grain", device)
        assert isinstance(network, Splitter)
        if processes.is_first():
            Refiner(painter.layout, network).save(folder)


def _layout(studio: Studio, indices: list[int], path: Path) -> Layout:
    if processes.is_first():
        studio.prepare(indices)
        if not path.exists():
            write_file(path, save(fit_layout(studio, indices).tensors()))
    processes.wait_for_all()
    return Layout.from_tensors(load_file(path))


def _album(studio: Studio, indices: list[int], cameras: Cameras, views: int, size: int, folder: Path) -> Album:
    """Whatever an earlier run has left in `folder` is used again."""
    make_folder(folder)
    starts = range(0, len(indices), _SHARD_FIGURES)
    shards = {folder / f"{first:05d}.safetensors": indices[first : first + _SHARD_FIGURES] for first in starts}
    missing = [path for path in processes.own_share(list(shards)) if not path.exists()]
    for path in track(missing, f"Taking {folder.name}", len(missing)):
        write_views(studio, shards[path], cameras, views, size, path)
    processes.wait_for_all()
    return Album(list(shards))
