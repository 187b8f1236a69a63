"""Splitting a prompt into the actions of a sequence, at the words that put things in order."""

import re

from humandiff.action_lists import split_list

_DOER = r"(?=\w+ing\b|(?:s?he|they)\b)"
_MOMENT = r"a (?:few \w+|couple of \w+|moment|while|second|minute|bit|pause)"
_LAST_MOMENTS = r"(?:closing|final|last) (?:few )?(?:seconds|moments)"
_NEXT = re.compile(
    rf"(?:\band\s+)?\b(?:(?<!now and )then|after (?:that|which|this|{_MOMENT})|afterwards?|followed by|finally|lastly"
    rf"|(?:{_MOMENT} )?later(?: on)?|subsequently|eventually|whereupon|next(?=,|\s+(?:s?he|they)\b)|before\s+{_DOER}"
    rf"|(?:finish|end)(?:e?s|ing)? (?:with|by)|(?:moves?|goes|go) on to|proceeds? to"
    rf"|(?:at|in|towards?) the (?:end|{_LAST_MOMENTS})(?=,|\s+(?:s?he|they)\b)|next thing(?: you know)?)\b|->|→|=>",
    re.IGNORECASE,
)
_FIRST = re.compile(r"\bfirst(?:ly)?\b(?!-)", re.IGNORECASE)
_ORDINAL = re.compile(r"(?<=[,;.] )(?:and )?(?:second(?:ly)?|third(?:ly)?|last)\b(?!-)", re.IGNORECASE)
_AFTER = re.compile(rf"\b(?:after\s+{_DOER}|^after (?=an? )|^once (?=s?he|they))", re.IGNORECASE)
_MAIN_CLAUSE = re.compile(r",| (?=(?:s?he|they)\b)", re.IGNORECASE)
_BEFORE = re.compile(rf"^before\s+{_DOER}([^,]+),(.+)", re.IGNORECASE)
_ONCE_OVER = re.compile(r"^(?:once|when) (?!\w+ing\b)[^,]+,", re.IGNORECASE)
_EMPTY = re.compile(r"(?:\W|\b(?:and|but|first|s?he|they)\b)*", re.IGNORECASE)
_SENTENCES = re.compile(r"(?<=[.!?]) ")
_PARAGRAPH_SENTENCES, _PARAGRAPH_WORDS = 3, 50
_OPENING_WORDS = 2  # as in "the man then"


def split_actions(prompt: str) -> list[str]:
    """ "walks, then sits down" gives two clauses. "walks and waves" gives one, as it may mean both at once."""
    text = " ".join(prompt.split())
    if _FIRST.search(text):  # without it, "last" more likely describes the person
        text = _ORDINAL.sub("then", text)
    sentences = _SENTENCES.split(text)
    is_paragraph = len(sentences) >= _PARAGRAPH_SENTENCES and len(text.split()) >= _PARAGRAPH_WORDS
    parts = [""]
    for index, sentence in enumerate(sentences):
        sentence = _BEFORE.sub(r"\2 then \1", _ONCE_OVER.sub("then", sentence) if index else sentence)
        first, *rest = pieces = _NEXT.split(sentence)
        if is_paragraph and rest and _tells_one_movement(sentence, pieces):
            first, rest = sentence, []
        parts[-1:] = [f"{parts[-1]} {first}".strip(), *rest]
    clauses = [" ".join(clause.split()) for part in parts for clause in _in_order(part)]
    if not is_paragraph:
        clauses = [each for clause in clauses for each in split_list(clause)]
    clauses = [clause.strip(" ,;:.").removesuffix(" and") for clause in clauses if not _EMPTY.fullmatch(clause)]
    return clauses if len(clauses) > 1 else [prompt]


def _tells_one_movement(sentence: str, pieces: list[str]) -> bool:
    """A video captioner writes "she lifts her foot, then returns it to the floor" of a kick.

    A new action opens a sentence, has a subject of its own, or is one of a list of thens.
    """
    has_subject = any(re.match(r"[ ,]*(?:s?he|they)\b", piece, re.IGNORECASE) for piece in pieces[1:])
    return not (len(pieces[0].split()) <= _OPENING_WORDS or has_subject or sentence.lower().count(" then ") > 1)


def _in_order(text: str) -> list[str]:
    """Both "waves after sitting down" and "after sitting down, waves" sit down first."""
    if not (after := _AFTER.search(text)):
        return [text]
    earlier, *rest = _MAIN_CLAUSE.split(text[after.end() :], maxsplit=1)
    return [earlier, " ".join([text[: after.start()], *rest])]
