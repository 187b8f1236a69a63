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
    """[J, J, J]: 1 at (joint, parent, child) for each bone on the way from the root to the joint."""
    chains = torch.zeros((len(PARENTS),) * 3)
    for joint, parent in enumerate(PARENTS[1:], start=1):
        chains[joint] = chains[parent]
        chains[joint, parent, joint] = 1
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
    levers = (_CHAINS.to(bones) @ bones).flatten(1)  # [J, J·3]: the bone by which each joint's rotation moves another
    return root_positions[..., None, :] + (rotations.transpose(-3, -2).flatten(-2) @ levers.T).mT.contiguous()
