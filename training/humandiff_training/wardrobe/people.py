"""Drawing a random adult and what they wear."""

import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from humandiff_training.looks.look import Item, Look, choose
from humandiff_training.looks.vocabulary import BALD
from humandiff_training.wardrobe.body import YOUNGEST_ADULT
from humandiff_training.wardrobe.catalog import Asset

_AGES = {"young": (YOUNGEST_ADULT, 0.74), "middle-aged": (0.8, 0.87), "elderly": (0.93, 1.0)}
_AGE_SHARES = {"young": 0.55, "middle-aged": 0.28, "elderly": 0.17}
# Ranges of anny's weight and muscle.
_BUILDS = {
    "slim": ((0.1, 0.35), (0.25, 0.55)),
    "average": ((0.4, 0.65), (0.3, 0.55)),
    "muscular": ((0.5, 0.75), (0.85, 1.0)),
    "heavy": ((1.05, 1.3), (0.15, 0.4)),
}
_BUILD_SHARES = {"slim": 0.22, "average": 0.48, "muscular": 0.13, "heavy": 0.17}
_HEIGHTS = {"short": (0.25, 0.31), "average": (0.33, 0.42), "tall": (0.44, 0.5)}  # about 1.5 to 1.9 m
_STATURE_SHARES = {"short": 0.2, "average": 0.6, "tall": 0.2}
_SKIN_TONES = {"african": (0.52, 1.0), "asian": (0.08, 0.62), "caucasian": (0.0, 0.55), "": (0.0, 1.0)}
_TOO_BIG_FOR_A_HAT = ("afro", "bun", "ponytail", "braid")
_HIDES_SHINS = "trousers|pants|overalls|^long |midi|^(?!.*(skinny|tight|cropped)).*jeans"
_STYLE_SHARES = {"everyday": 0.71, "formal": 0.15, "sports": 0.14}
# What each style wears, as patterns for descriptions. Everyday clothes may be anything.
_STYLES = {
    "formal": {
        "full": "cocktail|qipao|halter-neck dress|long .*dress",
        "top": "suit jacket|blazer|button-up|long-sleeved.*blouse",
        "bottom": "^(?!.*disco).*trousers|pencil",
        "shoes": "leather|dress shoes",
        "hat": "fedora",
    },
    "sports": {
        "top": "^(?!.*(striped|camouflage)).*t-shirt|sports|tank top|hoodie",
        "bottom": "leggings|sweatpants|^(?!.*denim).*shorts",
        "shoes": "sneakers|trainers|running",
        "hat": "cap|beanie",
    },
}
# How often a piece of each kind is drawn. Without this, a kind would be as common as it has pieces that suit anyone.
_POPULARITY = {"hoodie": 0.9, "cardigan": 2.5, "blouse": 1.6, "tunic": 1.4, "tank top": 1.3, "crop top": 1.5}
_POPULARITY |= {"skirt": 2.2, "jeans": 1.7, "sweatpants": 0.55, "trousers": 0.75, "bodysuit": 0.7}
_POPULARITY |= {"beanie": 2.5, "cap": 2.5, "boots": 1.3}


@dataclass(frozen=True)
class Person:
    look: Look
    phenotype: dict[str, float]  # anny's parameters
    outfit: dict[str, tuple[Asset, ...]]  # by part, innermost first
    paints: tuple[Asset, ...]  # the face's skin and eyebrows

    @property
    def worn(self) -> dict[str, tuple[Asset, ...]]:
        """The outfit, with the parts that are always bare."""
        return {"face": (), "hands": (), **self.outfit}

    @property
    def wears_one_piece(self) -> bool:
        return self.outfit["upper"] == self.outfit["lower"]


def inner_top(assets: Sequence[Asset]) -> Asset:
    """What jackets and coats are worn over."""
    tops = [asset for asset in assets if asset.slot == "top"]
    return max(tops, key=lambda top: (top.is_a("t-shirt"), "crop" not in top.description, top.made_for == "any"))


