"""Read a motions folder's captions.csv."""

import math
from dataclasses import dataclass
from pathlib import Path

from humandiff.errors import HumanDiffError
from humandiff_training.tables import identifier, read_table

COLUMNS = ("file", "start_s", "end_s", "action", "description")


@dataclass(frozen=True)
class Span:
    file: str
    start_s: float
    end_s: float
    action: str
    description: str
    line: int  # in captions.csv, for messages


def read_spans(path: Path) -> list[Span]:
    return [_span(path, line, row) for line, row in read_table(path, COLUMNS)]


def _span(path: Path, line: int, row: dict[str, str]) -> Span:
    where = f"{path}, line {line}"
    start, end = (_seconds(where, column, row[column]) for column in ("start_s", "end_s"))
    if end <= start:
        raise HumanDiffError(f"{where} ends at {end:g} s and starts at {start:g} s. Make end_s the later time.")
    return Span(row["file"].replace("\\", "/"), start, end, identifier(row["action"]), row["description"], line)


def _seconds(where: str, column: str, cell: str) -> float:
    try:
        seconds = float(cell.replace(",", "."))  # a decimal comma: no span starts thousands of seconds in
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise HumanDiffError(f"{where} has {cell!r} as {column}. Give seconds from the file's start, such as 1.5.")
    return seconds
