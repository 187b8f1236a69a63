"""Prompts whose attribute combinations and sentence patterns both stay out of training."""

import random
from dataclasses import dataclass

from humandiff.errors import HumanDiffError
from humandiff_training.dataset import Dataset
from humandiff_training.looks.sentences import caption
from humandiff_training.motions.wording import action_phrase

# These leave most things open. They are judged for crispness only.
OPEN_PROMPTS = ("a man", "a woman", "a person", "walking", "someone dances", "a woman in a blue dress", "an old man")


@dataclass(frozen=True)
class Prompt:
    text: str
    figure: int  # a real held-out figure that it describes
    take: int  # a real take that it describes


def held_out_prompts(dataset: Dataset, split: str, count: int) -> list[Prompt]:
    """Actions come as often as in training, where everyday ones count for more. The same call gives the same list."""
    if split not in ("validation", "test"):
        raise HumanDiffError(f"The split {split!r} is not held out. Choose test, or validation while tuning.")
    figures, takes, rng = dataset.indices(split), dataset.takes, random.Random(split)
    if not figures:
        raise HumanDiffError(f"{dataset.folder} has no {split} figures. Build it with more --figures.")
    prompts, weights = [], takes.weights()
    for number in range(count):
        figure, (take,) = figures[number % len(figures)], rng.choices(range(len(takes)), weights)
        text = caption(dataset.entries[figure].look, action_phrase(takes[take], rng), rng, split, exact=True)
        prompts.append(Prompt(text, figure, take))
    return prompts
