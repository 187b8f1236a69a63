"""The clip that a benchmark works on."""

import argparse
import sys
from pathlib import Path

from humandiff import Clip


def clip_from_command_line(description: str | None) -> Clip:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("clip", nargs="?", help="a clip file; by default the tests' synthetic figure walks for 4 s")
    if path := parser.parse_args().clip:
        return Clip.load(path)
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from figures import walking_clip

    return walking_clip(120)
