"""A report as one HTML page, and as tables for the terminal."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined
from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.table import Table
from rich.text import Text

_TITLES = {
    "goals": "Goals",
    "adherence": "Adherence by attribute",
    "families": "Adherence by family of action",
    "groups": "Adherence by group",
    "unnamed": "Who appears when the prompt does not say",
    "motion": "Motion, beside the captured spans of the same actions",
    "contacts": "Floor and hands",
    "surface": "Surface",
    "sequences": "Sequences",
    "joins": "Jolts at joins",
    "seams": "Jolts at loop seams",
    "swaps": "Changing half of a prompt",
    "diversity": "Ten seeds of a prompt",
    "novelty": "Distance to the nearest training item",
    "video": "The paper's metrics, with stand-ins: not comparable with published scores",
    "notes": "Notes",
}
Grid = tuple[str, list[str], list[list[str]]]  # the title, the head and the rows


def page(report: Mapping[str, Any]) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string((Path(__file__).parent / "page.html").read_text(encoding="utf-8"))
    return template.render(report=report, grids=list(_grids(report)))


def print_tables(report: Mapping[str, Any]) -> None:
    console = Console()
    console.width = console.width if console.is_terminal else 160
    for title, head, rows in reversed(list(_grids(report))):  # the goals last, where the terminal stops
        table = Table(*head, title=title, title_justify="left", box=SIMPLE_HEAD, min_width=len(title))
        for row in rows:
            table.add_row(*map(Text, row))
        console.print(table)


def _grids(report: Mapping[str, Any]) -> Iterator[Grid]:
    for key, title in _TITLES.items():
        if section := report.get(key):
            rows = {name: row if isinstance(row, dict) else {"": row} for name, row in section.items()}
            columns = list(dict.fromkeys(column for row in rows.values() for column in row))
            body = [[_spaced(name), *(_cell(row.get(column)) for column in columns)] for name, row in rows.items()]
            yield title, ["", *map(_spaced, columns)], body


def _spaced(name: str) -> str:
    return name.replace("_", " ")


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "NO"
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return "" if value is None else ", ".join(value) if isinstance(value, list) else str(value)
