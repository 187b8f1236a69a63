"""How faithfully BVH files of each family are retargeted.

python -m benchmarks own-motion [MOTIONS]

MOTIONS is a motions folder, of which evenly spread files are used. Without it, the motion is the tests' walk.
"""

import sys
import tempfile
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np

from bvh_families import FAMILIES, Performance, lively_walk, performance_of, write_family
from bvh_scores import score
from figures import rest_joints
from humandiff.retargeting import motion_from_bvh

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


def main() -> None:
    performances = [lively_walk()]
    if sys.argv[1:]:
        files = sorted(Path(sys.argv[1]).glob("*.bvh"))
        whole = [performance_of(file, _CMU_UNIT) for file in files[:: -(-len(files) // _FILES)]]
        performances = [replace(each, turns=each.turns[:_FRAMES], positions=each.positions[:_FRAMES]) for each in whole]
    with tempfile.TemporaryDirectory() as folder:
        measure_families(performances, Path(folder) / "motion.bvh")


if __name__ == "__main__":
    main()
