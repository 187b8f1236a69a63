"""Eq. 1's deformation as a table: each Gaussian's position and shape in every frame."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import normalize

from humandiff.gaussians import Gaussians
from humandiff.rotations import make_continuous


@dataclass(frozen=True, eq=False)
class StoredFrames:
    means: Tensor  # [T, N, 3], metres
    quats: Tensor  # [T, N, 4], wxyz
    scales: Tensor  # [T, N, 3], metres

    def __len__(self) -> int:
        return len(self.means)

    def deform(self, canonical: Gaussians, frame: int) -> Gaussians:
        return replace(canonical, means=self.means[frame], quats=self.quats[frame], scales=self.scales[frame])

    def interpolated(self, steps: float) -> "StoredFrames":
        """Eq. 10, with W = steps + 1: the same motion with `steps` frames for each interval between two of these.

        The equation gives both ends of every interval. A frame where two intervals meet is kept once.
        """
        positions = torch.arange(int((len(self) - 1) * steps + 1e-6) + 1, dtype=torch.float64) / steps
        before, shares = positions.long(), positions.frac().to(self.means)[:, None, None]
        after = (before + 1).clamp_max(len(self) - 1)
        stored = self.means, make_continuous(normalize(self.quats, dim=-1)), self.scales
        means, quats, scales = (tensor[before].lerp_(tensor[after], shares) for tensor in stored)
        return StoredFrames(means, normalize(quats, dim=-1), scales)

    def first(self, count: int) -> "StoredFrames":
        return StoredFrames(self.means[:count], self.quats[:count], self.scales[:count])
