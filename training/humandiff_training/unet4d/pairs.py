"""Text and 4DGS pairs on disk, one file each, read as they are needed: memory does not grow with their number."""

import json
import zlib
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from shutil import disk_usage
from typing import Protocol

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from humandiff.errors import HumanDiffError
from humandiff.files import write_file
from humandiff.text import TextEncoder, TextFeatures
from humandiff.unet4d.cube import CHANNELS, MOVING, SHARED
from humandiff_training import processes
from humandiff_training.captures.mixing import read_mixed
from humandiff_training.dataset import Dataset
from humandiff_training.folders import claim_folder
from humandiff_training.progress import track
from humandiff_training.unet4d.structuring import Structure, structure_clip

VERSION = 1
_SPLITS = ("train", "validation")
_NULL_SHARE = 0.2  # of samples trained without their text, as in GaussianCube
_REMEMBERED_CAPTIONS = 64


class Pairs(Protocol):
    def __len__(self) -> int: ...

    def clips(self, indices: Tensor) -> tuple[Tensor, Tensor]:
        """Cubes [B, J, N, 14], and the metres in each one's unit [B]."""

    def draw(self, count: int, generator: torch.Generator, one_frame: bool) -> tuple[Tensor, TextFeatures]:
        """Random cubes, or a random frame of each [B, 1, N, 14], and their captions' features, some made null."""


def pairs_folder(dataset: Dataset, settings: Structure) -> Path:
    """A data set of captures may grow, and then needs other pairs."""
    s = settings
    name = f"{s.side}-{s.frames}x{s.fps:g}fps-{s.layout}{'-exact' * s.exact_transport}{'-in-place' * s.in_place}"
    return dataset.folder / "pairs" / f"{name}-{zlib.crc32(json.dumps(dataset.build).encode()):08x}"


def pair_path(folder: Path, split: str, index: int) -> Path:
    return folder / split / f"{index // 1000:04d}" / f"{index:07d}.safetensors"


def write_pair(path: Path, cube: Tensor, metres: float, caption: str) -> None:  # cube: [J, N, 14]
    shared = cube[..., SHARED]
    tensors = {"moving": cube[..., MOVING], "shared": shared[:1] if (shared == shared[0]).all() else shared}
    halves = {name: tensor.half().contiguous() for name, tensor in tensors.items()}
    write_file(path, save(halves, {"caption": caption, "metres": repr(metres)}))


def build_pairs(data: Path, settings: Structure, most: int) -> tuple[Path, dict[str, int]]:
    """Structure the first `most` entries of each split, unless that is done. Return the folder and their counts."""
    dataset = Dataset(data)
    folder, sets = pairs_folder(dataset, settings), [*filter(None, (dataset, read_mixed(dataset)))]
    entries = {split: [(each, i) for each in sets for i in each.indices(split)][:most] for split in _SPLITS}
    with claim_folder(folder, "pairs.json", {"version": VERSION, "data": dataset.build, **asdict(settings)}):
        jobs = [(pair_path(folder, split, n), entry) for split in _SPLITS for n, entry in enumerate(entries[split])]
        jobs = [(path, entry) for path, entry in processes.own_share(jobs) if not path.exists()]
        needed = len(jobs) * processes.count() * settings.side**3 * 2 * (settings.frames * MOVING.stop + CHANNELS)
        if needed > disk_usage(folder).free:
            raise HumanDiffError(f"{folder} needs {needed / 1e9:.1f} GB. Free some space, or lower the setting clips.")
        for path, (source, index) in track(jobs, "Structuring clips", len(jobs)):
            clip = source.clip(index)
            write_pair(path, *structure_clip(clip, settings), clip.prompt)
    return folder, {split: len(indices) for split, indices in entries.items()}


class StoredPairs:
    def __init__(self, folder: Path, split: str, count: int, encoder: TextEncoder) -> None:
        self._folder, self._split, self._count, self._device = folder, split, count, encoder.device
        self._encode = lru_cache(_REMEMBERED_CAPTIONS)(encoder.encode)
        self._frames = json.loads((folder / "pairs.json").read_bytes())["frames"]

    def __len__(self) -> int:
        return self._count

    def caption(self, index: int) -> str:
        return self._read(index, slice(0, 1))[1]["caption"]

    def clips(self, indices: Tensor) -> tuple[Tensor, Tensor]:
        cubes, notes = zip(*(self._read(index, slice(None)) for index in indices.tolist()), strict=True)
        return torch.stack(cubes), torch.tensor([float(note["metres"]) for note in notes])

    def draw(self, count: int, generator: torch.Generator, one_frame: bool) -> tuple[Tensor, TextFeatures]:
        places = torch.randint(self._count * self._frames, (count,), generator=generator, device=self._device)
        cubes, tokens = [], []
        for index, frame in (divmod(place, self._frames) for place in places.tolist()):
            cube, note = self._read(index, slice(frame, frame + 1) if one_frame else slice(None))
            cubes.append(cube)
            with torch.autocast(self._device.type, enabled=False):  # the same features as when generating
                tokens.append(self._encode(note["caption"]).tokens[0])
        mask = pad_sequence([each.new_ones(len(each), dtype=torch.bool) for each in tokens], batch_first=True)
        drop = torch.rand(count, generator=generator, device=self._device) < _NULL_SHARE
        return torch.stack(cubes), TextFeatures(pad_sequence(tokens, batch_first=True), mask).dropped(drop)

    def _read(self, index: int, frames: slice) -> tuple[Tensor, dict[str, str]]:
        path = pair_path(self._folder, self._split, index)
        try:
            with safe_open(path, "pt") as file:
                moving, shared, note = file.get_slice("moving")[frames], file.get_tensor("shared"), file.metadata()
        except (OSError, SafetensorError) as error:
            raise HumanDiffError(f"Cannot read {path} ({error}). Delete it and run the command again.") from error
        shared = shared.expand(self._frames, -1, -1)[frames]
        return torch.cat([moving, shared], dim=-1).to(self._device).float(), note
