"""Named colours, and how often each thing comes in them."""

from dataclasses import dataclass

Rgb = tuple[float, float, float]


@dataclass(frozen=True)
class Colour:
    code: str  # sRGB, in hexadecimal
    synonyms: tuple[str, ...] = ()
    loosely: str = ""  # a broader name that people also use for it

    @property
    def rgb(self) -> Rgb:
        red, green, blue = (byte / 255 for byte in bytes.fromhex(self.code))
        return red, green, blue


CLOTH = {
    "black": Colour("232326", ("jet black",), "dark"),
    "white": Colour("f4f4f2", ("pure white", "snow white")),
    "grey": Colour("96979b", ("gray", "light grey", "light gray", "silver")),
    "dark grey": Colour("515358", ("dark gray", "charcoal"), "grey"),
    "red": Colour("cc2128", ("bright red", "scarlet", "crimson")),
    "burgundy": Colour("761a2e", ("dark red", "maroon", "wine red")),
    "pink": Colour("f08fb4", ("light pink", "rose pink", "rose")),
    "orange": Colour("f07d1e", ("bright orange", "tangerine")),
    "yellow": Colour("f3d332", ("bright yellow", "lemon yellow", "golden", "mustard")),
    "green": Colour("35a04a", ("bright green", "emerald", "emerald green")),
    "dark green": Colour("1f5234", ("forest green", "bottle green"), "green"),
    "olive": Colour("6d7238", ("olive green", "army green")),
    "teal": Colour("1e9a9e", ("turquoise", "cyan", "aqua")),
    "blue": Colour("3563b8", ("royal blue", "bright blue", "cobalt")),
    "light blue": Colour("97bfe6", ("pale blue", "sky blue", "baby blue"), "blue"),
    "navy": Colour("222f5c", ("navy blue", "dark blue"), "blue"),
    "purple": Colour("7a3ba8", ("violet", "plum", "lilac")),
    "brown": Colour("70482b", ("chocolate brown", "dark brown")),
    "beige": Colour("d6c19a", ("tan", "khaki", "cream", "sand")),
}
HAIR = {
    "black": Colour("1f1b1b", ("jet black", "raven"), "dark"),
    "brown": Colour("5c3d27", ("brunette", "chestnut", "dark brown"), "dark"),
    "blonde": Colour("dbb974", ("blond", "golden", "fair", "golden blonde")),
    "red": Colour("ab4a22", ("ginger", "auburn", "copper")),
    "grey": Colour("929090", ("gray", "silver", "greying")),
    "white": Colour("e8e6e2", ("snow white", "platinum")),
    "pink": Colour("e87fb0"),
    "blue": Colour("3563c4"),
    "purple": Colour("7a3ba8", ("violet",)),
    "green": Colour("35a05a"),
}
EYES = {
    "brown": Colour("4a2c18", ("dark", "hazel")),
    "blue": Colour("4d6f92", ("light blue",)),
    "green": Colour("55704a"),
    "grey": Colour("737d84", ("gray",)),
}
# From lightest to darkest. A skin's colour lies anywhere on the line through them.
SKIN = {
    "pale": Colour("f0cfbb", ("very fair", "porcelain"), "fair"),
    "light": Colour("e2b596", ("fair",)),
    "tanned": Colour("cf9d73", ("olive", "tan", "golden"), "medium"),
    "light brown": Colour("ab754f", ("medium brown", "bronze"), "brown"),
    "dark brown": Colour("7a4c33", ("dark",), "brown"),
    "very dark": Colour("4b2f23", ("deep brown", "dark", "ebony")),
}


def _favouring(favourites: dict[str, float], rest: float = 1.0) -> dict[str, float]:
    return dict.fromkeys(CLOTH, rest) | favourites


_TAILORED = {"black": 6.0, "navy": 4.0, "dark grey": 3.0, "grey": 3.0, "brown": 2.5, "beige": 2.5, "white": 2.0}
_FOOTWEAR = _favouring({"black": 14, "brown": 9, "white": 5, "grey": 3, "beige": 2}, 0.6)
CLOTH_SHARES = _favouring({"white": 3, "black": 2.5, "red": 2, "blue": 2, "green": 1.5, "yellow": 1.5, "grey": 1.5})
SHARES_BY_KIND = {
    "jeans": _favouring({"blue": 12, "navy": 6, "light blue": 5, "black": 5, "dark grey": 2, "white": 2}, 0.6),
    "trousers": _favouring(_TAILORED),
    "suit jacket": _favouring(_TAILORED, 0.7),
    "shoes": _FOOTWEAR,
    "boots": _FOOTWEAR,
    "sneakers": _favouring({"white": 9, "black": 5, "grey": 3}),
}
_DYED_HAIR = dict.fromkeys(("pink", "blue", "purple", "green"), 0.3)
HAIR_SHARES_BY_AGE = {
    "young": {"black": 8, "brown": 7, "blonde": 5, "red": 3, "grey": 0.2, "white": 0.3} | _DYED_HAIR,
    "middle-aged": {"black": 6, "brown": 6, "blonde": 3, "red": 2, "grey": 3, "white": 0.3},
    "elderly": {"black": 0.6, "brown": 0.6, "blonde": 0.4, "red": 0.3, "grey": 6, "white": 5},
}
EYE_SHARES = {"brown": 6.0, "blue": 2.0, "green": 1.0, "grey": 0.5}


def colours_of(dye: str) -> dict[str, Colour]:
    return {"hair": HAIR, "eyes": EYES, "skin": SKIN}.get(dye, CLOTH)
