"""A person's describable attributes, their colours, and the split that a combination of them belongs to."""

import random
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from humandiff.figure import DYES
from humandiff_training.looks import colours
from humandiff_training.looks.colours import Rgb
from humandiff_training.looks.vocabulary import BALD

SPLITS = ("train", "validation", "test")
_SPLIT_OF_BUCKET = ("test", "validation", *["train"] * 14)


@dataclass(frozen=True)
class Item:
    kind: str
    details: tuple[str, ...] = ()
    colour: str = ""


@dataclass(frozen=True)
class Look:
    sex: str  # "female" or "male"
    age: str  # "young", "middle-aged" or "elderly"
    build: str  # "slim", "average", "muscular" or "heavy"
    stature: str  # "short", "average" or "tall"
    ancestry: str  # the face's: "african", "asian", "caucasian" or ""
    skin_tone: float  # 0 (lightest) to 1 (darkest)
    items: Mapping[str, Item]  # by slot: top, bottom, outer, shoes, hat, hair, beard, glasses, eyes

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Look":
        items = {slot: Item(i["kind"], tuple(i["details"]), i["colour"]) for slot, i in fields["items"].items()}
        return replace(cls(**fields), items=items)

    @property
    def skin(self) -> str:
        return list(colours.SKIN)[round(self.skin_tone * (len(colours.SKIN) - 1))]

    @property
    def split(self) -> str:
        """Fixed by the garments, their colours and the hairstyle, so a held-out combination is never trained on."""
        garments = [self.items[slot] for slot in ("top", "bottom") if slot in self.items]
        if garments[0].kind == "suit jacket" and garments[0].colour == garments[-1].colour:
            return "train"  # suits come in few combinations: holding one out would teach that it is never worn
        combination = ",".join([*(f"{item.colour} {item.kind}" for item in garments), self.items["hair"].kind])
        return _SPLIT_OF_BUCKET[zlib.crc32(combination.encode()) % len(_SPLIT_OF_BUCKET)]

    def recoloured(self, rng: random.Random) -> "Look":
        names = {slot: choose(self._shares(slot, item.kind), rng) for slot, item in self.items.items()}
        matching = 0.85 if self.items["top"].kind == "suit jacket" else 0.06
        if "bottom" in names and self.items["bottom"].kind != "jeans" and rng.random() < matching:
            names["bottom"] = names["top"]
        names |= {"beard": names["hair"], "glasses": ""}
        return replace(self, items={slot: replace(item, colour=names[slot]) for slot, item in self.items.items()})

    def palette(self, rng: random.Random, shades: Mapping[str, colours.Colour] | None = None) -> list[Rgb]:
        """An sRGB colour for each of DYES, or its entry in `shades`. A dye that nothing takes is grey."""
        palette: dict[str, Rgb] = dict.fromkeys(DYES, (0.5, 0.5, 0.5))
        cloths: dict[colours.Colour, Rgb] = {}  # one name is one cloth, so that a suit's halves match
        for dye in DYES[1:]:
            if dye in self.items and (self.items[dye].kind != BALD or "beard" in self.items):
                colour = (shades or {}).get(dye) or colours.colours_of(dye)[self.items[dye].colour]
                palette[dye] = cloths.setdefault(colour, _vary(colour.rgb, 0.045, rng))
        tones = [colour.rgb for colour in colours.SKIN.values()]
        lighter = min(int(self.skin_tone * (len(tones) - 1)), len(tones) - 2)
        share = self.skin_tone * (len(tones) - 1) - lighter
        red, green, blue = (a + share * (b - a) for a, b in zip(tones[lighter], tones[lighter + 1], strict=True))
        palette["skin"] = _vary((red, green, blue), 0.012, rng)
        return list(palette.values())

    def _shares(self, slot: str, kind: str) -> Mapping[str, float]:
        if slot not in ("hair", "eyes"):
            return colours.SHARES_BY_KIND.get(kind, colours.CLOTH_SHARES)
        shares = colours.HAIR_SHARES_BY_AGE[self.age] if slot == "hair" else colours.EYE_SHARES
        darkest = next(iter(shares))
        favour = (2.5 if slot == "hair" else 6) if self.skin_tone > 0.5 or self.ancestry == "asian" else 1
        return {**shares, darkest: favour * shares[darkest]}


def choose(shares: Mapping[str, float], rng: random.Random) -> str:
    return rng.choices(list(shares), list(shares.values()))[0]


def _vary(rgb: Rgb, amount: float, rng: random.Random) -> Rgb:
    brightness, chroma = rng.gauss(1, amount), max(rgb) - min(rgb)
    red, green, blue = (min(max(c * brightness + rng.gauss(0, amount * (0.08 + 0.5 * chroma)), 0), 1) for c in rgb)
    return red, green, blue
