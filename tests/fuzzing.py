"""Settings and strategies for the property tests, which scripts/fuzz.py runs for longer."""

import copy
import math
import os
import re
import tempfile
from pathlib import Path

from hypothesis import HealthCheck, configuration, settings
from hypothesis import strategies as st

_TIMES = int(os.environ.get("HUMANDIFF_FUZZ_TIMES", 0))
configuration.set_hypothesis_home_dir(Path(tempfile.gettempdir(), "humandiff.hypothesis"))

NUMBERS = [0, -1, 1, 2, 0.5, 1e-30, 1e8, 2**31, 2**64, 10**400, 1e308, math.inf, -math.inf, math.nan]
WORDS = ["", " ", "\n", "\0", "..", "/", "é舞", "\ud800", "\x1b[2J", "x" * 5000, "1"]
_TOKENS = [*map(str, NUMBERS), *WORDS[:7], *"{}[]=,;#'\"\t\r", "\ufeff", "\u0663", "true", "[" * 2000, "9" * 5000]

values = st.recursive(
    st.sampled_from([None, True, *NUMBERS, *WORDS]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=2),
    max_leaves=4,
)


def examples(count):
    """The same `count` examples in each run of the tests, and many times as many new ones in a fuzz run."""
    return settings(
        max_examples=count * (_TIMES or 1),
        derandomize=not _TIMES,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


@st.composite
def damaged(draw, contents, is_text=True):
    """`contents` with a few words or bytes changed, dropped, repeated or swapped in, and sometimes cut short."""
    pieces = re.findall(rb"[\w.+-]+|\W" if is_text else rb"(?s).", contents)
    odd = st.sampled_from(_TOKENS).map(str.encode) if is_text else st.binary(min_size=1, max_size=1)
    for _ in range(draw(st.integers(1, 4))):
        place, length = _place(draw, len(pieces)), draw(st.sampled_from([1, 1, 1, 1, 0, 8, 40, len(pieces)]))
        pieces[place : place + length] = [draw(odd) if draw(st.booleans()) else pieces[_place(draw, len(pieces))]]
    return b"".join(pieces)


def _place(draw, count):
    """Evenly spread, where a drawn integer would mostly be small."""
    return draw(st.integers(0, 2**16)) * 2654435761 % count


@st.composite
def altered(draw, tree, new=values):
    """A JSON value with one thing somewhere in it replaced or removed."""
    tree = parent = copy.deepcopy(tree)
    while True:
        keys = list(parent if isinstance(parent, dict) else range(len(parent)))
        key = keys[_place(draw, len(keys))]
        if not (isinstance(parent[key], dict | list) and parent[key] and draw(st.integers(0, 5)) < 5):
            break
        parent = parent[key]
    if draw(st.integers(0, 7)) < 7:
        parent[key] = draw(new)
    else:
        del parent[key]
    return tree
