"""Named colours, their shades, and how often each thing comes in them. Words are templates of grammar.py."""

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


_LIGHT = "{light|light-colored|light-coloured|pale}"
_DARK = "{dark|dark|dark-colored|dark-coloured}"
CLOTH = {
    "black": Colour("232326", ("{jet |pitch |coal |||}black",), _DARK),
    "white": Colour("f4f4f2", ("{pure|bright|crisp|snow} white", "white"), _LIGHT),
    "grey": Colour("96979b", ("gray", "gray", "gray", "{heather|ash|medium} {grey|gray}")),
    "dark grey": Colour("515358", ("dark gray", "charcoal", "charcoal {grey|gray}", "graphite"), _DARK),
    "red": Colour("cc2128", ("{bright|vivid|vibrant} red", "scarlet", "{cherry|ruby|fire-engine|tomato} red")),
    "burgundy": Colour("761a2e", ("{dark|deep} red", "maroon", "maroon", "{wine red|wine-coloured|oxblood|claret}")),
    "pink": Colour("f08fb4", ("{rose|bubblegum} pink", "rose", "pink")),
    "orange": Colour("f07d1e", ("{bright|vivid|neon} orange", "tangerine")),
    "yellow": Colour("f3d332", ("{bright|vibrant|neon} yellow", "{lemon|canary} yellow")),
    "green": Colour("35a04a", ("{bright|vivid|grass} green", "green")),
    "dark green": Colour("1f5234", ("forest green", "{bottle|deep|hunter|pine|racing} green")),
    "olive": Colour("6d7238", ("olive green", "olive green", "{army|moss|khaki} green")),
    "teal": Colour("1e9a9e", ("{teal blue|blue-green|teal}",)),
    "blue": Colour("3563b8", ("royal blue", "{bright|vibrant} blue", "{cobalt|sapphire|azure|medium} blue", "cobalt")),
    "light blue": Colour("97bfe6", ("pale blue", "sky blue", "{baby|powder|pastel|ice} blue"), _LIGHT),
    "navy": Colour("222f5c", ("navy blue", "dark blue", "navy blue", "dark blue", "{midnight|deep} blue"), _DARK),
    "purple": Colour("7a3ba8", ("violet", "{bright |royal |}purple")),
    "brown": Colour("70482b", ("{chocolate|chocolate brown|coffee brown|brown}",)),
    "beige": Colour("d6c19a", ("{sand|sandy|sand-coloured}", "{light beige|oatmeal|ecru|fawn}"), _LIGHT),
}
HAIR = {
    "black": Colour("1f1b1b", ("jet black", "raven", "black"), "dark"),
    "brown": Colour("5c3d27", ("brunette", "chestnut{| brown}"), "dark"),
    "blonde": Colour("dbb974", ("blond", "blond", "blond", "golden{| blonde}", "fair", "yellow")),
    "red": Colour("ab4a22", ("ginger", "ginger", "copper")),
    "grey": Colour("929090", ("gray", "gray", "gray", "{greying|graying}")),
    "white": Colour("e8e6e2", ("{snow |}white",)),
    "pink": Colour("e87fb0", ("{dyed|bright} pink",)),
    "blue": Colour("3563c4", ("{dyed|bright} blue",)),
    "purple": Colour("7a3ba8", ("violet", "dyed purple")),
    "green": Colour("35a05a", ("{dyed|bright} green",)),
}
EYES = {
    "brown": Colour("4a2c18", ("dark", "hazel")),
    "blue": Colour("4d6f92", ("light blue",)),
    "green": Colour("55704a"),
    "grey": Colour("737d84", ("gray",)),
}
# From lightest to darkest. A skin's colour lies anywhere on the line through them.
SKIN = {
    "pale": Colour("f0cfbb", ("very {fair|pale|light}", "fair", "porcelain", "white"), "light"),
    "light": Colour("e2b596", ("fair",)),
    "tanned": Colour("cf9d73", ("olive", "tan", "medium", "{golden|sun-kissed|suntanned}")),
    "light brown": Colour("ab754f", ("medium brown", "brown", "{bronze|caramel}"), "brown"),
    "dark brown": Colour("7a4c33", ("dark", "dark", "dark", "brown"), "dark"),
    "very dark": Colour("4b2f23", ("dark", "dark", "{deep brown|black|ebony}"), "dark"),
}


def _shades(*entries: str) -> tuple[Colour, ...]:
    return tuple(Colour(entry[:6], (entry[7:],)) for entry in entries)


# Colours near a named one. A thing is dyed in a shade only when its caption says so.
_CLOTH_SHADES = {
    "white": _shades("efe9d8 {ivory|off-white}", "f1e6c8 cream"),
    "grey": _shades("b4b5b9 {light|light|pale} {grey|gray}", "b0b3b9 silver", "7c8592 slate {grey|gray}"),
    "red": _shades("b5162f crimson", "b03a2c brick red"),
    "pink": _shades(
        "f5b4cb {light|pale|pastel|baby|blush} pink",
        "f25aa6 {hot|bright|neon} pink",
        "e246a6 {magenta|fuchsia}",
        "f5918a {salmon|coral}",
    ),
    "orange": _shades("cc6420 {burnt orange|dark orange|rust}", "f9a868 {peach|light orange}"),
    "yellow": _shades("f6e670 {pale|light|pastel} yellow", "d6ab2a mustard{| yellow}", "dfb53a {gold|golden}"),
    "green": _shades(
        "78cc70 {light|pale} green",
        "74c92e {lime|lime green|neon green}",
        "17995a emerald{| green}",
        "86dba6 mint{| green}",
    ),
    "olive": _shades("84966a sage{| green}"),
    "teal": _shades("2fc4c0 turquoise", "30c8dc {cyan|aqua}", "17767c dark teal"),
    "blue": _shades("1f62e6 electric blue", "4a72a8 {steel|denim} blue"),
    "navy": _shades("302c7c indigo"),
    "purple": _shades("ab82d8 {lilac|lavender|light purple}", "5a2580 {dark purple|deep purple|plum}"),
    "brown": _shades("553520 dark brown", "966a42 light brown"),
    "beige": _shades("c9a676 tan", "bfae80 khaki", "c49f6c camel", "b09f8a taupe"),
}
_HAIR_SHADES = {
    "brown": _shades("48301f dark brown", "48301f dark brown", "7f5c3a light brown"),
    "blonde": _shades(
        "e6d5a4 {platinum|platinum blonde|bleached|light blonde}",
        "bb9a62 {dark blonde|dirty blonde|sandy}",
        "d9a06a strawberry blonde",
    ),
    "red": _shades("8f3c20 auburn", "8f3c20 {auburn|dark red|reddish-brown}", "c4361e {bright|fiery} red"),
    "grey": _shades("adadb0 silver", "777574 {salt-and-pepper|dark grey|dark gray}"),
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


def shades_of(dye: str, name: str) -> tuple[Colour, ...]:
    return {"hair": _HAIR_SHADES, "eyes": {}, "skin": {}}.get(dye, _CLOTH_SHADES).get(name, ())
