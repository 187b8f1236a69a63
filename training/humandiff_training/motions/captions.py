"""Read a motions folder's captions.csv."""

import csv
import io
import math
import re
from dataclasses import dataclass
from pathlib import Path

from humandiff.errors import HumanDiffError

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
    text = _read_text(path)
    try:
        header, rows = _table(path, text)
    except csv.Error as error:
        raise HumanDiffError(f"{path} is not valid CSV: {error}. Check its quotation marks.") from error
    spans = [_span(path, line, header, cells) for line, cells in rows if any(cells)]
    if not spans:
        raise HumanDiffError(f"{path} has no rows. Add one for each captioned span.")
    return spans


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise HumanDiffError(
            f"Cannot read {path}: {error.strerror}. Give a folder of BVH files with a captions.csv."
        ) from error
    except UnicodeDecodeError as error:
        raise HumanDiffError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error


def _table(path: Path, text: str) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header, and the numbered rows under it. The separator is the one that reveals the header."""
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        for row in reader:
            header = [_identifier(cell) for cell in row]
            if set(COLUMNS) <= set(header):
                return header, [(reader.line_num, [" ".join(cell.split()) for cell in cells]) for cells in reader]
    raise HumanDiffError(f"{path} has no header with the columns {', '.join(COLUMNS)}. Add or rename them.")


def _span(path: Path, line: int, header: list[str], cells: list[str]) -> Span:
    where = f"{path}, line {line}"
    if any(cells[len(header) :]):
        raise HumanDiffError(f"{where} has more cells than the header. Put text that holds commas in quotes.")
    row = dict(zip(header, cells, strict=False))
    if empty := [column for column in COLUMNS if not row.get(column)]:
        raise HumanDiffError(f"{where} has no {empty[0]}. Fill it in, or remove the row.")
    start, end = (_seconds(where, column, row[column]) for column in ("start_s", "end_s"))
    if end <= start:
        raise HumanDiffError(f"{where} ends at {end:g} s and starts at {start:g} s. Make end_s the later time.")
    return Span(row["file"].replace("\\", "/"), start, end, _identifier(row["action"]), row["description"], line)


def _seconds(where: str, column: str, cell: str) -> float:
    try:
        seconds = float(cell.replace(",", "."))  # a decimal comma: no span starts thousands of seconds in
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise HumanDiffError(f"{where} has {cell!r} as {column}. Give seconds from the file's start, such as 1.5.")
    return seconds


def _identifier(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().lower())
