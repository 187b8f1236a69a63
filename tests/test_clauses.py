import pytest

from humandiff.clauses import split_actions


@pytest.mark.parametrize(
    ("prompt", "clauses"),
    [
        ("a man walks forward, then sits down, then waves", ["a man walks forward", "sits down", "waves"]),
        ("A woman runs AND THEN jumps. After that, she bows.", ["A woman runs", "jumps", "she bows"]),
        ("he jogs; next, he squats and finally\nstretches", ["he jogs", "he squats", "stretches"]),
        ("walk -> run → stop", ["walk", "run", "stop"]),
        ("a man bows before walking away", ["a man bows", "walking away"]),
        ("a man waves after sitting down", ["sitting down", "a man waves"]),
        ("After jumping, a woman in red claps", ["jumping", "a woman in red claps"]),
        ("first she waves, and then, finally, she sits", ["first she waves", "she sits"]),
    ],
)
def test_words_of_order_split_a_prompt(prompt, clauses):
    assert split_actions(prompt) == clauses


@pytest.mark.parametrize(
    "prompt",
    [
        "a man walks and waves",
        "a woman stands next to a wall",
        "a man stands before a crowd",
        "a man runs after a bus",
        "a man nods now and then",
        "then a man from Athens walks",
    ],
)
def test_one_action_stays_whole(prompt):
    assert split_actions(prompt) == [prompt]
