"""What is true of a training example, as classes. Telling them from the caption is how the reader learns quickly.

They are targets in training alone: the denoisers are given the reader's tokens, and never a class.
"""

import re
import zlib
from collections.abc import Hashable, Mapping, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from humandiff.figure import DYES
from humandiff_training.looks.look import Look
from humandiff_training.motions.takes import Take
from humandiff_training.wardrobe.parts import PARTS

Traits = Mapping[tuple[int, str], Hashable]  # by the token that should tell it, and a name
_LOOK_TOKENS = {name: token for token, name in enumerate(("body", *PARTS, *(f"{dye} dye" for dye in DYES)))}
_PART_OF_SLOT = {"top": "upper", "outer": "upper", "bottom": "lower", "shoes": "feet"}
_PART_OF_SLOT |= {slot: slot for slot in ("hair", "hat", "beard", "glasses")}
_SHARPNESS = 1.5  # the length of a class's direction
_UNKNOWN = -100  # cross_entropy passes over it


def look_traits(look: Look) -> Traits:
    if not look.items:  # a captured person
        return {}
    traits: dict[tuple[str, str], Hashable] = {
        ("body", name): getattr(look, name) for name in ("sex", "build", "stature")
    }
    traits |= {("face", "age"): look.age, ("face", "ancestry"): look.ancestry, ("skin dye", "colour"): look.skin}
    for slot, part in _PART_OF_SLOT.items():
        item = look.items.get(slot)
        traits[part, slot] = item and item.kind
        if item and slot in ("top", "bottom", "hair"):
            traits[part, f"{slot} details"] = item.details
    traits |= {(f"{dye} dye", "colour"): look.items[dye].colour for dye in DYES if dye in look.items}
    return {(_LOOK_TOKENS[token], name): value for (token, name), value in traits.items()}


def take_traits(take: Take) -> Traits:
    side = re.search("left|right", (take.gesture or take).description)
    return {
        (0, "family"): take.family,
        (1, "action"): take.action,
        (2, "gesture"): take.gesture and take.gesture.action,
        (3, "side"): take.steering or (side and side[0]),
        (3, "speed"): take.speed,
    }


class TraitLoss:
    """Each class is a fixed random direction in its token, so the network needs no weights that only training uses."""

    def __init__(self, items: Sequence[Traits], width: int, device: torch.device) -> None:
        self._tokens, self._directions, self._classes = list[int](), list[Tensor](), list[Tensor]()
        for key in sorted({key for traits in items for key in traits}):
            numbers = {value: n for n, value in enumerate(dict.fromkeys(each[key] for each in items if key in each))}
            classes = [numbers[each[key]] if key in each else _UNKNOWN for each in items]
            self._tokens.append(key[0])
            self._classes.append(torch.tensor(classes, device=device))
            self._directions.append(torch.stack([_direction(key, value, width) for value in numbers], 1).to(device))

    def __call__(self, reading: Tensor, items: Tensor) -> Tensor:  # [B, parts, width], [B]
        tokens, total = reading.unbind(1), reading.new_zeros(())
        for token, directions, classes in zip(self._tokens, self._directions, self._classes, strict=True):
            logits = tokens[token % len(tokens)] @ directions  # a short plan has fewer tokens than traits
            total = total + functional.cross_entropy(logits, classes[items], reduction="sum")
        return total / (len(items) * max(len(self._tokens), 1))


def _direction(key: tuple[int, str], value: Hashable, width: int) -> Tensor:
    """The same in every split and process."""
    generator = torch.Generator().manual_seed(zlib.crc32(repr((key[1], value)).encode()))
    return _SHARPNESS * functional.normalize(torch.randn(width, generator=generator), dim=0)
