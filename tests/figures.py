"""A synthetic figure: flat Gaussians on capsules around the skeleton, in a white top and black trousers."""

import math

import torch
from torch.nn.functional import normalize, one_hot

from humandiff.clip import Clip
from humandiff.gaussians import Gaussians
from humandiff.rotations import matrices_from_axes, matrices_to_quats
from humandiff.skeleton import JOINT, JOINT_NAMES
from humandiff.skinning import Motion, Rig, Skinning

SKIN, TOP, TROUSERS, SHOES = (0.8, 0.58, 0.45), (0.97, 0.97, 0.97), (0.05, 0.05, 0.06), (0.7, 0.15, 0.1)
# The middle and the left side; the right is its mirror image.
_JOINTS = {
    "Hips": (0, 0, 0.95),
    "LHipJoint": (0, 0, 0.95),
    "LeftUpLeg": (0.09, 0, 0.9),
    "LeftLeg": (0.11, -0.01, 0.5),
    "LeftFoot": (0.13, 0.02, 0.08),
    "LeftToeBase": (0.14, -0.12, 0.04),
    "LowerBack": (0, 0, 1.02),
    "Spine": (0, 0, 1.15),
    "Spine1": (0, 0, 1.33),
    "Neck": (0, 0, 1.46),
    "Neck1": (0, 0, 1.52),
    "Head": (0, -0.01, 1.62),
    "LeftShoulder": (0.04, 0, 1.42),
    "LeftArm": (0.18, 0, 1.41),
    "LeftForeArm": (0.33, 0, 1.17),
    "LeftHand": (0.45, -0.06, 0.97),
    "LeftFingerBase": (0.47, -0.07, 0.94),
    "LeftHandIndex1": (0.5, -0.08, 0.89),
    "LThumb": (0.45, -0.1, 0.94),
}
# The joint that carries a capsule, the joint at its other end, its radius and its colour.
_CAPSULES = [
    ("Hips", "LowerBack", 0.14, TROUSERS),
    ("Spine", "Spine1", 0.145, TOP),
    ("Neck", "Neck1", 0.05, SKIN),
    ("Head", "Head", 0.105, SKIN),
    ("LeftUpLeg", "LeftLeg", 0.075, TROUSERS),
    ("LeftLeg", "LeftFoot", 0.055, TROUSERS),
    ("LeftFoot", "LeftToeBase", 0.04, SHOES),
    ("LeftShoulder", "LeftArm", 0.05, TOP),
    ("LeftArm", "LeftForeArm", 0.047, TOP),
    ("LeftForeArm", "LeftHand", 0.037, SKIN),
    ("LeftHand", "LeftHandIndex1", 0.03, SKIN),
]


def _mirrored(name):
    return name.replace("Left", "Right").replace("LHip", "RHip").replace("LThumb", "RThumb")


def rest_joints():
    right = {_mirrored(name): (-x, y, z) for name, (x, y, z) in _JOINTS.items()}
    return torch.tensor([(right | _JOINTS)[name] for name in JOINT_NAMES])


def figure(count=13_824, seed=0):
    """The Gaussians and their rig. At the default count they are about 8 mm; fewer are larger."""
    generator = torch.Generator().manual_seed(seed)
    capsules = _CAPSULES + [(_mirrored(a), _mirrored(b), *rest) for a, b, *rest in _CAPSULES if "Left" in a]
    joints = rest_joints()
    owners, tips = (torch.tensor([JOINT[capsule[end]] for capsule in capsules]) for end in (0, 1))
    radii, colors = (torch.tensor([capsule[column] for capsule in capsules]) for column in (2, 3))
    bones = joints[tips] - joints[owners]
    areas = radii * (bones.norm(dim=-1) + 2 * radii)
    which = torch.multinomial(areas, count, replacement=True, generator=generator)
    bones, radii = bones[which], radii[which, None]
    lengths, axes = bones.norm(dim=-1, keepdim=True), normalize(bones + torch.tensor([0, 0, 1e-6]), dim=-1)
    heights = torch.rand(count, 1, generator=generator) * (lengths + 2 * radii) - radii
    along = heights.clamp_min(0).minimum(lengths)
    tangents = normalize(torch.linalg.cross(axes, torch.randn(count, 3, generator=generator)), dim=-1)
    rise = (heights - along) / radii
    normals = rise * axes + (1 - rise**2).clamp_min(0).sqrt() * torch.linalg.cross(tangents, axes)
    sizes = 0.008 * math.sqrt(13_824 / count) * (0.8 + 0.4 * torch.rand(count, 3, generator=generator))
    gaussians = Gaussians(
        means=joints[owners[which]] + along * axes + radii * normals,
        quats=matrices_to_quats(matrices_from_axes(tangents, torch.linalg.cross(normals, tangents))),
        scales=sizes * torch.tensor([1, 1, 0.1]),
        opacities=0.9 + 0.09 * torch.rand(count, generator=generator),
        colors=colors[which] * (0.92 + 0.08 * normals[:, 2:]),
    )
    return gaussians, Rig.from_dense(joints, one_hot(owners[which], len(joints)).float())


def posed_clip(turns, root_offsets, count=13_824, fps=30.0):
    """`turns` maps joint names to [T] angles about X, in radians; `root_offsets`, [T, 3], move the hips from rest."""
    gaussians, rig = figure(count)
    rotations = torch.tensor([1.0, 0, 0, 0]).repeat(len(root_offsets), len(JOINT_NAMES), 1)
    for name, angles in turns.items():
        rotations[:, JOINT[name], :2] = torch.stack([(angles / 2).cos(), (angles / 2).sin()], dim=-1)
    motion = Motion(rotations, rig.rest_joints[0] + root_offsets)
    return Clip(gaussians, Skinning(rig, motion), fps, prompt="a synthetic figure")


def walking_clip(frames=30, count=13_824, fps=30.0, speed=1.2):
    """Walks along −Y at `speed` metres a second."""
    times = torch.arange(frames) / fps
    swing = 0.4 * torch.sin(2 * math.pi * times)
    turns = {"LeftUpLeg": swing, "RightUpLeg": -swing, "LeftArm": -swing, "RightArm": swing}
    offsets = torch.stack([torch.zeros(frames), -speed * times, 0.86 * (swing.cos() - 1)], dim=-1)
    return posed_clip(turns, offsets, count, fps)
