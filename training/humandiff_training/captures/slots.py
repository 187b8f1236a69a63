"""Putting a fitted person's Gaussians into the cube, so that a voxel is about the same place on everyone."""

from dataclasses import replace
from functools import cache

import numpy as np
import torch
from torch import Tensor

from humandiff.clip import Clip
from humandiff.figure import CUBE_SIDE, GAUSSIANS, SYMMETRIC_COLUMNS, SYMMETRIC_ROWS
from humandiff.gaussians import Gaussians
from humandiff.rotations import quats_to_matrices
from humandiff.skinning import Rig, Skinning
from humandiff_training.captures.body_model import SHAPES, body_model
from humandiff_training.captures.seeding import skin_samples
from humandiff_training.transport import assign, cube_grid


@cache
def _template() -> Tensor:  # [N, 3], the average body in cube order
    points = skin_samples(torch.zeros(SHAPES), GAUSSIANS)[0].numpy()
    return torch.from_numpy(points[assign((points - points.min(0)) / np.ptp(points, axis=0), cube_grid(CUBE_SIDE))])


def in_cube_order(clip: Clip) -> Clip:
    rig, offsets = clip.skinning.rig, clip.skinning.offsets
    average = clip.canonical.means + rig.dense_weights() @ (body_model().joints.basis[0] - rig.rest_joints)
    order = torch.from_numpy(assign(average.numpy(), _template().numpy()))
    rig = Rig(rig.rest_joints, rig.skin_joints[order], rig.skin_weights[order])
    return replace(
        clip,
        canonical=Gaussians(*(tensor[order] for tensor in clip.canonical.tensors().values())),
        deformation=Skinning(rig, clip.skinning.motion, None if offsets is None else offsets[:, order]),
    )


def figure_arrays(clip: Clip) -> dict[str, np.ndarray]:
    """A row of a data set's shard. Its colours are its own, so it takes no dye, and it has no body beneath."""
    rest, rig = clip.canonical, clip.skinning.rig
    axes = quats_to_matrices(rest.quats)
    tensors = {
        "means": rest.means,
        "spreads": (axes * rest.scales[:, None] @ axes.mT)[:, SYMMETRIC_ROWS, SYMMETRIC_COLUMNS],
        "opacities": rest.opacities,
        "albedo": rest.colors,
        "dye": torch.zeros(len(rest), dtype=torch.uint8),
        "dye_strength": torch.zeros(len(rest)),
        "skin_joints": rig.skin_joints.to(torch.uint8),
        "skin_weights": rig.skin_weights,
        "rest_joints": rig.rest_joints,
        "landmarks": rig.rest_joints,
    }
    return {name: tensor.contiguous().numpy() for name, tensor in tensors.items()}
