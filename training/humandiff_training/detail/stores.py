"""What is prepared before training against pictures. Whatever an earlier run has left is used again."""

from pathlib import Path

from safetensors.torch import load_file, save

from humandiff.detail.layout import Layout
from humandiff.files import make_folder, write_file
from humandiff_training import processes
from humandiff_training.detail.album import Album
from humandiff_training.detail.layouts import fit_layout
from humandiff_training.detail.studio import Studio
from humandiff_training.detail.views import Cameras, write_views
from humandiff_training.progress import track

_SHARD_FIGURES = 20


def stored_layout(studio: Studio, indices: list[int], path: Path) -> Layout:
    if processes.is_first():
        studio.prepare(indices)
        if not path.exists():
            write_file(path, save(fit_layout(studio, indices).tensors()))
    processes.wait_for_all()
    return Layout.from_tensors(load_file(path))


def stored_album(studio: Studio, indices: list[int], cameras: Cameras, views: int, size: int, folder: Path) -> Album:
    make_folder(folder)
    starts = range(0, len(indices), _SHARD_FIGURES)
    shards = {folder / f"{first:05d}.safetensors": indices[first : first + _SHARD_FIGURES] for first in starts}
    missing = [path for path in processes.own_share(list(shards)) if not path.exists()]
    for path in track(missing, f"Taking {folder.name}", len(missing)):
        write_views(studio, shards[path], cameras, views, size, path)
    processes.wait_for_all()
    return Album(list(shards))
