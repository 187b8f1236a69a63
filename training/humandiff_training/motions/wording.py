"""The words for a take in a training caption."""

import random
import re
from dataclasses import dataclass

from humandiff_training.motions.takes import Take

_DESCRIPTION_SHARE = 0.15
_SPECIFIC_SHARE = 0.45
_SUBJECT = re.compile(r"^(?:(?:an?|the) (?:person|man|woman|figure|actor|character)|someone|he|she) ", re.IGNORECASE)

# Verbs that go on a sentence, as in "runs, stops and runs on". Most are also nouns, as in "with steps and turns".
_ONLY_VERBS = (
    "applauds balances begins breaks breathes brings claps comes crosses crouches curls dances dives does drinks "
    "ducks ends falls folds gets goes greets gulps holds keeps kneels lands laughs leans lies lifts listens looks "
    "lowers makes meditates pushes raises reaches regains relaxes rests rises says screws shakes shields shivers "
    "shoots sidesteps sits speaks stands stays stops straightens struts takes talks tells throws touches veers "
    "waits walks waves works"
)
_ALSO_NOUNS = (
    "aims bends bows chats cheers drives drops gestures hops jogs jumps kicks leaps nods points punches rolls runs "
    "shouts slashes smiles spins stretches swings thrusts turns twists"
)
_IRREGULAR = {"does": "doing", "goes": "going", "is": "being", "has": "having", "lies": "lying", "dies": "dying"}
_IRREGULAR |= {"begins": "beginning", "tiptoes": "tiptoeing"}


@dataclass(frozen=True)
class Phrase:
    present: str  # "walks forward"
    continuous: str  # "walking forward"


def action_phrase(take: Take, rng: random.Random) -> Phrase:
    kind = take.kind
    if not kind.says or rng.random() < _DESCRIPTION_SHARE:
        present = _from_description(take.description, rng)
    else:
        templates = kind.also if kind.also and rng.random() < _SPECIFIC_SHARE else kind.says
        # The first template is the barest, and the one that people type most.
        present = _fill(rng.choices(templates, [2] + [1] * (len(templates) - 1))[0], take.description, rng)
    return Phrase(present, continuous(present))


def _from_description(description: str, rng: random.Random) -> str:
    text = _SUBJECT.sub("", description).rstrip(". ")
    text = text[:1].lower() + text[1:]
    possessive = rng.choice(["the", "their"])
    return re.sub(
        r"\bthe(?= (left |right )?(arm|hand|leg|head|foot|feet|knee|torso|toe|hip|fist)s?\b)", possessive, text
    )


def _fill(template: str, description: str, rng: random.Random) -> str:
    side = re.search(r"\b(left|right)\b", description, re.IGNORECASE)
    text = template.replace("<side>", side[0].lower() if side else "")
    while "{" in text:
        text = re.sub(r"\{([^{}]*)\}", lambda match: rng.choice(match[1].split("|")), text)
    return " ".join(text.split())


def continuous(present: str) -> str:
    """From "walks and then slowly turns left" to "walking and then slowly turning left"."""
    words = present.split()
    verb_expected = opening = True
    after_with = False
    for index, word in enumerate(words):
        bare = word.rstrip(",")
        is_verb = opening or bare in _ONLY_VERBS.split() or (bare in _ALSO_NOUNS.split() and not after_with)
        if verb_expected and is_verb and bare.endswith("s"):
            words[index] = _participle(bare) + word[len(bare) :]
        is_adverb = bare.endswith("ly") or bare == "just"
        verb_expected = bare in ("and", "then") or word != bare or (verb_expected and is_adverb)
        opening &= is_adverb
        after_with |= bare == "with"
    return " ".join(words)


def _participle(verb: str) -> str:
    if verb in _IRREGULAR:
        return _IRREGULAR[verb]
    if verb.endswith("ies"):
        return verb[:-3] + "ying"
    stem = verb[:-1]
    if re.search(r"[^e]e$", stem):
        return stem[:-1] + "ing"
    if stem.endswith("ic"):
        return stem + "king"
    if re.fullmatch(r"(side|back)?([^aeiou]*|s?qu)[aeiou][^aeiouwxy]", stem):
        return stem + stem[-1] + "ing"
    return stem + "ing"
