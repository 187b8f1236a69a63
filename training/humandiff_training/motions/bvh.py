"""A BVH file on the CMU skeleton as a recording in the project's axes."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from humandiff.errors import HumanDiffError
from humandiff.retargeting import bvh_reader
from humandiff.retargeting.bvh import Bvh
from humandiff.rigged.poses import ANKLES, FPS, KNEES, Poses, both_sides
from humandiff.rigged.resampling import resample
from humandiff.skeleton import JOINT_NAMES, PARENTS

_MIN_FRAMES = 8
_Z_UP = torch.tensor([[1.0, 0.0, 0.0], [0.0, 0.0, -1.0], [0.0, 1.0, 0.0]])  # from Y up and facing +Z
_REMEDY = "Retarget it to the 31-joint CMU skeleton first."


@dataclass(frozen=True, eq=False)
class Recording:
    """An actor's motion at 30 frames a second with Z up, in the file's unit of length. Frame 0 is a T-pose."""

    rotations: Tensor  # [T, J, 3, 3], in world space
    positions: Tensor  # [T, J, 3]


def read_bvh(path: Path) -> Recording:
    bvh = bvh_reader.read_bvh(path)
    order = _cmu_joints(bvh)
    count = int((len(bvh.values) - 2) * FPS / bvh.fps) + 1
    if count < _MIN_FRAMES:
        raise HumanDiffError(f"{path} holds under {_MIN_FRAMES / FPS:.1f} s of motion. Use a longer recording.")
    rest, posed = (bvh.posed(values, order).transformed(_Z_UP) for values in (bvh.zero_pose(), bvh.values))
    rotations, roots = torch.stack([posed.rotations[joint] for joint in order], 1) @ _Z_UP.T, posed.positions[order[0]]
    moving = Poses.from_motion(resample(Poses(rotations[1:], roots[1:]).to_motion(), bvh.fps / FPS, count))
    poses = Poses(torch.cat([rotations[:1], moving.rotations]), torch.cat([roots[:1], moving.root_positions]))
    return Recording(poses.rotations, poses.positions(torch.cat([rest.between(order[0], joint) for joint in order])))


def _cmu_joints(bvh: Bvh) -> list[int]:
    """Where the file has each of our joints."""
    names = [joint.name for joint in bvh.joints]
    if missing := [name for name in JOINT_NAMES if name not in names]:
        raise HumanDiffError(f"{bvh.path} has no joint {missing[0]}. {_REMEDY}")
    order = [names.index(name) for name in JOINT_NAMES]
    if [bvh.joints[joint].parent for joint in order[1:]] != [order[parent] for parent in PARENTS[1:]]:
        raise HumanDiffError(f"{bvh.path} links its joints in another way. {_REMEDY}")
    for joint in (*KNEES, *ANKLES, *both_sides("ForeArm"), *both_sides("Hand")):
        if not any(bvh.joints[order[joint]].offset):
            raise HumanDiffError(f"In {bvh.path}, the bone to {JOINT_NAMES[joint]} has no length. Export it again.")
    return order
