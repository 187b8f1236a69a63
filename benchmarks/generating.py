"""Generating in Python, with the model loaded."""

from argparse import Namespace
from itertools import count, cycle
from typing import Any

import humandiff
from benchmarks.report import Report, Timing, timed
from benchmarks.subjects import CROWD_PROMPT, PROMPTS


def generating(options: Namespace) -> Report:
    report = Report("Generating", "In Python, once warm. Each repeat has another prompt and seed.")
    generator = humandiff.load(device=options.device)
    kept, prompts, seeds = generator.generate("dances", detail="standard"), cycle(PROMPTS), count()
    (bvh,) = humandiff.export(kept, "kept.bvh")
    generator.generate("walks", loop=True, motion=bvh, detail="standard")  # imports all that the options need

    def generate(repeats: int, prompt: str = "", **request: Any) -> Timing:
        request.setdefault("detail", "standard")
        return timed(lambda: generator.generate(prompt or next(prompts), next(seeds), **request), repeats)

    usual = report.add("4 s", generate(len(PROMPTS)))  # first, while the prompts' words are new
    report.add("1 s", generate(5, seconds=1))
    report.add("A loop of 4 s", generate(5, loop=True))
    report.add("4 s in place, at 60 frames a second", generate(3, in_place=True, fps=60))
    report.add("A sequence of three actions, 12 s", generate(3, "a man walks, then sits down, then waves"))
    report.add("4 s with a kept look", generate(3, look=kept))
    report.add("4 s with a kept motion", generate(3, motion=kept))
    report.add("4 s with a BVH file's motion", generate(3, motion=bvh))

    generate(1, detail="high")  # loads the refiner
    high = report.add("4 s at high detail", generate(len(PROMPTS), detail="high"))
    report.at_most("What high detail adds", high.seconds - usual.seconds, 0.5, "s")

    minute = report.add("1 minute", generate(3, CROWD_PROMPT, seconds=60))
    report.ten_times("1 to 10 minutes", minute, report.add("10 minutes", generate(1, CROWD_PROMPT, seconds=600)))
    five = report.add("5 people", generate(3, CROWD_PROMPT, count=5))
    singly = timed(lambda: [generate(1, CROWD_PROMPT) for _ in range(5)])
    report.baseline("5 people, one call each", singly, five)
    report.ten_times("5 to 50 people", five, report.add("50 people", generate(1, CROWD_PROMPT, count=50)))
    crowd = report.add("20 people", generate(3, CROWD_PROMPT, count=20))
    report.add("20 people at high detail", generate(1, CROWD_PROMPT, count=20, detail="high"))
    report.at_most("60 seconds of motion", minute.seconds, 5, "s")
    report.at_most("A crowd of 20", crowd.seconds, 3, "s")
    report.at_most("Warm 4-second generation", usual.seconds, 0.3, "s")
    return report
