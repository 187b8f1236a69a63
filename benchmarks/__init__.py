"""Timings and quality figures for the docs. Run `python -m benchmarks --help` in the checkout."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path += [str(ROOT / "tests"), str(ROOT / "tests" / "blender")]  # for the tests' figures, readers and scenes
