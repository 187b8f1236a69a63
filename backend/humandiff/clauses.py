"""Splitting a prompt into the actions of a sequence, at the words that put things in order."""

import re

_DOER = r"(?=\w+ing\b|(?:s?he|they)\b)"
_NEXT = re.compile(
    rf"(?:\band\s+)?\b(?:(?<!now and )then|after (?:that|which|this)|afterwards?|followed by|finally|lastly"
    rf"|next(?=,|\s+(?:s?he|they)\b)|before\s+{_DOER})\b|->|→|=>",
    re.IGNORECASE,
)
_AFTER = re.compile(rf"\bafter\s+{_DOER}", re.IGNORECASE)
_EMPTY = re.compile(r"(?:\W|\b(?:and|but|first|s?he|they)\b)*", re.IGNORECASE)


def split_actions(prompt: str) -> list[str]:
    """ "walks, then sits down" gives two clauses. "walks and waves" gives one, as it may mean both at once."""
    clauses = [clause for part in _NEXT.split(" ".join(prompt.split())) for clause in _in_order(part)]
    clauses = [clause.strip(" ,;:.").removesuffix(" and") for clause in clauses if not _EMPTY.fullmatch(clause)]
    return clauses if len(clauses) > 1 else [prompt]


def _in_order(text: str) -> list[str]:
    """Both "waves after sitting down" and "after sitting down, waves" sit down first."""
    if not (after := _AFTER.search(text)):
        return [text]
    earlier, _, rest = text[after.end() :].partition(",")
    return [earlier, f"{text[: after.start()]} {rest}"]
