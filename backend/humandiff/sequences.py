"""One numbered file for each frame, named by a pattern such as walk_####.png. See docs/formats.md."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from humandiff.errors import HumanDiffError
from humandiff.files import atomic_files, check_room, check_writable

# One # alone is an ordinary part of a name, as in "take #2".
_PATTERN = re.compile(r"(.*?)(#{2,})([^#]*)", re.DOTALL)
_MARK_WITHIN = 256  # bytes from a file's start


def is_pattern(path: Path) -> bool:
    return _PATTERN.fullmatch(path.name) is not None


def tagged(path: Path, tag: str) -> Path:
    """crowd.npz becomes crowd_TAG.npz, and crowd_####.ply crowd_TAG_####.ply: players want the number last."""
    if not is_pattern(path):
        return path.with_stem(f"{path.stem}_{tag}")
    before, digits, after = _parts(path)
    return path.with_name(f"{before}{tag}_{'#' * digits}{after}")


def mark(index: int) -> str:
    """What tells our frames, which a later sequence may replace or remove, from other files."""
    return f"humandiff sequence frame {index}."


def write_sequence(
    pattern: Path,
    count: int,
    contents: Iterable[bytes],  # of each file, with its `mark` near the start
    on_progress: Callable[[float], None] | None = None,
) -> list[Path]:
    """Replace the whole of an earlier sequence of this name, or none of it. Returns the files."""
    before, digits, after = _parts(pattern)
    digits = max(digits, len(str(count - 1)))
    targets = [pattern.with_name(f"{before}{index:0{digits}}{after}") for index in range(count)]
    with atomic_files(pattern, lambda: check_sequence(pattern, count)) as folder:
        for index, content in enumerate(contents):
            size = (folder / targets[index].name).write_bytes(content)
            if index == 0:
                check_room(pattern, size * (count - 1))
            if on_progress:
                on_progress((index + 1) / count)
    return targets


def check_sequence(pattern: Path, count: int | None = None) -> list[Path]:
    """Refuse to write `count` frames, or any number, over others' files. Returns the earlier sequence's files."""
    check_writable(pattern)
    before, digits, after = _parts(pattern)
    numbered = re.compile(f"{re.escape(before)}([0-9]{{{digits},}}){re.escape(after)}")
    earlier = []
    for file in sorted(pattern.parent.iterdir()):
        if name := numbered.fullmatch(file.name):
            if _is_marked(file, int(name[1])):
                earlier.append(file)
            elif count is None or int(name[1]) < count:
                raise HumanDiffError(
                    f"{file} is in the way, and is not marked as a frame of a humandiff sequence. "
                    "Move it, or choose another name."
                )
    return earlier


def _parts(pattern: Path) -> tuple[str, int, str]:
    ((before, digits, after),) = _PATTERN.findall(pattern.name)
    return before, len(digits), after


def _is_marked(file: Path, index: int) -> bool:
    if file.is_symlink() or not file.is_file():
        return False
    try:
        with file.open("rb") as stream:
            return mark(index).encode() in stream.read(_MARK_WITHIN)
    except OSError:
        return False
