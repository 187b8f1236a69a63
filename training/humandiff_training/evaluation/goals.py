"""The project's goals, against a report's figures."""

import math
from collections.abc import Iterator, Mapping
from statistics import mean
from typing import Any

from humandiff_training.evaluation.adherence import Table

_ANY = math.inf
_ATTRIBUTES = ("top", "top colour", "bottom", "bottom colour", "hair", "hair colour")
# Where each figure is in the report, and its least and greatest value.
_GOALS: dict[str, tuple[tuple[str, ...], float, float]] = {
    **{name: (("adherence", name, "right"), 0.95, _ANY) for name in _ATTRIBUTES},
    "action": (("adherence", "action", "right"), 0.8, _ANY),
    "skating": (("motion", "skating"), -_ANY, 0.03),
    "jerk ratio": (("motion", "jerk_ratio"), 0.7, 1.3),
    "floor contact ratio": (("motion", "floor_contact_ratio"), 0.75, 1.25),
    "joint speed ratio": (("motion", "joint_speed_ratio"), 0.75, 1.25),
    **{
        f"{name.replace('_', ' ')}, {prompts}": (("surface", prompts, name), low, high)
        for prompts in ("all prompts", "open prompts")
        for name, low, high in (("strays", -_ANY, 0.001), ("holes", -_ANY, 0.01), ("sharpness_ratio", 0.9, _ANY))
    },
    "sequences in order": (("sequences", "in_order"), 0.85, _ANY),
    **{
        f"jolts at {place}, {window} window": ((place, window, "ratio"), -_ANY, 2.0)
        for place in ("joins", "seams")
        for window in ("narrow", "wide")
    },
}


def goals(report: Mapping[str, Any]) -> Table:
    """Those whose figures the report holds."""
    return {
        name: {"figure": figure, "goal": _worded(low, high), "met": low <= figure <= high}
        for name, figure, low, high in _figures(report)
    }


def _figures(report: Mapping[str, Any]) -> Iterator[tuple[str, float, float, float]]:
    for name, (path, low, high) in _GOALS.items():
        if (figure := _find(report, path)) is not None:
            yield name, figure, low, high
        if name == "action" and (real := _find(report, ("adherence", "action", "judge_on_real_data"))):
            shares = [row["right"] / real for row in report["families"].values()]
            yield "mean family, over the judge on real motion", mean(shares), 0.95, _ANY
            yield "worst family, over the judge on real motion", min(shares), 0.6, _ANY


def _find(report: Any, path: tuple[str, ...]) -> float | None:
    for key in path:
        report = (report or {}).get(key)
    return report


def _worded(low: float, high: float) -> str:
    return f"at least {low:g}" if high == _ANY else f"at most {high:g}" if low == -_ANY else f"{low:g} to {high:g}"
