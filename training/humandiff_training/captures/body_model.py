"""Adult bodies as a linear function of a few numbers, with the keypoints that a detector would find on them."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from humandiff.rigged.motion_features import DRIVERS, MOVING_JOINTS
from humandiff_training.captures.keypoints import NAMES
from humandiff_training.wardrobe.body import YOUNGEST_ADULT, reference_body, shape_bodies

SHAPES = 8
_SAMPLED_BODIES = 48
_RANGES = {"gender": (0, 1), "age": (YOUNGEST_ADULT, 1), "muscle": (0, 1), "weight": (0, 1), "height": (0.15, 0.6)}
_RANGES |= {"proportions": (0, 1)}
_BETWEEN = {"neck": "shoulder", "pelvis": "hip"}


@dataclass(frozen=True, eq=False)
class Linear:
    basis: Tensor  # [1 + SHAPES, P, 3], the mean first

    def __call__(self, shape: Tensor) -> Tensor:  # [SHAPES], in standard deviations -> [P, 3], metres
        return self.basis[0] + torch.einsum("s,spk->pk", shape, self.basis[1:])


@dataclass(frozen=True, eq=False)
class BodyModel:
    vertices: Linear
    joints: Linear
    keypoints: Linear
    faces: Tensor  # [F, 3]
    vertex_weights: Tensor  # [V, J], skin weights
    keypoint_weights: Tensor  # [25, J]


@cache
def body_model() -> BodyModel:
    """Principal components of anny's bodies, so no SMPL licence is needed."""
    from anny.paths import get_anny_root_dir

    rng = np.random.default_rng(0)
    phenotypes = [{name: rng.uniform(*ends) for name, ends in _RANGES.items()} for _ in range(_SAMPLED_BODIES)]
    vertices, joints = map(torch.from_numpy, shape_bodies(phenotypes))
    mixtures = torch.linalg.svd((vertices - vertices.mean(0))[:, ::20].flatten(1), full_matrices=False)[0].T[:SHAPES]
    mixtures = torch.cat([torch.full((1, _SAMPLED_BODIES), 1 / _SAMPLED_BODIES), mixtures / _SAMPLED_BODIES**0.5])
    vertices, joints = (torch.einsum("sb,bpk->spk", mixtures, each) for each in (vertices, joints))

    coco = torch.load(get_anny_root_dir() / "data" / "keypoints" / "coco.pth", weights_only=True)
    coco |= {name: (coco[f"left_{part}"] + coco[f"right_{part}"]) / 2 for name, part in _BETWEEN.items()}
    regressor, body = torch.stack([coco[name] for name in NAMES]).float(), reference_body()
    weights = torch.from_numpy(body.weights)
    # The joints beside the hips never turn, and would use up a Gaussian's four influences.
    for joint, driver in enumerate(DRIVERS):
        if joint and MOVING_JOINTS[driver] == 0:
            weights = weights.index_add(1, torch.tensor([0]), weights[:, [joint]]).index_fill(1, torch.tensor(joint), 0)
    linear = Linear(vertices), Linear(joints), Linear(regressor @ vertices)
    return BodyModel(*linear, torch.from_numpy(body.faces).long(), weights, regressor @ weights)
