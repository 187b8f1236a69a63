"""Pairing figures with takes, colours and captions."""

import random
from itertools import accumulate

from humandiff_training.dataset import Dataset, Entry
from humandiff_training.looks.look import SPLITS, Look
from humandiff_training.looks.sentences import caption
from humandiff_training.motions.takes import Takes
from humandiff_training.motions.wording import action_phrase

_NO_ACTION_SHARE = 0.12


class Captioner:
    def __init__(self, takes: Takes) -> None:
        self._takes = takes
        self._odds = {}
        for split in SPLITS:  # a handful of takes may leave none to hold out
            source = split if any(takes.weights(split)) else "train"
            self._odds[split, True] = list(accumulate(takes.weights(source)))
            self._odds[split, False] = list(accumulate(takes.unprompted_weights(source)))

    def entry(self, look: Look, rng: random.Random) -> Entry:
        """`look` with a take and a caption of its own split."""
        split, names_action = look.split, rng.random() > _NO_ACTION_SHARE
        (take,) = rng.choices(range(len(self._takes)), cum_weights=self._odds[split, names_action])
        phrase = action_phrase(self._takes[take], rng) if names_action else None
        return Entry(caption(look, phrase, rng, split), take, split, look, look.palette(rng))


def draw_examples(dataset: Dataset, split: str, count: int, seed: int) -> list[tuple[int, Entry]]:
    """`count` pairs of a figure's index and an entry: the stored ones, then the same figures dyed and paired anew."""
    indices, captioner, rng = dataset.indices(split), Captioner(dataset.takes), random.Random(seed)
    examples = [(index, dataset.entries[index]) for index in indices[:count]]
    while indices and len(examples) < count:
        index = rng.choice(indices)
        look = dataset.entries[index].look.recoloured(rng)
        if look.split == split:
            examples.append((index, captioner.entry(look, rng)))
    return examples
