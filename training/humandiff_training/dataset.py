"""A data set on disk: figures in cube order, motions, and the captions that pair them. See docs/data.md."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from safetensors.torch import load_file
from torch import Tensor

from humandiff.clip import Clip
from humandiff.errors import HumanDiffError
from humandiff.figure import DYES, Figure
from humandiff.files import write_file
from humandiff.rigged.placing import features_to_motion
from humandiff.rigged.poses import FPS
from humandiff.skinning import Motion, Rig, Skinning
from humandiff_training.looks.colours import Rgb
from humandiff_training.looks.look import Look
from humandiff_training.motions.takes import Takes

VERSION = 1
SHARD_SIZE = 50
INDEX = "dataset.json"
UNLABELLED = Look("", "", "", "", "", 0.0, {})  # a captured person is described by their caption alone
# Arrays kept as integers: their type, and the steps in one unit.
_FIXED_POINT: dict[str, tuple[type[np.integer], int]] = {
    "means": (np.int16, 10_000),
    "opacities": (np.uint8, 255),
    "albedo": (np.uint8, 160),
    "dye_strength": (np.uint8, 255),
    "skin_weights": (np.uint8, 255),
}


@dataclass(frozen=True)
class Entry:
    """Entry i describes figure i."""

    caption: str
    take: int
    split: str
    look: Look
    palette: list[Rgb]
    performance: str = ""  # in a data set of captures, the figure's own motion, which stands in for a take


def shard_path(folder: Path, shard: int) -> Path:
    return folder / "figures" / f"{shard:05d}.safetensors"


def write_shard(path: Path, figures: Sequence[Mapping[str, np.ndarray]]) -> None:
    arrays = {name: np.stack([figure[name] for figure in figures]) for name in figures[0]}
    for name, (dtype, steps) in _FIXED_POINT.items():
        arrays[name] = (arrays[name] * steps).round().clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
    arrays["spreads"] = arrays["spreads"].astype(np.float16)
    write_file(path, save(arrays))


def _performance_path(folder: Path, name: str) -> Path:
    return folder / "performances" / f"{name}.safetensors"


def write_performance(folder: Path, name: str, clip: Clip) -> None:
    path, motion, offsets = _performance_path(folder, name), clip.skinning.motion, clip.skinning.offsets
    tensors = {"rotations": motion.rotations, "root_positions": motion.root_positions, "fps": torch.tensor([clip.fps])}
    tensors |= {} if offsets is None else {"offsets": offsets.half()}
    write_file(path, save({key: tensor.contiguous().numpy() for key, tensor in tensors.items()}))


def write_index(
    folder: Path, entries: Sequence[Entry], parts: Mapping[str, list[int]], build: object, fps: float = FPS
) -> None:
    """Written last: a folder with an index is complete."""
    index = {"version": VERSION, "build": build, "fps": fps, "parts": parts}
    index["entries"] = [asdict(entry) for entry in entries]
    write_file(folder / INDEX, json.dumps(index).encode())


class Dataset:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            index = json.loads((folder / INDEX).read_bytes())
            if index["version"] > VERSION:
                raise HumanDiffError(f"{folder} was built by a newer humandiff. Upgrade to read it.")
            self.build, self.fps = index["build"], index.get("fps", FPS)
            self.parts = {part: torch.tensor(voxels) for part, voxels in index["parts"].items()}
            self.entries = [Entry(**each | {"look": Look.from_json(each["look"])}) for each in index["entries"]]
        except (OSError, ValueError, KeyError, TypeError, AttributeError, RuntimeError) as error:
            raise HumanDiffError(
                f"{folder} is not a finished data set ({error}). Make or finish it with `humandiff dataset build`."
            ) from error

    def __len__(self) -> int:
        return len(self.entries)

    def indices(self, split: str) -> list[int]:
        return [index for index, entry in enumerate(self.entries) if entry.split == split]

    @property
    def is_captured(self) -> bool:
        return any(entry.performance for entry in self.entries[:1])

    @cached_property
    def takes(self) -> Takes:
        if self.is_captured:
            raise HumanDiffError(
                f"{self.folder} holds captures, and this needs a wardrobe's labels and takes. "
                "Use a data set built with --wardrobe."
            )
        return Takes.load(self.folder)

    def arrays(self, index: int) -> dict[str, Tensor]:
        """A figure as `write_shard` takes it."""
        path = shard_path(self.folder, index // SHARD_SIZE)
        try:
            with safe_open(path, "pt") as file:
                names = file.keys()
                t = {name: file.get_slice(name)[index % SHARD_SIZE] for name in names}
        except (OSError, SafetensorError) as error:
            raise HumanDiffError(f"Cannot read {path} ({error}). Delete it and build the data set again.") from error
        return t | {name: t[name] / steps for name, (_, steps) in _FIXED_POINT.items()}

    def figure(self, index: int) -> tuple[Figure, Tensor]:
        """The figure, and landmarks [L, 3] on the body beneath its clothes."""
        t = self.arrays(index)
        dyes = torch.zeros(len(t["dye"]), len(DYES)).scatter_(1, t["dye"].long()[:, None], t["dye_strength"][:, None])
        weights = t["skin_weights"] / t["skin_weights"].sum(1, keepdim=True)
        weights = Rig(t["rest_joints"], t["skin_joints"].long(), weights).dense_weights()
        figure = Figure(t["means"], t["spreads"].float(), t["opacities"], t["albedo"], dyes, weights, t["rest_joints"])
        return figure, t["landmarks"]

    def clip(self, index: int) -> Clip:
        """The entry as it is captioned: its figure, dyed, performing its take."""
        entry, (figure, _) = self.entries[index], self.figure(index)
        gaussians = figure.gaussians(torch.tensor(entry.palette))
        if entry.performance:
            return Clip(gaussians, *self._performance(entry.performance, figure.rig()), entry.caption)
        motion = features_to_motion(self.takes[entry.take].features, figure.rest_joints)
        return Clip(gaussians, Skinning(figure.rig(), motion), prompt=entry.caption)

    def _performance(self, name: str, rig: Rig) -> tuple[Skinning, float]:
        path = _performance_path(self.folder, name)
        try:
            t = {key: tensor.float() for key, tensor in load_file(path).items()}
        except (OSError, SafetensorError) as error:
            raise HumanDiffError(f"Cannot read {path} ({error}). Build the data set again.") from error
        return Skinning(rig, Motion(t["rotations"], t["root_positions"]), t.get("offsets")), float(t["fps"])
