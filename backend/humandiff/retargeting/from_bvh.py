"""From a BVH file on any human skeleton to a figure's motion."""

from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from humandiff.retargeting.anatomy import find_anatomy
from humandiff.retargeting.bvh_reader import read_bvh
from humandiff.retargeting.footing import settle
from humandiff.retargeting.joint_map import read_joint_map
from humandiff.retargeting.shape import Shape
from humandiff.retargeting.stage import axes_with_up, find_up, rests_its_arms, stands, starts_with_a_rest_pose
from humandiff.retargeting.transfer import Actor, transfer
from humandiff.rigged.poses import FPS, leg_length
from humandiff.skinning import Motion


def motion_from_bvh(
    path: str | Path,
    rest_joints: Tensor,  # [J, 3], the figure's, metres
    fps: float,
    joint_map: Mapping[str, str] | str | Path | None = None,  # our joint name -> the file's
) -> Motion:
    """All of the file's motion, at its own pace. The figure starts at the origin, on the floor, facing −Y."""
    bvh = read_bvh(path)
    told = read_joint_map(joint_map, bvh)
    shape = Shape(bvh)
    anatomy = find_anatomy(shape, told.joints)

    frames = torch.arange(len(bvh.values))
    rest_poses = [bvh.zero_pose()]
    if starts_with_a_rest_pose(bvh, anatomy):
        frames[0] = 1  # held, not dropped, so that frames keep their times
        rest_poses.insert(0, bvh.values[:1])
    rest = next((pose for values in rest_poses if stands(pose := bvh.posed(values, anatomy.joints), anatomy)), None)
    up = find_up(shape.samples, rest, anatomy) if told.up is None else told.up
    axes, scale = axes_with_up(up, anatomy.mirrored), leg_length(rest_joints) / anatomy.leg_length

    step = max(int(bvh.fps / max(fps, FPS)), 1)  # frames that no output frame falls on need no work
    frames = torch.cat([frames, frames[-1].repeat(step - 1)])[::step]
    motion = bvh.posed(bvh.values[frames], anatomy.joints).transformed(axes, scale)
    actor = arms = Actor(anatomy, motion, shape.samples.transformed(axes, scale), has_rest_pose=False)
    if rest is not None:
        actor = Actor(anatomy, motion, rest.transformed(axes, scale), has_rest_pose=True)
        arms = actor if rests_its_arms(rest, anatomy) else arms
    count = int((len(bvh.values) - 1) * fps / bvh.fps + 1e-6) + 1
    return settle(transfer(actor, arms, rest_joints), rest_joints, bvh.fps / step, fps, count)
