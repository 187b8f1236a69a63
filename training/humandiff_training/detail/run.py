"""`humandiff train detail`: meshes, then pictures of them, then the network."""

from dataclasses import asdict
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from humandiff.detail.layout import HAIR, Layout
from humandiff.detail.network import SplitSettings, Splitter
from humandiff.detail.parents import Parents, describe
from humandiff.detail.refiner import ARCHITECTURE, Refiner
from humandiff.errors import HumanDiffError
from humandiff_training import processes
from humandiff_training.detail.album import Painter
from humandiff_training.detail.config import DetailConfig
from humandiff_training.detail.layouts import varied_figures
from humandiff_training.detail.stores import stored_album, stored_layout, stored_tracings
from humandiff_training.detail.studio import Studio
from humandiff_training.detail.task import GrainTask
from humandiff_training.detail.views import part_cameras, portrait_cameras
from humandiff_training.folders import claim_folder
from humandiff_training.trainer import train


def train_detail(config: DetailConfig, data: Path, wardrobe: Path | None, run: Path, device: torch.device) -> None:
    """Into `run`/detail, for the rigged model whose codec is in `run`."""
    if wardrobe is None:
        raise HumanDiffError("Detail is learnt from the source meshes. Give --wardrobe the folder that built the data.")
    if device.type != "cpu":
        raise HumanDiffError("Detail trains on the CPU only. Leave --device out.")
    folder = run / ARCHITECTURE
    studio = Studio(data, wardrobe, folder / "meshes", run)
    with claim_folder(folder, "config.json", asdict(config) | {"data": studio.dataset.build}):
        indices = varied_figures(studio, config.figures)
        layout = stored_layout(studio, indices, folder / "layout.safetensors")
        painter = Painter(layout, partial(_subject, studio, layout))
        views = stored_album(studio, indices, part_cameras, config.views, config.size, folder / "views")
        portraits = stored_album(
            studio, indices, portrait_cameras, config.portraits, config.portrait_size, folder / "portraits"
        )
        traced = stored_tracings(studio, indices, layout, config.network.hair_children, folder / "hair.safetensors")
        task = GrainTask(painter, views, partial(_new_network, layout, config.network, traced), portraits)
        network = train(task, config.training, folder / "network", device)
        assert isinstance(network, Splitter)
        if processes.is_first():
            Refiner(layout, network).save(folder)


def _subject(studio: Studio, layout: Layout, index: int) -> tuple[Parents, Tensor]:
    gaussians, rig = studio.aligned(index)
    return describe(gaussians, rig, layout), rig.rest_joints


def _new_network(layout: Layout, settings: SplitSettings, traced_hair: Tensor) -> Splitter:
    network = Splitter(layout, settings)
    network.touches[HAIR].data = traced_hair.clone()
    return network
