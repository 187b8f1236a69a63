"""The soles and joints by which a viewer judges a motion, as a linear function of its features."""

import torch
from torch import Tensor, nn

from humandiff import skeleton
from humandiff.rigged.footlock import sole_points
from humandiff.rigged.motion_features import AXES, DRIVERS, HEIGHT
from humandiff.rigged.poses import ANKLES, KNEES, Poses, both_sides, leg_length

_JOINTS = [*KNEES, *ANKLES, *both_sides("ForeArm"), *both_sides("HandIndex1"), skeleton.JOINT["Head"]]
SOLES = slice(0, 4)  # the first points, in the order of the contacts


class WatchedPoints:
    def __init__(self, rest_joints: Tensor, device: str | torch.device) -> None:
        """Forward kinematics as one matrix, found by putting each input through it alone."""
        moving = max(DRIVERS) + 1
        inputs = torch.cat([torch.eye(9 * moving + 1), torch.zeros(1, 9 * moving + 1)])
        x_and_z, y_axes, heights = inputs.split([6 * moving, 3 * moving, 1], dim=1)
        x_axes, z_axes = x_and_z.unflatten(1, (moving, 2, 3)).unbind(2)
        rotations = torch.stack([x_axes, y_axes.unflatten(1, (moving, 3)), z_axes], dim=-1)
        poses = Poses(rotations[:, DRIVERS], nn.functional.pad(heights * leg_length(rest_joints), (2, 0)))
        points = torch.cat([sole_points(poses, rest_joints).flatten(1, 2), poses.positions(rest_joints)[:, _JOINTS]], 1)
        self._levers = (points[:-1] - points[-1]).mT.flatten(1).to(device)  # [9 · M + 1, 3 · P]

    def __call__(self, features: Tensor) -> Tensor:  # [B, T, FEATURES] -> [B, T, 3, P], metres
        """In the heading frame, each up to a constant height."""
        axes = features[..., AXES].unflatten(-1, (-1, 2, 3))
        y_axes = torch.linalg.cross(axes[..., 1, :], axes[..., 0, :]).flatten(-2)
        inputs = torch.cat([features[..., AXES], y_axes, features[..., HEIGHT]], dim=-1)
        return (inputs @ self._levers).unflatten(-1, (3, -1))
