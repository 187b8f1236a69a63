"""Sections that time the `humandiff` command, from a new process's start to its end."""

import sys
from argparse import Namespace
from itertools import pairwise
from pathlib import Path

from benchmarks.report import Report, Timing, duration, timed_command
from benchmarks.subjects import CROWD_PROMPT, PROMPTS

_COMMAND = Path(sys.executable).with_name("humandiff")
_OPEN_CLIP = """
import open_clip, torch
from humandiff.text import download
model = open_clip.create_model("ViT-B-32-quickgelu", pretrained=str(download()[1]))
with torch.no_grad():
    model.encode_text(open_clip.tokenize("boxing"))
"""


def commands(options: Namespace) -> Report:
    report = Report("Command line", "A new process each time, with CLIP downloaded and the rasteriser compiled.")

    def generate(prompt: str, output: str, *more: object, repeats: int = 1, detail: str = "standard") -> Timing:
        usual = "--detail", detail, "--device", options.device
        return _humandiff("generate", prompt, "-o", output, *usual, *more, repeats=repeats)

    generate("a man", "first.png")  # fills the caches
    clip = report.add("`generate`, 4 s, to a clip", generate(PROMPTS[0], "clip.npz", repeats=3))
    report.baseline("only importing torch", timed_command([sys.executable, "-c", "import torch"]), clip)
    report.baseline("`open_clip` only encodes a prompt", timed_command([sys.executable, "-c", _OPEN_CLIP]), clip)
    report.add("`generate`, 4 s at high detail", generate(PROMPTS[0], "high.npz", detail="high"))
    report.add("`generate`, 1 s", generate(PROMPTS[1], "short.npz", "--seconds", 1))
    report.add("`generate`, 10 minutes", generate(CROWD_PROMPT, "long.npz", "--seconds", 600))
    report.add("`generate`, 50 people", generate(CROWD_PROMPT, "crowd.npz", "--count", 50))
    report.add("`generate`, to an orbiting 512 px video", generate(PROMPTS[6], "orbit.mp4"))

    picture = "render", "clip.npz", "-o", "picture.png", "--size"
    report.add("`render`, a 256 px picture", _humandiff(*picture, 256))
    report.add("The same on first use, compiling the rasteriser", _humandiff(*picture, 256, NUMBA_CACHE_DIR="empty"))
    report.add("`render`, a 4,096 px picture", _humandiff(*picture, 4096))
    report.add("`export`, 4 s to USD", _humandiff("export", "clip.npz", "-o", "clip.usdc"))
    report.add("`export`, 10 minutes to BVH", _humandiff("export", "long.npz", "-o", "long.bvh"))
    info = report.add("`info`, 4 s", _humandiff("info", "clip.npz", repeats=5))
    report.add("`info`, 10 minutes", _humandiff("info", "long.npz", repeats=3))
    usage = report.add("`--help`", _humandiff("--help", repeats=5))

    report.at_most("Cold `generate` to a clip", clip.seconds, 4, "s")
    report.at_most("Its peak memory", clip.gigabytes, 1.2, "GB")
    report.at_most("`--help`", usage.seconds, 0.5, "s")
    report.at_most("`info`", info.seconds, 0.5, "s")
    return report


def data(options: Namespace) -> Report:
    return _builds("Data sets", options, (10, 100))


def large_data(options: Namespace) -> Report:
    return _builds("Large data sets", options, (1000, 10_000))


def training(options: Namespace) -> Report:
    report = Report("Training", "On a data set of 150 figures.")
    _build(_sources(options), 150)
    run = _humandiff("train", "rigged-tiny", "--data", "data150", "-o", "model", "--device", options.device)
    report.add("`train rigged-tiny`", run)
    return report


def _builds(title: str, options: Namespace, counts: tuple[int, ...]) -> Report:
    """Start-up and tailoring hide a small build's growth, so the cost of each further figure is given too."""
    source = "the given wardrobe and motions" if options.sources else "`dataset example`'s wardrobe and motions"
    report = Report(title, f"From {source}, with anny's cache in place. Memory is the largest process's.")
    sources = _sources(options)
    builds = {count: _build(sources, count) for count in counts}
    report.add(f"`dataset build`, {counts[0]:,} figures", builds[counts[0]])
    for (few, small), (many, large) in pairwise(builds.items()):
        each = (large.seconds - small.seconds) / (many - few)
        growth = f"{duration(each)} for each further figure" if each > 0 else "start-up hides the growth"
        report.add(f"`dataset build`, {many:,} figures", large, growth)
        report.ten_times(f"{few:,} to {many:,} figures", small, large)
    preview = _humandiff("dataset", "preview", f"data{counts[-1]}", "-o", "sheet.png")
    report.add(f"`dataset preview`, 12 of {counts[-1]:,}", preview)
    return report


def _sources(options: Namespace) -> Path:
    if options.sources is None:
        _humandiff("dataset", "example", "-o", "example")
    return options.sources or Path("example")


def _build(sources: Path, count: int) -> Timing:
    folders = "--wardrobe", sources / "wardrobe", "--motions", sources / "motions"
    return _humandiff("dataset", "build", *folders, "--figures", count, "-o", f"data{count}")


def _humandiff(*arguments: object, repeats: int = 1, **variables: str) -> Timing:
    return timed_command([_COMMAND, *arguments], repeats, **variables)
