"""Motion as world-space rotation matrices, the form in which it is edited, and the small tools that edit it."""

from dataclasses import dataclass

import torch
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from torch import Tensor
from torch.nn.functional import normalize

from humandiff import skeleton
from humandiff.rotations import make_continuous, matrices_to_quats, quats_to_matrices, rotvecs_to_matrices
from humandiff.skeleton import JOINT
from humandiff.skinning import Motion

FPS = 30.0  # of everything that is learnt; other rates are resampled from it
UP = torch.tensor([0.0, 0.0, 1.0])


def both_sides(name: str) -> list[int]:
    return [JOINT[f"Left{name}"], JOINT[f"Right{name}"]]


THIGHS, KNEES, ANKLES, TOES = (both_sides(name) for name in ("UpLeg", "Leg", "Foot", "ToeBase"))


@dataclass(frozen=True, eq=False)
class Poses:
    rotations: Tensor  # [T, J, 3, 3], in world space
    root_positions: Tensor  # [T, 3], metres

    @classmethod
    def from_motion(cls, motion: Motion) -> "Poses":
        return cls(skeleton.world_rotations(quats_to_matrices(motion.rotations)), motion.root_positions)

    def __getitem__(self, frames: slice) -> "Poses":
        return Poses(self.rotations[frames], self.root_positions[frames])

    def to_motion(self) -> Motion:
        return Motion(make_continuous(matrices_to_quats(skeleton.local_rotations(self.rotations))), self.root_positions)

    def positions(self, rest_joints: Tensor) -> Tensor:  # [T, J, 3], metres
        return skeleton.joint_positions(rest_joints, self.rotations, self.root_positions)

    def moved(self, offsets: Tensor) -> "Poses":  # offsets: [T, 3] or [3], metres
        return Poses(self.rotations, self.root_positions + offsets)


def leg_length(rest_joints: Tensor) -> float:  # metres, from hip to ankle
    thighs, shins = rest_joints[KNEES] - rest_joints[THIGHS], rest_joints[ANKLES] - rest_joints[KNEES]
    return float((thighs.norm(dim=-1) + shins.norm(dim=-1)).mean())


def rotate(rotations: Tensor, vectors: Tensor) -> Tensor:  # [..., 3, 3], [..., 3] -> [..., 3]
    return (rotations * vectors[..., None, :]).sum(-1)


def yaw_matrices(angles: Tensor) -> Tensor:  # [...], radians -> [..., 3, 3]
    cos, sin, zero = angles.cos(), angles.sin(), torch.zeros_like(angles)
    return torch.stack([cos, -sin, zero, sin, cos, zero, zero, zero, zero + 1], dim=-1).unflatten(-1, (3, 3))


def turn_between(start: Tensor, end: Tensor) -> Tensor:  # [3, 3] twice -> [], radians from −π to π
    """The turn about the vertical that comes nearest to taking one rotation to the other."""
    turn = end @ start.T
    return torch.atan2(turn[1, 0] - turn[0, 1], turn[0, 0] + turn[1, 1])


def swing_vectors(start: Tensor, end: Tensor) -> Tensor:  # [..., 3] twice -> [..., 3]
    """The rotation vectors that turn one direction to another by the shortest way."""
    start, end = torch.broadcast_tensors(start, end)
    axes = torch.linalg.cross(start, end)
    return normalize(axes, dim=-1) * torch.atan2(axes.norm(dim=-1), (start * end).sum(-1))[..., None]


def swing(start: Tensor, end: Tensor) -> Tensor:  # [..., 3] twice -> [..., 3, 3]
    return rotvecs_to_matrices(swing_vectors(start, end))


def smooth(values: Tensor, sigma: float) -> Tensor:  # [T, ...]; sigma in frames
    return torch.from_numpy(gaussian_filter1d(values.float().numpy(), sigma, axis=0, mode="nearest"))


def envelope(values: Tensor, radius: int) -> Tensor:  # [T, ...]; radius in frames
    """A smooth curve that is nowhere under `values`."""
    peaks = maximum_filter1d(values.numpy(), 2 * radius + 1, axis=0, mode="nearest")
    return torch.from_numpy(gaussian_filter1d(peaks, radius / 2.5, axis=0, mode="nearest", radius=radius))


def steps(values: Tensor) -> Tensor:  # [T, ...] -> the same
    """The change from each frame to the next. The last frame repeats the one before it."""
    change = values.diff(dim=0)
    return torch.cat([change, change[-1:]])


def ease(frames: int) -> Tensor:  # [frames]
    """From just over 0 to just under 1, starting and ending gently."""
    return (1 - torch.cos((torch.arange(frames) + 0.5) * torch.pi / max(frames, 1))) / 2
