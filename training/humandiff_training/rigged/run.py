"""`humandiff train` for the `rigged` model: the codec, then the motion, look and plan denoisers."""

import json
from dataclasses import asdict, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import torch
from torch import nn

from humandiff.clip import Clip
from humandiff.devices import find_device
from humandiff.errors import HumanDiffError
from humandiff.files import atomic_path, make_folder
from humandiff.rigged.code_denoiser import sample_codes
from humandiff.rigged.look import decode_look, join_look
from humandiff.rigged.model import NETWORKS, RiggedModel
from humandiff.rigged.motion_sampling import MotionSampler
from humandiff.rigged.placing import features_to_motion
from humandiff.rigged.poses import FPS
from humandiff.skinning import Skinning
from humandiff.text import TextEncoder
from humandiff_training import processes
from humandiff_training.dataset import Entry
from humandiff_training.folders import claim_folder
from humandiff_training.learnt_words import learnt_words
from humandiff_training.preview import write_sheet
from humandiff_training.rigged.code_task import CodeTask
from humandiff_training.rigged.codec_check import check_codec
from humandiff_training.rigged.config import RiggedConfig
from humandiff_training.rigged.motion_task import MotionTask
from humandiff_training.rigged.motion_windows import MotionWindows
from humandiff_training.rigged.plans import PlanBasis
from humandiff_training.rigged.source import Source
from humandiff_training.rigged.stages import Stages
from humandiff_training.rigged.traits import look_traits, take_traits
from humandiff_training.rigged.word_bank import WordBank
from humandiff_training.trainer import Task, train

STAGES = ("codec", "motion", "look", "plan")
_CHECKED_FIGURES = 60
_VALIDATION_CAPTIONS = 1000
_PREVIEWS, _PREVIEW_FRAMES = 6, 120


def train_rigged(
    config: RiggedConfig, source: Source, folder: Path, device: str | torch.device, only: str | None = None
) -> None:
    if only not in (None, *STAGES):
        raise HumanDiffError(f"There is no stage {only!r}. Choose from {', '.join(STAGES)}.")
    run = _Run(config, source, folder, find_device(device))
    trained = asdict(config) | {"data": source.build}
    for free in ("previews", "sampling"):  # these do not change what is learnt
        del trained[free]
    with claim_folder(folder, "config.json", trained):
        if only in (None, "codec") and processes.is_first() and not run.stages.has("codec/codes"):
            run.fit_codec()
        processes.wait_for_all()
        for stage in STAGES[1:] if source.lender is None else ["look"]:
            if only in (None, stage):
                run.train(stage)
        if only is None and processes.is_first():
            run.save_model()


