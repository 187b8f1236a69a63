"""The words for a take in a training caption."""

import random
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from humandiff_training.looks.grammar import expand, read_rules
from humandiff_training.motions.takes import Take

_MANNERS = read_rules("motions", "manners.toml")
_RARE = read_rules("motions", "rare_wordings.toml")
_RARE_SHARE = 0.55
_DESCRIPTION_SHARE = 0.1
_SPECIFIC_SHARE = 0.45
_ADVERB_SHARE = 0.04
_NAMES_STANCE = re.compile(r"\b(stands|sits|seated|sitting)\b")
_NAMES_MANNER = re.compile(r"ly\b|\b(quick|fast|slow)")
_SUBJECT = re.compile(r"^(?:(?:an?|the) (?:person|man|woman|figure|actor|character)|someone|he|she) ", re.IGNORECASE)

# Verbs that go on a sentence, as in "runs, stops and runs on". Most are also nouns, as in "with steps and turns".
_ONLY_VERBS = (
    "applauds balances begins breaks breathes brings claps comes crosses crouches curls dances dives does drinks "
    "ducks ends falls folds gets goes greets gulps holds keeps kneels lands laughs leans lies lifts listens looks "
    "lowers makes meditates pushes raises reaches regains relaxes rests rises says screws shakes shields shivers "
    "shoots sidesteps sits speaks stands stays stops straightens struts takes talks tells throws touches veers "
    "waits walks waves works dodges pauses spreads springs shifts weaves"
)
_ALSO_NOUNS = (
    "aims bends bows chats cheers drives drops gestures hops jogs jumps kicks leaps nods points punches rolls runs "
    "curves shouts slashes smiles spins stretches swings thrusts turns twists"
)
_STEMS = {"does": "do", "goes": "go", "is": "be", "has": "have", "lies": "lie", "dies": "die", "boogies": "boogie"}
_PARTICIPLES = {"is": "being", "lies": "lying", "dies": "dying", "begins": "beginning", "tiptoes": "tiptoeing"}
_PARTICIPLES |= {"boogies": "boogieing", "zigzags": "zigzagging"}


@dataclass(frozen=True)
class Phrase:
    present: str  # "walks forward"
    continuous: str  # "walking forward"
    infinitive: str = ""  # "walk forward"
    aside: str = ""  # "their arms swing at their sides"


def action_phrase(take: Take, rng: random.Random) -> Phrase:
    """Pace, steering and gesture are always named, so that a plain "walks" is a plain walk."""
    if take.gesture:
        return _with_gesture(take, take.gesture, rng)
    if take.steering:
        present = _fill(f"<{_gait(take)}> <curve>", take.steering, rng)
    elif take.speed:
        present = _paced(take, rng)
    elif not take.kind.says or rng.random() < _DESCRIPTION_SHARE:
        present = _from_description(take.description, rng)
    else:
        present = _from_table(take, rng)
        if rng.random() < _ADVERB_SHARE and not _NAMES_MANNER.search(present):
            present = _with_adverb(present, _fill("<adverb>", "", rng), rng)
    asides = _MANNERS["asides"].get(take.family)
    return replace(_forms(present), aside=_fill(rng.choice(asides), "", rng) if asides else "")


def _forms(present: str) -> Phrase:
    # "is seated" gives "seated", not "being seated".
    progressive = present.removeprefix("is ") if present.startswith("is ") else continuous(present)
    return Phrase(present, progressive, _conjugated(present, _stem))


def _from_table(take: Take, rng: random.Random, avoiding: re.Pattern[str] | None = None) -> str:
    kind, side = take.kind, re.search(r"\b(left|right)\b", take.description.lower())
    if not kind.says:
        return _from_description(take.description, rng)
    for _ in range(20):
        templates = kind.also if kind.also and rng.random() < _SPECIFIC_SHARE else kind.says
        # The first template is the barest, and the one that people type most.
        (template,) = rng.choices(templates, [2] + [1] * (len(templates) - 1))
        if kind.is_typical and take.action in _RARE and rng.random() < _RARE_SHARE:
            template = rng.choice(_RARE[take.action])
        present = _fill(template, side[0] if side else "", rng)
        if not (avoiding and avoiding.search(present)):
            break
    return present


