"""The words that training pairs with looks and takes."""

import random
import re
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import pytest

from example_takes import take_of
from humandiff.figure import DYES
from humandiff_training.captioning import draw_examples
from humandiff_training.dataset import Entry
from humandiff_training.looks.colours import CLOTH
from humandiff_training.looks.grammar import pick, read_rules
from humandiff_training.looks.look import Item, Look
from humandiff_training.looks.phrases import describe
from humandiff_training.looks.roles import roles
from humandiff_training.looks.sentences import caption
from humandiff_training.looks.typing_styles import with_typo
from humandiff_training.looks.vocabulary import KINDS, details_of, kind_of
from humandiff_training.motions.recipes import FAST, SLOW, Recipe
from humandiff_training.motions.takes import Takes
from humandiff_training.motions.wording import Phrase, action_phrase

ITEMS = {
    "top": Item("cardigan", (), "blue"),
    "bottom": Item("skirt", ("pleated",), "black"),
    "shoes": Item("boots", (), "brown"),
    "hair": Item("ponytail", (), "blonde"),
    "eyes": Item("eyes", (), "green"),
}
LOOK = Look("female", "elderly", "slim", "tall", "", 0.5, ITEMS)
WAVE = Phrase("waves", "waving", "wave")


def captions(split, exact=False, action=WAVE, look=LOOK):
    return [caption(look, action, random.Random(seed), split, exact) for seed in range(400)]


def wearing(**items):
    return replace(LOOK, items=ITEMS | items)


def phrases_of(take):
    rng = random.Random(0)
    return [action_phrase(take, rng).present for _ in range(200)]


def share(texts, pattern):
    return sum(bool(re.search(pattern, text)) for text in texts) / len(texts)


@pytest.fixture(scope="module")
def examples():
    """Entries for sportspeople and people in suits, of both sexes and all skin tones, who walk, run or wave."""
    rng = random.Random(0)
    sporty = wearing(top=Item("t-shirt"), bottom=Item("shorts"), shoes=Item("sneakers"))
    formal = wearing(top=Item("suit jacket"), bottom=Item("trousers"), shoes=Item("shoes"))
    looks = [
        replace(outfit, sex=sex, skin_tone=rng.random()).recoloured(rng)
        for outfit in (sporty, formal)
        for sex in ["female"] * 20 + ["male"] * 80
    ]
    walk = replace(take_of("walk"), split="train")
    run = replace(walk, action="run", description="A person jogs forward.")
    takes = Takes([walk, run, replace(take_of("wave"), split="train")])
    entries = [Entry("", 0, look.split, look, []) for look in looks]
    indices = [index for index, entry in enumerate(entries) if entry.split == "train"]
    dataset = SimpleNamespace(entries=entries, takes=takes, indices=lambda split: indices)
    return [(entry, takes[entry.take].action) for _, entry in draw_examples(dataset, "train", 5000, seed=0)]


def test_training_captions_vary_and_leave_things_out():
    texts = captions("train")
    assert len(set(texts)) > 380 and share(texts, "wav") > 0.95
    for word in ("cardigan", "skirt", "boots", "ponytail", "tall"):
        assert 0.05 < share(texts, word) < 0.8, word
    assert share(texts + captions("train", action=None), r"[][{}<>$%|]|  | a e") == 0


@pytest.mark.parametrize("rule", ["train", "paragraph", "validation", "test"])
def test_every_sentence_has_a_place_for_all_that_was_said(rule):
    rules, rng = read_rules("looks", "sentences.toml"), random.Random(0)
    for pattern in (pick(rules[rule], rng, rules) for _ in range(1000)):
        slots = Counter(re.findall(r"\$(\w+)", pattern))
        assert [slots[name] for name in ("subject", "occasion", "worn", "features")] == [1] * 4, pattern
        assert sum(slots[name] for name in ("does", "doing", "do", "they_do")) == 1, pattern


def test_held_out_sentence_patterns_stay_out_of_training(examples):
    marks = "^picture|having put on|my scene needs|keeps waving|we see|today it is|who waves has on|can be seen to have"
    marks += "|please give me|here comes|clad in|kitted out|right now|who waves( along with|$)|^while waving"
    assert share(captions("validation", exact=True) + captions("test", exact=True), marks) == 1
    assert share([entry.caption for entry, _ in examples], marks.replace("( along with|$)", " along with")) == 0


def test_exact_captions_put_each_colour_on_its_garment():
    texts = [text.replace("pleated ", "") for text in captions("test", exact=True)]
    assert share(texts, "black skirt") == share(texts, "(blue|cobalt) cardigan") == share(texts, "pony ?tail") == 1


@pytest.mark.parametrize(
    ("items", "pattern"),
    [
        ({"top": Item("cardigan", (), "pink")}, "pink|rose"),
        ({"top": Item("sweater", ("striped",), "navy")}, "strip"),
        ({"hat": Item("beanie", (), "grey")}, "beanie|hat|cap|toque"),
    ],
)
def test_what_is_striking_is_nearly_always_named(items, pattern):
    assert share(captions("train", look=wearing(**items)), pattern) > 0.82


