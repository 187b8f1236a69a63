"""Noun phrases for a look, with attributes left out at random."""

import random
import re
from dataclasses import dataclass, field
from string import Template

from humandiff_training.looks.colours import Colour, colours_of, shades_of
from humandiff_training.looks.grammar import expand, pick, read_rules
from humandiff_training.looks.look import Item, Look
from humandiff_training.looks.roles import STRIKING_DETAILS, Role
from humandiff_training.looks.vocabulary import BALD, KINDS, MATERIALS, wordings_of

_BRIGHT = ("red", "pink", "orange", "yellow", "green", "teal", "purple")
_STRIKING_COLOURS = {"hair": ("pink", "blue", "purple", "green"), "beard": (), "eyes": ()}
_STRIKING_KINDS = ("bodysuit", "overalls", "crop top", "sunglasses", "glasses")
_IMPLIED_DETAILS = {"hair": ("long", "short"), "shorts": ("short",), "t-shirt": ("cropped", "short-sleeved")}
_LENGTHS = ("long-sleeved", "short-sleeved", "sleeveless", "mini", "knee-length", "long", "short", "ankle", "knee-high")
# These stand between the colour and the noun.
_STYLES = ("pencil", "cocktail", "summer", "sports", "cycling", "denim", "leather", "winter", "field", "ankle", "qipao")
_PROMINENCE = {"outer": 1.3, "top": 1.15, "bottom": 1.0, "shoes": 0.35, "hat": 1.2, "glasses": 1.2}
_SECOND_COLOURS = {"striped": "white", "two-tone": "white", "checked": "black", "plaid": "black"}
_SHADE_SHARE = 0.11  # of a colour's mentions, for each of its shades


@dataclass
class Phrases:
    subject: str = ""  # "a tall woman"
    noun: str = ""
    names_sex: bool = False
    names_role: bool = False  # the noun is an occupation
    worn: list[str] = field(default_factory=list)  # "a red dress"
    features: list[str] = field(default_factory=list)  # "long black hair"
    occasion: str = ""  # "at a funeral"
    shades: dict[str, Colour] = field(default_factory=dict)  # those that were named, by slot


def _is_bright(slot: str, item: Item) -> bool:
    return item.colour in _STRIKING_COLOURS.get(slot, _BRIGHT)


def _is_striking(slot: str, item: Item) -> bool:
    is_patterned = any(detail in STRIKING_DETAILS for detail in item.details)
    return slot == "hat" or item.kind in _STRIKING_KINDS or is_patterned or _is_bright(slot, item)


def is_ordinary(look: Look) -> bool:
    """Whether a caption may leave all of it unsaid."""
    return not any(_is_striking(slot, item) for slot, item in look.items.items())


