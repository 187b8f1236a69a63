"""Read a BVH file. The libraries for this pad missing frames with zeros, or reject layouts that real files have."""

import math
import re
import stat
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import TextIO

import numpy as np
import torch

from humandiff.errors import HumanDiffError
from humandiff.request import LONGEST_SECONDS
from humandiff.retargeting.bvh import Bvh, Channel, Joint

LARGEST_FILE = 512 * 2**20  # bytes
MOST_JOINTS = 1024
DEEPEST_NESTING = 64
MOST_FRAMES = 150_000
MOST_NUMBERS = 64_000_000  # frames × channels
LOWEST_RATE, HIGHEST_RATE = 1, 1000  # frames a second
_LONGEST_LINE = 2**20  # characters, also of the whole hierarchy
_LARGEST_NUMBER = 1e9
_BATCH = 2**22  # characters parsed at once
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)
_AGAIN = "Export or copy it again."


def read_bvh(path: str | Path, with_frames: bool = True) -> Bvh:
    """Without its frames it is quick, and still holds the file to every limit."""
    path = Path(path)
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise HumanDiffError(f"{path} is not a file. Give a .bvh file.")
        if status.st_size > LARGEST_FILE:
            raise HumanDiffError(f"{path} is over {LARGEST_FILE >> 20} MB. Export fewer frames or joints.")
        # Only names can be in another encoding, and they are mere hints.
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return _Reader(path, file).read(with_frames)
    except OSError as error:
        raise HumanDiffError(f"Cannot read {path}: {error.strerror}. Check its name.") from error


