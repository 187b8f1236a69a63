import random
from collections import Counter
from dataclasses import replace

from humandiff.figure import DYES
from humandiff_training.looks.look import Item, Look
from humandiff_training.looks.sentences import PATTERNS, caption
from humandiff_training.motions.wording import Phrase

ITEMS = {
    "top": Item("cardigan", (), "blue"),
    "bottom": Item("skirt", ("pleated",), "black"),
    "shoes": Item("boots", (), "brown"),
    "hair": Item("ponytail", (), "blonde"),
    "eyes": Item("eyes", (), "green"),
}
LOOK = Look("female", "elderly", "slim", "tall", "", 0.5, ITEMS)
WAVE = Phrase("waves", "waving")


def captions(split, exact=False, action=WAVE):
    return [caption(LOOK, action, random.Random(seed), split, exact) for seed in range(400)]


def test_training_captions_vary_and_leave_things_out():
    texts = captions("train")
    assert len(set(texts)) > 330 and all("wav" in text for text in texts)
    for word in ("cardigan", "skirt", "boots", "ponytail", "tall"):
        assert 0.05 < sum(word in text for text in texts) / len(texts) < 0.8, word
    assert not any(mark in text for text in texts + captions("train", action=None) for mark in ("{", "[", "  ", " a e"))


def test_exact_captions_put_each_colour_on_its_garment():
    for text in captions("test", exact=True):
        words = text.replace("pleated ", "")
        assert "black skirt" in words and "ponytail" in words
        assert "blue cardigan" in words or "cobalt cardigan" in words


def test_no_sentence_pattern_is_in_two_splits():
    assert max(Counter(pattern for patterns in PATTERNS.values() for pattern in set(patterns)).values()) == 1


def test_a_combination_has_one_split_whoever_wears_it():
    looks = [LOOK.recoloured(random.Random(seed)) for seed in range(600)]
    shares = Counter(look.split for look in looks)
    assert shares["train"] > 450 and shares["test"] > 10 and shares["validation"] > 10
    assert all(replace(look, sex="male", age="young", skin_tone=1.0).split == look.split for look in looks)


def test_the_palette_follows_the_named_colours_and_the_skin_tone():
    rng = random.Random(0)
    palette = dict(zip(DYES, LOOK.palette(rng), strict=True))
    assert palette["top"][2] > 2 * palette["top"][0] and max(palette["bottom"]) < 0.2
    lightness = [sum(replace(LOOK, skin_tone=tone).palette(rng)[0]) for tone in (0, 0.3, 0.6, 1)]
    assert lightness == sorted(lightness, reverse=True) and lightness[0] > 3 * lightness[-1]
