"""`humandiff train rigged` on captures, alone or beside a wardrobe's figures."""

import random
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, cycle, islice

import torch
from torch import Tensor

from humandiff.errors import HumanDiffError
from humandiff.generator import load
from humandiff.rigged.codec import Codec
from humandiff.rigged.model import RiggedModel
from humandiff.text import DEFAULT_ENCODER
from humandiff_training.captures.codec_extension import extend, people_of
from humandiff_training.captures.mixing import read_mixed
from humandiff_training.captures.performances import LEAST_FPS, captured_takes
from humandiff_training.captures.wordings import Wordings
from humandiff_training.dataset import Dataset, Entry
from humandiff_training.motions.takes import Take, Takes
from humandiff_training.motions.wording import action_phrase
from humandiff_training.rigged.codec_fitting import CodecSettings
from humandiff_training.rigged.source import Source

_SHARE_EACH, _MOST_SHARE = 0.04, 0.25  # of a mixed data set's captions, for a captured person and for all of them


def captured_source(dataset: Dataset, text_encoder: str) -> Source:
    wardrobe = read_mixed(dataset)
    return _Alone(dataset, text_encoder) if wardrobe is None else _Mixed(dataset, wardrobe)


class _Alone(Source):
    """The codec is the captured people's principal components."""

    def __init__(self, dataset: Dataset, text_encoder: str) -> None:
        super().__init__(dataset)
        if takes := captured_takes(dataset):
            dataset.takes = Takes(takes)
            dataset.entries = [replace(entry, take=2 * index) for index, entry in enumerate(dataset.entries)]
            return
        if text_encoder != DEFAULT_ENCODER:
            raise HumanDiffError(
                f"{dataset.folder} teaches no motion, and the bundled model's needs its own text_encoder. "
                f"Leave that unset, or build with --mix or with a --rate of {LEAST_FPS} or more."
            )
        bundled = load().model
        assert isinstance(bundled, RiggedModel)
        self.lender = bundled

    def examples(self, split: str, count: int) -> list[tuple[int, Entry]]:
        rng, entries = random.Random(0), self.dataset.entries
        return [
            (index, replace(entries[index], caption=Wordings(entries[index].caption).whole(rng)))
            for index in islice(cycle(self.dataset.indices(split)), count)
        ]


class _Mixed(Source):
    """The codec is the wardrobe's, extended. Captured figures and takes are numbered after the wardrobe's."""

    def __init__(self, captured: Dataset, wardrobe: Dataset) -> None:
        super().__init__(wardrobe)
        self.build, self._captured, self._people = captured.build, captured, people_of(captured)
        self._own_takes = captured_takes(captured)

    @cached_property
    def takes(self) -> Takes:
        return _Joined(self.dataset.takes, self._own_takes)

    def fit_codec(self, settings: CodecSettings) -> tuple[Codec, Tensor]:
        codec, codes = super().fit_codec(settings)
        figures = [self._captured.figure(index)[0] for index in self._people]
        extension = extend(codec, figures, codes[:1].expand(len(figures), -1))
        return extension.codec, torch.cat([extension.widened(codes), extension.looks])

    def examples(self, split: str, count: int) -> list[tuple[int, Entry]]:
        """A captured person does the wardrobe's actions too, or their outfit would call up their own movement."""
        own = round(count * min(_SHARE_EACH * len(self._people), _MOST_SHARE)) * (split == "train")
        examples, rng, takes = super().examples(split, count - own), random.Random(0), self.dataset.takes
        odds = list(accumulate(takes.weights("train")))
        for place, index in islice(cycle(enumerate(self._people)), own):
            entry = self._captured.entries[index]
            if self._own_takes and rng.random() < 0.5:
                caption, take = Wordings(entry.caption).whole(rng), len(takes) + index
            else:
                (take,) = rng.choices(range(len(takes)), cum_weights=odds)
                caption = f"{Wordings(entry.caption).look(rng)} {action_phrase(takes[take], rng).present}"
            examples.append((len(self.dataset) + place, replace(entry, caption=caption, take=take)))
        return examples


class _Joined(Takes):
    def __init__(self, first: Takes, more: list[Take]) -> None:
        self.rest_joints, self._takes = first.rest_joints, [*first, *more]