class _Describer:
    def __init__(self, look: Look, rng: random.Random, detail: float, exact: bool, shaded: bool) -> None:
        self.look, self.rng, self.detail, self.exact, self.shaded = look, rng, detail, exact, shaded
        self.rules = read_rules("looks", "people.toml")
        self.adjectives: list[str] = []
        self.suffix = ""  # "in their twenties"
        self.phrases = Phrases()

    def say(self, rule: str) -> str:
        return self.of_sex(pick(self.rules[rule], self.rng, self.rules))

    def of_sex(self, text: str) -> str:
        return Template(text).substitute(self.rules[f"{self.look.sex}_forms"])

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def mentions(self, prominence: float = 1.0) -> bool:
        return (self.exact and prominence >= 1) or self.chance(self.detail * prominence)

    def mentions_head(self) -> bool:
        """A beard or a bare head. Naming these in the barest captions too would leave "a person" mostly women."""
        return self.detail > 0 and self.chance(0.6)

    def loosely(self, share: float) -> bool:
        return not self.exact and self.chance(share)

    def is_bright(self, slot: str) -> bool:
        return _is_bright(slot, self.look.items[slot])

    def stands_out(self, slot: str) -> bool:
        """Striking things are nearly always named, so that what a prompt leaves open comes out ordinary."""
        return _is_striking(slot, self.look.items[slot]) and self.chance(0.92)

    def colour_word(self, name: str, colour: Colour) -> str:
        if colour.loosely and self.loosely(0.08):
            return expand(colour.loosely, self.rng)
        return pick(colour.synonyms, self.rng) if colour.synonyms and self.chance(0.4) else name

    def colour(self, slot: str, *alike: str) -> str:
        """A word for the slot's colour. If it is a shade's, the slot and those `alike` take that shade."""
        dye = "hair" if slot == "beard" else slot
        name = self.look.items[slot].colour
        shades = shades_of(dye, name)
        if self.shaded and slot != "beard" and self.chance(_SHADE_SHARE * len(shades)):
            shade = self.rng.choice(shades)
            self.phrases.shades |= dict.fromkeys((slot, *alike), shade)
            return pick(shade.synonyms, self.rng)
        return self.colour_word(name, colours_of(dye)[name])

    def material(self, item: Item, kind: str) -> list[str]:
        fitting = [
            w for w, (kinds, dyes) in MATERIALS.items() if kind in kinds and item.colour in (dyes or item.colour)
        ]
        is_known = {"denim", "leather", "rescue"} & set(item.details)
        return [pick(fitting, self.rng)] if fitting and not is_known and self.loosely(0.07 * len(fitting)) else []

    def modifiers(self, slot: str, item: Item) -> tuple[str, str]:
        """The words before the noun, and those after it."""
        implied = _IMPLIED_DETAILS.get(slot, _IMPLIED_DETAILS.get(item.kind, ()))
        shares = dict.fromkeys(_LENGTHS, 0.45) | dict.fromkeys(STRIKING_DETAILS, 0.92)
        if item.kind == "t-shirt":
            shares["long-sleeved"] = 0.85
        details = [d for d in item.details if d not in implied and self.chance(shares.get(d, 0.25))]
        details.sort(key=lambda detail: detail in _STYLES)
        words = [pick(wordings_of(detail, item.kind), self.rng) for detail in details]
        after = [word for word in words if word.startswith("with ")]
        words = [word for word in words if word not in after]
        if item.colour and not self.loosely(0.02 if self.is_bright(slot) else 0.25):
            second = next((_SECOND_COLOURS[detail] for detail in details if detail in _SECOND_COLOURS), item.colour)
            if second != item.colour and self.loosely(0.35):
                words.insert(0, f"{self.colour(slot)} and {second}")
            else:
                last = max(len(words) - sum(detail in _STYLES for detail in details), 0)
                words.insert(self.rng.randint(0, last), self.colour(slot))
        if slot in ("top", "bottom", "outer") and not details and self.loosely(0.06):
            words.insert(0, self.say("of_clothes"))
        return " ".join(words + self.material(item, item.kind)), " and ".join(after).replace("and with", "and")

    def name(self, slot: str, item: Item) -> str:
        kind = KINDS[slot][item.kind]
        if kind.loosely and self.loosely(0.14):
            return pick(kind.loosely, self.rng)
        return pick(kind.others if kind.others and self.chance(0.36) else (kind.name,), self.rng)

    def garment(self, slot: str, item: Item) -> str:
        name, (before, after) = self.name(slot, item), self.modifiers(slot, item)
        for detail, kind, compound in self.rules["compounds"]:
            if item.kind == kind and detail in item.details and detail not in before and self.chance(0.35):
                name = compound
        article = ("a pair of" if self.chance(0.05) else "") if KINDS[slot][item.kind].plural else "a"
        if before in colours_of(slot) and not after and self.loosely(0.07):
            before, after = "", self.say("colour_after").replace("%", before)
        elif before in colours_of(slot) and self.loosely(0.03):
            before += self.rng.choice(("-coloured", "-colored"))
        return " ".join(f"{article} {before} {name} {after}".split())

    def describe_matching(self) -> bool:
        """Name a top and a bottom of one colour together, and say whether that was done."""
        items = self.look.items
        top, bottom = items["top"], items.get("bottom")
        if not bottom or bottom.colour != top.colour or "outer" in items:
            return False
        if top.kind == "suit jacket" and bottom.kind == "trousers" and self.chance(0.85):
            colour = "" if not self.is_bright("top") and self.loosely(0.3) else self.colour("top", "bottom")
            self.phrases.worn.append(" ".join(["a", colour, *self.material(top, "suit"), self.say("suit")]))
        elif self.loosely(0.3):
            self.phrases.worn.append(self.say("one_colour").replace("%", self.colour("top", "bottom")))
        elif self.loosely(0.45):
            joiner = self.rng.choice(("and", "and matching", "with matching"))
            colour = self.colour("top", "bottom")
            self.phrases.worn.append(f"a {colour} {self.name('top', top)} {joiner} {self.name('bottom', bottom)}")
        return bool(self.phrases.worn)

    def describe_clothes(self, left_out: tuple[str, ...] = ()) -> None:
        items, worn = self.look.items, self.phrases.worn
        if not left_out and self.mentions() and self.describe_matching():
            left_out = ("top", "bottom")
        prominence = _PROMINENCE | ({"top": 0.5} if "outer" in items else {})
        slots = [slot for slot in prominence if slot in items and slot not in left_out]
        slots = [slot for slot in slots if self.mentions(prominence[slot]) or self.stands_out(slot)]
        if "top" in slots and "outer" in items and "outer" not in slots:
            slots.insert(0, "outer")  # or asking for a top alone could hide it
        named = {slot: self.garment(slot, items[slot]) for slot in slots}
        if "outer" in named and "top" in named and self.chance(0.6):
            outer, top = named["outer"], named.pop("top")
            named["outer"] = self.rng.choice((f"{outer} over {top}", f"{outer} over {top}", f"{top} under {outer}"))
        if "glasses" in named and items["glasses"].kind == "glasses" and self.loosely(0.08):
            del named["glasses"]
            self.adjectives.append(self.say("glasses_styled"))
        elif "glasses" in named and self.chance(0.5):
            self.phrases.features.append(named.pop("glasses"))
        worn += named.values()
        if worn and self.loosely(0.05):
            worn.append(self.say("accessory"))
        if self.chance(0.3):
            self.rng.shuffle(worn)

    def describe_hair(self) -> None:
        hair, features = self.look.items["hair"], self.phrases.features
        is_bare = hair.kind in (BALD, "shaved")
        if not self.mentions() and not (self.mentions_head() if is_bare else self.stands_out("hair")):
            return
        if hair.kind == BALD:
            self.add(self.say("bald"))
        elif hair.kind == "shaved" and not self.is_bright("hair") and self.loosely(0.45):
            self.add(self.say("shaved"))
        elif self.loosely(0.12):
            self.add(self.say(f"{hair.colour}_hair" if f"{hair.colour}_hair" in self.rules else "haired"), "hair")
        elif f"{hair.kind}_styled" in self.rules and not self.is_bright("hair") and self.loosely(0.12):
            self.adjectives.append(self.say(f"{hair.kind}_styled"))
        else:
            before, after = self.modifiers("hair", hair)
            name = "% hair" if before and not is_bare and self.loosely(0.2) else self.name("hair", hair)
            features.append(f"{name.replace('%', before)} {after}".replace(",  ", " ").strip())

    def add(self, wording: str, slot: str = "") -> None:
        """A wording of people.toml: a feature after "with", a phrase that follows the noun, or an adjective."""
        if "%" in wording:
            wording = wording.replace("%", self.colour(slot))
        if wording.startswith("with "):
            self.phrases.features.append(wording.removeprefix("with "))
        elif wording.startswith(("in ", "of ", "aged ")):
            self.suffix = f"{self.suffix} {wording}".strip()
        else:
            self.adjectives.append(wording)

    def describe_skin(self) -> None:
        look = self.look
        tone = "light" if look.skin_tone < 0.3 else "dark" if look.skin_tone > 0.62 else "medium"
        descent = f"{look.ancestry}_{tone}"
        if descent in self.rules and self.mentions(0.16):
            self.adjectives.append(self.say(descent))
        elif self.mentions(0.3):
            self.add(self.say("skin").replace("%", self.colour_word(look.skin, colours_of("skin")[look.skin])))

    def describe_body(self) -> None:
        look = self.look
        if self.loosely(0.05):
            self.adjectives.append(self.say(f"of_{look.sex}" if self.chance(0.4) else "of_anyone"))
        prominence = {"elderly": 0.8, "heavy": 0.8, "muscular": 0.6, "average": 0.04}
        for rule, trait in (("stature", look.stature), ("build", look.build), ("age", look.age)):
            if self.chance(max(self.detail, 0.25) * prominence.get(trait, 0.35)):
                self.add(self.say(f"{rule}_{trait}".replace("-", "_")))
        self.describe_skin()
        if "beard" in look.items and (self.mentions(0.9) or self.mentions_head()):
            beard = look.items["beard"]
            if beard.kind == "beard" and self.chance(0.3):
                self.adjectives.append("bearded")
            else:
                colour = self.colour("beard") if self.chance(0.35) else ""
                self.phrases.features.append(self.name("beard", beard).replace("%", colour))
        if self.mentions(0.06):
            self.phrases.features.append(f"{self.colour('eyes')} eyes")
        for slot in ("hat", "glasses", "beard")[: 3 if look.sex == "male" else 2]:
            if slot not in look.items and self.loosely(0.012 * self.detail):
                self.add(self.say(f"no_{slot}"))

    def describe_role(self, role: Role, names_clothes: bool) -> None:
        wordings = [each for each in role.wordings if not (names_clothes and each[0] == "outfit")]
        if not wordings:
            return self.describe_clothes()
        place, template = self.rng.choice(wordings)
        wording = self.of_sex(expand(template, self.rng))
        if place == "outfit":
            says_colour = "%" in wording and (self.is_bright("top") or self.chance(0.6))
            self.phrases.worn.append(wording.replace("%", self.look.items["top"].colour if says_colour else "").strip())
        elif place == "where":
            self.phrases.occasion = wording
        else:
            self.phrases.noun, self.phrases.names_role = wording, True
            self.phrases.names_sex = bool(role.sex) or template.startswith("$")
            if not self.phrases.names_sex and self.chance(0.3):
                self.adjectives.append(self.look.sex)
                self.phrases.names_sex = True
        if role.wears and not names_clothes:
            self.describe_clothes(left_out=("outer", "top", "bottom", "hat"))
        else:
            self.describe_clothes()

    def describe_subject(self) -> None:
        look, phrases = self.look, self.phrases
        if not phrases.noun:
            phrases.names_sex = not self.loosely(0.16)
            rule = f"{look.sex}_{look.age}".replace("-", "_") if self.loosely(0.12) else look.sex
            anyone = "anyone_elderly" if look.age == "elderly" and self.chance(0.3) else "anyone"
            phrases.noun = self.say(rule if phrases.names_sex else anyone)
        if self.chance(0.3):
            self.adjectives.sort(key=lambda word: (word == look.sex, self.rng.random()))
        else:
            self.adjectives.sort(key=lambda word: word == look.sex)
        adjectives = (", " if self.chance(0.2) else " ").join(self.adjectives)
        if phrases.noun == "person" and not adjectives and self.chance(0.3):
            phrases.subject = f"{self.say('someone')} {self.suffix}".strip()
        else:
            phrases.subject = " ".join(f"a {adjectives} {phrases.noun} {self.suffix}".split())


