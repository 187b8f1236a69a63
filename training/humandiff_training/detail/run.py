"""`humandiff train detail`: meshes, then pictures of them, then the network."""

from dataclasses import asdict
from pathlib import Path

import torch
from safetensors.torch import load_file, save

from humandiff.detail.layout import Layout
from humandiff.detail.network import Splitter
from humandiff.detail.refiner import ARCHITECTURE, Refiner
from humandiff.errors import HumanDiffError
from humandiff.files import atomic_path, make_folder
from humandiff_training import processes
from humandiff_training.detail.config import DetailConfig
from humandiff_training.detail.layouts import fit_layout, varied_figures
from humandiff_training.detail.studio import Studio
from humandiff_training.detail.task import DetailTask
from humandiff_training.detail.views import write_views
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
        task = prepare_task(config, studio, folder)
        network = train(task, config.training, folder / "training", device)
        assert isinstance(network, Splitter)
        if processes.is_first():
            Refiner(task.layout, network).save(folder)


def prepare_task(config: DetailConfig, studio: Studio, folder: Path) -> DetailTask:
    """Whatever an earlier run has left in `folder` is used again."""
    indices, layout_path = varied_figures(studio, config.figures), folder / "layout.safetensors"
    starts = range(0, len(indices), _SHARD_FIGURES)
    shards = {
        folder / "views" / f"{first:05d}.safetensors": indices[first : first + _SHARD_FIGURES] for first in starts
    }
    if processes.is_first():
        studio.prepare(indices)
        make_folder(folder / "views")
        if not layout_path.exists():
            with atomic_path(layout_path) as temporary:
                temporary.write_bytes(save(fit_layout(studio, indices).tensors()))
    processes.wait_for_all()
    missing = [path for path in processes.own_share(list(shards)) if not path.exists()]
    for path in track(missing, "Photographing meshes", len(missing)):
        write_views(studio, shards[path], config.views, config.size, path)
    processes.wait_for_all()
    return DetailTask(studio, Layout.from_tensors(load_file(layout_path)), config.network, list(shards))