class _Run:
    def __init__(self, config: RiggedConfig, source: Source, folder: Path, device: torch.device) -> None:
        self.config, self.source, self.folder, self.device = config, source, folder, device
        self.dataset, self.stages = source.dataset, Stages(config, folder)
        self._windows, self._examples, self._captions = cache(self._new_windows), cache(self._draw), cache(self._encode)

    def fit_codec(self) -> None:
        (codec, codes), folder = self.source.fit_codec(self.config.codec), self.folder / "codec"
        make_folder(folder)
        report = check_codec(codec, codes, self.dataset, self._held_out(_CHECKED_FIGURES), folder / "check.png")
        with atomic_path(folder / "check.json") as temporary:
            temporary.write_text(json.dumps(report, indent=2))
        self.stages.write("codec/decoder", codec.tensors())
        self.stages.write("codec/codes", {"codes": codes.half(), "sizes": torch.tensor(codec.sizes)})

    def train(self, stage: str) -> None:
        if self.stages.finished(stage) is None:
            validation = self._task(stage, "validation") if self.dataset.indices("validation") else None
            can_show = self.config.previews and (stage != "plan" or self.stages.finished("motion") is not None)
            preview = partial(self._preview, stage) if can_show else None
            task = self._task(stage, "train")
            train(task, self.stages.training(stage), self.folder / stage, self.device, validation, preview)

    def save_model(self) -> None:
        networks: dict[str, Any] = {name: self.stages.finished(name) for name in NETWORKS}
        about: dict[str, Any] = {"name": self.folder.resolve().name, "text_encoder": self.config.text_encoder}
        codec, sampling = self.stages.codec, self.config.sampling
        if self.source.lender is None:
            model = RiggedModel(codec, **networks, plan_basis=self.stages.read("motion/basis"), sampling=sampling)
            about["words"] = learnt_words([e.caption for _, e in self._examples("train")], self.config.text_encoder)
        else:  # it lists no words, as its captions do not tell which actions it knows
            model = replace(self.source.lender, codec=codec, look=networks["look"], sampling=sampling)
        model.save(self.folder, about)

    def _held_out(self, count: int) -> list[int]:
        return (self.dataset.indices("validation") or self.dataset.indices("train"))[:count]

    @cached_property
    def _encoder(self) -> TextEncoder:
        return TextEncoder(self.config.text_encoder, self.device)

    @cached_property
    def _basis(self) -> PlanBasis:
        """Stored, because the plan and motion denoisers must agree on it, and another machine may find other axes."""
        if processes.is_first() and not self.stages.has("motion/basis"):
            basis = PlanBasis.fit(self._windows("train"), self.config.motion.plan_size)
            self.stages.write("motion/basis", vars(basis))
        processes.wait_for_all()
        return PlanBasis(**{name: tensor.to(self.device) for name, tensor in self.stages.read("motion/basis").items()})

    def _new_windows(self, split: str) -> MotionWindows:
        return MotionWindows(self.source.takes, split, self.config.motion.window, self.device)

    def _draw(self, split: str) -> list[tuple[int, Entry]]:
        count = self.config.captions if split == "train" else min(_VALIDATION_CAPTIONS, self.config.captions // 10 + 1)
        return self.source.examples(split, count)

    def _encode(self, split: str) -> WordBank:
        return WordBank([entry.caption for _, entry in self._examples(split)], self._encoder)

    def _task(self, stage: str, split: str) -> Task:
        if stage == "motion":
            return MotionTask(self._windows(split), self._basis, self.config.motion)
        figures, entries = zip(*self._examples(split), strict=True)
        if stage == "look":
            stored = self.stages.read("codec/codes")["codes"].float()[list(figures)]
            codes = join_look(stored, torch.tensor([entry.palette for entry in entries]))[:, None].to(self.device)
            items, traits = torch.arange(len(entries)), [look_traits(entry.look) for entry in entries]
        else:
            takes, items = torch.tensor([entry.take for entry in entries]).unique(return_inverse=True)
            codes = self._basis.openings(self._windows(split), takes.to(self.device))
            traits = [take_traits(self.source.takes[take]) for take in takes.tolist()]
        sizes, settings = self.stages.part_sizes(stage), getattr(self.config, stage)
        return CodeTask(codes, traits, items, sizes, self._captions(split), settings)

    def _preview(self, stage: str, network: nn.Module, path: Path) -> None:
        """Held-out captions, with whatever `stage` does not make taken from the data."""
        clips, sampling = [], self.config.sampling
        networks: dict[str, Any] = {
            "motion": self.stages.finished("motion") if stage == "plan" else None,
            stage: network,
        }
        for index in self._held_out(_PREVIEWS):
            entry, real, noise = (
                self.dataset.entries[index],
                self.dataset.clip(index),
                [torch.Generator().manual_seed(index)],
            )
            if stage == "motion":
                features = self.source.takes[entry.take].features
                codes = self._basis.plans(
                    features[None, : self.config.motion.window].to(self.device), self._windows("train").points
                )
            else:
                codes = sample_codes(
                    networks[stage], self._encoder.encode_by_word(entry.caption), noise, getattr(sampling, stage)
                )
            if stage == "look":
                (gaussians, rig), motion, fps = decode_look(codes[0], self.stages.codec), real.skinning.motion, real.fps
            else:
                sampler = MotionSampler(networks["motion"].to(self.device), sampling.motion)
                (features,) = sampler.perform(codes[:, None], [_PREVIEW_FRAMES], noise)
                gaussians, rig, fps = real.canonical, real.skinning.rig, FPS
                motion = features_to_motion(features, rig.rest_joints)
            clips.append(Clip(gaussians, Skinning(rig, motion), fps, entry.caption))
        write_sheet(clips, path)