def describe(
    look: Look,
    rng: random.Random,
    detail: float,
    exact: bool = False,
    shaded: bool = False,
    role: Role | None = None,
    names_clothes: bool = False,
) -> Phrases:
    """`detail` is the chance that an attribute is mentioned.

    With `exact`, the sex, garments, hair and their colours always are, in words that mean nothing else.
    With `shaded`, a colour may be called by one of its shades, which the result lists.
    A `role` is always named, in place of the clothes unless `names_clothes`.
    """
    describer = _Describer(look, rng, detail, exact, shaded)
    describer.describe_body()
    body_features, describer.phrases.features = describer.phrases.features, []
    describer.describe_hair()
    describer.phrases.features += body_features
    if role:
        describer.describe_role(role, names_clothes)
    else:
        describer.describe_clothes()
    describer.describe_subject()
    if rng.random() < 0.3:
        rng.shuffle(describer.phrases.features)
    return describer.phrases


def tidy(text: str) -> str:
    text = re.sub(r" (?=[,.;:)])|(?<=\() ", "", " ".join(text.split()))
    text = re.sub(r",+(?=[,.;:]|$)|\b(\w+) (?=\1\b)", "", text)
    return re.sub(r"\ba (?=[aeiou8]|18)(?!uni|util|europ)", "an ", text, flags=re.IGNORECASE)
