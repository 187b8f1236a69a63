"""The linear codec's decoder: from a few hundred numbers to a figure's cube of Gaussians.

A code is the body's shape, then a code for each part of the figure (face, hair, upper body and so on). Parts are
coded on the average skeleton, so a garment costs the same few components whoever wears it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from humandiff.figure import DYES, GAUSSIANS, Figure
from humandiff.skeleton import JOINT, JOINT_NAMES

CHANNELS = {"means": 3, "spreads": 6, "opacities": 1, "albedo": 3, "dyes": len(DYES), "weights": len(JOINT_NAMES)}
CHANNEL_COUNT = sum(CHANNELS.values())
# Values this near their limits are the codec's ripple, and would show as haze.
OPACITY_RIPPLE, _DYE_RIPPLE, _WEIGHT_RIPPLE = 0.25, 0.04, 0.01


@dataclass(frozen=True, eq=False)
class Block:
    """Adds `mean + code @ basis` to some columns of the flattened [N, 52] cube. The basis is stored in 8 bits."""

    first: int  # where its part of the code starts
    column_bits: Tensor  # a packed mask of the columns
    mean: Tensor  # [F]
    levels: Tensor  # [K, F], int8
    row_scales: Tensor  # [K]
    column_scales: Tensor  # [F]

    @cached_property
    def columns(self) -> Tensor:
        return torch.from_numpy(np.unpackbits(self.column_bits.numpy()).nonzero()[0])

    @cached_property
    def _basis(self) -> Tensor:
        return self.levels.float()

    def decode(self, code: Tensor) -> Tensor:  # the whole code [D] -> [F]
        own = code[self.first : self.first + len(self.levels)]
        return torch.addcmul(self.mean, (own * self.row_scales) @ self._basis, self.column_scales.float())


@dataclass(frozen=True, eq=False)
class Codec:
    sizes: Sequence[int]  # of the body's code and each part's
    mean_joints: Tensor  # [J, 3], metres
    joint_basis: Tensor  # [K, J, 3]
    blocks: Sequence[Block]

    def decode(self, code: Tensor) -> Figure:  # [D]
        joints = self.mean_joints + torch.einsum("k,kjc->jc", code[: self.sizes[0]], self.joint_basis)
        cube = torch.zeros(GAUSSIANS * CHANNEL_COUNT)
        for block in self.blocks:
            cube.index_add_(0, block.columns, block.decode(code))
        means, spreads, opacities, albedo, dyes, weights = cube.view(GAUSSIANS, -1).split(list(CHANNELS.values()), 1)
        weights = (weights - _WEIGHT_RIPPLE).clamp_min(0)
        weights[:, JOINT["Hips"]] += 1e-6
        weights /= weights.sum(1, keepdim=True)
        size = relative_size(joints, self.mean_joints)
        # A Gaussian takes one dye, so what the others hold is error.
        dyes = torch.zeros_like(dyes).scatter_(1, dyes.argmax(1, True), _snap(dyes.sum(1, True), _DYE_RIPPLE))
        return Figure(
            means=size * (means - weights @ self.mean_joints) + weights @ joints,
            spreads=size * spreads,
            opacities=_snap(opacities[:, 0], OPACITY_RIPPLE),
            albedo=albedo.clamp_min(0),
            dyes=dyes,
            weights=weights,
            rest_joints=joints,
        )

    def tensors(self) -> dict[str, Tensor]:
        tensors = {"sizes": torch.tensor(self.sizes), "mean_joints": self.mean_joints, "joint_basis": self.joint_basis}
        tensors["firsts"] = torch.tensor([block.first for block in self.blocks])
        return tensors | {f"{i}.{name}": getattr(b, name) for i, b in enumerate(self.blocks) for name in _BLOCK_TENSORS}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor]) -> "Codec":
        firsts = enumerate(tensors["firsts"].tolist())
        blocks = [Block(first, *(tensors[f"{i}.{name}"] for name in _BLOCK_TENSORS)) for i, first in firsts]
        return cls(tensors["sizes"].tolist(), tensors["mean_joints"], tensors["joint_basis"], blocks)


_BLOCK_TENSORS = ("column_bits", "mean", "levels", "row_scales", "column_scales")


def _snap(shares: Tensor, ripple: float) -> Tensor:
    return ((shares - ripple) / (1 - 2 * ripple)).clamp(0, 1)


def relative_size(joints: Tensor, mean_joints: Tensor) -> Tensor:
    return joints[JOINT["Head"], 2] / mean_joints[JOINT["Head"], 2]
