"""Choosing among the 24 ways to name one Gaussian's axes, each with its own quaternion and order of scales."""

import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn.functional import normalize

from humandiff.rotations import quats_to_matrices

_TURNS = torch.from_numpy(Rotation.create_group("O").as_quat()).float()  # [24, 4], xyzw: a cube's symmetries
_SOURCE_AXES = quats_to_matrices(_TURNS.roll(1, -1)).abs().argmax(1)  # [24, 3], which old axis each new one is


def nearest_world_axes(quats: Tensor) -> Tensor:  # [N, 4] -> [N]
    """The turn that brings each Gaussian's axes nearest to the world's, which is the same however they were named."""
    import roma  # slow to import, and `rigged` does without it

    return (roma.quat_conjugation(normalize(quats, dim=-1).roll(-1, -1)) @ _TURNS.to(quats).T).abs().argmax(-1)


def thin_axis_last(scales: Tensor) -> Tensor:  # [N, 3] -> [N]
    """A turn that makes each Gaussian's thinnest axis its Z, as `Gaussians` has it."""
    return (_SOURCE_AXES[:, 2].to(scales.device) == scales.argmin(-1, keepdim=True)).byte().argmax(-1)


def renamed(quats: Tensor, scales: Tensor, turns: Tensor) -> tuple[Tensor, Tensor]:  # [..., N, 4], [..., N, 3], [N]
    """The same Gaussians with their axes renamed."""
    import roma

    turned = roma.quat_product(quats.roll(-1, -1), _TURNS.to(quats)[turns].expand_as(quats)).roll(1, -1)
    return turned, scales.gather(-1, _SOURCE_AXES.to(scales.device)[turns].expand_as(scales))
