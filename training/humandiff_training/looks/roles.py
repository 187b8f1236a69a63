"""Occupations and occasions that imply an outfit. roles.toml lists them and explains the fields."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from humandiff_training.looks.grammar import read_rules
from humandiff_training.looks.look import Item, Look

# Nobody expects these unasked.
STRIKING_DETAILS = ("striped", "checked", "plaid", "two-tone", "floral", "camouflage", "disco", "rescue", "qipao")


@dataclass(frozen=True, eq=False)
class Role:
    who: Sequence[str] = ()
    where: Sequence[str] = ()
    outfit: Sequence[str] = ()
    wears: Mapping[str, Sequence[str]] = field(default_factory=dict)
    dyes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    matching: bool = False
    sex: str = ""
    actions: Sequence[str] = ()

    @property
    def wordings(self) -> list[tuple[str, str]]:
        """Each template, after the name of its field."""
        return [(name, template) for name in ("who", "where", "outfit") for template in getattr(self, name)]

    def fits(self, look: Look) -> bool:
        """Whether it has the garments, in whatever colours. The body and the face have no say."""
        slots = {"outer": ("none",), "hat": ("none",), **self.wears} if self.wears else {}
        return self.sex in ("", look.sex) and all(_is_one_of(look.items.get(s), kinds) for s, kinds in slots.items())

    def dyed(self, look: Look, rng: random.Random) -> Look:
        names = {slot: item.colour for slot, item in look.items.items()}
        names |= {slot: rng.choice(colours) for slot, colours in self.dyes.items()}
        if self.matching:
            names["bottom"] = names["top"]
        return replace(look, items={slot: replace(item, colour=names[slot]) for slot, item in look.items.items()})


def _is_one_of(item: Item | None, kinds: Sequence[str]) -> bool:
    if item is None:
        return "none" in kinds
    is_plain = not any(detail in STRIKING_DETAILS for detail in item.details)
    return (is_plain and item.kind in kinds) or any(f"{detail} {item.kind}" in kinds for detail in item.details)


@cache
def roles() -> dict[str, Role]:
    return {name: Role(**fields) for name, fields in read_rules("looks", "roles.toml").items()}
