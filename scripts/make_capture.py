"""Film a dressed body with Blender, and write it as a multi-view capture. See docs/captures.md."""

import argparse
from pathlib import Path

from test_capture.actor import perform
from test_capture.filming import film
from test_capture.layouts import WRITERS

from humandiff import Clip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--wardrobe", type=Path, required=True)
    parser.add_argument("--wear", nargs="+", required=True, help="the skin first; NAME, NAME:COLOUR or NAME:diamonds")
    parser.add_argument("--motion", type=Path, required=True, help="a rigged clip")
    parser.add_argument("--fps", type=float, default=5)
    parser.add_argument("--sex", choices=("female", "male"), default="female")
    parser.add_argument("--layout", choices=WRITERS, default="mvhumannet")
    parser.add_argument("--cameras", type=int, default=16)
    parser.add_argument("--frames", type=int, default=16)
    parser.add_argument("--size", type=int, default=512)
    a = parser.parse_args()
    clip = Clip.load(a.motion)
    frames = [round(frame * clip.fps / a.fps) for frame in range(a.frames)]
    if frames[-1] >= len(clip):
        parser.error(f"{a.motion} is too short for {a.frames} frames")
    WRITERS[a.layout](film(perform(a.wardrobe, a.wear, a.sex, clip, frames), a.cameras, a.size), a.output)


if __name__ == "__main__":
    main()
