"""Templates for captions: `{a|b|}` picks one of its parts, and `<name>` one of that rule's templates."""

import random
import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

_RULE = re.compile(r"<(\w+)>")
_INNERMOST_CHOICE = re.compile(r"\{([^{}]*)\}")


@cache
def read_rules(package: str, name: str) -> dict[str, Any]:
    return tomllib.loads((files(f"humandiff_training.{package}") / name).read_text(encoding="utf-8"))


def expand(template: str, rng: random.Random, rules: Mapping[str, Sequence[str]] | None = None) -> str:
    while "{" in template:
        template = _INNERMOST_CHOICE.sub(lambda match: rng.choice(match[1].split("|")), template)
    return _RULE.sub(lambda match: pick((rules or {})[match[1]], rng, rules), template)


def pick(templates: Sequence[str], rng: random.Random, rules: Mapping[str, Sequence[str]] | None = None) -> str:
    return expand(rng.choice(templates), rng, rules)
