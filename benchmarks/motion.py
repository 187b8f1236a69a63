"""Real takes through the generator's post-processing, the action judge's accuracy, and the cost of sampling.

python benchmarks/motion.py DATASET
"""

import sys
import time
from pathlib import Path

import torch

from humandiff.diffusion import SamplingSettings
from humandiff.rigged.motion_denoiser import MotionDenoiser
from humandiff.rigged.motion_sampling import features_to_motion, generate_motion
from humandiff.rigged.poses import Poses
from humandiff.text import TextEncoder
from humandiff_training.evaluation.action_judge import ActionJudge
from humandiff_training.evaluation.motion_measures import compare
from humandiff_training.motions.takes import Takes


def main() -> None:
    takes = Takes.load(Path(sys.argv[1]))
    originals = list(takes)[::2]
    for scale in (0.88, 1.0, 1.15):
        joints = takes.rest_joints * scale
        motions = (features_to_motion(take.features, joints) for take in originals)
        clips = [Poses.from_motion(motion).positions(joints)[:120] for motion in motions]
        print(f"Body × {scale}:", compare(clips, [take.action for take in originals], takes))

    judge = ActionJudge(takes)
    print(f"{len(judge.families)} families:", judge.accuracy())

    # Weights do not change the cost, so a new network stands in for a trained one.
    network, text = MotionDenoiser().eval(), TextEncoder().encode("a woman in a red dress dances salsa")
    network.mean.copy_(originals[0].features[0])
    for seconds in (4, 10, 60):
        started = time.perf_counter()
        generate_motion(network, text, takes.rest_joints, seconds, 30, torch.Generator(), SamplingSettings())
        print(f"{seconds} s of motion in {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    main()
