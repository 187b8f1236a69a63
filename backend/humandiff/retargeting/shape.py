"""A skeleton's shape, measured on posed frames: where bones lie along one axis, the offsets alone show no body."""

import numpy as np
import torch

from humandiff.retargeting.bvh import Bvh

_SAMPLES = 128


class Shape:
    def __init__(self, bvh: Bvh) -> None:
        self.bvh = bvh
        last = len(bvh.values) - 1
        frames = torch.linspace(min(1, last), last, min(max(last, 1), _SAMPLES)).round().long()  # 0 may be a T-pose
        self.samples = bvh.posed(bvh.values[frames])
        self.points = torch.stack(list(self.samples.positions.values())).double().numpy()  # [J, S, 3]
        self._distances: dict[tuple[int, int], float] = {}

        self.lengths = [
            self.distance(max(joint.parent, 0), i) * (joint.parent >= 0) for i, joint in enumerate(bvh.joints)
        ]
        self.reach = [0.0] * len(bvh.joints)  # the longest way from each joint to a tip under it
        for index, joint in reversed(list(enumerate(bvh.joints))):
            if joint.parent >= 0:
                self.reach[joint.parent] = max(self.reach[joint.parent], self.reach[index] + self.lengths[index])
        # Roughly a limb's length. Each branch's longest bone is left out: it may lead from a root far across the stage.
        self.size = max(1e-9, *(sum(sorted(self.lengths[each] for each in way)[:-1]) for way in bvh.lineages))

    def between(self, start: int, end: int) -> np.ndarray:  # [S, 3]
        return self.points[end] - self.points[start]

    def distances(self, start: int, end: int) -> np.ndarray:  # [S]
        return np.linalg.norm(self.between(start, end), axis=-1)

    def distance(self, start: int, end: int) -> float:
        if (start, end) not in self._distances:
            self._distances[start, end] = float(self.distances(start, end).mean())
        return self._distances[start, end]

    def bends(self, start: int, middle: int, end: int) -> np.ndarray:  # [S], radians from straight
        upper, lower = self.between(start, middle), self.between(middle, end)
        cosines = (upper * lower).sum(-1) / (self.distances(start, middle) * self.distances(middle, end) + 1e-30)
        return np.arccos(cosines.clip(-1, 1))

    def is_point(self, joint: int) -> bool:
        """Whether the joint lies on its parent."""
        return self.lengths[joint] < 2e-3 * self.size

    def same_place(self, one: int, other: int) -> bool:
        related = self.bvh.is_under(one, other) or self.bvh.is_under(other, one)
        return related and self.distance(one, other) < 2e-3 * self.size

    def longest_child(self, joint: int) -> int | None:
        return max(self.bvh.children[joint], key=lambda child: self.lengths[child] + self.reach[child], default=None)
