"""What changes a result: the seed, the words for the look, and the words for the action. And whether it is new."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from pathlib import Path
from statistics import mean, median

from humandiff.generator import Generator
from humandiff_training.evaluation.adherence import Table
from humandiff_training.evaluation.distances import Traits, distance
from humandiff_training.evaluation.judge import Judge, Names
from humandiff_training.evaluation.pictures import strip, write_strips
from humandiff_training.evaluation.prompts import Prompt
from humandiff_training.progress import track

SEEDS = 10
_PERSON = ("sex", "age", "skin", "top", "top colour", "bottom", "bottom colour", "hair", "hair colour")


@dataclass(frozen=True, eq=False)
class _Sample:
    seen: Names
    traits: Traits

    @property
    def person(self) -> tuple[str | None, ...]:
        return tuple(self.seen.get(name) for name in _PERSON)


def diversity(generator: Generator, judge: Judge, prompts: Sequence[Prompt], sheet: Path) -> Table:
    """Distances between the seeds of each prompt: the mean over pairs, and the closest pair."""
    table, rows = {}, []
    for prompt in track(prompts, "Trying other seeds", len(prompts)):
        samples, pictures = [], []
        for seed in range(SEEDS):
            clip = generator.generate(prompt.text, seed=seed)
            samples.append(_Sample(judge.see(clip), judge.traits(clip)))
            pictures += strip(clip, 1)
        table[prompt.text] = {
            "different_people": len({sample.person for sample in samples}),
            "action_right": mean(sample.seen["action"] in prompt.families for sample in samples),
        }
        for name, each in _distances(combinations(samples, 2)).items():
            table[prompt.text] |= {name: mean(each), f"closest_{name}": min(each)}
        rows.append((pictures, f"{prompt.text} (seeds 0 to {SEEDS - 1})"))
    write_strips(rows, sheet, columns=1)
    return table


def swaps(generator: Generator, judge: Judge, looks: Sequence[str], actions: Sequence[str]) -> Table:
    """Over pairs of clips of one seed whose prompts differ in one half. The other half should stay as it is."""
    grid = {}
    for look, action in track(product(looks, actions), "Swapping words", len(looks) * len(actions)):
        clip = generator.generate(f"{look} {action}", seed=0)
        grid[look, action] = _Sample(judge.see(clip), judge.traits(clip))
    changes = {
        "other look words": [(grid[a, does], grid[b, does]) for a, b in combinations(looks, 2) for does in actions],
        "other action words": [(grid[who, a], grid[who, b]) for a, b in combinations(actions, 2) for who in looks],
    }
    return {
        change: {
            "pairs": len(pairs),
            "action_changes": mean(a.seen["action"] != b.seen["action"] for a, b in pairs),
            "person_changes": mean(a.person != b.person for a, b in pairs),
            **{name: mean(each) for name, each in _distances(pairs).items()},
        }
        for change, pairs in changes.items()
        if pairs
    }


def novelty(judge: Judge, generated: Sequence[Traits]) -> Table:
    """The distance to the nearest training item. A copy has 0, and held-out real items show what is new."""
    table: Table = defaultdict(dict)
    for source, items in (("generated", generated), ("held_out_real", judge.held_out_traits())):
        distances = defaultdict(list)
        for traits in items:
            for name, value in judge.nearest_in_training(traits).items():
                distances[name].append(value)
        for name, each in distances.items():
            table[name] |= {f"{source}_median": median(each), f"{source}_least": min(each)}
    return dict(table)


def _distances(pairs: Iterable[tuple[_Sample, _Sample]]) -> dict[str, list[float]]:
    distances = defaultdict(list)
    for one, other in pairs:
        for name, trait in one.traits.items():
            distances[name].append(distance(trait, other.traits[name]))
    return distances
