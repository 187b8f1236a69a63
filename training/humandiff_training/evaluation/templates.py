"""Prompts in the captions' own words, whose attribute combinations and sentence patterns both stay out of training."""

import random

from humandiff.errors import HumanDiffError
from humandiff_training.dataset import Dataset
from humandiff_training.evaluation.look_judge import attributes
from humandiff_training.evaluation.prompts import Prompt, PromptSet
from humandiff_training.looks.sentences import caption
from humandiff_training.motions.wording import action_phrase

SPLITS = {"test-templates": "test", "tuning-templates": "validation"}
_COUNT = 120
_NAMED = ("sex", "top", "top colour", "bottom", "bottom colour", "hair", "hair colour")


def template_prompts(dataset: Dataset, name: str) -> PromptSet:
    """Actions come as often as in training, where everyday ones count for more. The same call gives the same list."""
    split, takes = SPLITS[name], dataset.takes
    figures, rng = dataset.indices(split), random.Random(split)
    if not figures:
        raise HumanDiffError(f"{dataset.folder} has no {split} figures. Build it with more --figures.")
    prompts = []
    for number, take in enumerate(rng.choices(list(takes), takes.weights(), k=_COUNT)):
        look = dataset.entries[figures[number % len(figures)]].look
        expected = {name: (value,) for name, value in attributes(look).items() if name in _NAMED}
        text = caption(look, action_phrase(take, rng), rng, split, exact=True)
        prompts.append(Prompt(text, expected | {"action": (take.family,)}, (take.action,)))
    return PromptSet(name, prompts)
