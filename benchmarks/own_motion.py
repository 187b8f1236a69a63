"""How faithfully BVH files of each family are retargeted, and how the time grows with their length.

python benchmarks/own_motion.py [MOTIONS]

MOTIONS is a motions folder, of which evenly spread files are used. Without it, the motion is the tests' walk.
"""

import sys
import tempfile
import time
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np

from humandiff.formats.bvh import write_bvh
from humandiff.retargeting import motion_from_bvh
from humandiff.skinning import Skinning

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from bvh_families import FAMILIES, Performance, lively_walk, performance_of, write_family
from bvh_scores import score
from figures import rest_joints, walking_clip

_FILES, _FRAMES = 12, 120
_CMU_UNIT = 0.05644  # metres


def measure_families(performances: list[Performance], path: Path) -> None:
    print("| Family | Limbs | worst | Twist | Trunk | Feet | Extra skating, worst |\n" + "|---" * 7 + "|")
    for name, family in FAMILIES.items():
        scores = []
        for performance in performances:
            write_family(path, performance, family)
            scores.append(astuple(score(performance, family, motion_from_bvh(path, rest_joints(), 30), rest_joints())))
        (limbs, twist, trunk, feet, _), (worst, *_, skating) = np.mean(scores, 0), np.max(scores, 0)
        print(f"| {name} | {limbs:.1f}° | {worst:.1f}° | {twist:.0f}° | {trunk:.1f}° | {feet:.1f}° | {skating:+.3f} |")


def measure_lengths(path: Path) -> None:
    """The same two seconds over and over, on 6 channels for each of 61 joints."""
    write_family(path, lively_walk(), FAMILIES["Mixamo"])
    header, rest = path.read_text().split("Frames:")
    _, frame_time, *rows = rest.splitlines(keepends=True)
    clip = walking_clip(count=50)
    for seconds in (6, 60, 600):
        repeats = seconds * 30 // len(rows)
        path.write_text(f"{header}Frames: {repeats * len(rows)}\n{frame_time}{''.join(rows) * repeats}")
        megabytes, start = path.stat().st_size / 1e6, time.process_time()
        motion = motion_from_bvh(path, rest_joints(), 30)
        read = time.process_time()
        write_bvh(replace(clip, deformation=Skinning(clip.skinning.rig, motion)), path)
        print(f"{seconds} s, {megabytes:.1f} MB: in {read - start:.2f}, out {time.process_time() - read:.2f} CPU s")


def main() -> None:
    performances = [lively_walk()]
    if sys.argv[1:]:
        files = sorted(Path(sys.argv[1]).glob("*.bvh"))
        whole = [performance_of(file, _CMU_UNIT) for file in files[:: -(-len(files) // _FILES)]]
        performances = [replace(each, turns=each.turns[:_FRAMES], positions=each.positions[:_FRAMES]) for each in whole]
    with tempfile.TemporaryDirectory() as folder:
        measure_families(performances, Path(folder) / "motion.bvh")
        measure_lengths(Path(folder) / "motion.bvh")


if __name__ == "__main__":
    main()
