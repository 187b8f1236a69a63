"""Noun phrases for a look, with attributes left out at random."""

import random
import re
from dataclasses import dataclass, field

from humandiff_training.looks.colours import Colour, colours_of
from humandiff_training.looks.look import Item, Look
from humandiff_training.looks.vocabulary import BALD, KINDS, wordings_of

_NOUNS = {
    "female": ("woman",) * 8 + ("lady", "lady", "female", "female character"),
    "male": ("man",) * 8 + ("guy", "guy", "gentleman", "male", "male character", "bloke", "dude"),
}
_NEUTRAL_NOUNS = ("person",) * 6 + ("human", "figure", "character", "adult", "individual", "avatar")
_ADJECTIVES = {
    "young": ("young", "young", "youthful", "25-year-old"),
    "middle-aged": ("middle-aged", "middle aged", "mature", "50-year-old"),
    "elderly": ("elderly", "old", "old", "older", "senior", "80-year-old"),
    "slim": ("slim", "thin", "slender", "skinny"),
    "muscular": ("muscular", "athletic", "strong", "fit"),
    "heavy": ("heavy", "heavyset", "overweight", "plus-size", "stout", "chubby", "fat", "large"),
    "short": ("short", "petite", "small"),
    "tall": ("tall",),
    "asian": ("Asian", "East Asian"),
}
_HAIR_ADJECTIVES = {"blonde": ("blonde", "blond"), "red": ("red-haired", "redheaded", "ginger"), "brown": ("brunette",)}
_BRIGHT = ("red", "pink", "orange", "yellow", "green", "teal", "purple")
_STRIKING_COLOURS = {"top": ("orange", "purple"), "hair": ("pink", "blue", "purple", "green"), "beard": ()}
_STRIKING_KINDS = ("helmet", "bodysuit", "overalls")
_IMPLIED_DETAILS = {"hair": ("long", "short"), "shorts": ("short",), "t-shirt": ("cropped",)}


@dataclass
class Phrases:
    subject: str = ""  # "a tall woman"
    noun: str = ""
    worn: list[str] = field(default_factory=list)  # "a red dress"
    features: list[str] = field(default_factory=list)  # "long black hair"


