"""The example motions on the test figure's skeleton, built once."""

import tempfile
from functools import cache
from pathlib import Path

from figures import rest_joints
from humandiff.rigged.poses import Poses
from humandiff_training.example.motions import write_example_motions
from humandiff_training.motions.build import build_takes


@cache
def example_takes():
    with tempfile.TemporaryDirectory() as folder:
        write_example_motions(Path(folder))
        return build_takes(Path(folder), rest_joints())


def take_of(action):
    """The example of `action` at its normal pace: a walk of 1 m a second, or a wave of the right hand."""
    return next(take for take in example_takes() if take.file == f"{action}_2.bvh")


def positions_of(motion, joints=None):
    return Poses.from_motion(motion).positions(rest_joints() if joints is None else joints)
