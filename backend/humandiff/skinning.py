"""Linear blend skinning of Gaussians: the deformation of the paper's Eq. 1, for a rigged figure."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from humandiff import skeleton
from humandiff.gaussians import Gaussians
from humandiff.rotations import quats_from_axes, quats_to_matrices

INFLUENCES = 4


@dataclass(frozen=True, eq=False)
class Rig:
    """What ties N Gaussians to the skeleton."""

    rest_joints: Tensor  # [J, 3], metres
    skin_joints: Tensor  # [N, 4], indices into the joints
    skin_weights: Tensor  # [N, 4], each row sums to 1

    @classmethod
    def from_dense(cls, rest_joints: Tensor, weights: Tensor) -> "Rig":  # weights: [N, J]
        strongest, joints = weights.topk(INFLUENCES, dim=-1)
        strongest = strongest.clamp_min(1e-8)
        return cls(rest_joints, joints, strongest / strongest.sum(-1, keepdim=True))

    def dense_weights(self) -> Tensor:  # [N, J]
        weights = self.skin_weights.new_zeros(len(self.skin_weights), len(self.rest_joints))
        return weights.scatter_add_(1, self.skin_joints, self.skin_weights)


@dataclass(frozen=True, eq=False)
class Motion:
    """T poses of the skeleton."""

    rotations: Tensor  # [T, J, 4], wxyz, each relative to its parent joint
    root_positions: Tensor  # [T, 3], where the hips are, metres

    def __len__(self) -> int:
        return len(self.rotations)


@dataclass(frozen=True, eq=False)
class Skinning:
    rig: Rig
    motion: Motion
    offsets: Tensor | None = None  # [T, N, 3], metres, added to the rest positions: how captured cloth moved

    def __len__(self) -> int:
        return len(self.motion)

    @cached_property
    def _world_rotations(self) -> Tensor:  # [T, J, 3, 3]
        return skeleton.world_rotations(quats_to_matrices(self.motion.rotations))

    @cached_property
    def joint_positions(self) -> Tensor:  # [T, J, 3], metres
        return skeleton.joint_positions(self.rig.rest_joints, self._world_rotations, self.motion.root_positions)

    def deform(self, canonical: Gaussians, frame: int) -> Gaussians:
        """Scales stay fixed, and each Gaussian's plane follows its skinned X and Y axes, as in Blender."""
        rotations = self._world_rotations[frame]
        translations = self.joint_positions[frame, :, :, None] - rotations @ self.rig.rest_joints[:, :, None]
        transforms = torch.cat([rotations, translations], dim=-1).mT.flatten(1)  # [J, 12], column by column
        blended = embedding_bag(self.rig.skin_joints, transforms, per_sample_weights=self.rig.skin_weights, mode="sum")
        # From here components come first, [3, N]: torch is four times as fast along long rows as over 3 × 3 matrices.
        a, b, c, offsets = blended.T.contiguous().view(4, 3, -1)
        w, x, y, z = _unit(canonical.quats.T.contiguous())
        rest = canonical.means if self.offsets is None else canonical.means + self.offsets[frame]
        rest_x, rest_y, rest_z = rest.T.contiguous()
        means = a * rest_x + b * rest_y + c * rest_z + offsets
        x_axes = _unit(a * (0.5 - y * y - z * z) + b * (x * y + w * z) + c * (x * z - w * y))
        z_axes = _unit(_cross(x_axes, a * (x * y - w * z) + b * (0.5 - x * x - z * z) + c * (y * z + w * x)))
        quats = quats_from_axes(x_axes, _cross(z_axes, x_axes), z_axes)
        return replace(canonical, means=means.T.contiguous(), quats=quats.T.contiguous())


def _unit(vectors: Tensor) -> Tensor:  # [C, N]
    return vectors * vectors.square().sum(0).clamp_min(1e-24).rsqrt()


def _cross(a: Tensor, b: Tensor) -> Tensor:  # [3, N]
    return torch.stack([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])
