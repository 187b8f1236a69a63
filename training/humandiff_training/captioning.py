"""Pairing figures with takes, colours and captions."""

import itertools
import random
from collections.abc import Callable, Sequence

from humandiff_training.dataset import Dataset, Entry
from humandiff_training.looks.look import SPLITS, Look
from humandiff_training.looks.phrases import Phrases, describe, is_ordinary
from humandiff_training.looks.roles import Role, roles
from humandiff_training.looks.sentences import draw_detail, sentence
from humandiff_training.motions.takes import Takes
from humandiff_training.motions.wording import action_phrase

_NO_ACTION_SHARE = 0.1
_IMPLIED_ACTION_SHARE = 0.3  # of the captions of a role that stands for an action
_ROLE_SHARE = 0.23  # of the figures that are dyed anew
_BRIEF_SHARE = 0.15  # likewise: most prompts say little more than who does what
_OWN_COLOURS_SHARE = 0.15  # of roles: their clothes are named too, so that a named colour wins over the usual one
_FEWEST_WEARERS = 3


class Captioner:
    def __init__(self, takes: Takes) -> None:
        self._takes = takes
        self._odds: dict[tuple[str, bool | Role], list[float]] = {}
        for split in SPLITS:  # a handful of takes may leave none to hold out
            source = split if any(takes.weights(split)) else "train"
            weights = takes.weights(source)
            self._odds[split, True] = list(itertools.accumulate(weights))
            self._odds[split, False] = self._plain_odds(takes.unprompted_weights(source))
            for role in roles().values():
                own = [weight * (take.action in role.actions) for take, weight in zip(takes, weights, strict=True)]
                self._odds[split, role] = self._plain_odds(own) if any(own) else self._odds[split, False]

    def _plain_odds(self, weights: Sequence[float]) -> list[float]:
        """Nobody expects a variation or a stop unasked."""
        plain = [w * (not t.recipe and not t.kind.ends) for t, w in zip(self._takes, weights, strict=True)]
        return list(itertools.accumulate(plain if any(plain) else weights))

    def entry(self, look: Look, rng: random.Random, phrases: Phrases | None = None, role: Role | None = None) -> Entry:
        """`look` with a take and a caption of its own split. `phrases` describe it, as `role` if that is given."""
        split, phrases = look.split, phrases or describe(look, rng, draw_detail(rng))
        doer = role if role and role.actions and phrases.names_role else None
        names_action = rng.random() > (_IMPLIED_ACTION_SHARE if doer else _NO_ACTION_SHARE)
        odds = self._odds[split, names_action or doer or False]
        (take,) = rng.choices(range(len(self._takes)), cum_weights=odds)
        action = action_phrase(self._takes[take], rng) if names_action else None
        caption = sentence(phrases, look.sex, action, rng, split)
        return Entry(caption, take, split, look, look.palette(rng, phrases.shades))


def draw_examples(dataset: Dataset, split: str, count: int, seed: int) -> list[tuple[int, Entry]]:
    """`count` pairs of a figure's index and a new entry: each figure in its own colours, then figures dyed anew.

    Some of those are picked and dyed to fit an occupation or an occasion, and some to need no describing.
    """
    indices, captioner, rng = dataset.indices(split), Captioner(dataset.takes), random.Random(seed)
    looks = {index: dataset.entries[index].look for index in indices}
    casts = {role: cast for role in roles().values() if (cast := _by_sex(looks, role.fits))}
    role_odds = list(itertools.accumulate(len(role.wordings) for role in casts))
    ordinary = _by_sex(looks, is_ordinary)

    def draw(drawn: int) -> tuple[int, Look, Phrases, Role | None]:
        purpose = rng.random()
        if drawn >= len(indices) and casts and purpose < _ROLE_SHARE:
            (role,) = rng.choices(list(casts), cum_weights=role_odds)
            index, own_colours = rng.choice(rng.choice(casts[role])), rng.random() < _OWN_COLOURS_SHARE
            look = looks[index].recoloured(rng)
            look, detail = (look, 1.0) if own_colours else (role.dyed(look, rng), draw_detail(rng) / 2)
            return index, look, describe(look, rng, detail, shaded=True, role=role, names_clothes=own_colours), role
        if drawn >= len(indices) and ordinary and purpose > 1 - _BRIEF_SHARE:
            index = rng.choice(rng.choice(ordinary))
            return index, looks[index], describe(looks[index], rng, 0.0), None
        index = indices[drawn] if drawn < len(indices) else rng.choice(indices)
        look = looks[index] if drawn < len(indices) else looks[index].recoloured(rng)
        return index, look, describe(look, rng, draw_detail(rng), shaded=True), None

    examples: list[tuple[int, Entry]] = []
    draws = map(draw, itertools.count())
    while indices and len(examples) < count:
        index, look, phrases, role = next(draws)
        if look.split == split:
            examples.append((index, captioner.entry(look, rng, phrases, role)))
    return examples


def _by_sex(looks: dict[int, Look], fits: Callable[[Look], bool]) -> list[list[int]]:
    """The figures that fit, in one group for each sex, so that either can be drawn equally often."""
    fitting = [index for index, look in looks.items() if fits(look)]
    groups = ([index for index in fitting if looks[index].sex == sex] for sex in ("female", "male"))
    return [group for group in groups if len(group) >= _FEWEST_WEARERS]
