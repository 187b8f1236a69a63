"""CSV and TOML tables as people and spreadsheets save them."""

import csv
import io
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from humandiff.errors import HumanDiffError


def read_toml(path: Path) -> dict[str, Any]:
    """A file that cannot be opened raises OSError, for the caller to say what else may be given."""
    try:
        tables = tomllib.loads(text := path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise HumanDiffError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        # Quoting the line shows what an editor does not, such as a no-break space.
        number = re.search(r"at line (\d+), column \d+\)$", str(error))
        line = repr(text.split("\n")[int(number[1]) - 1][:80]) if number else "it"
        raise HumanDiffError(f"{path} is not valid TOML: {error}. Correct {line}.") from error
    if not tables:
        raise HumanDiffError(f"{path} is empty. Write its settings in it, and save it.")
    return tables


def read_table(path: Path, columns: Sequence[str]) -> list[tuple[int, dict[str, str]]]:
    """Each row's line number and cells by column. Every one of `columns` is there and filled in."""
    try:
        header, lines = _split(path, path.read_text(encoding="utf-8-sig"), columns)
    except OSError as error:
        raise HumanDiffError(f"Cannot read {path}: {error.strerror}. Give the folder that holds it.") from error
    except UnicodeDecodeError as error:
        raise HumanDiffError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except csv.Error as error:
        raise HumanDiffError(f"{path} is not valid CSV: {error}. Check that its quotation marks close.") from error
    if twice := [column for column in columns if header.count(column) > 1]:
        raise HumanDiffError(f"{path} has two columns named {twice[0]}. Remove or rename one.")
    rows = []
    for line, typed in lines:
        if not any(cells := [" ".join(cell.replace("\0", " ").split()) for cell in typed]):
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
    fewest = list(columns)
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        for row in reader:
            header = [identifier(cell) for cell in row]
            if fewest := min(fewest, [column for column in columns if column not in header], key=len):
                continue
            lines = [(reader.line_num, cells) for cells in reader]
            if any("\n" in cell for _, cells in lines for cell in cells):  # a quotation left open swallows rows
                list(csv.reader(io.StringIO(text), reader.dialect, strict=True))
            return header, lines
    raise HumanDiffError(f"{path} has no header with the columns {', '.join(columns)}. Add {', '.join(fewest)}.")
