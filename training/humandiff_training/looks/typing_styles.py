"""The liberties that people take when they type."""

import random
import re

_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_NEIGHBOURS = {key: row[max(i - 1, 0) : i] + row[i + 1 : i + 2] for row in _KEYBOARD for i, key in enumerate(row)}
_TYPO_SHARE = 0.1
_HABITS = (
    (0.09, r"\b[Aa]n? (pair of )?", ""),
    (0.06, r"^an? ", ""),
    (0.04, r"^an? ", "the "),
    (0.1, r"(?<=\w)-(?=\w)", " "),
    (0.03, r",", ""),
    (0.02, r" and ", " & "),
    (0.01, r" and ", " + "),
    (0.01, r" with ", " w/ "),
    (0.25, r"\b(he|she) is\b", r"\1's"),
    (0.005, r"^(.*)$", r'"\1"'),
)


def as_typed(text: str, rng: random.Random) -> str:
    if text[-1].isalnum() and rng.random() < 0.25:
        text += "."
    for share, pattern, replacement in _HABITS:
        if rng.random() < share:
            text = re.sub(pattern, replacement, text)
    return with_typo(text, rng) if rng.random() < _TYPO_SHARE else text


def with_typo(text: str, rng: random.Random) -> str:
    """One letter of one word swapped, dropped, doubled or missed for its neighbour, but never the first."""
    words = list(re.finditer(r"\b[a-z]{5,}", text))
    if not words:
        return text
    word = rng.choice(words)
    at = rng.randrange(word.start() + 1, word.end() - 1)
    first, second = text[at], text[at + 1]
    slips = (second + first, second + first, second, first, first * 2 + second, rng.choice(_NEIGHBOURS[first]) + second)
    return text[:at] + rng.choice(slips) + text[at + 2 :]