class _Describer:
    def __init__(self, look: Look, rng: random.Random, detail: float, exact: bool) -> None:
        self.look, self.rng, self.detail, self.exact = look, rng, detail, exact
        self.adjectives: list[str] = []
        self.phrases = Phrases()

    def mentions(self, prominence: float = 1.0) -> bool:
        return (self.exact and prominence >= 1) or self.rng.random() < self.detail * prominence

    def stands_out(self, slot: str) -> bool:
        """Striking things are nearly always named, so that what a prompt leaves open comes out ordinary."""
        item = self.look.items[slot]
        striking = item.kind in _STRIKING_KINDS or item.colour in _STRIKING_COLOURS.get(slot, _BRIGHT)
        return (striking or "disco" in item.details or "rescue" in item.details) and self.rng.random() < 0.85

    def loosely(self, chance: float) -> bool:
        return not self.exact and self.rng.random() < chance

    def colour_word(self, name: str, colour: Colour) -> str:
        if colour.loosely and self.loosely(0.12):
            return colour.loosely
        return self.rng.choice(colour.synonyms) if colour.synonyms and self.rng.random() < 0.3 else name

    def modifiers(self, slot: str, item: Item) -> list[str]:
        implied = _IMPLIED_DETAILS.get(slot, _IMPLIED_DETAILS.get(item.kind, ()))
        words = [self.rng.choice(wordings_of(d)) for d in item.details if d not in implied and self.rng.random() < 0.3]
        if item.colour and (self.stands_out(slot) or not self.loosely(0.25)):
            colour = self.colour_word(item.colour, colours_of("hair" if slot == "beard" else slot)[item.colour])
            words.insert(self.rng.randint(0, len(words)), colour)
        return words

    def garment(self, slot: str, item: Item) -> str:
        kind = KINDS[slot][item.kind]
        name = self.rng.choice(kind.loosely if kind.loosely and self.loosely(0.2) else kind.names)
        if item.kind == "dress" and "long" in item.details and self.rng.random() < 0.4:
            name = self.rng.choice(("gown", "evening gown"))
        article = ("a pair of" if self.rng.random() < 0.06 else "") if kind.plural else "a"
        return " ".join([article, *self.modifiers(slot, item), name]).strip()

    def describe_clothes(self) -> None:
        items, worn = dict(self.look.items), self.phrases.worn
        top, bottom = items["top"], items.get("bottom")
        if bottom and bottom.colour == top.colour and "outer" not in items and self.mentions():
            colour = self.colour_word(top.colour, colours_of("top")[top.colour])
            if top.kind == "suit jacket" and bottom.kind == "trousers" and self.rng.random() < 0.8:
                suit = self.rng.choice(("suit", "suit", "suit", "business suit", "suit and tie", "formal suit"))
                worn.append(f"a {suit}" if self.loosely(0.3) else f"a {colour} {suit}")
                del items["top"], items["bottom"]
            elif self.loosely(0.4):
                worn.append(self.rng.choice(("{}", "all {}", "{} clothes", "a {} outfit")).format(colour))
                del items["top"], items["bottom"]
        prominence = {"outer": 1.2, "top": 1.1, "bottom": 1.0, "shoes": 0.35, "hat": 0.95, "glasses": 0.8}
        if "outer" in items:
            prominence["top"] = 0.5
        slots = [slot for slot in prominence if slot in items]
        named = {s: self.garment(s, items[s]) for s in slots if self.mentions(prominence[s]) or self.stands_out(s)}
        if "outer" in named and "top" in named and self.rng.random() < 0.6:
            named["outer"] += f" over {named.pop('top')}"
        if "glasses" in named and self.rng.random() < 0.5:
            self.phrases.features.append(named.pop("glasses"))
        worn += named.values()
        if self.rng.random() < 0.3:
            self.rng.shuffle(worn)

    def describe_hair(self) -> None:
        hair, features = self.look.items["hair"], self.phrases.features
        if not self.mentions() and not self.stands_out("hair"):
            return
        if hair.kind == BALD:
            if self.rng.random() < 0.6:
                self.adjectives.append("bald")
            else:
                features.append(self.rng.choice(("a bald head", "a shaved head", "no hair")))
        elif self.loosely(0.12):
            self.adjectives.append(self.rng.choice(_HAIR_ADJECTIVES.get(hair.colour, (f"{hair.colour}-haired",))))
        elif hair.kind in ("long", "short") and self.loosely(0.06):
            self.adjectives.append(f"{hair.kind}-haired")
        else:
            kind, words = KINDS["hair"][hair.kind], self.modifiers("hair", hair)
            names = kind.loosely if kind.loosely and self.loosely(0.1) else kind.names
            name = "{} hair" if words and self.loosely(0.2) else self.rng.choice(names)
            features.append(name.format(" ".join(words)))

    def describe_body(self) -> None:
        look, rng, features = self.look, self.rng, self.phrases.features
        for trait in (look.stature, look.build, look.age, look.ancestry):
            if trait in _ADJECTIVES and self.mentions(0.75 if trait in ("elderly", "heavy") else 0.35):
                self.adjectives.append(rng.choice(_ADJECTIVES[trait]))
        if self.mentions(0.3):
            tone = self.colour_word(look.skin, colours_of("skin")[look.skin])
            if look.skin_tone > 0.65 and look.ancestry == "african" and rng.random() < 0.3:
                self.adjectives.append(rng.choice(("Black", "African")))
            elif look.skin_tone < 0.3 and look.ancestry == "caucasian" and rng.random() < 0.2:
                self.adjectives.append(rng.choice(("white", "Caucasian")))
            elif rng.random() < 0.4:
                self.adjectives.append(f"{tone}-skinned")
            else:
                features.append(rng.choice(("{} skin", "{} skin", "a {} complexion")).format(tone))
        if "beard" in look.items and self.mentions(0.9):
            beard = look.items["beard"]
            if beard.kind == "beard" and rng.random() < 0.3:
                self.adjectives.append("bearded")
            else:
                words = self.modifiers("beard", beard) if rng.random() < 0.4 else []
                features.append(rng.choice(KINDS["beard"][beard.kind].names).format(" ".join(words)))
        if self.mentions(0.1):
            features.append(f"{look.items['eyes'].colour} eyes")

    def describe_subject(self) -> None:
        look, rng = self.look, self.rng
        noun = rng.choice(_NEUTRAL_NOUNS if self.loosely(0.15) else _NOUNS[look.sex])
        if look.items["top"].kind == "suit jacket" and self.loosely(0.15):
            noun = {"female": "businesswoman", "male": "businessman"}[look.sex]
        elif look.age == "elderly" and self.loosely(0.08):
            noun = rng.choice({"female": ("grandmother", "granny"), "male": ("grandfather", "grandpa")}[look.sex])
        elif look.age == "young" and self.loosely(0.05):
            noun = {"female": "girl", "male": "lad"}[look.sex]
        if rng.random() < 0.5:
            self.adjectives.reverse()
        self.phrases.noun = noun
        alone = noun == "person" and not self.adjectives and rng.random() < 0.3
        self.phrases.subject = "someone" if alone else " ".join(["a", *self.adjectives, noun])


def describe(look: Look, rng: random.Random, detail: float, exact: bool = False) -> Phrases:
    """`detail` is the chance that an attribute is mentioned.

    With `exact`, the sex, garments, hair and their colours always are, in words that mean nothing else.
    """
    describer = _Describer(look, rng, detail, exact)
    describer.describe_clothes()
    describer.describe_hair()
    describer.describe_body()
    describer.describe_subject()
    if rng.random() < 0.3:
        rng.shuffle(describer.phrases.features)
    return describer.phrases


def tidy(text: str) -> str:
    return re.sub(r"\ba (?=[aeiou8])(?!unit|util)", "an ", " ".join(text.split()), flags=re.IGNORECASE)
