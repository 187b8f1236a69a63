"""Splitting a list of actions that has no word of order, as in "walks, jumps and waves".

The verbs only tell where a clause begins. What each clause means is for the model to read.
"""

import re

_MOVEMENTS = """
amble applaud bend bow box cartwheel cheer clap climb crawl creep crouch dance dash drink duck flip grab greet hop jab
jog jump kick kneel laugh leap lift limp lunge march mop pace point punch run salute shrug shuffle skip sneak spin
sprint squat stagger stomp stop stretch stroll strut stumble sweep swim swing talk throw tiptoe turn twirl walk wander
wave
"""
# What is over before the next thing begins, even after a plain "and".
_CHANGES = r"(?:stands?|gets?|jumps?) (?:back )?up|gets? (?:out of|off|to \w+ feet)|rises?|(?:sits?|lies?) down|stops?"
_PHRASES = r"picks? up|sets? off|carr(?:y|ies) on|takes? a \w+|(?:begins?|starts?) (?:to|\w+ing)"
_VERB = rf"(?:{_CHANGES}|{_PHRASES}|(?:{'|'.join(_MOVEMENTS.split())})(?:e?s)?)"
_NOT_A_NOUN = r"(?![\w-]| (?:tie|suit|dress|shoes|shorts|top|hair|in (?:his|her|their) hair)\b)"
_ACTION = re.compile(rf"(?<![\w-])(?<!\ba )(?<!\bthe ){_VERB}{_NOT_A_NOUN}", re.IGNORECASE)
_CHANGE = re.compile(rf"\b(?:{_CHANGES})\b", re.IGNORECASE)
_BREAK = re.compile(r"([,;.] (?:and )?| and )", re.IGNORECASE)


def split_list(text: str) -> list[str]:
    """A bare "and" may mean both at once, so it splits only at the end of a list, or after a change of posture."""
    first, *rest = _BREAK.split(text)
    clauses = [first]
    for gap, piece in zip(rest[::2], rest[1::2], strict=True):
        is_listed = gap[0] != " " or len(clauses) > 1 or _CHANGE.search(clauses[-1])
        if is_listed and _ACTION.match(piece) and _ACTION.search(clauses[-1]):
            clauses.append(piece)
        else:
            clauses[-1] += gap + piece
    return clauses
