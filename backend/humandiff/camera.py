"""Pinhole cameras, in gsplat's conventions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

import torch
from torch import Tensor

from humandiff.errors import HumanDiffError

MAX_SIDE = 8192  # pixels
FOV_DEGREES = 30.0


@dataclass(frozen=True, eq=False)
class Camera:
    viewmat: Tensor  # [4, 4], world to camera; x right, y down, z forward
    K: Tensor  # [3, 3], pixels; column j, row i is sampled at (j + 0.5, i + 0.5)
    width: int
    height: int

    def __post_init__(self) -> None:
        for name, side in (("viewmat", 4), ("K", 3)):
            matrix = torch.as_tensor(getattr(self, name))
            if matrix.shape != (side, side) or not matrix.isfinite().all():
                raise HumanDiffError(
                    f"The camera's {name} is unusable. Give a {side} × {side} matrix of finite numbers."
                )
            object.__setattr__(self, name, matrix)
        if self.K[0, 0] <= 0 or self.K[1, 1] <= 0:
            raise HumanDiffError("The camera's focal lengths are not positive. Give K[0, 0] and K[1, 1] in pixels.")
        if not all(isinstance(side, Integral) and 1 <= side <= MAX_SIDE for side in (self.width, self.height)):
            raise HumanDiffError(
                f"Cannot render {self.width} × {self.height} pixels. Choose whole numbers from 1 to {MAX_SIDE}."
            )

    def project(self, points: Tensor) -> Tensor:  # [N, 3] -> [N, 3]: column and row times depth, and depth
        return torch.addmm(self.viewmat[:3, 3], points, self.viewmat[:3, :3].T) @ self.K.T


def orbit_camera(
    target: Tensor | Sequence[float],  # [3], metres; lands in the middle of the picture
    distance: float,  # metres
    azimuth_degrees: float,
    width: int,
    height: int,
    elevation_degrees: float = 0.0,  # positive looks down from above
    fov_degrees: float = FOV_DEGREES,  # from top to bottom
) -> Camera:
    """An upright camera that looks at `target`. Azimuth 0 sees the front of a figure that faces −Y, and 90 its left."""
    if not 0 < fov_degrees < 180:
        raise HumanDiffError(f"A field of view of {fov_degrees} degrees is impossible. Choose one between 0 and 180.")
    azimuth, elevation = torch.tensor([azimuth_degrees, elevation_degrees], dtype=torch.float64).deg2rad()
    right = torch.stack([azimuth.cos(), azimuth.sin(), torch.zeros_like(azimuth)])
    forward = torch.stack([-azimuth.sin() * elevation.cos(), azimuth.cos() * elevation.cos(), -elevation.sin()])
    rotation = torch.stack([right, torch.linalg.cross(forward, right), forward])
    eye = torch.as_tensor(target, dtype=torch.float64, device="cpu") - distance * forward
    viewmat = torch.eye(4)
    viewmat[:3, :3], viewmat[:3, 3] = rotation, -rotation @ eye
    focal = height / 2 / math.tan(math.radians(fov_degrees) / 2)
    return Camera(viewmat, torch.tensor([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]]), width, height)
