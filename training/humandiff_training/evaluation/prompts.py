"""Prompts and what each asks for, from a prompt file. See docs/evaluation.md."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from humandiff.errors import HumanDiffError
from humandiff.request import check_request
from humandiff_training.evaluation.cache import spread
from humandiff_training.looks.look import Item, Look
from humandiff_training.motions.actions import describe
from humandiff_training.tables import read_toml

VERSION = 1
SHIPPED = Path(__file__).parent / "prompt_sets"
WORN = ("top", "bottom", "hair", "shoes", "hat")  # these have a colour too
LOOK = ("sex", "age", "skin", "build", *(f"{role}{what}" for role in WORN for what in ("", " colour")))
LOOK += ("pattern", "beard", "glasses")
MOTION = ("action", "gesture", "hand", "foot", "turn", "direction", "pace", "seat")
_ONE_PIECE, _OUTER = ("dress", "bodysuit"), ("jacket", "coat")
_LABEL = re.compile(r"(?P<name>\w+) *= *(?P<kinds>[^()=]*?) *(\((?P<colours>[^()]+)\))?")
Expected = Mapping[str, tuple[str, ...]]  # by attribute, the classes that are right; the literal reading first


@dataclass(frozen=True)
class Prompt:
    text: str
    expected: Expected = field(default_factory=dict)
    actions: tuple[str, ...] = ()  # as captions.csv names them, in order

    @property
    def families(self) -> tuple[str, ...]:
        return tuple(describe(action, "").family for action in self.actions)

    @property
    def is_held_out(self) -> bool:
        """Whether it names garments, their colours and a hairstyle in a combination that is never trained on."""
        named = {name: classes[0] for name, classes in self.expected.items()}
        # Jackets and coats are mostly worn over a top, which the split goes by and the prompt leaves open.
        if not {"top", "top colour", "bottom", "bottom colour", "hair"} <= set(named) or named["top"] in _OUTER:
            return False
        slots = ("top",) if named["top"] in _ONE_PIECE else ("top", "bottom")
        items = {slot: Item(named[slot], colour=named[f"{slot} colour"]) for slot in slots}
        return Look("", "", "", "", "", 0.0, items | {"hair": Item(named["hair"])}).split != "train"


@dataclass(frozen=True)
class PromptSet:
    name: str
    singles: list[Prompt]
    sequences: list[Prompt] = field(default_factory=list)
    seeded: list[Prompt] = field(default_factory=list)  # each is generated with many seeds
    looks: list[str] = field(default_factory=list)  # each of these is joined to each of `actions`
    actions: list[str] = field(default_factory=list)

    def limited(self, count: int) -> "PromptSet":
        """At most `count` of each kind, spread over the set."""
        name, *lists = vars(self).values()
        return PromptSet(name, *([rows[index] for index in spread(len(rows), count)] for rows in lists))


def read_prompts(source: str) -> PromptSet:
    """`source` is test, tuning or a .toml file."""
    path = SHIPPED / f"{source}.toml" if source in ("test", "tuning") else Path(source)
    try:
        return _prompt_set(path.stem, read_toml(path))
    except OSError as error:
        raise HumanDiffError(
            f"Cannot read the prompts {source}: {error.strerror}. "
            "Choose test, tuning, test-templates, tuning-templates or a .toml file."
        ) from error
    except (ValueError, TypeError, AttributeError) as error:
        raise HumanDiffError(f"{path} is not a prompt file: {error}. Follow docs/evaluation.md.") from error


def _prompt_set(name: str, tables: dict[str, Any]) -> PromptSet:
    if tables.get("version") != VERSION:
        raise ValueError(f"it does not start with version = {VERSION}")
    if unknown := sorted(set(tables) - {"version", "actions", "looks", "sequences", "seeds", "swaps"}):
        raise ValueError(f"[{unknown[0]}] is not one of its tables")
    singles = [
        Prompt(text, {"action": (describe(action, "").family,), **_expected(labels)}, (action,))
        for action, table in tables.get("actions", {}).items()
        for text, labels in table.items()
    ]
    singles += [Prompt(text, _expected(labels)) for text, labels in tables.get("looks", {}).items()]
    sequences, seeded = (
        [Prompt(text, {}, tuple(map(str.strip, actions.split(">")))) for text, actions in tables.get(key, {}).items()]
        for key in ("sequences", "seeds")
    )
    looks, actions = (tables.get("swaps", {}).get(key, []) for key in ("looks", "actions"))
    if not (isinstance(looks, list) and isinstance(actions, list)):
        raise ValueError("the looks and actions of [swaps] are not lists")
    if not singles:
        raise ValueError("it has no prompts under [actions.NAME] or [looks]")
    for text in [prompt.text for prompt in (*singles, *sequences, *seeded)] + looks + actions:
        check_request(text, 0, 1.0, 30.0)
    return PromptSet(name, singles, sequences, seeded, looks, actions)


def _expected(labels: str) -> Expected:
    """From "sex=male, top=shirt*(navy/blue), hair=(grey)". An outfit is both the top and the bottom."""
    expected = {}
    for label in filter(None, map(str.strip, labels.split(","))):
        if not (parts := _LABEL.fullmatch(label)) or not (parts["kinds"] or parts["colours"]):
            raise ValueError(f"the label {label!r} is not like top=shirt(navy)")
        for role in ("top", "bottom") if parts["name"] == "outfit" else (parts["name"],):
            for name, words in ((role, parts["kinds"]), (f"{role} colour", parts["colours"])):
                if words and name not in (*LOOK, *MOTION):
                    raise ValueError(f"no judge knows {name!r}")
                if words:
                    expected[name] = tuple(each for word in words.split("/") for each in _classes(word.strip()))
    return expected


def _classes(word: str) -> list[str]:
    if not word.endswith("*"):
        return [word]
    if word[:-1] not in _loose_words():
        raise ValueError(f"{word} is not one of {', '.join(f'{name}*' for name in _loose_words())}")
    return _loose_words()[word[:-1]]


@cache
def _loose_words() -> dict[str, list[str]]:
    return read_toml(SHIPPED / "loose.toml")["classes"]
