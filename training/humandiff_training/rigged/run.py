"""`humandiff train` for the `rigged` model: the codec, then the look and motion denoisers."""

import json
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import cast

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn

from humandiff.clip import Clip
from humandiff.devices import find_device
from humandiff.errors import HumanDiffError
from humandiff.files import atomic_path, make_folder
from humandiff.rigged.codec import Codec
from humandiff.rigged.look import LookDenoiser, generate_look
from humandiff.rigged.model import RiggedModel
from humandiff.rigged.motion_denoiser import MotionDenoiser
from humandiff.rigged.motion_sampling import features_to_motion, generate_motion
from humandiff.skinning import Skinning
from humandiff.text import TextEncoder
from humandiff_training import processes
from humandiff_training.caption_bank import CaptionBank
from humandiff_training.captioning import draw_examples
from humandiff_training.checkpoint import finished_network
from humandiff_training.dataset import Dataset, Entry
from humandiff_training.folders import claim_folder
from humandiff_training.preview import write_sheet
from humandiff_training.progress import track
from humandiff_training.rigged.codec_check import check_codec
from humandiff_training.rigged.codec_fitting import fit_codec
from humandiff_training.rigged.config import RiggedConfig
from humandiff_training.rigged.look_task import LookTask
from humandiff_training.rigged.motion_task import MotionTask
from humandiff_training.trainer import Task, train

STAGES = ("codec", "look", "motion")
_ENCODING_BATCH = 50
_CHECKED_FIGURES = 60
_VALIDATION_CAPTIONS = 1000
_PREVIEWS = 6


def train_rigged(
    config: RiggedConfig, data: Path, folder: Path, device: str | torch.device, only: str | None = None
) -> None:
    if only not in (None, *STAGES):
        raise HumanDiffError(f"There is no stage {only!r}. Choose from {', '.join(STAGES)}.")
    run = _Run(config, Dataset(data), folder, find_device(device))
    trained = asdict(config) | {"data": run.dataset.build}
    for free in ("previews", "look_sampling", "motion_sampling"):  # these do not change what is learnt
        del trained[free]
    with claim_folder(folder, "config.json", trained):
        if only in (None, "codec") and processes.is_first() and not (folder / "codec" / "codes.safetensors").exists():
            run.fit_codec()
        processes.wait_for_all()
        for stage in ("look", "motion"):
            if only in (None, stage):
                run.train(stage)
        if only is None and processes.is_first():
            run.save_model()


class _Run:
    def __init__(self, config: RiggedConfig, dataset: Dataset, folder: Path, device: torch.device) -> None:
        self.config, self.dataset, self.folder, self.device = config, dataset, folder, device
        self.settings = {"look": config.look_training, "motion": config.motion_training}
        self._examples: dict[tuple[str, int], tuple[list[tuple[int, Entry]], CaptionBank]] = {}

    def fit_codec(self) -> None:
        encoder, folder = fit_codec(self.dataset, self.config.codec), self.folder / "codec"
        batches = torch.arange(len(self.dataset)).split(_ENCODING_BATCH)
        figures = ([self.dataset.figure(index) for index in batch.tolist()] for batch in batches)
        codes = torch.cat([encoder.encode(batch) for batch in track(figures, "Encoding figures", len(batches))])
        make_folder(folder)
        report = check_codec(encoder.codec, codes, self.dataset, self._held_out(_CHECKED_FIGURES), folder / "check.png")
        with atomic_path(folder / "check.json") as temporary:
            temporary.write_text(json.dumps(report, indent=2))
        files = {
            "decoder": encoder.codec.tensors(),
            "codes": {"codes": codes.half(), "sizes": torch.tensor(encoder.codec.sizes)},
        }
        for name, tensors in files.items():
            with atomic_path(folder / f"{name}.safetensors") as temporary:
                temporary.write_bytes(save({key: tensor.contiguous() for key, tensor in tensors.items()}))

    def train(self, stage: str) -> None:
        if self._finished(stage) is None:
            validation = self._task(stage, "validation") if self.dataset.indices("validation") else None
            preview = self._preview if self.config.previews else None
            train(
                self._task(stage, "train"), self.settings[stage], self.folder / stage, self.device, validation, preview
            )

    def save_model(self) -> None:
        look, motion = cast(LookDenoiser, self._finished("look")), cast(MotionDenoiser, self._finished("motion"))
        model = RiggedModel(self._codec, look, motion, self.config.look_sampling, self.config.motion_sampling)
        model.save(self.folder, self.folder.resolve().name, self.config.text_encoder)

    def _finished(self, stage: str) -> nn.Module | None:
        network: nn.Module
        if stage == "look":
            network = LookDenoiser(self._codec_file("codes")["sizes"].tolist(), **asdict(self.config.look))
        else:
            network = MotionDenoiser(**asdict(self.config.motion))
        return finished_network(self.folder / stage, network, self.settings[stage].steps)

    def _held_out(self, count: int) -> list[int]:
        return (self.dataset.indices("validation") or self.dataset.indices("train"))[:count]

    def _codec_file(self, name: str) -> dict[str, Tensor]:
        path = self.folder / "codec" / f"{name}.safetensors"
        try:
            return load(path.read_bytes())
        except (OSError, SafetensorError) as error:
            raise HumanDiffError(f"Cannot read {path}. Delete {path.parent} and run the codec stage.") from error

    @cached_property
    def _codec(self) -> Codec:
        return Codec.from_tensors(self._codec_file("decoder"))

    @cached_property
    def _encoder(self) -> TextEncoder:
        return TextEncoder(self.config.text_encoder, self.device)

    def _task(self, stage: str, split: str) -> Task:
        count = self.config.look_captions if stage == "look" else self.config.motion_captions
        if split != "train":
            count = min(_VALIDATION_CAPTIONS, count // 10 + 1)
        if (split, count) not in self._examples:
            drawn = draw_examples(self.dataset, split, count, seed=0)
            self._examples[split, count] = drawn, CaptionBank([entry.caption for _, entry in drawn], self._encoder)
        examples, captions = self._examples[split, count]
        if stage == "motion":
            takes = torch.tensor([entry.take for _, entry in examples])
            return MotionTask(self.dataset.takes, takes, captions, self.config.motion, self.device)
        stored = self._codec_file("codes")
        codes, sizes = stored["codes"].to(self.device, torch.float32), stored["sizes"].tolist()
        figures, palettes = torch.tensor([i for i, _ in examples]), torch.tensor([e.palette for _, e in examples])
        return LookTask(codes, sizes, figures, palettes, captions, self.config.look)

    def _preview(self, network: nn.Module, path: Path) -> None:
        """Held-out captions, with the half that `network` does not make taken from the data."""
        clips = []
        for index in self._held_out(_PREVIEWS):
            entry, noise = self.dataset.entries[index], torch.Generator().manual_seed(index)
            text = self._encoder.encode(entry.caption)
            if isinstance(network, LookDenoiser):
                gaussians, rig = generate_look(network, self._codec, text, noise, self.config.look_sampling)
                motion = features_to_motion(self.dataset.takes[entry.take].features, rig.rest_joints)
            else:
                real, sampling = self.dataset.clip(index), self.config.motion_sampling
                gaussians, rig = real.canonical, real.skinning.rig
                motion = generate_motion(cast(MotionDenoiser, network), text, rig.rest_joints, 4, 30, noise, sampling)
            clips.append(Clip(gaussians, Skinning(rig, motion), prompt=entry.caption))
        write_sheet(clips, path)
