"""A user's word on which of a file's joints is which."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from humandiff.errors import HumanDiffError
from humandiff.retargeting.bvh import Bvh
from humandiff.skeleton import JOINT_NAMES

LARGEST_MAP = 2**16  # characters
UP_AXES = ("X", "Y", "Z", "-X", "-Y", "-Z")
_UP = "up"
_QUOTES = "\"'“”‘’"
_PAIR = re.compile(rf"[{_QUOTES}]?([^=:,;|\t>{_QUOTES}]+?)[{_QUOTES}]? *(?:->|=>|[=:,;|\t])(.*)")


@dataclass(frozen=True)
class JointMap:
    joints: dict[str, int] = field(default_factory=dict)  # our name -> the index of the file's joint
    up: int | None = None  # into UP_AXES


def read_joint_map(source: Mapping[str, str] | str | Path | None, bvh: Bvh) -> JointMap:
    if source is None:
        return JointMap()
    if isinstance(source, Mapping):
        pairs = [("The joint map", ours, theirs) for ours, theirs in source.items()]
    else:
        pairs = _read_pairs(Path(source))
    chosen: dict[str, int] = {}
    for where, ours, theirs in pairs:
        if not isinstance(ours, str) or not isinstance(theirs, str):
            raise HumanDiffError(f"{where} pairs {ours!r:.40} with {theirs!r:.40}. Give two joint names, as text.")
        name = _our_name(where, ours)
        choice = _up_axis(where, theirs) if name == _UP else _their_joint(where, theirs, bvh)
        if chosen.setdefault(name, choice) != choice:
            raise HumanDiffError(f"{where} names {name} a second time. Keep one of the two.")
    up = chosen.pop(_UP, None)
    return JointMap(chosen, up)


def _read_pairs(path: Path) -> list[tuple[str, str, str]]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(LARGEST_MAP + 1)
        if len(text) > LARGEST_MAP:
            raise HumanDiffError(f"{path} is over {LARGEST_MAP >> 10} kB. A joint map has one short line a joint.")
        if text.lstrip().startswith("{"):
            return [(str(path), ours, theirs) for ours, theirs in json.loads(text, object_pairs_hook=list)]
    except OSError as error:
        raise HumanDiffError(f"Cannot read the joint map {path}: {error.strerror}. Check its name.") from error
    except UnicodeDecodeError as error:
        raise HumanDiffError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise HumanDiffError(f"{path} is not valid JSON ({error}). Correct it, or write 'ours = theirs'.") from error
    pairs = []
    for number, line in enumerate(text.splitlines(), start=1):
        line = " ".join(re.split(r"[^\S\t]+", re.split(r"(?:^|\s)(?:#|//)", line)[0])).strip(" \t,;|")
        if not line.strip(_QUOTES + " \t,;|"):
            continue
        if not (match := _PAIR.fullmatch(line)):
            raise HumanDiffError(f"{path}, line {number} is not a pair. Write it like 'LeftArm = upperarm_l'.")
        pairs.append((f"{path}, line {number}", match[1], match[2].strip(_QUOTES + " \t")))
    if not pairs:
        raise HumanDiffError(f"{path} names no joints. Add lines like 'LeftArm = upperarm_l'.")
    return pairs


def _plain(name: str) -> str:
    return re.sub(r"[\s_.-]", "", name).casefold()


def _our_name(where: str, typed: str) -> str:
    names = {_plain(name): name for name in (*JOINT_NAMES, _UP)}
    if _plain(typed) in names:
        return names[_plain(typed)]
    (nearest,) = get_close_matches(_plain(typed)[:40], names, 1, 0)
    raise HumanDiffError(
        f"{where} starts with {typed!r:.40}, which is none of the figure's joints. "
        f"Put the figure's joint first, such as {names[nearest]}, and the file's second."
    )


def _up_axis(where: str, typed: str) -> int:
    axis = typed.strip().upper().lstrip("+").replace("−", "-")
    if axis not in UP_AXES:
        raise HumanDiffError(f"{where} gives {typed!r:.40} as up. Choose one of {', '.join(UP_AXES)}.")
    return UP_AXES.index(axis)


def _their_joint(where: str, typed: str, bvh: Bvh) -> int:
    """Case, spacing and a prefix such as 'mixamorig:' may differ, as long as one joint is meant."""
    names = [joint.name for joint in bvh.joints]
    if typed in names:
        return names.index(typed)
    alike = [index for index, name in enumerate(names) if _plain(typed) in (_plain(name), _plain(name).split(":")[-1])]
    if len(alike) != 1:
        (nearest,) = get_close_matches(typed[:40], names, 1, 0)
        raise HumanDiffError(
            f"{where} names {typed!r:.60}, but {bvh.path} has no one joint of that name. "
            f"Spell it as the file does, such as {nearest!r}."
        )
    return alike[0]