def test_a_garment_has_a_shade_only_when_the_words_name_it():
    look, rng, greens = wearing(top=Item("cardigan", (), "yellow")), random.Random(0), {}
    for _ in range(300):
        phrases = describe(look, rng, 1.0, shaded=True)
        words = next(words for words in phrases.worn if "cardigan" in words)
        shade = re.search("mustard|pale|pastel|light |gold", words)
        assert bool(shade) == ("top" in phrases.shades), words
        greens.setdefault(shade and shade[0], []).append(look.palette(rng, phrases.shades)[DYES.index("top")][1])
    means = {shade: sum(values) / len(values) for shade, values in greens.items()}
    assert means["mustard"] < means[None] - 0.1 and means["pale"] > means[None] + 0.03


def test_an_occupation_implies_clothes_but_no_sex_or_skin_tone(examples):
    looks = [entry.look for entry, _ in examples if re.search(r"\b(jogger|runner|athlete)\b", entry.caption)]
    assert len(looks) > 100 and {look.items["bottom"].kind for look in looks} == {"shorts"}
    assert sum(look.sex == "female" for look in looks) / len(looks) == pytest.approx(0.5, abs=0.12)
    assert sum(look.skin_tone for look in looks) / len(looks) == pytest.approx(0.5, abs=0.1)


def test_a_runner_runs_unless_told_otherwise(examples):
    runners = [
        (entry.caption, action) for entry, action in examples if re.search(r"\b(jogger|runner)\b", entry.caption)
    ]
    everyone = [action for _, action in examples]
    assert share([action for _, action in runners], "run") > 1.3 * share(everyone, "run")
    assert share([text for text, action in runners if action == "wave"], "wav|greet|say|rais|hand|palm|arm|bid") > 0.8


def test_the_look_does_not_change_the_action(examples):
    def share_of_runs(top):
        named = [(e, action) for e, action in examples if action != "walk" and e.look.items["top"].kind == top]
        actions = [action for e, action in named if not re.search("jogger|runner|sprinter", e.caption)]
        return actions.count("run") / len(actions)

    assert share_of_runs("t-shirt") == pytest.approx(share_of_runs("suit jacket"), abs=0.06)


def test_roles_name_real_kinds_and_colours():
    for name, role in roles().items():
        for slot, wordings in role.wears.items():
            for words in set(wordings) - {"none"}:
                assert words in KINDS[slot] or (details_of(words) and words.endswith(kind_of(slot, words))), name
        assert all(set(colours) <= set(CLOTH) for colours in role.dyes.values()), name


def test_a_typing_error_changes_one_word_and_keeps_its_first_letter():
    words, rng = ["a", "woman", "in", "yellow", "dances"], random.Random(0)
    texts = [with_typo(" ".join(words), rng) for _ in range(100)]
    assert len(set(texts)) > 30
    for text in texts:
        changed = [(old, new) for old, new in zip(words, text.split(), strict=True) if old != new]
        assert len(changed) <= 1 and all(old[0] == new[0] for old, new in changed)


@pytest.mark.parametrize(
    ("action", "description"),
    [
        ("walk", "A person walks slowly and comes to a stop."),
        ("walk", "A person walks forward slowly."),
        ("walk_turn", "A person walks forward, turns around and walks back."),
        ("walk_turn", "A person walks forward and turns at the end."),
        ("walk_turn", "A person walks forward and turns sharply left."),
        ("run_stop", "A person jogs and stops suddenly."),
        ("run_turn", "A person runs and veers left."),
    ],
)
def test_only_a_plain_walk_or_run_is_called_one(action, description):
    take = replace(take_of("walk"), action=action, description=description)
    assert share(phrases_of(take), "^(walks|runs|jogs)( around| about| forward)?$") == 0


def test_pace_and_steering_are_named():
    walk, wave = replace(take_of("walk"), description="A person walks forward."), take_of("wave")
    fast = "fast|quick|brisk|hurr|speed|power|rapid|swift|purpose|rush|hast|late|clip|ustles|smartly"
    assert share(phrases_of(replace(walk, recipe=Recipe(0, "", 1, FAST))), fast) == 1
    assert share(phrases_of(replace(wave, recipe=Recipe(0, "", 1, SLOW))), "slow|lazily") == 1
    curve = replace(walk, recipe=Recipe(0, "", 1, radius=2))
    for take, side, other in (
        (curve, "left|anti|counter", "right| clockwise"),
        (curve.mirrored(), "right|clock", "left|anti"),
    ):
        assert share(phrases_of(take), side) > 0.6 and share(phrases_of(take), other) == 0


def test_a_gesture_is_named_with_what_the_legs_do():
    phone = replace(take_of("idle"), action="phone", description="A person talks on a phone in the right hand.")
    texts = phrases_of(replace(take_of("walk"), gesture=phone))
    assert share(texts, "walk|stroll|ambl") == 1
    assert (
        share(texts, r"phon|call|mobile|cell|handset|receiver|\bear\b|\bline\b|ring|dial") > 0.9
    )  # the rest are idioms
    texts = phrases_of(replace(take_of("idle"), action="sit", gesture=take_of("wave")))
    assert share(texts, "sit|seated") == 1 and share(texts, "stand") == 0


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


def test_a_plain_walk_is_named_by_its_measured_speed():
    walk = replace(take_of("walk"), description="A person walks forward.")
    paces = [
        replace(walk, captured=replace(walk.captured, root_positions=walk.captured.root_positions * gain))
        for gain in (0.4, 1, 2)
    ]
    assert [take.speed for take in paces] == ["slow", "", "fast"]
