"""One prompt's result: what was asked, what was seen, and what is wrong with it."""

from dataclasses import dataclass, field

from humandiff_training.evaluation.judge import Names
from humandiff_training.evaluation.prompts import Expected

# Past these, one clip's measure is listed as a fault. The goals are on the means, and are stricter.
_LIMITS = {"strays": 0.005, "holes": 0.015, "skating": 0.1, "penetration": 0.1, "floating": 0.1, "hands_in_torso": 0.1}
_WEIGHTS = {"action": 3.0, "order": 3.0, "sex": 2.0}


@dataclass
class Result:
    prompt: str
    seed: int
    asked: Expected  # only what the judge can see
    seen: Names
    held_out: bool = False  # its combination of garments, colours and hairstyle
    unknown_words: list[str] = field(default_factory=list)
    measures: dict[str, float] = field(default_factory=dict)
    preview: str | None = None  # a video, relative to the report

    def is_right(self, name: str) -> bool:
        return self.seen.get(name) in self.asked[name]

    @property
    def faults(self) -> list[str]:
        wrong = [f"{name}: {self.seen.get(name, 'none')}, not {' or '.join(self.asked[name])}" for name in self._missed]
        return wrong + [f"{name.replace('_', ' ')}: {self.measures[name]:.1%}" for name in self._excesses]

    @property
    def badness(self) -> float:
        """A miss counts 1, or more for the action and the sex. A measure counts up to 1, at four times its limit."""
        misses = sum(_WEIGHTS.get(name, 1.0) for name in self._missed)
        return misses + sum(min(self.measures[name] / _LIMITS[name] / 4, 1.0) for name in self._excesses)

    @property
    def _missed(self) -> list[str]:
        return [name for name in self.asked if not self.is_right(name)]

    @property
    def _excesses(self) -> list[str]:
        return [name for name, limit in _LIMITS.items() if self.measures.get(name, 0.0) > limit]
