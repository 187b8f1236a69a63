"""`humandiff dataset polish`: learn a polish from pictures of a few hundred figures, then give it to them all."""

import hashlib
import shutil
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from humandiff.detail.layout import Layout
from humandiff.detail.parents import Parents
from humandiff.errors import HumanDiffError
from humandiff.files import check_room, write_file
from humandiff_training import processes
from humandiff_training.dataset import INDEX, SHARD_SIZE, shard_path, write_index, write_shard
from humandiff_training.detail.album import Painter
from humandiff_training.detail.config import muon_training
from humandiff_training.detail.layouts import varied_figures
from humandiff_training.detail.stores import stored_album, stored_layout
from humandiff_training.detail.studio import Studio
from humandiff_training.detail.task import ShapeTask
from humandiff_training.detail.views import part_cameras
from humandiff_training.folders import claim_folder
from humandiff_training.polish.pieces import PiecePolish
from humandiff_training.polish.polisher import Polisher, describe_pieces
from humandiff_training.progress import track
from humandiff_training.trainer import train

_COPIED = ("takes.json", "takes.safetensors", "wardrobe-credits.csv")
_VIEWS, _PIXELS = 10, 224


@dataclass(frozen=True)
class PolishSettings:
    figures: int  # that are pictured
    steps: int


def polish_dataset(data: Path, wardrobe: Path, folder: Path, settings: PolishSettings) -> None:
    """Into `folder`. `data` stays as it is."""
    work = folder / "polishing"
    studio = Studio(data, wardrobe, work / "meshes")
    source = studio.dataset
    if "polish" in source.build:
        raise HumanDiffError(f"{data} is polished already. Train on it as it is.")
    # Other sources, so that no run that began on the plain figures goes on with these.
    sources = hashlib.sha256(f"{source.build['sources']} {settings}".encode()).hexdigest()[:16]
    build = source.build | {"sources": sources, "polish": asdict(settings)}
    with claim_folder(folder, "polish.json", build):
        missing = [shard for shard in range(-(-len(source) // SHARD_SIZE)) if not shard_path(folder, shard).exists()]
        processes.wait_for_all()  # so that all have seen the same files
        if missing:
            check_room(folder / INDEX, sum(path.stat().st_size for path in (data / "figures").iterdir()))
            polish = PiecePolish(studio, *_learn(studio, settings, work))
            for shard in track(own := processes.own_share(missing), "Polishing figures", len(own)):
                figures = map(polish, range(len(source))[shard * SHARD_SIZE : (shard + 1) * SHARD_SIZE])
                write_shard(shard_path(folder, shard), [{k: v.numpy() for k, v in each.items()} for each in figures])
        processes.wait_for_all()
        if processes.is_first():
            for name in _COPIED:
                write_file(folder / name, (data / name).read_bytes())
            write_index(folder, source.entries, {part: slots.tolist() for part, slots in source.parts.items()}, build)
            shutil.rmtree(work, ignore_errors=True)


def _learn(studio: Studio, settings: PolishSettings, work: Path) -> tuple[Polisher, Layout]:
    indices = varied_figures(studio, settings.figures)
    layout = stored_layout(studio, indices, work / "layout.safetensors")
    views = stored_album(studio, indices, part_cameras, _VIEWS, _PIXELS, work / "views")
    task = ShapeTask(Painter(layout, partial(_subject, studio, layout)), views, partial(Polisher, layout))
    polisher = train(task, muon_training(settings.steps, 4, 3e-3, 0.02), work / "polish", torch.device("cpu"))
    assert isinstance(polisher, Polisher)
    return polisher, layout


def _subject(studio: Studio, layout: Layout, index: int) -> tuple[Parents, Tensor]:
    figure = studio.figure(index)
    parents = describe_pieces(figure, layout)
    return replace(parents, colors=figure.colors(studio.palette(index))[parents.slots]), figure.rest_joints
