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
        ("Before he sits down, he waves", ["he waves", "he sits down"]),
        ("she twirls and finishes with a bow", ["she twirls", "a bow"]),
        ("He talks. When he is done, he claps.", ["He talks", "he claps"]),
        ("he runs. After a few seconds he stops", ["he runs", "he stops"]),
        ("a man in a red cap, tall, runs, jumps and waves", ["a man in a red cap, tall, runs", "jumps", "waves"]),
        ("after a jog she stretches", ["a jog", "she stretches"]),
        ("Squat. Clap. Bow.", ["Squat", "Clap", "Bow"]),
        ("she walks in, sits down, then claps", ["she walks in", "sits down", "claps"]),
        ("First he jogs. Second, he bows, and last he sits", ["First he jogs", "he bows", "he sits"]),
        ("She jogs. In the final seconds, she bows", ["She jogs", "she bows"]),
        ("he claps and next thing you know he spins", ["he claps", "he spins"]),
        ("he stands up and waves", ["he stands up", "waves"]),
    ],
)
def test_words_of_order_and_lists_split_a_prompt(prompt, clauses):
    assert split_actions(prompt) == clauses


@pytest.mark.parametrize(
    "prompt",
    [
        "a man walks and waves",
        "a woman stands next to a wall",
        "a man stands before a crowd",
        "a man runs after a bus",
        "a man walks, waving his hand",
        "a man walks, bow tie, jump suit",
        "a woman dances, waves in her hair",
        "a man with a limp, walks",
        "a woman sits on a bench, talks and laughs",
        "a runner, last in the race, jogs",
        "a man nods now and then",
        "then a man from Athens walks",
    ],
)
def test_one_action_stays_whole(prompt):
    assert split_actions(prompt) == [prompt]


@pytest.mark.parametrize(
    ("sentence", "actions"),
    [
        ("She drives one foot forward, then returns it to the floor.", 1),
        ("She kicks, and then she bows.", 2),
        ("She then bows.", 2),
        ("A kick comes first, then a spin, then a bow.", 3),
    ],
)
def test_in_a_captioners_paragraph_the_steps_of_one_movement_stay_together(sentence, actions):
    scenery = "The camera stays where it is, and the light on the plain wall behind her is soft and even throughout."
    assert len(split_actions(f"A woman in a white tunic practises karate. {sentence} {scenery} {scenery}")) == actions
