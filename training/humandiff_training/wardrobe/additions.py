"""What people ask for and wardrobes lack, made in code from the body's surface or from the wardrobe's garments."""

import re
from collections.abc import Callable, Sequence

from humandiff_training.wardrobe import garments, headwear
from humandiff_training.wardrobe.catalog import Asset
from humandiff_training.wardrobe.meshes import Mesh
from humandiff_training.wardrobe.sewing import plain

# What an addition is made from: a slot, and patterns for its description, best first.
_BASES = {
    "tee": ("top", ("plain.*t-shirt", "^(?!.*(crop|long-sleeved)).*t-shirt")),
    "fitted tee": ("top", ("fitted.*t-shirt", "^(?!.*(crop|long-sleeved)).*t-shirt")),
    "long tee": ("top", ("long-sleeved.*t-shirt", "sweater")),
    "sweater": ("top", ("sweater",)),
    "shirt": ("top", ("long-sleeved.*button-up shirt", r"long-sleeved.* shirt")),
    "skirt": ("bottom", ("a-line skirt", "knee-length.*skirt")),
    "shoes": ("shoes", ("leather shoes", "shoes")),
}
# Slot, whom it is made for, description, how it is made, and from what.
_ADDITIONS: tuple[tuple[str, str, str, Callable[..., Mesh], tuple[str, ...]], ...] = (
    ("top", "any", "hoodie", garments.hoodie, ("long tee",)),
    ("top", "any", "two-tone hoodie", garments.hoodie, ("long tee",)),
    ("top", "any", "short-sleeved striped T-shirt", plain, ("tee",)),
    ("top", "any", "long-sleeved two-tone T-shirt", plain, ("long tee",)),
    ("top", "any", "long-sleeved striped sweater", plain, ("sweater",)),
    ("top", "any", "long-sleeved checked shirt", plain, ("shirt",)),
    ("top", "any", "short-sleeved shirt", garments.short_sleeved, ("shirt",)),
    ("bottom", "female", "long skirt", garments.long_skirt, ("skirt",)),
    ("bottom", "female", "knee-length checked skirt", plain, ("skirt",)),
    ("full", "female", "knee-length long-sleeved dress", garments.dress, ("sweater", "skirt")),
    ("full", "female", "long long-sleeved dress", garments.long_dress, ("sweater", "skirt")),
    ("full", "female", "knee-length short-sleeved striped dress", garments.dress, ("fitted tee", "skirt")),
    ("full", "female", "short-sleeved checked mini dress", garments.mini_dress, ("fitted tee", "skirt")),
    ("shoes", "any", "ankle boots", garments.ankle_boots, ("shoes",)),
    ("shoes", "female", "knee-high boots", garments.knee_boots, ("shoes",)),
    ("hat", "any", "beanie", headwear.beanie, ()),
    ("hat", "any", "baseball cap", headwear.cap, ()),
    ("hair", "male", "shaved head", headwear.shaved_head, ()),
)


def additions(assets: Sequence[Asset]) -> list[Asset]:
    """Those that can be made from `assets`."""
    found = {name: _find(assets, slot, patterns) for name, (slot, patterns) in _BASES.items()}
    made = []
    for slot, made_for, description, sew, needs in _ADDITIONS:
        bases = tuple(base for need in needs if (base := found[need]))
        if len(bases) == len(needs):
            name = f"made {description}".replace(" ", "_")
            made.append(Asset(name, slot, made_for, description, assets[0].folder, False, name, sew, bases))
    return made


def _find(assets: Sequence[Asset], slot: str, patterns: Sequence[str]) -> Asset | None:
    in_slot = [asset for asset in assets if asset.slot == slot]
    return next((a for pattern in patterns for a in in_slot if re.search(pattern, a.description.lower())), None)
