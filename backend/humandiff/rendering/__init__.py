"""Differentiable rasterising of Gaussians, to gsplat's rules. See docs/rendering.md."""

import logging
from functools import cache

from torch import Tensor

from humandiff.camera import Camera
from humandiff.gaussians import Gaussians
from humandiff.rendering import cpu, cuda
from humandiff.rendering.cuda import require_gsplat

__all__ = ["render", "require_gsplat"]


def render(gaussians: Gaussians, camera: Camera) -> tuple[Tensor, Tensor]:
    """The image over black, [H, W, 3], and its alpha, [H, W], in float32 on the Gaussians' device.

    Both are differentiable in the Gaussians' five attributes, and not in the camera.
    """
    if gaussians.means.is_cuda and len(gaussians) > 0 and _gsplat_works():
        return cuda.render(gaussians, camera)
    return cpu.render(gaussians, camera)


@cache
def _gsplat_works() -> bool:
    if problem := cuda.gsplat_problem():
        logging.getLogger(__name__).warning("Rendering on the CPU instead of the GPU. %s", problem)
    return problem is None
