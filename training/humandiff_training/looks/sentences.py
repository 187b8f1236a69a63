"""Whole captions, from the grammar in sentences.toml. Each split has sentence patterns of its own."""

import random
import re
from string import Template

from humandiff_training.looks.grammar import pick, read_rules
from humandiff_training.looks.look import Look
from humandiff_training.looks.phrases import Phrases, describe, tidy
from humandiff_training.looks.typing_styles import as_typed
from humandiff_training.motions.wording import Phrase

_RULES = read_rules("looks", "sentences.toml")
_DETAIL_LEVELS = (0.0, 0.0, 0.15, 0.15, 0.35, 0.35, 0.6, 0.6, 0.6, 0.85, 0.85, 0.85, 1.0)
_PARAGRAPH_SHARE = 0.13  # of captions that say much about the person
_ACTION_ALONE_SHARE = 0.5  # of captions that say nothing else
_NO_SUBJECT_SHARE = 0.2  # of captions whose subject is a bare noun
_PRONOUNS = {"female": ("she", "her", "her"), "male": ("he", "him", "his"), "": ("they", "them", "their")}
_BARE_SUBJECTS = ("woman", "man", "person", "someone")
_PLURAL_VERBS = {"is": "are", "has": "have"}
_JOINERS = (" and ",) * 14 + (", and ", ", and ", ", ", ", ", " with ", " with ")


def draw_detail(rng: random.Random) -> float:
    return rng.choice(_DETAIL_LEVELS)


def caption(look: Look, action: Phrase | None, rng: random.Random, split: str, exact: bool = False) -> str:
    """`exact` names every main attribute unambiguously, as a prompt whose result will be judged must."""
    return sentence(describe(look, rng, 0.3 if exact else draw_detail(rng), exact), look.sex, action, rng, split)


def sentence(phrases: Phrases, sex: str, action: Phrase | None, rng: random.Random, split: str) -> str:
    rule = _starting_rule(phrases, action, rng) if split == "train" else split
    they, them, their = _PRONOUNS[sex if phrases.names_sex or rng.random() < 0.3 else ""]
    words = {
        "subject": phrases.subject,
        "noun": phrases.noun,
        "occasion": phrases.occasion,
        "worn": _listed(phrases.worn, rng, (" paired with ",)),
        "features": _listed(phrases.features, rng),
        "they": f"the {phrases.noun}" if rng.random() < 0.15 else they,
        "them": them,
        **dict.fromkeys(("does", "doing", "do", "they_do", "aside"), ""),
    }
    if action:
        words |= {"does": action.present, "doing": action.continuous, "aside": action.aside}
        words["do"] = action.infinitive or action.present
        words["they_do"] = f"{words['they']} {words['do' if words['they'] == 'they' else 'does']}"

    def keep_if_filled(part: re.Match[str]) -> str:
        return part[1] if all(words[name] for name in re.findall(r"\$(\w+)", part[1])) else ""

    text = Template(re.sub(r"\[(.*?)]", keep_if_filled, pick(_RULES[rule], rng, _RULES))).substitute(words)
    text = re.sub(r"\bthey (is|has|wears|appears|seems|starts|begins|continues)\b", _with_plural_verb, text)
    text = re.sub(r"\btheir\b", their, text).replace("themselves", "themselves" if them == "them" else f"{them}self")
    if not action and phrases.worn:
        text = re.sub(rf"(?<={re.escape(words['worn'])}) and(?= {re.escape(phrases.occasion)}$|$)", "", text)
    return as_typed(tidy(text), rng) if split == "train" else tidy(text)


def _starting_rule(phrases: Phrases, action: Phrase | None, rng: random.Random) -> str:
    said = len(phrases.worn) + len(phrases.features)
    if said >= 3 - (rng.random() < 0.5) and rng.random() < _PARAGRAPH_SHARE:
        return "paragraph"
    is_bare = not phrases.occasion and phrases.subject.removeprefix("a ") in _BARE_SUBJECTS
    if is_bare and said and rng.random() < _NO_SUBJECT_SHARE:
        return "no_subject"
    if action and is_bare and not said and rng.random() < _ACTION_ALONE_SHARE:
        return "one_word" if " " not in action.present and rng.random() < 0.4 else "action_alone"
    return "train"


def _with_plural_verb(match: re.Match[str]) -> str:
    return f"they {_PLURAL_VERBS.get(match[1], match[1][:-1])}"


def _listed(phrases: list[str], rng: random.Random, other_joiners: tuple[str, ...] = ()) -> str:
    if len(phrases) < 2:
        return "".join(phrases)
    return ", ".join(phrases[:-1]) + rng.choice(_JOINERS + other_joiners) + phrases[-1]
