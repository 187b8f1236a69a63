"""Whole captions. Each split has sentence patterns of its own."""

import random
import re

from humandiff_training.looks.look import Look
from humandiff_training.looks.phrases import describe, tidy
from humandiff_training.motions.wording import Phrase

# A part in brackets is left out when the caption has nothing to put in it.
PATTERNS = {
    "train": (
        *["{subject}[ {in} {worn}][ with {features}][ {does}]"] * 4,
        *["{subject}[ with {features}][ {in} {worn}][ {does}]"] * 3,
        *["{subject}[ {in} {worn}][ with {features}][ {doing}]"] * 2,
        "{subject}[ with {features}][, {in} {worn}][, {doing}]",
        "{subject}[ with {features}][ {in} {worn}][ is {doing}]",
        "{subject}[ {in} {worn}][, with {features},][ is {doing}]",
        "{subject}[ {doing}][ {in} {worn}][ with {features}]",
        "{subject}[ {does}][ {in} {worn}][, with {features}]",
        "{subject}[ with {features}][ {does}][ while wearing {worn}]",
        "{subject}[ with {features}][ is {doing}][, {in} {worn}]",
        "{subject}[ who has {features}][ {in} {worn}][ {does}]",
        "{subject}[ who is wearing {worn}][ with {features}][ {does}]",
        "{subject}[ with {features}][ wears {worn} and][ {does}]",
        "{subject}[ {does}].[ {they} {wears} {worn}.][ {they} has {features}.]",
        "{subject}[ is {doing}].[ {they} has {features}.][ {they} {wears} {worn}.]",
        "{subject}[ with {features}].[ {they} {wears} {worn}.][ {they} {does}.]",
        "{subject}[ {in} {worn}].[ {they} has {features}.][ {they} is {doing}.]",
        "the video shows {subject}[ with {features}][ {doing}].[ {their} outfit consists of {worn}.]",
        "[{in} {worn}, ]{subject}[ with {features}][ {does}]",
        "[with {features}, ]{subject}[ {in} {worn}][ {does}]",
        "[{doing}, ]{subject}[ with {features}][ {in} {worn}]",
        "{subject}[, {features}][, {worn}][, {doing}]",
        "{subject}[, {worn}][, {features}][, {does}]",
        "[{doing}: ]{subject}[, {worn}][, {features}]",
        "{subject}[ with {worn}][ and {features}][ {doing}]",
        "{subject}[ ({worn})][ ({features})][ {does}]",
        "there is {subject}[ {in} {worn}][ who {does}][ and has {features}]",
        "{subject}[ that {does}][; clothes: {worn}][; appearance: {features}]",
    ),
    "validation": (
        "picture {subject}[, sporting {features}][, decked out in {worn}][, busy {doing}]",
        "[having put on {worn}, ]{subject}[ {does}][, showing off {features}]",
        "my scene needs {subject}[ {doing}][. Costume: {worn}][. Look: {features}]",
        "{subject}[ keeps {doing}][ and is kitted out in {worn}][, plus {features}]",
    ),
    "test": (
        "we see {subject}[ clad in {worn}][, recognisable by {features}][, as {they} {does}]",
        "[today it is {worn} for ]{subject}[ with {features}][, who is {doing} right now]",
        "{subject}[ who {does}][ has on {worn}][ along with {features}]",
        "[while {doing}, ]{subject}[ can be seen to have {features}][ and to wear {worn}]",
        "please give me {subject}[ - {features}][ - attired in {worn}][ - that is {doing}]",
        "here comes {subject}[, {features} and all][, turned out in {worn}][; now {they} {does}]",
    ),
}
_IN = ("in",) * 5 + ("wearing",) * 4 + ("dressed in",)
_WEARS = ("wears", "is wearing", "is dressed in")
# Words that say nothing about the person, which the denoisers must learn to pass over.
_OPENINGS = (
    *("a video of", "a 3D model of", "a full-body shot of", "an animation of", "a realistic render of", "show"),
    *("generate", "create", "I want", "make", "this is", "a clip showing", "imagine", "photorealistic,"),
)
_CLOSINGS = (
    *("in the park", "on a stage", "outdoors", "in a studio", "on the street", "in a room", "at home", "at night"),
    *("for a while", "alone", "on camera", ", full body", ", high quality", ", 4k", ", realistic", "at a party"),
)
_DETAIL_LEVELS = (0.0, 0.15, 0.35, 0.35, 0.6, 0.6, 0.6, 0.85, 0.85, 0.85, 1.0, 1.0)


def caption(look: Look, action: Phrase | None, rng: random.Random, split: str, exact: bool = False) -> str:
    """`exact` names every main attribute unambiguously, as a prompt whose result will be judged must."""
    phrases = describe(look, rng, 0.3 if exact else rng.choice(_DETAIL_LEVELS), exact)
    they, their = ("she", "her") if look.sex == "female" else ("he", "his")
    if phrases.noun == "person":
        they, their = "the person", "their"
    words = {
        "subject": phrases.subject,
        "worn": _listed(phrases.worn, rng),
        "features": _listed(phrases.features, rng),
        "does": action.present if action else "",
        "doing": action.continuous if action else "",
        "in": rng.choice(_IN),
        "wears": rng.choice(_WEARS),
        "they": they,
        "their": their,
    }

    def keep_if_filled(part: re.Match[str]) -> str:
        return part[1] if all(words[name] for name in re.findall(r"{(\w+)}", part[1])) else ""

    pattern = rng.choice(PATTERNS[split])
    if split == "train" and action and not phrases.worn and not phrases.features and rng.random() < 0.25:
        pattern = rng.choice(("{doing}", "{does}"))
    text = re.sub(r"\[(.*?)]", keep_if_filled, pattern).format(**words).removesuffix(" and")
    return tidy(_as_typed(text, pattern, rng) if split == "train" else text)


def _listed(phrases: list[str], rng: random.Random) -> str:
    if len(phrases) < 2:
        return "".join(phrases)
    return ", ".join(phrases[:-1]) + rng.choice((" and ",) * 7 + (", and ", ", ", " with ")) + phrases[-1]


def _as_typed(text: str, pattern: str, rng: random.Random) -> str:
    if pattern.startswith("{subject}") and rng.random() < 0.15:
        text = f"{rng.choice(_OPENINGS)} {text}"
    if not text.endswith(".") and rng.random() < 0.12:
        text = f"{text} {rng.choice(_CLOSINGS)}".replace(" ,", ",")
    style = rng.random()
    if style < 0.1:
        text = re.sub(r"\ba (pair of )?", "", text)
    elif style < 0.2:
        text = re.sub(r"^a ", rng.choice(("", "the ")), text)
    if rng.random() < 0.1:
        text = text.replace("-", " ")
    return text if text.endswith(".") or rng.random() < 0.75 else f"{text}."
