"""`humandiff train detail`: meshes, then pictures of them, then the network."""

from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from humandiff.detail.layout import Layout
from humandiff.detail.network import Splitter
from humandiff.detail.parents import Parents, describe
from humandiff.detail.refiner import ARCHITECTURE, Refiner
from humandiff.errors import HumanDiffError
from humandiff_training import processes
from humandiff_training.detail.album import Painter
from humandiff_training.detail.config import DetailConfig
from humandiff_training.detail.layouts import varied_figures
from humandiff_training.detail.stores import stored_album, stored_layout
from humandiff_training.detail.studio import Studio
from humandiff_training.detail.task import GrainTask, ShapeTask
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
        uncut = partial(Splitter, layout, replace(config.network, hair_pieces=1, face_pieces=1))
        shaped = train(ShapeTask(painter, views, uncut), config.shape_training, folder / "shape", device)
        assert isinstance(shaped, Splitter)
        task = GrainTask(painter, views, portraits, shaped, config.network)
        network = train(task, config.grain_training, folder / "grain", device)
        assert isinstance(network, Splitter)
        if processes.is_first():
            Refiner(layout, network).save(folder)


def _subject(studio: Studio, layout: Layout, index: int) -> tuple[Parents, Tensor]:
    gaussians, rig = studio.dyed(index)
    return describe(gaussians, rig, layout), rig.rest_joints
