"""Keep arms out of the reference body. A clothed figure is wider at the hips, for its shoulders, than an actor."""

import torch
from torch import Tensor

from humandiff.rigged import clearance
from humandiff.rigged.poses import THIGHS, Poses
from humandiff.skeleton import JOINT

# Each volume's joint, its centre from there and its radii, in units of the distance between the hip joints. They leave
# room for the arm's own flesh and for clothes.
_BODY = (
    ("Hips", (0.0, 0.0, -0.15), (1.17, 0.8, 1.7)),
    ("Spine", (0.0, -0.2, 0.0), (0.98, 0.75, 1.4)),
)


def clear_arms(poses: Poses, rest_joints: Tensor) -> Poses:
    unit = (rest_joints[THIGHS[0]] - rest_joints[THIGHS[1]]).norm()
    volumes = [
        clearance.Volume(JOINT[name], torch.tensor(centre) * unit, torch.tensor(radii) * unit)
        for name, centre, radii in _BODY
    ]
    return clearance.clear_arms(poses, rest_joints, volumes)
