"""`humandiff finetune`: teaching a rigged model captured people and their movement, while it keeps what it knew."""

import json
import random
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from humandiff import lexicon
from humandiff.errors import HumanDiffError
from humandiff.figure import Figure
from humandiff.generator import MODELS, load
from humandiff.rigged.model import RiggedModel
from humandiff.rigged.motion_denoiser import plan_parts
from humandiff.text import TextEncoder
from humandiff_training import processes
from humandiff_training.captures.codec_extension import Widening, extend, people_of
from humandiff_training.captures.lessons import CodeLesson, MotionLesson, draw_codes
from humandiff_training.captures.performances import captured_takes
from humandiff_training.captures.wordings import Wordings
from humandiff_training.dataset import Dataset
from humandiff_training.folders import claim_folder
from humandiff_training.looks.look import Item, Look
from humandiff_training.looks.sentences import caption
from humandiff_training.looks.vocabulary import KINDS
from humandiff_training.motions.actions import action_table
from humandiff_training.motions.takes import Take, Takes
from humandiff_training.rigged.motion_task import MotionTask
from humandiff_training.rigged.motion_windows import MotionWindows
from humandiff_training.rigged.plans import PlanBasis
from humandiff_training.trainer import Task, TrainerSettings, train

_WORDINGS = 16  # of each kind, for each caption
_HELD_WINDOWS = 1 / 4  # for each reminder
_BATCHES_AND_RATES = {"look": (24, 7e-4), "plan": (24, 7e-4), "motion": (12, 4e-4)}


def finetune(model: str, data: Path, folder: Path, steps: int, reminders: int, device: torch.device) -> None:
    """`reminders` is how many ordinary prompts hold the model to what it gave before."""
    dataset = Dataset(data)
    people = people_of(dataset)
    generator = load(model, device)
    if not isinstance(tuned := generator.model, RiggedModel):
        raise HumanDiffError(f"The model {generator.name} stores frames. Give --model a rigged one.")
    source = files("humandiff") / "weights" / model if model in MODELS else Path(model)
    about = json.loads((source / "model.json").read_bytes())
    record = {"model": about["crc32"], "data": dataset.build, "steps": steps, "reminders": reminders}
    with claim_folder(folder, "config.json", record):
        captions, rng = [dataset.entries[index].caption for index in people], random.Random(0)
        prompts = [_Prompts.of(Wordings(text, generator.unknown_words(text)), rng) for text in captions]
        ordinary = [f"{_someone(rng)} {_action(rng)}" for _ in range(reminders)]
        course = _Course(generator.encoder, prompts, ordinary, steps, folder)
        tuned = course.teach_looks(tuned, [dataset.figure(index)[0] for index in people])
        if takes := captured_takes(dataset):
            tuned = course.teach_movement(tuned, [takes[index] for index in people])
        if processes.is_first():
            kept = {"name": folder.resolve().name, "text_encoder": about["text_encoder"]}
            if "words" in about:
                new = {word for word in lexicon.known_words(captions) if not word.startswith("-")}
                kept["words"] = sorted(new | {word for word in about["words"] if word.lstrip("-") not in new})
            tuned.save(folder, kept)


@dataclass(frozen=True)
class _Prompts:
    """For one clip, by what they ask for."""

    both: list[str]
    look: list[str]
    movement: list[str]
    neither: list[str]

    @classmethod
    def of(cls, wordings: Wordings, rng: random.Random) -> "_Prompts":
        turns, plain = range(_WORDINGS), wordings.plain()
        return cls(
            [wordings.caption, *(wordings.whole(rng) for _ in turns)],
            [f"{wordings.look(rng)} {_action(rng)}" for _ in turns],
            [f"{_someone(rng)} {ending}" for _ in turns if (ending := wordings.movement(rng))],
            [plain, *(f"{plain} {_action(rng)}" for _ in turns[::2])] if plain else [],
        )


@dataclass(frozen=True)
class _Course:
    encoder: TextEncoder
    prompts: Sequence[_Prompts]
    ordinary: list[str]
    steps: int
    folder: Path

    def teach_looks(self, model: RiggedModel, people: Sequence[Figure]) -> RiggedModel:
        held = self.ordinary + [prompt for each in self.prompts for prompt in each.movement + each.neither]
        drawn = draw_codes(
            model.look, model.sampling.look, self.encoder, [each.both[0] for each in self.prompts] + held
        )
        extension, taught = (
            extend(model.codec, people, drawn[: len(people)].cpu()),
            [p.both + p.look for p in self.prompts],
        )
        codes: Tensor = extension.looks[:, None]
        lesson = CodeLesson(model.look, extension, taught, codes, held, drawn[len(people) :], self.encoder)
        return replace(model, codec=extension.codec, look=self._train("look", lesson))

    def teach_movement(self, model: RiggedModel, takes: Sequence[Take]) -> RiggedModel:
        device, settings = self.encoder.device, model.motion.settings
        basis = PlanBasis(**{name: tensor.to(device) for name, tensor in model.plan_basis.items()})
        windows = MotionWindows(Takes(takes), "train", settings.window, device)
        plans = basis.openings(windows, 2 * torch.arange(len(takes), device=device))  # the others are mirrored
        held = self.ordinary + [prompt for each in self.prompts for prompt in each.look + each.neither]
        drawn = draw_codes(model.plan, model.sampling.plan, self.encoder, held)
        same, taught = (
            Widening(plan_parts(settings), torch.arange(settings.plan_size)),
            [p.both + p.movement for p in self.prompts],
        )
        plan = self._train("plan", CodeLesson(model.plan, same, taught, plans, held, drawn, self.encoder))
        task, held_plans = MotionTask(windows, basis, settings), drawn[: int(_HELD_WINDOWS * len(self.ordinary)) + 1]
        motion = self._train("motion", MotionLesson(model.motion, model.sampling.motion, task, held_plans))
        return replace(model, plan=plan, motion=motion)

    def _train(self, stage: str, lesson: Task) -> Any:
        batch, rate = _BATCHES_AND_RATES[stage]
        settings = TrainerSettings(
            self.steps, batch, rate, 2e-5, self.steps // 15, 0.0, 0.98, log_every=20, checkpoint_every=200
        )
        return train(lesson, settings, self.folder / stage, self.encoder.device)


def _someone(rng: random.Random) -> str:
    slots = ["top", "bottom", "shoes", "hair", *(slot for slot in ("outer", "hat") if rng.random() < 0.2)]
    items = {slot: Item(rng.choice(list(KINDS[slot]))) for slot in slots} | {"eyes": Item("eyes")}
    sex, age = rng.choice(("female", "male")), rng.choice(("young", "young", "middle-aged", "elderly"))
    look = Look(sex, age, "average", "average", "", rng.random(), items).recoloured(rng)
    return caption(look, None, rng, "train").rstrip(".")


def _action(rng: random.Random) -> str:
    """An action's barest phrase: the first choice at each of its first template's forks."""
    template = rng.choice([action["says"][0] for action in action_table().values() if action.get("says")])
    return " ".join(re.sub(r"\|[^{}]*|<\w+>|[{}]", " ", template).split())