def draw_person(assets: Sequence[Asset], rng: random.Random) -> Person:
    sex, age = rng.choice(("female", "male")), choose(_AGE_SHARES, rng)
    build, stature = choose(_BUILD_SHARES, rng), choose(_STATURE_SHARES, rng)

    style = choose(_STYLE_SHARES, rng)

    def pick(slot: str, favour: Callable[[Asset], float] = lambda asset: 1.0) -> tuple[Asset, ...]:
        options = [asset for asset in assets if asset.slot == slot]
        weights = [_suitability(asset, sex) * _fashion(asset, style) * favour(asset) + 1e-12 for asset in options]
        return tuple(rng.choices(options, weights)) if options else ()

    outfit = _draw_clothes(assets, sex, style, pick, rng)
    legs = outfit["lower"][0].description
    shows_shins = not re.search(_HIDES_SHINS, legs)
    outfit["feet"] = pick(
        "shoes", lambda shoes: (2.0 if shows_shins else 0.0) if "knee-high" in shoes.description else 1
    )
    if sex == "female" or rng.random() > (0.2 if age == "elderly" else 0.08):
        outfit["hair"] = pick("hair", lambda hair: 3 if sex == "male" and hair.is_a("short", "shaved") else 1)
    if rng.random() < 0.2 and not any(hair.is_a(*_TOO_BIG_FOR_A_HAT) for hair in outfit.get("hair", ())):
        outfit["hat"] = pick("hat")
    if rng.random() < 0.12:
        outfit["glasses"] = pick("accessory")
    if sex == "male" and rng.random() < 0.25:
        outfit["beard"] = pick("facial_hair")
    outfit = {part: worn for part, worn in outfit.items() if worn}

    ancestry = rng.choice(("african", "asian", "caucasian"))
    (skin,) = pick(
        "skin", lambda skin: (1 if age in skin.description else 1e-4) * (1 if ancestry in skin.name else 1e-4)
    )
    ancestry = ancestry if f"_{ancestry}" in f"_{skin.name}" else ""
    items = {"hair": Item(BALD), "eyes": Item("eyes")}
    items |= {slot: item for worn in outfit.values() for asset in worn for slot, item in asset.items().items()}
    look = Look(sex, age, build, stature, ancestry, round(rng.uniform(*_SKIN_TONES[ancestry]), 3), items)
    return Person(look.recoloured(rng), _draw_phenotype(look, rng), outfit, (skin, *pick("eyebrows")))


@cache
def _suitability(asset: Asset, sex: str) -> float:
    if asset.made_for in (sex, "any"):
        return 1.0
    if asset.slot == "skin":
        return 1e-9
    if sex == "female":
        return (
            0.7
            if asset.is_a("suit jacket", "shirt", "trousers", "jacket", "overalls", "short")
            else 0.1 + 0.2 * asset.is_a("shaved")
        )
    if "knee-high" in asset.description:
        return 0.1  # for a man
    return 0.6 if asset.is_a("jacket", "coat", "cardigan", "boots", "ponytail") else 0.15 * asset.is_a("long", "bun")


@cache
def _fashion(asset: Asset, style: str) -> float:
    popularity = max((_POPULARITY.get(item.kind, 1.0) for item in asset.items().values()), default=1.0)
    return popularity if re.search(_STYLES.get(style, {}).get(asset.slot, ""), asset.description.lower()) else 1e-4


def _draw_clothes(
    assets: Sequence[Asset], sex: str, style: str, pick: Callable[..., tuple[Asset, ...]], rng: random.Random
) -> dict[str, tuple[Asset, ...]]:
    one_piece = {"everyday": 0.36 if sex == "female" else 0.09, "formal": 0.4 * (sex == "female"), "sports": 0.0}
    if rng.random() < one_piece[style]:
        full = pick("full")
        if full and _suitability(full[0], sex):
            return {"upper": full, "lower": full}
    outer = pick("outer") if style == "everyday" and rng.random() < 0.2 else ()
    upper = (inner_top(assets), *outer) if outer else pick("top")

    def goes_with(bottom: Asset) -> float:
        if upper[-1].is_a("coat") and bottom.is_skirted:
            return 0.0
        if upper[-1].is_a("coat", "tunic", "suit jacket", "jacket", "hoodie") and re.search(
            "flared|full|pleated|A-line|wide|disco|long skirt|checked skirt", bottom.description
        ):
            return 0.0  # it would stand out through the hem
        return 25.0 if upper[-1].is_a("suit jacket") and bottom.source == upper[-1].source else 1.0

    return {"upper": upper, "lower": pick("bottom", goes_with)}


def _draw_phenotype(look: Look, rng: random.Random) -> dict[str, float]:
    weight, muscle = _BUILDS[look.build]
    mixing = {name: rng.uniform(0, 0.2) + (name == look.ancestry) for name in ("african", "asian", "caucasian")}
    return {
        "gender": abs((look.sex == "female") - rng.uniform(0, 0.03)),
        "age": rng.uniform(*_AGES[look.age]),
        "weight": rng.uniform(*weight),
        "muscle": rng.uniform(*muscle) * (0.8 if look.sex == "female" else 1),
        "height": rng.uniform(*_HEIGHTS[look.stature]) - 0.02 * (look.sex == "male"),
        "proportions": rng.uniform(0, 0.45),
        "cupsize": rng.uniform(0.55, 0.8),
        "firmness": 0.7,
        **{name: share / sum(mixing.values()) for name, share in mixing.items()},
    }
