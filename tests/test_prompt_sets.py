"""The shipped evaluation prompts, and reading a prompt file."""

from collections import Counter

import pytest

from humandiff import HumanDiffError
from humandiff_training.evaluation.prompts import WORN, read_prompts
from humandiff_training.looks import colours
from humandiff_training.looks.vocabulary import BALD, KINDS
from humandiff_training.motions.actions import action_table
from humandiff_training.motions.takes import PHONE

TEST, TUNING = read_prompts("test"), read_prompts("tuning")


def written(folder, text, encoding="utf-8"):
    (folder / "mine.toml").write_bytes(text.encode(encoding))
    return str(folder / "mine.toml")


def test_the_test_set_is_wide_and_apart_from_the_tuning_set(generator):
    families = Counter(family for prompt in TEST.singles for family in prompt.families)
    assert len(families) >= 25 and min(families.values()) >= 10
    assert len(TEST.sequences) == 40 and {len(prompt.actions) for prompt in TEST.sequences} == {2, 3}
    assert sum(prompt.is_held_out for prompt in TEST.singles) >= 100
    assert sum(len(ids) > 77 for ids in generator.encoder.tokenize([prompt.text for prompt in TEST.singles])) >= 20
    for name in ("sex", "age", "skin"):
        groups = Counter(prompt.expected.get(name) for prompt in TEST.singles)
        assert groups[None] >= 50 and min(groups.values()) >= 5
    test, tuning = ({p.text.lower() for p in (*each.singles, *each.sequences, *each.seeded)} for each in (TEST, TUNING))
    assert not test & tuning


def test_every_label_is_a_class_that_a_judge_can_give():
    classes = {slot: set(kinds) for slot, kinds in KINDS.items()}
    classes["top"] |= classes["outer"]
    classes["bottom"] |= {"dress", "bodysuit"}
    classes["hair"] |= {BALD}
    classes |= {f"{role} colour": set(colours.colours_of(role)) for role in WORN} | {"skin": set(colours.SKIN)}
    classes |= {"sex": {"female", "male"}, "age": {"young", "middle-aged", "elderly"}}
    for prompts in (TEST, TUNING):
        for prompt in (*prompts.singles, *prompts.sequences, *prompts.seeded):
            assert set(prompt.actions) <= {*action_table(), PHONE}, prompt.text
            for name in set(prompt.expected) & set(classes):
                assert set(prompt.expected[name]) <= classes[name], prompt.text


def test_a_file_saved_on_windows_gives_its_labels(tmp_path):
    text = 'version = 1\r\n[actions.boxing]\r\n"Zoë boxes" = "outfit = dress(blue*/teal), hair=(grey),"\r\n'
    (prompt,) = read_prompts(written(tmp_path, text, "utf-8-sig")).singles
    blues = ("blue", "light blue", "navy", "teal")
    assert (prompt.text, prompt.actions, prompt.is_held_out) == ("Zoë boxes", ("boxing",), False)
    assert prompt.expected == {
        "action": ("punch",),
        **{"top": ("dress",), "bottom": ("dress",), "top colour": blues, "bottom colour": blues},
        "hair colour": ("grey",),
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[looks]\n"a man" = ""', "version = 1"),
        ("version = 1", "no prompts"),
        ('version = 1\n[look]\n"a man" = ""', r"\[look\] is not one of its tables"),
        ('version = 1\n[looks]\n"a man" = "mood=glad"', "no judge knows 'mood'"),
        ('version = 1\n[looks]\n"a man" = "male"', "the label 'male'"),
        ('version = 1\n[looks]\n"a man" = "top=(reddish*)"', r"reddish\* is not one of"),
        ('version = 1\n[looks]\n"a man" = 3', "not a prompt file"),
        ('version = 1\n[looks]\n"..." = ""', "no words"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(HumanDiffError, match=message):
        read_prompts(written(tmp_path, text))
