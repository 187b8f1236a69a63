"""`humandiff finetune`: teaching a rigged model the looks of captured people, while it keeps those that it knew."""

import json
import random
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path

import torch
from torch import Tensor, nn

from humandiff import lexicon
from humandiff.diffusion import add_noise, sample
from humandiff.errors import HumanDiffError
from humandiff.generator import MODELS, Generator, load
from humandiff.rigged.code_denoiser import CodeDenoiser
from humandiff.rigged.model import RiggedModel
from humandiff_training import processes
from humandiff_training.caption_bank import CaptionBank
from humandiff_training.captures.codec_extension import Extension, extend
from humandiff_training.dataset import MIXED_IN, Dataset
from humandiff_training.folders import claim_folder
from humandiff_training.looks.look import Item, Look
from humandiff_training.looks.sentences import caption
from humandiff_training.looks.vocabulary import KINDS
from humandiff_training.trainer import TrainerSettings, train

MOST_PEOPLE = 64  # each adds 0.4 MB to the model
_WORDINGS = 24  # of each captured caption
_KEPT_WORDS = 0.85
_ACTIONS = ("", "", "walks", "waves", "dances", "is running", "sits down", "jumps", "stands still", "turns around")
_BATCH, _RATE = 24, 1e-3


def finetune(model: str, data: Path, folder: Path, steps: int, reminders: int, device: torch.device) -> None:
    """`reminders` is how many ordinary prompts hold the model to what it gave before."""
    dataset = Dataset(data)
    entries = {i: dataset.entries[i] for i in dataset.indices("train")}
    captions = {i: e.caption for i, e in entries.items() if e.performance and not e.performance.startswith(MIXED_IN)}
    if not 1 <= len(captions) <= MOST_PEOPLE:
        raise HumanDiffError(
            f"{data} has {len(captions)} captured clips to train on, and fine-tuning takes 1 to {MOST_PEOPLE}. "
            "Build it with --captures, and --limit."
        )
    generator = load(model, device)
    if not isinstance(base := generator.model, RiggedModel):
        raise HumanDiffError(f"The model {generator.name} stores frames. Give --model a rigged one.")
    source = files("humandiff") / "weights" / model if model in MODELS else Path(model)
    about = json.loads((source / "model.json").read_bytes())
    record = {"model": about["crc32"], "data": dataset.build, "steps": steps, "reminders": reminders}
    with claim_folder(folder, "config.json", record):
        rng = random.Random(0)
        people = CaptionBank(
            [text for each in captions.values() for text in _wordings(each, generator, rng)], generator.encoder
        )
        ordinary = _ordinary_prompts(reminders, rng)
        ordinary += [text for each in captions.values() for text in _without_new_words(each, generator)]
        drawn = _draw_looks(base, generator, [*captions.values(), *ordinary])
        extension = extend(base.codec, [dataset.figure(index)[0] for index in captions], drawn[: len(captions)].cpu())
        task = _Task(base.look, extension, people, CaptionBank(ordinary, generator.encoder), drawn[len(captions) :])
        settings = TrainerSettings(
            steps, _BATCH, _RATE, 2e-5, steps // 15, 0.0, 0.98, log_every=20, checkpoint_every=200
        )
        look = train(task, settings, folder / "look", device)
        if processes.is_first():
            assert isinstance(look, CodeDenoiser)
            kept = {"name": folder.resolve().name, "text_encoder": about["text_encoder"]}
            if "words" in about:
                new = {word for word in lexicon.known_words([*captions.values()]) if not word.startswith("-")}
                kept["words"] = sorted(new | {word for word in about["words"] if word.lstrip("-") not in new})
            replace(base, codec=extension.codec, look=look).save(folder, kept)


class _Task:
    """Captured captions are taught their person. Ordinary ones are taught whatever the old network says."""

    def __init__(
        self, old: CodeDenoiser, extension: Extension, people: CaptionBank, ordinary: CaptionBank, looks: Tensor
    ) -> None:
        self._old, self._extension, self._people, self._ordinary = old, extension, people, ordinary
        self._ordinary_looks, self._captured_looks = extension.widened(looks), extension.looks.to(looks)

    def create_network(self) -> CodeDenoiser:
        return self._extension.network(self._old)

    def losses(self, network: nn.Module, batch_size: int, generator: torch.Generator) -> dict[str, Tensor]:
        assert isinstance(network, CodeDenoiser)
        indices, text = self._people.draw(batch_size // 3 or 1, generator)
        clean = self._captured_looks[indices // _WORDINGS]
        captured = self._error(network(*add_noise(clean, generator), network.read(text)), clean)
        indices, text = self._ordinary.draw(batch_size - batch_size // 3, generator)
        noisy, times = add_noise(self._ordinary_looks[indices], generator)
        with torch.no_grad():
            before = self._old(noisy[:, self._extension.old], times, self._old.read(text))
        ordinary = self._error(network(noisy, times, network.read(text)), self._extension.widened(before))
        return {"captured": captured / 3, "ordinary": ordinary}

    def _error(self, predicted: Tensor, wanted: Tensor) -> Tensor:
        squares = (predicted - wanted).square().mean(0)
        return (squares.sum() - 0.75 * squares[self._extension.old].sum()) / 25  # the new numbers count fourfold


def _draw_looks(model: RiggedModel, generator: Generator, prompts: Sequence[str]) -> Tensor:  # [prompts, size]
    encoder, noise, looks = generator.encoder, torch.Generator().manual_seed(0), []
    read, sampling = cache(model.look.read), replace(model.sampling.look, steps=min(model.sampling.look.steps, 12))
    for start in range(0, len(prompts), 64):
        text = encoder.encode_ids(encoder.tokenize(prompts[start : start + 64]))
        first = torch.randn(len(text.tokens), model.look.size, generator=noise)
        looks.append(sample(lambda x, t, text: model.look(x, t, read(text)), first, text, sampling))
    return torch.cat(looks)


def _wordings(text: str, generator: Generator, rng: random.Random) -> list[str]:
    """The caption, then with other actions and with words left out, but never one that is new to the model."""
    wordings, new = [text], generator.unknown_words(text)
    while len(wordings) < _WORDINGS:
        words = [word for word in text.split() if rng.random() < _KEPT_WORDS or any(each in word for each in new)]
        wordings.append(" ".join([*words, rng.choice(_ACTIONS)]).strip())
    return wordings


def _without_new_words(text: str, generator: Generator) -> list[str]:
    """A caption less its new words keeps its old meaning, which teaches the model that they are what matters."""
    new = generator.unknown_words(text)
    plain = " ".join(word for word in text.split() if not any(each in word for each in new))
    return [f"{plain} {action}".strip() for action in _ACTIONS[1:]] if new else []


def _ordinary_prompts(count: int, rng: random.Random) -> list[str]:
    prompts = []
    for _ in range(count):
        items = {slot: Item(rng.choice(list(KINDS[slot]))) for slot in ("top", "bottom", "shoes", "hair")}
        sex, age = rng.choice(("female", "male")), rng.choice(("young", "young", "middle-aged", "elderly"))
        look = Look(sex, age, "average", "average", "", rng.random(), items | {"eyes": Item("eyes")}).recoloured(rng)
        prompts.append(f"{caption(look, None, rng, 'train')} {rng.choice(_ACTIONS)}".strip())
    return prompts
