"""Linear blend skinning of Gaussians: the deformation of the paper's Eq. 1, for a rigged figure."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from humandiff import skeleton
from humandiff.gaussians import Gaussians
from humandiff.rotations import matrices_from_axes, matrices_to_quats, quats_to_matrices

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
        transforms = torch.cat([rotations, translations], dim=-1).flatten(1)  # [J, 12]
        blended = embedding_bag(self.rig.skin_joints, transforms, per_sample_weights=self.rig.skin_weights, mode="sum")
        linear, offsets = blended.view(-1, 3, 4).split([3, 1], dim=-1)
        columns = torch.cat([canonical.means[:, :, None], quats_to_matrices(canonical.quats)[:, :, :2]], dim=-1)
        means, x_axes, y_axes = (linear @ columns).unbind(-1)
        quats = matrices_to_quats(matrices_from_axes(x_axes, y_axes))
        return replace(canonical, means=means + offsets[:, :, 0], quats=quats)
