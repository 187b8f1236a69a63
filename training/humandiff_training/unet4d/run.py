"""`humandiff train` for the paper's model: the 3D U-Net first, then the whole network."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import cast

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn

from humandiff.clip import Clip
from humandiff.errors import HumanDiffError
from humandiff.files import write_file
from humandiff.rendering import require_gsplat
from humandiff.text import TextEncoder
from humandiff.unet4d.model import UNet4DModel
from humandiff.unet4d.network import UNet4D
from humandiff_training import processes
from humandiff_training.checkpoint import finished_network
from humandiff_training.dataset import Dataset
from humandiff_training.folders import claim_folder
from humandiff_training.preview import write_sheet
from humandiff_training.trainer import train
from humandiff_training.unet4d.config import UNet4DConfig
from humandiff_training.unet4d.pairs import Pairs, StoredPairs, build_pairs
from humandiff_training.unet4d.perceptual import Perceptual, read_vgg
from humandiff_training.unet4d.posed_pairs import PosedPairs
from humandiff_training.unet4d.task import CubeTask, create_network, statistics

_POSED_VALIDATION_CLIPS = 64


def train_unet4d(
    config: UNet4DConfig, data: Path, folder: Path, device: torch.device, deadline: float = math.inf
) -> bool:
    """Whether the model is finished. If not, time.monotonic() passed `deadline`, and calling again goes on."""
    stages = {"spatial": config.spatial_training} if config.pretraining else {}
    stages["temporal"] = config.temporal_training
    for settings in stages.values():
        settings.shared_pieces()
    run = _Run(config, data, folder, device)
    trained = asdict(config) | {"data": run.build}
    for free in ("previews", "sampling", "activation_checkpointing"):  # these do not change what is learnt
        del trained[free]
    with claim_folder(folder, "config.json", trained):
        perceptual = run.perceptual()
        start: Mapping[str, Tensor] = run.statistics()
        for stage, settings in stages.items():
            first, width = stage == "spatial", run.encoder.width
            network = create_network(config, width, first)
            if finished_network(folder / stage, network, settings.steps) is None:
                vgg = perceptual if config.renders_in(first) else None
                tasks = {split: CubeTask(config, first, p, width, start, vgg) for split, p in run.pairs.items()}
                preview = run.preview if config.previews else None
                train(tasks["train"], settings, folder / stage, device, tasks.get("validation"), preview, deadline)
                if finished_network(folder / stage, network, settings.steps) is None:
                    return False
            start = network.state_dict()
        if processes.is_first():
            run.model(network).save(folder, folder.resolve().name, config.text_encoder)
    return True


class _Run:
    def __init__(self, config: UNet4DConfig, data: Path, folder: Path, device: torch.device) -> None:
        self.config, self.data, self.folder, self.device = config, data, folder, device
        dataset = Dataset(data)  # not kept: its index grows with the data
        if not dataset.indices("train"):
            raise HumanDiffError(f"{data} has no figures to train on. Build it with more --figures.")
        shown = (dataset.indices("validation") or dataset.indices("train"))[: config.previews]
        self.build, self._shown = dataset.build, [dataset.entries[index].caption for index in shown]
        self._is_captured = dataset.is_captured

    @cached_property
    def encoder(self) -> TextEncoder:
        return TextEncoder(self.config.text_encoder, self.device)

    @cached_property
    def pairs(self) -> dict[str, Pairs]:  # by split
        c = self.config
        if not c.posed_figures or self._is_captured:  # captures cannot be dyed, paired and captioned anew
            folder, counts = build_pairs(self.data, c.structure, c.clips)
            return {split: StoredPairs(folder, split, count, self.encoder) for split, count in counts.items() if count}
        dataset, counts = Dataset(self.data), {"train": c.clips, "validation": _POSED_VALIDATION_CLIPS}
        return {
            split: PosedPairs.from_dataset(dataset, split, c.posed_figures, count, c.structure, self.encoder)
            for split, count in counts.items()
            if dataset.indices(split)
        }

    def perceptual(self) -> Perceptual | None:
        """What the rendered loss needs is checked before any time is spent."""
        if not self.config.renders_in(first_stage=False):
            return None
        if self.device.type == "cuda":
            require_gsplat()
        return Perceptual(read_vgg(self.config.rendered.vgg), self.config.rendered.vgg_blocks, self.device)

    def statistics(self) -> dict[str, Tensor]:
        path, pairs = self.folder / "data_statistics.safetensors", self.pairs["train"]
        if processes.is_first() and not path.exists():
            write_file(path, save(statistics(pairs, self.config.statistics_clips)))
        processes.wait_for_all()
        try:
            return load(path.read_bytes())
        except (OSError, SafetensorError) as error:
            raise HumanDiffError(f"Cannot read {path}. Delete it and run the command again.") from error

    def model(self, network: nn.Module) -> UNet4DModel:
        return UNet4DModel(cast(UNet4D, network), self.config.structure.fps, self.config.sampling)

    def preview(self, network: nn.Module, path: Path) -> None:
        model = self.model(network)
        samples = (model.sample(self.encoder.encode(caption), seed) for seed, caption in enumerate(self._shown))
        clips = (Clip(*sample, model.fps, caption) for sample, caption in zip(samples, self._shown, strict=True))
        write_sheet(clips, path, size=256, columns=2)
