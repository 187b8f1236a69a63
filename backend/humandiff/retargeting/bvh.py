"""What a BVH file holds: any tree of joints, and their channels in each frame."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from humandiff.rigged.poses import rotate


class Channel(NamedTuple):
    axis: int  # 0, 1, 2 for X, Y, Z
    column: int


@dataclass(eq=False)
class Joint:
    name: str  # unique in its file
    parent: int  # −1 for a root; parents come before their children
    is_tip: bool  # an End Site
    offset: list[float]
    moves: list[Channel]  # each replaces one coordinate of the offset
    turns: list[Channel]  # outermost first


@dataclass(frozen=True, eq=False)
class Posed:
    """Some of a file's joints in world space, by their index."""

    rotations: dict[int, Tensor]  # [T, 3, 3] each
    positions: dict[int, Tensor]  # [T, 3] each

    def between(self, start: int, end: int) -> Tensor:  # [T, 3]
        return self.positions[end] - self.positions[start]

    def transformed(self, axes: Tensor, scale: float = 1.0) -> "Posed":  # axes: [3, 3], which may be a reflection
        turn = axes * axes.det().sign()
        return Posed(
            {joint: turn @ each for joint, each in self.rotations.items()},
            {joint: each @ axes.T * scale for joint, each in self.positions.items()},
        )


@dataclass(frozen=True, eq=False)
class Bvh:
    path: Path
    joints: list[Joint]
    values: Tensor  # [T, C], degrees and the file's unit of length
    fps: float

    @cached_property
    def children(self) -> list[list[int]]:
        children: list[list[int]] = [[] for _ in self.joints]
        for index, joint in enumerate(self.joints):
            if joint.parent >= 0:
                children[joint.parent].append(index)
        return children

    @cached_property
    def lineages(self) -> list[list[int]]:
        """For each joint, the way from its root to it."""
        lineages: list[list[int]] = []
        for index, joint in enumerate(self.joints):
            lineages.append([*(lineages[joint.parent] if joint.parent >= 0 else []), index])
        return lineages

    def is_under(self, joint: int, ancestor: int) -> bool:
        """A joint counts as being under itself."""
        depth = len(self.lineages[ancestor])
        return self.lineages[joint][depth - 1 : depth] == [ancestor]

    def fork(self, one: int, other: int) -> int:
        """The last joint that the two are both under, or −1."""
        return max(set(self.lineages[one]) & set(self.lineages[other]), default=-1)

    def way(self, start: int, end: int) -> list[int]:
        """The joints from `start` down to `end`, both included."""
        return self.lineages[end][len(self.lineages[start]) - 1 :]

    def zero_pose(self) -> Tensor:  # [1, C]
        values = self.values[:1].clone()
        values[:, [turn.column for joint in self.joints for turn in joint.turns]] = 0
        return values

    def posed(self, values: Tensor, wanted: Iterable[int] | None = None) -> Posed:  # values: [T, C]
        """Forward kinematics of the `wanted` joints, by default all."""
        wanted = range(len(self.joints)) if wanted is None else list(wanted)
        rotations, positions = {-1: torch.eye(3).expand(len(values), 3, 3)}, {-1: torch.zeros(len(values), 3)}
        for index in sorted({ancestor for each in wanted for ancestor in self.lineages[each]}):
            joint = self.joints[index]
            offsets = torch.tensor(joint.offset).repeat(len(values), 1)
            for axis, column in joint.moves:
                offsets[:, axis] = values[:, column]
            positions[index] = positions[joint.parent] + rotate(rotations[joint.parent], offsets)
            axes = list(rotations[joint.parent].unbind(-1))
            for axis, column in joint.turns:
                angles, one, other = values[:, column, None].deg2rad(), (axis + 1) % 3, (axis + 2) % 3
                cos, sin = angles.cos(), angles.sin()
                axes[one], axes[other] = cos * axes[one] + sin * axes[other], cos * axes[other] - sin * axes[one]
            rotations[index] = torch.stack(axes, dim=-1)
        return Posed({joint: rotations[joint] for joint in wanted}, {joint: positions[joint] for joint in wanted})
