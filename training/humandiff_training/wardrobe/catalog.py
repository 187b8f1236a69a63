"""The wardrobe's catalog.csv."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from humandiff.errors import HumanDiffError
from humandiff_training.looks.look import Item
from humandiff_training.looks.vocabulary import KINDS, details_of, kind_of
from humandiff_training.tables import read_table
from humandiff_training.wardrobe.meshes import Mesh, read_mesh

_COLUMNS = ("name", "kind", "slot", "made_for", "description")
_LOOK_SLOTS = {"top": "top", "bottom": "bottom", "full": "top", "outer": "outer", "shoes": "shoes", "hat": "hat"}
_LOOK_SLOTS |= {"hair": "hair", "facial_hair": "beard", "accessory": "glasses"}
_SLOTS = (*_LOOK_SLOTS, "eyebrows", "eyes", "skin")
_BOTTOM_CLUES = "|".join([kind.clue for kind in KINDS["bottom"].values() if kind.clue] + ["trousers"])


@dataclass(frozen=True)
class Asset:
    name: str
    slot: str
    made_for: str  # "female", "male" or "any"
    description: str
    folder: Path
    many_colours: bool
    source: str  # pieces that were separated from one outfit share it
    sew: Callable[..., Mesh] | None = None  # makes it from the meshes of its bases, in place of reading its folder
    bases: tuple["Asset", ...] = ()

    def mesh(self) -> Mesh:
        return self.sew(*(base.mesh() for base in self.bases)) if self.sew else read_mesh(self.folder)

    def items(self) -> dict[str, Item]:
        """What wearing it adds to a look, by slot."""
        return dict(self._items)

    @cached_property
    def _items(self) -> dict[str, Item]:
        if self.slot not in _LOOK_SLOTS:
            return {}
        descriptions = {_LOOK_SLOTS[self.slot]: self.description}
        halves = re.split(r" and (?=.*\b(?:" + _BOTTOM_CLUES + r"))(?!.* and )| over ", self.description, maxsplit=1)
        if self.slot == "full" and len(halves) == 2:
            top, bottom = sorted(halves, key=lambda half: bool(re.search(_BOTTOM_CLUES, half)))
            descriptions = {"top": top, "bottom": bottom}
        return {slot: Item(kind_of(slot, text), details_of(text)) for slot, text in descriptions.items()}

    def is_a(self, *kinds: str) -> bool:
        return any(item.kind in kinds for item in self._items.values())

    @property
    def is_two_garments(self) -> bool:
        return len(self.items()) == 2

    @property
    def is_skirted(self) -> bool:
        return self.is_a("skirt", "dress")

    @property
    def is_cropped(self) -> bool:
        return self.slot == "full" or bool(re.search("crop top|tube|knotted", self.description))

    @property
    def has_accents(self) -> bool:
        return self.slot not in ("hair", "facial_hair") and (self.many_colours or " with " in self.description)


def read_catalog(folder: Path) -> list[Asset]:
    """Every asset to wear. An outfit that is also listed in pieces is worn as those."""
    path = folder / "catalog.csv"
    assets = []
    for line, row in read_table(path, _COLUMNS):
        slot, made_for = row["slot"].lower(), row["made_for"].lower()
        for column, value, allowed in (("slot", slot, _SLOTS), ("made_for", made_for, ("female", "male", "any"))):
            if value not in allowed:
                raise HumanDiffError(f"{path}, line {line}: {column} is {value!r}. Use one of {', '.join(allowed)}.")
        place = folder / row["kind"].lower() / row["name"]
        if not row["name"] or not place.is_dir():
            raise HumanDiffError(f"{path}, line {line}: there is no folder {place}. Correct its kind and name.")
        source = row.get("original_title") or row["name"]
        assets.append(
            Asset(row["name"], slot, made_for, row["description"], place, ";" in row.get("colours", ""), source)
        )
    separated = {asset.source for asset in assets if asset.slot in ("top", "bottom")}
    assets = [asset for asset in dict.fromkeys(assets) if asset.slot != "full" or asset.source not in separated]
    for slot in ("top", "bottom", "shoes", "hair", "eyes", "skin"):
        if not any(asset.slot == slot for asset in assets):
            raise HumanDiffError(f"{path} lists no asset whose slot is {slot}. Add at least one.")
    return assets