def _gait(take: Take) -> str:
    """The rule of manners.toml for what the legs do."""
    if take.action == "walk" and "slowly" in take.description:
        return "walk_slowly"
    return "jog" if "jogs" in take.description else take.action


def _paced(take: Take, rng: random.Random) -> str:
    if take.action == "walk":
        return _fill(f"<walk_{take.speed}>", "", rng)
    return _with_adverb(_from_table(take, rng, _NAMES_MANNER), _fill(f"<{take.speed}>", "", rng), rng)


def _with_adverb(present: str, adverb: str, rng: random.Random) -> str:
    leads = re.fullmatch(r"\w+ly", adverb) and not present.startswith("is ") and rng.random() < 0.35
    return f"{adverb} {present}" if leads else f"{present} {adverb}"


def _with_gesture(take: Take, gesture: Take, rng: random.Random) -> Phrase:
    legs, arms = _forms(_fill(f"<{_gait(take)}>", "", rng)), _forms(_from_table(gesture, rng, _NAMES_STANCE))
    first, second = (legs, arms) if rng.random() < 0.65 else (arms, legs)
    joiner = rng.choice((" and ", " and ", " while ", " while ", ", ", " " if first is legs else " whilst "))
    pairs = zip(_each_form(first), _each_form(second) if joiner == " and " else [second.continuous] * 3, strict=True)
    return Phrase(*(joiner.join(pair) for pair in pairs))


def _each_form(phrase: Phrase) -> tuple[str, str, str]:
    return phrase.present, phrase.continuous, phrase.infinitive


def _from_description(description: str, rng: random.Random) -> str:
    text = _SUBJECT.sub("", description).rstrip(". ")
    text = text[:1].lower() + text[1:]
    possessive = rng.choice(["the", "their"])
    return re.sub(
        r"\bthe(?= (left |right )?(arm|hand|leg|head|foot|feet|knee|torso|toe|hip|fist)s?\b)", possessive, text
    )


def _fill(template: str, side: str, rng: random.Random) -> str:
    turning = "{anticlockwise|counterclockwise|counter-clockwise}" if side == "left" else "clockwise"
    text = expand(template, rng, _MANNERS | {"side": [side], "turning": [turning]})
    return " ".join(text.split()).replace(" ,", ",")


def continuous(present: str) -> str:
    """From "walks and then slowly turns left" to "walking and then slowly turning left"."""
    return _conjugated(present, _participle)


def _conjugated(present: str, inflect: Callable[[str], str]) -> str:
    words = present.split()
    verb_expected = opening = True
    after_with = False
    for index, word in enumerate(words):
        bare = word.rstrip(",")
        is_verb = opening or bare in _ONLY_VERBS.split() or (bare in _ALSO_NOUNS.split() and not after_with)
        if verb_expected and is_verb and bare.endswith("s"):
            words[index] = inflect(bare) + word[len(bare) :]
        is_adverb = bare.endswith("ly") or bare == "just" or (index == 0 and not bare.endswith("s"))
        verb_expected = bare in ("and", "then") or word != bare or (verb_expected and is_adverb)
        opening &= is_adverb
        after_with |= bare == "with"
    return " ".join(words)


def _stem(verb: str) -> str:
    return _STEMS.get(verb) or re.sub(r"(?:(?<=ch|sh|ss)|(?<=x))es$|s$", "", re.sub("ies$", "ys", verb))


def _participle(verb: str) -> str:
    if verb in _PARTICIPLES:
        return _PARTICIPLES[verb]
    stem = _stem(verb)
    if re.search(r"[^e]e$", stem):
        return stem[:-1] + "ing"
    if stem.endswith("ic"):
        return stem + "king"
    if re.fullmatch(r"(side|back)?([^aeiou]*|s?qu)[aeiou][^aeiouwxy]", stem):
        return stem + stem[-1] + "ing"
    return stem + "ing"
