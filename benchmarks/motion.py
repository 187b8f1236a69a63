"""Real takes through the generator's post-processing, and the action judge's accuracy.

python -m benchmarks motion DATASET
"""

import sys
from pathlib import Path

from humandiff.rigged.placing import features_to_motion
from humandiff.rigged.poses import Poses
from humandiff_training.evaluation.action_judge import ActionJudge
from humandiff_training.evaluation.motion_measures import compare
from humandiff_training.motions.takes import Takes


def main() -> None:
    takes = Takes.load(Path(sys.argv[1]))
    originals = [take for take in takes if not take.recipe and not take.is_mirrored]
    for scale in (0.88, 1.0, 1.15):
        joints = takes.rest_joints * scale
        motions = (features_to_motion(take.features, joints) for take in originals)
        clips = [Poses.from_motion(motion).positions(joints)[:120] for motion in motions]
        print(f"Body × {scale}:", compare(clips, [take.action for take in originals], takes))

    judge = ActionJudge(takes)
    print(f"{len(judge.families)} families:", judge.accuracy())


if __name__ == "__main__":
    main()
