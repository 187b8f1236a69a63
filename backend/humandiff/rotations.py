"""Rotations in the project's quaternion order, wxyz. roma, which does the work, uses xyzw."""

import roma
import torch
from torch import Tensor
from torch.nn.functional import normalize


def quats_to_matrices(quats: Tensor) -> Tensor:  # [..., 4] -> [..., 3, 3]
    return roma.unitquat_to_rotmat(normalize(quats, dim=-1).roll(-1, -1))


def matrices_to_quats(matrices: Tensor) -> Tensor:  # [..., 3, 3] -> [..., 4]
    return roma.rotmat_to_unitquat(matrices).roll(1, -1)


def matrices_from_axes(x_axes: Tensor, y_axes: Tensor) -> Tensor:  # [..., 3] twice -> [..., 3, 3]
    """The rotations whose X follows `x_axes` and whose Y lies in the plane of the two."""
    x = normalize(x_axes, dim=-1)
    z = normalize(torch.linalg.cross(x, y_axes), dim=-1)
    return torch.stack([x, torch.linalg.cross(z, x), z], dim=-1)


def make_continuous(quats: Tensor) -> Tensor:  # [T, ..., 4]
    """Choose signs so that interpolating neighbouring frames takes the short way."""
    flips = torch.where((quats[1:] * quats[:-1]).sum(-1, keepdim=True) < 0, -1.0, 1.0)
    return torch.cat([quats[:1], quats[1:] * flips.cumprod(0)])
