"""Differentiable rasterising of Gaussians, to gsplat's rules. See docs/rendering.md."""

from torch import Tensor

from humandiff.camera import Camera
from humandiff.gaussians import Gaussians
from humandiff.rendering import cpu

__all__ = ["render"]


def render(gaussians: Gaussians, camera: Camera) -> tuple[Tensor, Tensor]:
    """The image over black, [H, W, 3], and its alpha, [H, W], in float32 on the Gaussians' device."""
    return cpu.render(gaussians, camera)