class _Reader:
    def __init__(self, path: Path, file: TextIO) -> None:
        self.path, self.line = path, 0
        self.lines = self._lines(file)
        self.words = self._words()
        self.joints: list[Joint] = []
        self.columns = self.tips = 0

    def read(self, with_frames: bool) -> Bvh:
        self._expect("HIERARCHY")
        word = self._expect("ROOT")
        while word == "ROOT":
            self._joint(-1, 1)
            word = self._expect("ROOT", "MOTION")
        seen: Counter[str] = Counter()
        for joint in self.joints:
            seen[joint.name] += 1
            joint.name += f" ({seen[joint.name]})" if seen[joint.name] > 1 else ""
        frames, fps = self._timing()
        values = np.empty((0, self.columns), np.float32)
        if with_frames:
            values = self._values(frames)
            _add_offsets_to_displacements(self.joints, values)
        return Bvh(self.path, self.joints, torch.from_numpy(values), fps)

    def _fault(self, cause: str, remedy: str = _AGAIN) -> HumanDiffError:
        return HumanDiffError(f"{self.path}, line {self.line} {cause}. {remedy}")

    def _lines(self, file: TextIO) -> Iterator[str]:
        while line := file.readline(_LONGEST_LINE):
            self.line += 1
            if self.line == 1 and "\0" in line:
                raise HumanDiffError(f"{self.path} is not UTF-8 text. Export it as BVH, or save it as UTF-8.")
            if len(line) == _LONGEST_LINE or self.line > 4 * MOST_FRAMES:
                raise self._fault("is longer, or further down, than a line of a BVH file can be")
            line = line.strip().strip("\x1a\0")  # old exporters end a file with these
            if line and not line.startswith(("#", "//")):
                yield line

    def _words(self) -> Iterator[str]:
        size = 0
        for line in self.lines:
            if (size := size + len(line)) > _LONGEST_LINE:
                raise self._fault(f"is still in the hierarchy after {_LONGEST_LINE >> 20} MB")
            yield from re.findall(r"[{}]|(?i:frames|time)\s*:|[^\s{}]+", line)

    def _word(self) -> str:
        if (word := next(self.words, None)) is None:
            raise HumanDiffError(f"{self.path} is not a whole BVH file: it ends before its motion. {_AGAIN}")
        return word

    def _expect(self, *keywords: str) -> str:
        word = self._word()
        if (keyword := word.upper().rstrip(": \t")) not in keywords:
            raise self._fault(f"has {word[:40]!r} where a BVH file has {' or '.join(keywords)}")
        return keyword

    def _number(self) -> Decimal:
        word = self._word()
        if not _is_number(word):
            raise self._fault(f"has {word[:40]!r} where a number belongs")
        return Decimal(word.replace(",", "."))

    def _joint(self, parent: int, depth: int, is_tip: bool = False) -> None:
        self.tips += is_tip
        if max(len(self.joints) + 1 - self.tips, self.tips) > MOST_JOINTS:
            raise self._fault(f"has a joint past the limit of {MOST_JOINTS:,}", "Export the body's joints alone.")
        if depth - is_tip > DEEPEST_NESTING:
            raise self._fault(f"nests joints over {DEEPEST_NESTING} deep", "Export the body's joints alone.")
        name = " ".join(iter(self._name_word, "{"))[:200]
        index = len(self.joints)
        joint = Joint(f"{self.joints[parent].name} end" if is_tip else name, parent, is_tip, [], [], [])
        self.joints.append(joint)
        self._expect("OFFSET")
        joint.offset = [float(self._number()) for _ in range(3)]
        if is_tip:
            self._expect("}")
            return
        word = self._expect("CHANNELS", "JOINT", "END", "}")
        if word == "CHANNELS":
            self._channels(joint)
            word = self._expect("JOINT", "END", "}")
        while word != "}":
            self._joint(index, depth + 1, is_tip=word == "END")
            word = self._expect("JOINT", "END", "}")

    def _name_word(self) -> str:
        """A name may have spaces, so it runs to the brace."""
        if (word := self._word()) in ("OFFSET", "}"):
            raise self._fault(f"has {word!r} where a BVH file has {{")
        return word

    def _channels(self, joint: Joint) -> None:
        count = self._number()
        if count not in range(10):
            raise self._fault(f"declares {count:.9g} channels, and a joint has at most 9")
        for _ in range(int(count)):
            word = self._word()
            if not (match := re.fullmatch(r"([xyz])(position|rotation|scale)", word.lower())):
                raise self._fault(f"has {word[:40]!r} where a channel such as Xrotation belongs")
            if match[2] != "scale":
                (joint.moves if match[2] == "position" else joint.turns).append(
                    Channel("xyz".index(match[1]), self.columns)
                )
            self.columns += 1

    def _timing(self) -> tuple[int, float]:
        self._expect("FRAMES")
        frames = self._number()
        if frames < 1 or frames != int(frames) or not self.columns:
            raise self._fault(f"declares {frames:.9g} frames of {self.columns} channels", "Export it with its motion.")
        if frames > MOST_FRAMES or frames * self.columns > MOST_NUMBERS:
            raise self._fault(
                f"declares {int(frames):,} frames of {self.columns:,} channels",
                f"Export at most {MOST_FRAMES:,} frames and {MOST_NUMBERS:,} numbers.",
            )
        self._expect("FRAME")
        self._expect("TIME")
        seconds = self._number()
        if not 1 / HIGHEST_RATE <= float(seconds) <= 1 / LOWEST_RATE:
            raise self._fault(
                f"has a frame time of {seconds:.9g}", f"Give it in seconds, from {1 / HIGHEST_RATE} to {LOWEST_RATE}."
            )
        # 0.0333 stands for 30 frames a second: the whole rate is meant if it gives the digits that were written.
        fps, last_digit = 1 / float(seconds), 10.0 ** int(seconds.as_tuple().exponent)
        if math.isclose(1 / round(fps), float(seconds), rel_tol=1e-4, abs_tol=min(last_digit, 1e-4)):
            fps = round(fps)
        if (int(frames) - 2) / fps > LONGEST_SECONDS:  # a first and a last frame may come on top
            raise HumanDiffError(
                f"{self.path} lasts {int(frames) / fps:,.1f} s. Cut it to {LONGEST_SECONDS:g} s or less."
            )
        return int(frames), float(fps)

    def _values(self, frames: int) -> np.ndarray:  # [T, C]
        values = np.empty((frames, self.columns), np.float32)
        done = size = 0
        batch: dict[int, str] = {}
        for line in self.lines:
            if done + len(batch) == frames:
                raise self._fault(f"comes after the {frames:,} frames that the file declares", "Correct 'Frames:'.")
            batch[self.line] = line.replace(",", ".")  # exporters follow the system's decimal mark
            if (size := size + len(line)) > _BATCH or done + len(batch) == frames:
                values[done : done + len(batch)] = self._rows(batch)
                done, size, batch = done + len(batch), 0, {}
        if done < frames:
            raise HumanDiffError(
                f"{self.path} is not a whole BVH file: it declares {frames:,} frames and holds {done + len(batch):,}. "
                "Copy it again, or correct 'Frames:'."
            )
        return values

    def _rows(self, batch: dict[int, str]) -> np.ndarray:
        try:
            rows = np.loadtxt(batch.values(), comments=None, ndmin=2)
            if rows.shape == (len(batch), self.columns) and (np.abs(rows) < _LARGEST_NUMBER).all():
                return rows
        except ValueError:
            pass  # the slow way below finds the line
        for self.line, line in batch.items():
            words = line.split()
            if wrong := [word for word in words if not _is_number(word)]:
                raise self._fault(f"has {wrong[0][:40]!r} where a number belongs")
            if len(words) != self.columns:
                raise self._fault(f"has {len(words):,} numbers for {self.columns:,} channels")
        raise self._fault("or one shortly before it is not a row of numbers")


def _is_number(word: str) -> bool:
    word = word.replace(",", ".")
    return len(word) < 400 and _NUMBER.fullmatch(word) is not None and abs(float(word)) < _LARGEST_NUMBER


def _add_offsets_to_displacements(joints: list[Joint], values: np.ndarray) -> None:
    """Position channels mostly repeat a joint's offset, but some exporters write only the change from it."""
    moves = [(column, joint.offset[axis]) for joint in joints if joint.parent >= 0 for axis, column in joint.moves]
    votes = [abs(values[-1, column]) < abs(offset) / 10 for column, offset in moves if abs(offset) > 1e-3]
    if len(votes) > 3 and sum(votes) > len(votes) / 2:
        for column, offset in moves:
            values[:, column] += offset
