"""Telling the user which words a model cannot honour."""

import subprocess
import sys

import pytest

from humandiff.lexicon import known_words, unknown_words
from humandiff_training.learnt_words import learnt_words

CAPTIONS = [
    "a young woman in a yellow dress waves and swings her arms",
    "a tall man in a two-tone baseball cap walks slowly in the park",
    "a girl in baby blue hops, dances like Michael Jackson and acts like a bear",
    "a dancer in brown sits on a chair, carries a guitar and punches",
    "a 25-year-old man does two squats",
]


@pytest.fixture(scope="module")
def known():
    return learnt_words(CAPTIONS)


@pytest.mark.parametrize(
    "prompt",
    [
        "",
        "A TALL Woman, in the park... (waves!)",
        "\ufeffshe isn’t walking;\r\nhe waved, hopped, danced, sat and then carried on punching",
        "a womna in a yelow dresss wlaks slowley",
        "the video displays a 30-year-old man, 4k",
        "a man in a baby blue two tone baseball cap dances like Michael Jackson",
        "a video with a man who acts like a bear",
    ],
)
def test_what_the_model_knows_earns_no_warning(known, prompt):
    assert unknown_words(prompt, known) == []


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("a Panda with wings, a panda", ["Panda", "wings"]),
        ("a man in a cape and a crown", ["cape", "crown"]),
        ("Spider-Man walks", ["Spider-Man"]),
        ("Michael Jackson dances", ["Michael", "Jackson"]),
        ("a bear and a baby", ["bear", "baby"]),
        ("a man sits on a chair with guitars", ["chair", "guitars"]),
        ("two women", ["two", "women"]),
        ("dancers hop", ["dancers"]),
        ("a man and a tall woman walk", ["a tall woman"]),
        ("a little girl, an 8-year-old", ["little girl", "8-year-old"]),
        ("une femme âgée", ["une", "femme", "âgée"]),
        ("一个女人，在跳舞。", ["一个女人，在跳舞"]),
        ("आदमी walks 🐼", ["आदमी", "🐼"]),
    ],
)
def test_the_rest_is_named_as_it_was_typed(known, prompt, expected):
    assert unknown_words(prompt, known) == expected


def test_a_word_that_training_hardly_saw_is_unknown():
    known = known_words(["walks"] * 20_000 + ["juggles"] + ["limps", "limping", "limps"])
    assert unknown_words("walks, juggles and limps", known) == ["juggles"]


def test_long_prompts_and_long_words_are_read_whole(known):
    assert unknown_words("a man and a tall dancer " * 10_000 + "panda " + "x" * 100_000, known) == [
        "panda",
        "x" * 100_000,
    ]


def test_the_lexicon_loads_without_torch():
    subprocess.run(
        [sys.executable, "-c", "import sys; sys.modules['torch'] = None; import humandiff.lexicon"], check=True
    )
