"""The sections. Each runs in a process and a folder of its own, so that no other's memory counts against it."""

import contextlib
import multiprocessing
import sys
import tempfile
import time
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor
from pkgutil import resolve_name

from benchmarks.report import Report

SECTIONS = {
    "commands": "cold:commands",
    "generating": "generating:generating",
    "rendering": "rendering:rendering",
    "files": "files:files",
    "blender": "blender:blender",
    "data": "cold:data",
    "long-video": "rendering:long_video",
    "large-data": "cold:large_data",
    "training": "cold:training",
}
DEFAULT = ("commands", "generating", "rendering", "files", "blender", "data")
# Modules with arguments and output of their own.
STUDIES = ("blender-quality", "detail", "fidelity", "fit", "motion", "own-motion", "soak", "transport", "unet4d")


def run_apart(name: str, options: Namespace) -> Report:
    start = time.perf_counter()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        report = process.submit(_run, name, options).result()
    print(f"{name} took {time.perf_counter() - start:.0f} s\n", file=sys.stderr)
    return report


def _run(name: str, options: Namespace) -> Report:
    section = resolve_name(f"benchmarks.{SECTIONS[name]}")
    options.sources = options.sources and options.sources.resolve()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return section(options)
