"""A data set's figures twice over: as Gaussians, and as the meshes that they were made from."""

import random
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from scipy.spatial import KDTree
from torch import Tensor

from humandiff.clip import Clip
from humandiff.errors import HumanDiffError
from humandiff.figure import Figure
from humandiff.files import make_folder
from humandiff.rigged.codec import Codec
from humandiff.rigged.look import Person as Dyed
from humandiff.skinning import Motion, Skinning
from humandiff_training.dataset import Dataset
from humandiff_training.detail.reference import Reference
from humandiff_training.detail.surfaces import Surface, make_surface
from humandiff_training.progress import track
from humandiff_training.wardrobe.additions import additions
from humandiff_training.wardrobe.body import shape_bodies
from humandiff_training.wardrobe.catalog import read_catalog
from humandiff_training.wardrobe.people import Person, draw_person
from humandiff_training.wardrobe.workshop import bare_body, order_name

_DRIFT_NEIGHBOURS = 6


@dataclass(frozen=True, eq=False)
class Sitting:
    clip: Clip  # of one frame
    reference: Reference


class Studio:
    def __init__(self, data: Path, wardrobe: Path, folder: Path, run: Path | None = None) -> None:
        """`folder` keeps the meshes. With a rigged `run`, figures are as its codec decodes them."""
        self.dataset, self.folder = Dataset(data), folder
        if self.dataset.is_captured:
            raise HumanDiffError(f"{data} holds captures, which have no meshes. Use a data set built with --wardrobe.")
        self._coded = None if run is None else _read_codec(run, self.dataset)
        self.person, self._surface = cache(self._draw), cache(Surface.load)
        catalog = read_catalog(wardrobe)
        for self.assets in (catalog + additions(catalog), catalog):  # a small build has no additions
            if all(self._draw(index).look == entry.look for index, entry in enumerate(self.dataset.entries[:50])):
                return
        raise HumanDiffError(f"{data} was not built from {wardrobe}. Give --wardrobe the folder that it was.")

    def prepare(self, indices: Iterable[int]) -> None:
        """Make the meshes that these figures wear."""
        make_folder(self.folder)
        orders = dict.fromkeys(order for index in indices for order in self.person(index).worn.items())
        if unmade := [order for order in orders if not (self.folder / order_name(order)).exists()]:
            body = bare_body(self.assets)
            for order in track(unmade, "Preparing meshes", len(unmade)):
                make_surface(order, body, self.assets).save(self.folder / order_name(order))

    def figure(self, index: int) -> Figure:
        if self._coded is None:
            return self.dataset.figure(index)[0]
        codec, codes = self._coded
        return codec.decode(codes[index])

    def palette(self, index: int) -> Tensor:  # [8, 3]
        return torch.tensor(self.dataset.entries[index].palette)

    def dyed(self, index: int) -> Dyed:
        figure = self.figure(index)
        return figure.gaussians(self.palette(index)), figure.rig()

    def aligned(self, index: int) -> Dyed:
        """With the codec's jitter but not its drift, which would be learnt as blur."""
        figure, real = self.figure(index), self.dataset.figure(index)[0]
        errors = figure.means - real.means
        for slots in self.dataset.parts.values():
            near = KDTree(real.means[slots].numpy()).query(real.means[slots].numpy(), _DRIFT_NEIGHBOURS)[1]
            errors[slots] = errors[slots][torch.from_numpy(near)].mean(1)
        return replace(figure, means=figure.means - errors).gaussians(self.palette(index)), figure.rig()

    def sitting(self, index: int) -> Sitting:
        """The figure in a random frame of its take, which its number fixes."""
        (gaussians, rig), rng = self.dyed(index), random.Random(f"pose {index}")
        motion = self.dataset.takes[self.dataset.entries[index].take].motion
        frame = [rng.randrange(len(motion))]
        skinning = Skinning(rig, Motion(motion.rotations[frame], motion.root_positions[frame]))
        return Sitting(Clip(gaussians, skinning), self.reference(index, self.palette(index), skinning))

    def reference(self, index: int, palette: Tensor, skinning: Skinning) -> Reference:
        person = self.person(index)
        (body,), _ = shape_bodies([person.phenotype])
        body += self.dataset.figure(index)[1][0].numpy() - body[0]  # onto its soles, as the first landmark was
        surfaces = {order[0]: self._surface(self.folder / order_name(order)) for order in person.worn.items()}
        return Reference(person, surfaces, body, palette.numpy(), skinning)

    def _draw(self, index: int) -> Person:
        return draw_person(self.assets, random.Random(f"person {self.dataset.build['seed']} {index}"))


def _read_codec(run: Path, dataset: Dataset) -> tuple[Codec, Tensor]:
    """And each figure's code."""
    try:
        codec = Codec.from_tensors(load_file(run / "codec" / "decoder.safetensors"))
        codes = load_file(run / "codec" / "codes.safetensors")["codes"].float()
    except (OSError, SafetensorError) as error:
        raise HumanDiffError(
            f"{run} has no codec to refine. Train a rigged model into it first; `--only codec` is enough."
        ) from error
    if len(codes) != len(dataset):
        raise HumanDiffError(f"The codec in {run} was not fitted to {dataset.folder}. Give the data set that it was.")
    return codec, codes
