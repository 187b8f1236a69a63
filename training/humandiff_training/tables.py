"""CSV tables as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

from humandiff.errors import HumanDiffError


def read_table(path: Path, columns: Sequence[str]) -> list[tuple[int, dict[str, str]]]:
    """Each row's line number and cells by column. Every one of `columns` is there and filled in."""
    try:
        header, lines = _split(path, path.read_text(encoding="utf-8-sig"), columns)
    except OSError as error:
        raise HumanDiffError(f"Cannot read {path}: {error.strerror}. Give the folder that holds it.") from error
    except UnicodeDecodeError as error:
        raise HumanDiffError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except csv.Error as error:
        raise HumanDiffError(f"{path} is not valid CSV: {error}. Check its quotation marks.") from error
    rows = []
    for line, cells in lines:
        if not any(cells):
            continue
        if any(cells[len(header) :]):
            raise HumanDiffError(f"{path}, line {line} has more cells than the header. Put text with commas in quotes.")
        row = dict(zip(header, cells, strict=False))
        if empty := [column for column in columns if not row.get(column)]:
            raise HumanDiffError(f"{path}, line {line} has no {empty[0]}. Fill it in, or remove the row.")
        rows.append((line, row))
    if not rows:
        raise HumanDiffError(f"{path} has no rows. Add some under its header.")
    return rows


def identifier(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().lower())


def _split(path: Path, text: str, columns: Sequence[str]) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header, and the numbered rows under it. The separator is the one that reveals the header."""
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        for row in reader:
            header = [identifier(cell) for cell in row]
            if set(columns) <= set(header):
                return header, [(reader.line_num, [" ".join(cell.split()) for cell in cells]) for cells in reader]
    raise HumanDiffError(f"{path} has no header with the columns {', '.join(columns)}. Add or rename them.")
