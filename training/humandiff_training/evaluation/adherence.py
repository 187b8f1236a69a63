"""How often results show what their prompts ask for, and what they show where the prompts leave it open."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import mean
from typing import Any

from humandiff_training.evaluation.judge import Names
from humandiff_training.evaluation.prompts import LOOK, MOTION
from humandiff_training.evaluation.results import Result

_PEOPLE = ("sex", "age", "skin")
_GROUPED = (*_PEOPLE, "build", "gesture", "hand", "foot", "turn", "direction", "pace")
Table = dict[str, dict[str, Any]]


def by_attribute(results: Sequence[Result], on_real: Mapping[str, float]) -> Table:
    """Chance is how often another prompt's result would have passed."""
    table = {}
    for name in (*LOOK, *MOTION):
        if asking := _asking(results, name):
            others = [other for other in results if name in other.seen or name != "pace"]
            seen = Counter(other.seen.get(name) for other in others)
            passing = mean(sum(seen[each] for each in set(r.asked[name])) - r.is_right(name) for r in asking)
            held_out = [result for result in asking if result.held_out]
            table[name] = _score(asking, name) | {
                "held_out_combinations": _score(held_out, name)["right"] if held_out else None,
                "chance": passing / (len(others) - 1) if len(others) > 1 else None,
                "judge_on_real_data": on_real.get(name),
            }
    return table


def by_family(results: Sequence[Result], on_real: Mapping[str, float]) -> Table:
    table: Table = {}
    for family, group in _grouped(results, "action").items():
        instead = Counter(result.seen["action"] for result in group if not result.is_right("action"))
        mistaken = ", ".join(f"{name} × {count}" for name, count in instead.most_common())
        table[family] = _score(group, "action") | {"judge_on_real_data": on_real.get(family), "seen_instead": mistaken}
    return dict(sorted(table.items(), key=lambda row: row[1]["right"]))


def by_group(results: Sequence[Result]) -> Table:
    """For people, "the_rest" is the share of those prompts' other attributes that are right."""
    table = {}
    for name in _GROUPED:
        for label, group in sorted(_grouped(results, name).items()):
            rest = [result.is_right(other) for result in group for other in result.asked if other != name]
            table[f"{name}: {label}"] = _score(group, name) | {"the_rest": mean(rest) if rest else None}
    return table


def when_unnamed(results: Sequence[Result], training: Sequence[Names]) -> Table:
    table = {}
    for name in _PEOPLE:
        seen = Counter(result.seen[name] for result in results if name in result.seen and name not in result.asked)
        real = Counter(names[name] for names in training)
        for label in sorted(seen | real) if seen else ():
            shares = {"generated": seen[label] / seen.total(), "training_figures": real[label] / real.total()}
            table[f"{name}: {label}"] = {"prompts": seen.total(), **shares}
    return table


def _asking(results: Sequence[Result], name: str) -> list[Result]:
    return [result for result in results if name in result.asked]


def _grouped(results: Sequence[Result], name: str) -> dict[str, list[Result]]:
    groups = defaultdict(list)
    for result in _asking(results, name):
        groups[" or ".join(result.asked[name])].append(result)
    return groups


def _score(results: Sequence[Result], name: str) -> dict[str, Any]:
    return {"prompts": len(results), "right": sum(result.is_right(name) for result in results) / len(results)}
