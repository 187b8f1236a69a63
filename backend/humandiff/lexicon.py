"""The words of a prompt that a model cannot honour.

A model stores a list of three kinds of entry: a word that it knows ("walks"), a phrase whose words it knows only
together ("like a bear"), and after a minus sign a word that it does not know, although it looks like an inflection or
a mistyping of one that it does ("-wings", beside "swings").
"""

import re
import string
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from humandiff.filler_words import FILLER

# Anything but spaces and punctuation, so that other scripts stay whole, with their combining marks, and emoji count.
_WORD = r"[^\s\x00-\x2f\x3a-\x40\x5b-\x60\x7b-\xbf\u2000-\u206f\u3000-\u303f\ufeff]+"
_WORDS = re.compile(_WORD)
_COMPOUNDS = re.compile(rf"{_WORD}(?:[-'’]{_WORD})*")
_NUMBER = re.compile(r"\d+(s|k|d|p|cm|m|kg|fps|yo|st|nd|rd|th)?")
_ENDING = re.compile(r"(?:ies|ied|ily|ing|ed|es|ly|s)$")
# Known words that together ask for a second person or a child.
_PERSON = re.compile(r"\b(?:man|woman|girl|boy|person|lady|guy|gentleman)\b", re.IGNORECASE)
_COMPANION = re.compile(
    rf"\b(?:and|with|beside|to|at) (an? (?:[\w-]{{1,20}} ){{0,2}}?{_PERSON.pattern})", re.IGNORECASE
)
_CHILD = re.compile(r"\b(?:little (?:girl|boy)|(?:1[0-7]|[1-9])[- ]years?[- ]old)\b", re.IGNORECASE)
_TYPO_LENGTHS = range(4, 20)
_CAPTIONS_PER_SIGHTING = 10_000  # a word must be seen more than once in this many, or it was a slip or is not learnt


def known_words(
    captions: Sequence[str], phrases: Iterable[str] = (), unshown: Iterable[str] = (), dictionary: Iterable[str] = ()
) -> list[str]:
    """The list for a model trained on `captions`.

    `phrases` are patterns for words that it learns only together, `unshown` are words that it sees and cannot show,
    and `dictionary` holds real words, which are never taken for mistypings.
    """
    text, entries = "\n".join(" ".join(_WORDS.findall(caption.lower())) for caption in captions), set()
    least = 1 + len(captions) // _CAPTIONS_PER_SIGHTING
    for pattern in phrases:
        phrase = re.compile(rf"\b(?:{pattern})\b")
        entries |= {match[0] for match in phrase.finditer(text)}
        text = phrase.sub("", text)
    counts, unshown = Counter(text.split()), set(unshown)
    stem_counts = Counter(_stem(word) for word in counts.elements())
    words = {word for word in counts if stem_counts[_stem(word)] >= least and word not in unshown}
    stems, near = set(map(_stem, words)), {slip for word in words for slip in _slips(word)}
    mistakable = {word for word in near.intersection(dictionary) if _stem(word) not in stems} - FILLER
    return sorted(entries | words | {f"-{word}" for word in mistakable | unshown})


def unknown_words(prompt: str, known: Sequence[str]) -> list[str]:
    """What the model with the list `known` cannot honour: as it was typed, in order, and each once."""
    lexicon, words = _index(tuple(known)), list(_WORDS.finditer(prompt))
    lowered = [word[0].casefold() for word in words]
    unknown = {word for word in set(lowered) if not lexicon.knows(word)}
    starts = {match.start() for match, word in zip(words, lowered, strict=True) if word in unknown}
    for first in range(len(words)):
        for last in range(first + 2, min(first + lexicon.longest_phrase, len(words)) + 1):
            if " ".join(lowered[first:last]) in lexicon.phrases:
                starts -= {word.start() for word in words[first:last]}
    found = {
        compound.start(): compound[0]
        for compound in _COMPOUNDS.finditer(prompt)
        if any(start in starts for start in range(*compound.span()))
    }
    found |= {match.start(): match[0] for match in _CHILD.finditer(prompt)}
    if subject := _PERSON.search(prompt):
        found |= {match.start(): match[1] for match in _COMPANION.finditer(prompt, subject.end())}
    first_spellings: dict[str, str] = {}
    for _, text in sorted(found.items()):
        first_spellings.setdefault(text.casefold(), text)
    return list(first_spellings.values())


@dataclass(frozen=True)
class _Lexicon:
    words: frozenset[str]
    stems: frozenset[str]
    refused: frozenset[str]
    phrases: frozenset[str]
    longest_phrase: int  # in words

    def knows(self, word: str) -> bool:
        if word in self.refused:
            return False
        if word in self.words or word in FILLER or _NUMBER.fullmatch(word) or _stem(word) in self.stems:
            return True
        return not self.words.isdisjoint(_slips(word))


@lru_cache(maxsize=4)
def _index(known: tuple[str, ...]) -> _Lexicon:
    refused = frozenset(entry[1:] for entry in known if entry.startswith("-"))
    phrases = frozenset(entry for entry in known if " " in entry)
    words = frozenset(entry for entry in known if not entry.startswith("-")) - phrases
    longest = max((len(phrase.split()) for phrase in phrases), default=0)
    return _Lexicon(words, frozenset(map(_stem, words)), refused, phrases, longest)


@lru_cache(maxsize=8192)
def _stem(word: str) -> str:
    """The same for "wave", "waves" and "waving", and for "hop" and "hopped". Not always a word."""
    ending = _ENDING.search(word[-3:])
    if not ending or len(word) - len(ending[0]) < 3 or word.endswith("ss"):
        return word
    stem = word.removesuffix(ending[0])
    if ending[0] in ("ies", "ied", "ily"):
        return stem + "y"
    if ending[0] in ("s", "ly") or re.search("(ch|sh|ss|x|ll)$", stem):
        return stem
    if ending[0] != "es" and stem[-1] == stem[-2]:
        return stem[:-1]
    drops_e = ending[0] == "es" or re.search(r"^[^aeiou]*[aeiou][^aeiouwxy]$|([cvzs]|[^n]g|[^aeiou]l|at)$", stem)
    return stem + "e" if drops_e else stem


def _slips(word: str) -> set[str]:
    """One letter dropped, added, changed, or swapped with the next."""
    if len(word) not in _TYPO_LENGTHS or not (word.isascii() and word.isalpha()):
        return set()
    splits = [(word[:at], word[at:]) for at in range(1, len(word) + 1)]
    slips = {
        head + letter + rest for head, tail in splits for letter in string.ascii_lowercase for rest in (tail, tail[1:])
    }
    return slips | {head + rest for head, tail in splits for rest in (tail[1:], tail[1:2] + tail[:1] + tail[2:])}
