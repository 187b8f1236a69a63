"""Which variations of the captured takes a data set holds, and how often training draws them."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

SLOW, FAST = 0.72, 1.35


class Captured(Protocol):
    @property
    def action(self) -> str: ...
    @property
    def description(self) -> str: ...
    @property
    def split(self) -> str: ...


@dataclass(frozen=True)
class Recipe:
    """A variation. Its numbers index the captured takes, without their mirror images."""

    source: int
    group: str  # variations that are drawn as one action
    weight: float  # of the group, on the scale of actions.toml
    pace: float = 1.0
    radius: float = 0.0  # metres, of a curve to the left
    gesture: int | None = None
    phone: bool = False  # the gesture's right hand, or else the source's, holds a phone to the ear


_Choice = tuple[str, str]  # an action, and a pattern for its descriptions
_WALKS: _Choice = ("walk", r"person walks forward( slowly)?\.")
_PLAIN_WALKS: _Choice = ("walk", r"person walks forward\.")
_RUNS: _Choice = ("run", r"person (jogs|runs) forward\.")
_SEATED: _Choice = ("sit", "chair|(still|upright) on a low|shifting")
_CALLERS = (("idle", "relaxed|still|listens|waits"), ("talk", "stands and talks"))
# Only what stays on the floor: a slowed jump would float.
_RETIMED = ("wave", "clap", "squat", "twist", "arm_circles", "punch", "dance_salsa", "dance_other", "walk_backward")
_GESTURES: dict[_Choice, float] = {
    ("wave", "right|left"): 1.6,
    ("talk", "stands"): 1.4,
    ("drink", "drinks"): 1.0,
    ("clap", "stands"): 0.5,
    ("point", ""): 0.4,
    ("raise_hand", ""): 0.3,
    ("confused", ""): 0.2,
}
_MOST = 6  # sources of a group in a split


def choose_recipes(takes: Sequence[Captured]) -> list[Recipe]:
    """A variation is made of takes of one split, so held-out takes stay out of training."""
    return [recipe for split in sorted({take.split for take in takes}) for recipe in _recipes_of(takes, split)]


def _recipes_of(takes: Sequence[Captured], split: str) -> list[Recipe]:
    rng = random.Random(0)

    def some(choice: _Choice) -> list[int]:
        action, pattern = choice
        found = [i for i, t in enumerate(takes) if (t.split, t.action) == (split, action)]
        found = [index for index in found if re.search(pattern, takes[index].description)]
        return rng.sample(found, min(len(found), _MOST))

    recipes = []
    for pace in (SLOW, FAST):
        recipes += [Recipe(walk, f"walk at {pace}", 1.5, pace) for walk in some(_PLAIN_WALKS)]
        for action in _RETIMED:
            recipes += [Recipe(take, f"{action} at {pace}", 0.4, pace) for take in some((action, ""))[:2]]
    recipes += [Recipe(walk, "walk curve", 3, radius=rng.uniform(1.3, 3.5)) for walk in some(_WALKS)]
    recipes += [Recipe(run, "run curve", 1.5, radius=rng.uniform(3, 7)) for run in some(_RUNS)]

    callers = [take for choice in _CALLERS for take in some(choice)]
    recipes += [Recipe(caller, "phone", 4.5, phone=True) for caller in callers]
    for choice in (_WALKS, _SEATED):
        if not (bases := some(choice)):
            continue
        for gestures, weight in _GESTURES.items():
            group = f"{choice[0]} and {gestures[0]}"
            recipes += [Recipe(rng.choice(bases), group, weight, gesture=take) for take in some(gestures) * 2]
        group = f"{choice[0]} and phone"
        recipes += [Recipe(rng.choice(bases), group, 2.2, gesture=caller, phone=True) for caller in callers]
    return recipes
