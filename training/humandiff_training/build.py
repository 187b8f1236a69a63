"""`humandiff dataset build`: every step leaves whole files, so a killed build goes on where it stopped."""

import hashlib
import json
import os
import random
import shutil
from collections.abc import Sequence
from concurrent.futures import Future, as_completed
from functools import partial
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from humandiff.errors import HumanDiffError
from humandiff.figure import GAUSSIANS
from humandiff.files import make_folder, write_file
from humandiff_training import dataset, processes
from humandiff_training.captioning import Captioner
from humandiff_training.folders import claim_folder
from humandiff_training.motions.build import build_takes
from humandiff_training.motions.captions import read_spans
from humandiff_training.motions.takes import Takes
from humandiff_training.progress import track
from humandiff_training.wardrobe.additions import additions
from humandiff_training.wardrobe.body import reference_body
from humandiff_training.wardrobe.catalog import Asset, read_catalog
from humandiff_training.wardrobe.parts import SIZES
from humandiff_training.wardrobe.people import Person, draw_person
from humandiff_training.wardrobe.workshop import Order, Workshop, templates_for
from humandiff_training.workers import worker_pool

FEWEST_FIGURES, MOST_FIGURES = 8, 1_000_000
_FIGURES_FOR_ADDITIONS = 500  # with fewer, each added piece would be worn too seldom to be learnt
_FIGURE_BYTES = 33 * GAUSSIANS
_MOST_WORKERS = 8  # each holds about 1.5 GB

_workshop: Workshop  # a worker process's own


def build_dataset(wardrobe: Path, motions: Path, folder: Path, figures: int, seed: int) -> None:
    if not FEWEST_FIGURES <= figures <= MOST_FIGURES:
        raise HumanDiffError(f"Cannot build {figures} figures. Ask for {FEWEST_FIGURES} to {MOST_FIGURES:,}.")
    assets = read_catalog(wardrobe)
    if figures >= _FIGURES_FOR_ADDITIONS:
        assets += additions(assets)
    sources = json.dumps([[(a.name, a.description) for a in assets], repr(read_spans(motions / "captions.csv"))])
    settings = {"figures": figures, "seed": seed, "sources": hashlib.sha256(sources.encode()).hexdigest()[:16]}
    with claim_folder(folder, "build.json", settings):
        shards = range(-(-figures // dataset.SHARD_SIZE))
        missing = [shard for shard in shards if not dataset.shard_path(folder, shard).exists()]
        finished = not missing and (folder / dataset.INDEX).exists()
        processes.wait_for_all()  # so that all have seen the same files
        if finished:
            shutil.rmtree(folder / "pieces", ignore_errors=True)  # in case it was killed just before it removed them
            return
        needed = len(missing) * min(dataset.SHARD_SIZE, figures) * _FIGURE_BYTES
        if needed > shutil.disk_usage(folder).free:
            raise HumanDiffError(f"{folder} needs {needed / 1e9:.1f} GB. Free some space, or lower --figures.")
        people = [draw_person(assets, random.Random(f"person {seed} {index}")) for index in range(figures)]
        voxel_order = _make_files(folder, assets, people, motions, missing)
        if not processes.is_first():
            return
        captioner = Captioner(Takes.load(folder))
        entries = [captioner.entry(p.look, random.Random(f"entry {seed} {index}")) for index, p in enumerate(people)]
        voxels = np.split(np.argsort(voxel_order), np.cumsum(list(SIZES.values()))[:-1])
        write_file(folder / "wardrobe-credits.csv", (wardrobe / "catalog.csv").read_bytes())
        dataset.write_index(folder, entries, {p: v.tolist() for p, v in zip(SIZES, voxels, strict=True)}, settings)
        shutil.rmtree(folder / "pieces")


def _make_files(
    folder: Path, assets: Sequence[Asset], people: Sequence[Person], motions: Path, shards: Sequence[int]
) -> np.ndarray:
    """Write the takes and the figures' `shards`, and return the slot of each voxel."""
    for _ in track([0], "Loading anny (two minutes the first time)", 1):
        reference_body()
    arguments = (folder / "pieces", assets, templates_for(people))
    workshop = Workshop(*arguments)
    make_folder(workshop.folder)
    workers = min(max((os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1), _MOST_WORKERS)
    with worker_pool(workers, partial(_open_workshop, *arguments)) as pool:
        takes = [pool.submit(_write_takes, motions, folder)] if processes.is_first() else []
        outfits = dict.fromkeys(order for person in people for order in person.outfit.items())
        for description, orders in (("Making templates", workshop.templates.values()), ("Tailoring", outfits)):
            unmade = [order for order in processes.own_share(list(orders)) if not workshop.path(order).exists()]
            _wait(description, [pool.submit(_make_piece, order) for order in unmade])
            for job in takes:
                job.result()
            processes.wait_for_all()
        voxel_order, size = workshop.voxel_order(), dataset.SHARD_SIZE
        jobs = [(dataset.shard_path(folder, i), people[i * size : (i + 1) * size], voxel_order) for i in shards]
        _wait("Dressing figures", [pool.submit(_write_shard, *job) for job in processes.own_share(jobs)])
    processes.wait_for_all()
    return voxel_order


def _wait(description: str, jobs: Sequence[Future[None]]) -> None:
    for job in track(as_completed(jobs), description, len(jobs)):
        job.result()


def _open_workshop(folder: Path, assets: Sequence[Asset], templates: dict[str, Order]) -> None:
    global _workshop
    torch.set_num_threads(1)
    threadpool_limits(1)
    _workshop = Workshop(folder, assets, templates)


def _write_takes(motions: Path, folder: Path) -> None:
    if not (folder / "takes.json").exists():
        build_takes(motions, reference_body().joints).save(folder)


def _make_piece(order: Order) -> None:
    _workshop.make(order)


def _write_shard(path: Path, people: Sequence[Person], voxel_order: np.ndarray) -> None:
    dataset.write_shard(path, _workshop.assemble(people, voxel_order))
