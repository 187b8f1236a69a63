"""The 31-joint CMU skeleton and its kinematics.

At rest every joint's axes are the world's, so a pose is a rotation away from the figure's rest (A) pose.
"""

import torch
from torch import Tensor

_PARENT_NAMES = {
    "Hips": None,
    "LHipJoint": "Hips",
    "LeftUpLeg": "LHipJoint",
    "LeftLeg": "LeftUpLeg",
    "LeftFoot": "LeftLeg",
    "LeftToeBase": "LeftFoot",
    "RHipJoint": "Hips",
    "RightUpLeg": "RHipJoint",
    "RightLeg": "RightUpLeg",
    "RightFoot": "RightLeg",
    "RightToeBase": "RightFoot",
    "LowerBack": "Hips",
    "Spine": "LowerBack",
    "Spine1": "Spine",
    "Neck": "Spine1",
    "Neck1": "Neck",
    "Head": "Neck1",
    "LeftShoulder": "Spine1",
    "LeftArm": "LeftShoulder",
    "LeftForeArm": "LeftArm",
    "LeftHand": "LeftForeArm",
    "LeftFingerBase": "LeftHand",
    "LeftHandIndex1": "LeftFingerBase",
    "LThumb": "LeftHand",
    "RightShoulder": "Spine1",
    "RightArm": "RightShoulder",
    "RightForeArm": "RightArm",
    "RightHand": "RightForeArm",
    "RightFingerBase": "RightHand",
    "RightHandIndex1": "RightFingerBase",
    "RThumb": "RightHand",
}
JOINT_NAMES = tuple(_PARENT_NAMES)
JOINT = {name: index for index, name in enumerate(JOINT_NAMES)}
PARENTS = tuple(-1 if parent is None else JOINT[parent] for parent in _PARENT_NAMES.values())


def _chains() -> Tensor:
    """[J, J]: 1 where the column's joint lies on the way from the root to the row's joint, the root excepted."""
    chains = torch.zeros(len(PARENTS), len(PARENTS))
    for joint, parent in enumerate(PARENTS[1:], start=1):
        chains[joint] = chains[parent]
        chains[joint, joint] = 1
    return chains


_CHAINS = _chains()
_PARENT_OR_ROOT = [max(parent, 0) for parent in PARENTS]


def world_rotations(local: Tensor) -> Tensor:  # [..., J, 3, 3] -> the same
    world = [local[..., 0, :, :]]
    for joint, parent in enumerate(PARENTS[1:], start=1):
        world.append(world[parent] @ local[..., joint, :, :])
    return torch.stack(world, dim=-3)


def local_rotations(world: Tensor) -> Tensor:  # [..., J, 3, 3] -> the same
    local = world[..., _PARENT_OR_ROOT, :, :].mT @ world
    return torch.cat([world[..., :1, :, :], local[..., 1:, :, :]], dim=-3)


def joint_positions(
    rest_joints: Tensor,  # [J, 3], metres
    rotations: Tensor,  # [..., J, 3, 3], in world space
    root_positions: Tensor,  # [..., 3], metres
) -> Tensor:  # [..., J, 3]
    bones = rest_joints - rest_joints[_PARENT_OR_ROOT]
    posed_bones = torch.einsum("...jab,jb->...ja", rotations[..., _PARENT_OR_ROOT, :, :], bones)
    return root_positions[..., None, :] + _CHAINS.to(posed_bones) @ posed_bones
