"""A fixed split of the source files into train, validation and test."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence

from humandiff_training.motions.captions import Span

_HELD_OUT = ("test", "validation")
_HELD_OUT_SHARE = 0.18


def split_files(spans: Sequence[Span]) -> dict[str, str]:
    """Each file's split. Every action keeps at least two thirds of its files in train."""
    files_of: dict[str, set[str]] = defaultdict(set)
    actions_of: dict[str, set[str]] = defaultdict(set)
    for span in spans:
        files_of[span.action].add(span.file)
        actions_of[span.file].add(span.action)
    # Files that hold the only example of a description are the last to be given up.
    copies = Counter(span.description for span in spans)
    unique = Counter(span.file for span in spans if copies[span.description] == 1)

    splits = dict.fromkeys(actions_of, "train")
    held_out: Counter[str] = Counter()
    dealt = 0
    for action, files in sorted(files_of.items()):
        for file in sorted(files, key=lambda name: (unique[name], zlib.crc32(name.encode()), name)):
            wanted = held_out[action] < _HELD_OUT_SHARE * len(files) and splits[file] == "train"
            if wanted and all(held_out[other] < len(files_of[other]) // 3 for other in actions_of[file]):
                splits[file] = _HELD_OUT[dealt % 2]
                held_out.update(actions_of[file])
                dealt += 1
    return splits
