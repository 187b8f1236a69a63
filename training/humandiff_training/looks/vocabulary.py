"""The kinds of thing that a figure can wear, and what people call them."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    clue: str  # a pattern that finds it in a catalogue's description
    names: tuple[str, ...]
    loosely: tuple[str, ...] = ()  # names that it shares with other kinds
    plural: bool = False


# In each table the first kind whose clue matches wins, and the last takes the rest.
KINDS: dict[str, dict[str, Kind]] = {
    "top": {
        "suit jacket": Kind("suit jacket|business suit|blazer", ("suit jacket", "blazer", "suit jacket and tie")),
        "hoodie": Kind("hoodie", ("hoodie", "hoodie", "hoody", "hooded sweatshirt"), ("sweatshirt",)),
        "jacket": Kind("jacket", ("jacket",), ("coat",)),
        "dress": Kind("dress|gown|qipao", ("dress", "dress", "dress", "frock")),
        "bodysuit": Kind("bodysuit", ("bodysuit", "catsuit", "jumpsuit", "unitard")),
        "crop top": Kind("crop top", ("crop top", "cropped top"), ("top", "sports top", "t-shirt")),
        "t-shirt": Kind("t-shirt", ("t-shirt", "T-shirt", "t-shirt", "tee", "tshirt", "tee shirt"), ("shirt", "top")),
        "tunic": Kind("tunic", ("tunic",), ("top", "shirt")),
        "cardigan": Kind("cardigan", ("cardigan",), ("sweater",)),
        "sweater": Kind("sweater|jumper", ("sweater", "jumper", "pullover"), ("sweatshirt", "top", "turtleneck")),
        "blouse": Kind("blouse|puffed", ("blouse",), ("shirt", "top")),
        "shirt": Kind("shirt", ("shirt", "shirt", "button-up shirt", "collared shirt", "dress shirt")),
        "tank top": Kind("", ("tank top", "tank top", "sleeveless top", "vest top", "camisole"), ("top",)),
    },
    "bottom": {
        "overalls": Kind("overalls", ("overalls", "dungarees"), plural=True),
        "skirt": Kind("skirt", ("skirt",)),
        "shorts": Kind("shorts", ("shorts",), plural=True),
        "jeans": Kind("jeans", ("jeans", "jeans", "jeans", "denim jeans"), ("pants", "trousers"), True),
        "leggings": Kind("leggings", ("leggings", "yoga pants", "tights"), ("pants",), True),
        "sweatpants": Kind("sweatpants", ("sweatpants", "joggers", "track pants"), ("pants",), True),
        "trousers": Kind("", ("trousers", "pants", "trousers", "pants", "slacks", "chinos"), plural=True),
    },
    "outer": {
        "coat": Kind("coat", ("coat", "coat", "overcoat", "parka", "trench coat"), ("jacket",)),
        "jacket": Kind("", ("jacket",), ("coat",)),
    },
    "shoes": {
        "boots": Kind("boots", ("boots",), plural=True),
        "sneakers": Kind("sneakers|trainers|running", ("sneakers", "trainers", "running shoes"), ("shoes",), True),
        "shoes": Kind("", ("shoes", "shoes", "dress shoes", "loafers"), plural=True),
    },
    "hat": {
        "fedora": Kind("fedora", ("fedora", "fedora hat", "trilby"), ("hat",) * 3),
        "helmet": Kind("helmet", ("pith helmet", "safari hat", "helmet")),
        "beanie": Kind("beanie", ("beanie", "beanie", "woolly hat", "knit cap"), ("hat",)),
        "cap": Kind(r"\bcap\b", ("baseball cap", "cap", "cap", "baseball hat"), ("hat",)),
        "hat": Kind("", ("hat", "hat", "bucket hat", "sun hat")),
    },
    # {} stands for the adjectives.
    "hair": {
        "shaved": Kind("shaved|buzz cut", ("a {} buzz cut", "a shaved head of {} hair", "a {} crew cut")),
        "afro": Kind("afro", ("a {} afro", "{} afro hair", "a {} afro hairstyle"), ("short curly {} hair",)),
        "bob": Kind("bob", ("a {} bob", "a {} bob haircut", "{} hair in a bob", "a {} bob cut"), ("short {} hair",)),
        "braid": Kind("braid", ("a {} braid", "braided {} hair", "{} hair in a braid", "a {} plait")),
        "ponytail": Kind("ponytail", ("a {} ponytail", "{} hair in a ponytail", "{} hair tied in a ponytail")),
        "bun": Kind(r"\bbun\b", ("a {} bun", "{} hair in a bun", "{} hair tied up in a bun", "a {} updo")),
        "shoulder-length": Kind("shoulder-length", ("shoulder-length {} hair", "medium-length {} hair")),
        "long": Kind(r"\blong\b", ("long {} hair", "long {} hair", "long {} hair", "long flowing {} hair")),
        "short": Kind("", ("short {} hair", "short {} hair", "short {} hair", "a short {} haircut")),
    },
    "beard": {
        "moustache": Kind("moustache", ("a {} moustache", "a {} mustache")),
        "beard": Kind("", ("a {} beard", "a full {} beard")),
    },
    "glasses": {
        "sunglasses": Kind("sunglasses", ("sunglasses", "sunglasses", "shades", "dark glasses"), plural=True),
        "glasses": Kind("", ("glasses", "glasses", "eyeglasses", "spectacles"), plural=True),
    },
}
BALD = "bald"

# Words of a description that stay true when the thing is dyed another colour, and other ways to say them.
_DETAILS: dict[str, tuple[str, ...]] = {
    "long-sleeved": ("long sleeve",),
    "short-sleeved": ("short sleeve",),
    "sleeveless": (),
    "strapless": (),
    "spaghetti-strap": ("strappy",),
    "halter-neck": ("halter",),
    "v-neck": (),
    "high-neck": ("turtleneck",),
    "striped": ("stripy",),
    "floral": ("flowery",),
    "plaid": ("tartan", "checked"),
    "checked": ("chequered", "checkered", "plaid"),
    "two-tone": ("two-toned", "colour-block"),
    "patterned": (),
    "ankle": ("short",),
    "knee-high": ("tall",),
    "knee-length": ("midi",),
    "midi": (),
    "mini": ("short",),
    "long": ("maxi", "floor-length", "long"),
    "short": ("mini", "short"),
    "flared": (),
    "pleated": (),
    "pencil": (),
    "a-line": (),
    "cocktail": ("party", "evening"),
    "summer": ("beach",),
    "qipao": ("Chinese", "cheongsam"),
    "skinny": ("tight",),
    "tight": ("skinny",),
    "fitted": (),
    "loose": ("baggy",),
    "wide-leg": ("wide",),
    "cropped": (),
    "disco": ("flared",),
    "cycling": ("bike",),
    "sports": ("athletic",),
    "denim": ("jean",),
    "leather": (),
    "winter": ("warm",),
    "field": ("military", "utility"),
    "rescue": ("paramedic", "hi-vis"),
    "round": (),
    "rectangular": ("square",),
    "curly": (),
    "wavy": (),
    "straight": (),
    "tousled": ("messy",),
    "messy": ("tousled",),
    "slicked-back": (),
}


def kind_of(slot: str, description: str) -> str:
    return next(name for name, kind in KINDS[slot].items() if re.search(kind.clue, description, re.IGNORECASE))


def details_of(description: str) -> tuple[str, ...]:
    """Only words before "with" or "over" describe the thing itself: a bob with a long fringe is not long."""
    words = re.split(" with | over ", description.lower())[0].replace(",", " ").split()
    return tuple(word for word in words if word in _DETAILS)


def wordings_of(detail: str) -> tuple[str, ...]:
    return (detail, detail, *_DETAILS.get(detail, ()))
