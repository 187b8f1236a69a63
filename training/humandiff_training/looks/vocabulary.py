"""The kinds of thing that a figure can wear, and what people call them. Names are templates of grammar.py."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    clue: str  # a pattern that finds it in a catalogue's description
    name: str
    others: tuple[str, ...] = ()  # other names for this kind alone
    loosely: tuple[str, ...] = ()  # names that it shares with other kinds, or for things that it only resembles
    plural: bool = False


# In each table the first kind whose clue matches wins, and the last takes the rest.
KINDS: dict[str, dict[str, Kind]] = {
    "top": {
        "suit jacket": Kind(
            "suit jacket|business suit|blazer",
            "{suit jacket|blazer}",
            ("{blazer|suit jacket} {and|with a} {tie|necktie}", "{sports coat|sport coat|dinner jacket}", "blazer"),
        ),
        "hoodie": Kind("hoodie", "hoodie", ("hoody", "hooded {sweatshirt|top|sweater|jumper}"), ("sweatshirt",)),
        "jacket": Kind("jacket", "jacket", (), ("{bomber jacket|windbreaker|anorak}",)),
        "dress": Kind("dress|gown|qipao", "dress", ("dress", "dress", "frock")),
        "bodysuit": Kind("bodysuit", "bodysuit", ("catsuit", "jumpsuit", "{unitard|leotard|body suit}")),
        "crop top": Kind("crop top", "crop top", ("cropped top",), ("top", "{sports|athletic} top", "sports bra")),
        "t-shirt": Kind(
            "t-shirt", "t-shirt", ("tee", "tshirt", "t shirt", "tee shirt"), ("top", "{polo shirt|polo}", "jersey")
        ),
        "tunic": Kind("tunic", "tunic", (), ("top", "kurta")),
        "cardigan": Kind("cardigan", "cardigan"),
        "sweater": Kind(
            "sweater|jumper", "{sweater|sweater|jumper}", ("jumper", "pullover"), ("sweatshirt", "turtleneck", "fleece")
        ),
        "blouse": Kind("blouse|puffed", "blouse", (), ("top",)),
        "shirt": Kind("shirt", "shirt", ("{button-up|button-down}{ shirt| shirt|}", "{collared|dress|oxford} shirt")),
        "tank top": Kind(
            "", "tank top", ("sleeveless top", "vest top", "camisole", "{singlet|cami|tank}"), ("top", "vest")
        ),
    },
    "bottom": {
        "overalls": Kind("overalls", "overalls", ("dungarees",), plural=True),
        "skirt": Kind("skirt", "skirt"),
        "shorts": Kind("shorts", "shorts", (), ("{cargo|gym|running|board} shorts",), True),
        "jeans": Kind("jeans", "jeans", ("denim jeans", "jeans", "{denims|denim pants}"), ("ripped jeans",), True),
        "leggings": Kind("leggings", "leggings", ("yoga pants", "tights"), plural=True),
        "sweatpants": Kind(
            "sweatpants",
            "sweatpants",
            ("joggers", "{track|sweat} pants", "{tracksuit|jogging} bottoms", "{sweats|trackies}"),
            plural=True,
        ),
        "trousers": Kind(
            "",
            "{trousers|pants}",
            ("slacks", "chinos", "{dress pants|suit trousers}"),
            ("cargo {pants|trousers}",),
            True,
        ),
    },
    "outer": {
        "coat": Kind("coat", "coat", ("overcoat", "trench coat", "{parka|raincoat|peacoat}")),
        "jacket": Kind("", "jacket", (), ("{bomber|puffer|biker|rain} jacket", "{windbreaker|anorak}")),
    },
    "shoes": {
        "boots": Kind("boots", "boots", (), ("{hiking|work|combat} boots",), True),
        "sneakers": Kind(
            "sneakers|trainers|running",
            "{sneakers|sneakers|trainers}",
            ("trainers", "running shoes", "{tennis|athletic|sports} shoes"),
            ("shoes",),
            True,
        ),
        "shoes": Kind("", "shoes", ("dress shoes", "loafers", "{oxfords|brogues|flats}"), plural=True),
    },
    "hat": {
        "fedora": Kind("fedora", "fedora", ("fedora hat", "trilby"), ("hat", "hat", "brimmed hat")),
        "helmet": Kind("helmet", "{pith helmet|helmet}", ("safari hat",)),
        "beanie": Kind("beanie", "beanie", ("{woolly|wool|winter} hat", "{knit cap|beanie hat|toque}")),
        "cap": Kind(r"\bcap\b", "{baseball cap|cap}", ("{baseball hat|ball cap|snapback|trucker cap}",)),
        "hat": Kind("", "hat", ("bucket hat", "{sun|fishing} hat")),
    },
    # % stands for the adjectives.
    "hair": {
        "shaved": Kind(
            "shaved|buzz cut",
            "a % buzz cut",
            ("a % {crew cut|buzzcut}", "{shaved|closely shaved|buzzed|close-cropped} % hair"),
        ),
        "afro": Kind(
            "afro", "a % afro", ("% afro hair", "a % afro hairstyle", "% hair in an afro"), ("short curly % hair",)
        ),
        "bob": Kind(
            "bob",
            "a % bob",
            ("a % bob {haircut|cut}", "% hair {cut |worn |styled |}in a bob", "{chin-length|bobbed} % hair"),
        ),
        "braid": Kind(
            "braid",
            "{a % braid|% hair in a braid}",
            (
                "{braided|plaited} % hair",
                "% hair {worn in a braid|that is {braided|plaited}}",
                "{a % plait|% hair in a plait}",
                "% braids",
            ),
        ),
        "ponytail": Kind(
            "ponytail",
            "a % ponytail",
            ("% hair in a {ponytail|ponytail|pony tail}", "% hair {tied|pulled} {back |}in a ponytail"),
        ),
        "bun": Kind(
            r"\bbun\b", "{a % bun|% hair in a bun}", ("% hair {tied up|pulled back} in a bun", "a % {updo|top knot}")
        ),
        "shoulder-length": Kind(
            "shoulder-length",
            "shoulder-length % hair",
            ("{medium|mid}-length % hair", "% shoulder-length hair", "% hair {down |}to the shoulders"),
        ),
        "long": Kind(
            r"\blong\b",
            "long % hair",
            (
                "long, % hair",
                "long flowing % {hair|locks}",
                "% long hair",
                "% hair {down their back|worn long|to the waist}",
            ),
        ),
        "short": Kind(
            "",
            "short % hair",
            (
                "a short % {haircut|hairstyle}",
                "% short hair",
                "{cropped|short,} % hair",
                "% hair {cut|kept} short",
                "a % pixie cut",
            ),
        ),
    },
    "beard": {
        "moustache": Kind("moustache", "a % {moustache|mustache}"),
        "beard": Kind("", "a % beard", ("a {full|thick|short|trimmed} % beard",), ("% facial hair", "a % goatee")),
    },
    "glasses": {
        "sunglasses": Kind("sunglasses", "sunglasses", ("shades", "dark {glasses|sunglasses}"), plural=True),
        "glasses": Kind("", "glasses", ("eyeglasses", "spectacles", "{reading glasses|specs}"), plural=True),
    },
}
BALD = "bald"

# Words of a description that stay true when the thing is dyed another colour, and other ways to say them.
_DETAILS: dict[str, tuple[str, ...]] = {
    "long-sleeved": ("long sleeve", "long-sleeve", "with long sleeves"),
    "short-sleeved": ("short sleeve", "short-sleeve", "with short sleeves"),
    "sleeveless": ("sleeveless", "with no sleeves"),
    "strapless": (),
    "spaghetti-strap": ("strappy", "with thin straps"),
    "halter-neck": ("halter",),
    "v-neck": (),
    "high-neck": ("turtleneck", "{roll|polo}-neck"),
    "striped": ("striped", "{stripy|stripey|pinstriped}", "with stripes"),
    "floral": ("flowery", "with a {floral|flower} {print|pattern}"),
    "plaid": ("tartan", "checked"),
    "checked": ("{chequered|checkered}", "plaid", "{tartan|gingham|check}", "plaid"),
    "two-tone": ("two-toned", "{colour|color}-block"),
    "camouflage": ("camo",),
    "patterned": ("printed",),
    "ankle": ("ankle", "short"),
    "knee-high": ("tall", "high"),
    "tall": ("high",),
    "knee-length": ("midi",),
    "midi": (),
    "mini": ("short",),
    "long": ("{maxi|floor-length|ankle-length|full-length}",),
    "short": ("mini",),
    "flared": ("flowing",),
    "pleated": (),
    "pencil": (),
    "a-line": (),
    "cocktail": ("party", "evening"),
    "summer": ("summery",),
    "qipao": ("Chinese", "cheongsam"),
    "skinny": ("tight", "slim-fit"),
    "tight": ("skinny", "slim-fit"),
    "fitted": ("{tight|form-fitting}",),
    "loose": ("{baggy|loose-fitting}",),
    "wide-leg": ("wide", "baggy"),
    "high-waisted": (),
    "belted": (),
    "faded": (),
    "cropped": (),
    "disco": ("flared",),
    "cycling": ("bike",),
    "sports": ("athletic",),
    "denim": ("denim", "jean"),
    "leather": (),
    "winter": ("warm", "heavy"),
    "field": ("military", "utility"),
    "rescue": ("paramedic", "{hi-vis|high-visibility|reflective}"),
    "round": (),
    "rectangular": ("square",),
    "curly": (),
    "wavy": (),
    "straight": (),
    "tousled": ("messy", "spiky"),
    "messy": ("tousled",),
    "slicked-back": (),
    "fringe": (),
}
_SPECIAL_WORDINGS: dict[tuple[str, str], tuple[str, ...]] = {
    ("long", "coat"): ("long",),
    ("long", "tunic"): ("long",),
    ("loose", "braid"): ("loose", "French"),
}

_TOPS = ("t-shirt", "shirt", "blouse", "tank top", "tunic", "dress")
_KNITS = ("sweater", "cardigan")
_TAILORED = ("coat", "jacket", "suit jacket", "suit", "trousers", "skirt")
_EARTHY = ("brown", "beige", "grey", "dark grey", "olive")
# Cloth that the figures cannot show, by the kinds and the colours (or any) that it is said of.
MATERIALS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "cotton": ((*_TOPS, "shorts", "hoodie"), ()),
    "linen": (("shirt", "trousers", "dress", "suit", "blouse"), ()),
    "{silk|silk|satin|chiffon|lace}": (("blouse", "dress", "skirt", "shirt"), ()),
    "velvet": (("dress", "suit jacket", "jacket", "suit"), ()),
    "{wool|wool|woollen|woolen}": ((*_KNITS, *_TAILORED), ()),
    "{knit|knitted|cashmere|woolly|cable-knit}": (_KNITS, ()),
    "tweed": (("coat", "jacket", "suit jacket", "suit"), _EARTHY),
    "corduroy": (("trousers", "jacket"), ()),
    "flannel": (("shirt",), ()),
    "leather": (("jacket", "coat", "boots", "skirt"), ("black", "brown", "burgundy", "red")),
    "suede": (("jacket", "boots", "shoes"), _EARTHY),
    "{nylon|spandex|lycra}": (("leggings", "bodysuit", "crop top"), ()),
}


def kind_of(slot: str, description: str) -> str:
    return next(name for name, kind in KINDS[slot].items() if re.search(kind.clue, description, re.IGNORECASE))


def details_of(description: str) -> tuple[str, ...]:
    """Only words before "with" or "over" describe the thing itself: a bob with a long fringe is not long."""
    words = re.split(" with | over ", description.lower())[0].replace(",", " ").split()
    return tuple(dict.fromkeys(word for word in [*words, *re.findall("fringe", description)] if word in _DETAILS))


def wordings_of(detail: str, kind: str) -> tuple[str, ...]:
    """Those that begin with "with" follow the noun."""
    if detail == "fringe":
        return ("with a fringe", "with bangs")
    return _SPECIAL_WORDINGS.get((detail, kind), (detail, detail, *_DETAILS.get(detail, ())))
