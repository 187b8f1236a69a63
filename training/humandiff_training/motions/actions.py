"""What is known about each action: its family, how often to draw it, whether it ends, and words for it."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any


@dataclass(frozen=True)
class Action:
    """An entry of actions.toml, whose head explains the fields, as it applies to one description."""

    family: str
    weight: float = 1.0
    share: float = 1.0
    unprompted: float = 0.0
    ends: bool = False
    relaxes: bool = False
    straight: bool = False
    steady: bool = False
    still: bool = False
    cyclic: bool = False
    says: tuple[str, ...] = ()
    also: tuple[str, ...] = ()
    is_typical: bool = True  # no `when` has replaced its `says`


@cache
def action_table() -> dict[str, Any]:
    return tomllib.loads((files("humandiff_training.motions") / "actions.toml").read_text(encoding="utf-8"))


def describe(action: str, description: str) -> Action:
    """An action that the table lacks is its own family, and is worded by its description alone."""
    fields: dict[str, Any] = {"family": action, "says": [], **action_table().get(action, {})}
    also: list[str] = []
    for pattern, case in fields.pop("when", {}).items():
        if re.search(pattern, description, re.IGNORECASE):
            also += case.get("also", [])
            fields |= case | ({"is_typical": False} if "says" in case else {})
    fields.update(says=tuple(fields["says"]), also=tuple(also))
    return Action(**fields)


def swap_sides(text: str) -> str:
    swaps = {"left": "right", "right": "left", "clockwise": "anticlockwise"}
    swaps |= dict.fromkeys(["anticlockwise", "counterclockwise"], "clockwise")
    pattern = rf"\b({'|'.join(swaps)})(?=(wards?)?\b)"
    return re.sub(pattern, lambda match: swaps[match[1].lower()], text, flags=re.IGNORECASE)
