"""What is prepared before training against pictures. Whatever an earlier run has left is used again."""

from collections.abc import Callable, Mapping
from pathlib import Path

from safetensors.torch import save
from torch import Tensor

from humandiff.detail.layout import Layout
from humandiff.files import make_folder, write_file
from humandiff_training import processes
from humandiff_training.detail.album import Album, read_tensors
from humandiff_training.detail.layouts import fit_layout
from humandiff_training.detail.studio import Studio
from humandiff_training.detail.tracing import trace_hair
from humandiff_training.detail.views import Cameras, write_views
from humandiff_training.progress import track

_SHARD_FIGURES = 20


def stored_layout(studio: Studio, indices: list[int], path: Path) -> Layout:
    if processes.is_first():
        studio.prepare(indices)
    return Layout.from_tensors(_stored(path, lambda: fit_layout(studio, indices).tensors()))


def stored_tracings(studio: Studio, indices: list[int], layout: Layout, count: int, path: Path) -> Tensor:
    return _stored(path, lambda: {"touches": trace_hair(studio, indices, layout, count)})["touches"]


def _stored(path: Path, make: Callable[[], Mapping[str, Tensor]]) -> dict[str, Tensor]:
    if processes.is_first() and not path.exists():
        write_file(path, save({name: tensor.contiguous() for name, tensor in make().items()}))
    processes.wait_for_all()
    return read_tensors(path)


def stored_album(studio: Studio, indices: list[int], cameras: Cameras, views: int, size: int, folder: Path) -> Album:
    make_folder(folder)
    starts = range(0, len(indices), _SHARD_FIGURES)
    shards = {folder / f"{first:05d}.safetensors": indices[first : first + _SHARD_FIGURES] for first in starts}
    missing = [path for path in processes.own_share(list(shards)) if not path.exists()]
    for path in track(missing, f"Taking {folder.name}", len(missing)):
        write_views(studio, shards[path], cameras, views, size, path)
    processes.wait_for_all()
    return Album(list(shards))
