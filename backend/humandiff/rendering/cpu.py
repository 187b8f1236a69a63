"""The CPU rasteriser as a differentiable torch function."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from humandiff.camera import Camera
from humandiff.gaussians import Gaussians
from humandiff.rendering import blending, projection
from humandiff.rendering.kernels import run_in_parts


class Splats(NamedTuple):
    """Gaussians as a camera sees them. Only the rows in `order` are set."""

    values: np.ndarray  # [N, 9], with the columns that `projection` names
    boxes: np.ndarray  # [N, 4], first and last column, first and last row
    order: np.ndarray  # the visible ones, nearest first


def render(gaussians: Gaussians, camera: Camera) -> tuple[Tensor, Tensor]:
    """Gaussians on another device are copied here, and their picture is copied there."""
    tensors = [tensor.to("cpu", torch.float32).contiguous() for tensor in gaussians.tensors().values()]
    image, alpha = _Rasterise.apply(camera, *tensors)
    return image.to(gaussians.means.device), alpha.to(gaussians.means.device)


def project(gaussians: Gaussians, camera: Camera) -> Splats:  # contiguous float32 Gaussians
    count = len(gaussians)
    values, boxes = np.empty((count, projection.SPLAT_COLUMNS), np.float32), np.empty((count, 4), np.int32)
    keys = np.empty(count, np.int64)
    visible = projection.project(*_arrays(*gaussians.tensors().values()), _view(camera), values, boxes, keys)
    return Splats(values, boxes, np.sort(keys[:visible]).astype(np.uint32))  # the cast drops the depths


class _Rasterise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, camera: Camera, *tensors: Tensor) -> tuple[Tensor, Tensor]:
        width, height = int(camera.width), int(camera.height)
        splats = project(Gaussians(*tensors), camera)
        starts, entries = blending.bin_splats(splats.order, splats.boxes, width, height)
        image, alpha = np.zeros((height, width, 3), np.float32), np.zeros((height, width), np.float32)
        run_in_parts(blending.blend, splats.values, splats.boxes, starts, entries, image, alpha)
        outputs = torch.from_numpy(image), torch.from_numpy(alpha)
        ctx.save_for_backward(*tensors[:3], *outputs)
        ctx.view, ctx.splats, ctx.tiles = _view(camera), splats, (starts, entries)
        return outputs

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *output_grads: Tensor) -> tuple[Tensor | None, ...]:
        *geometry, image, alpha = _arrays(*ctx.saved_tensors)
        (values, boxes, order), (starts, entries) = ctx.splats, ctx.tiles
        entry_grads = np.empty((len(entries), projection.SPLAT_COLUMNS), np.float32)
        pictures = image, alpha, *_arrays(*output_grads)
        run_in_parts(blending.blend_backward, values, boxes, starts, entries, *pictures, entry_grads)
        splat_grads = np.zeros_like(values)
        blending.sum_entries(entries, entry_grads, splat_grads)
        geometry_grads = [np.zeros_like(array) for array in geometry]
        projection.project_backward(*geometry, ctx.view, np.sort(order), values, splat_grads, *geometry_grads)
        grads = *geometry_grads, splat_grads[:, projection.OPACITY], splat_grads[:, projection.RED :]
        return None, *map(torch.from_numpy, grads)


def _arrays(*tensors: Tensor) -> list[np.ndarray]:
    return [np.ascontiguousarray(tensor.numpy(force=True)) for tensor in tensors]


def _view(camera: Camera) -> projection.View:
    x, y, z, _ = camera.viewmat.double().tolist()
    (fx, _, cx), (_, fy, cy), _ = camera.K.double().tolist()
    rotation = tuple(x[:3]), tuple(y[:3]), tuple(z[:3])
    return rotation, (x[3], y[3], z[3]), (fx, fy, cx, cy, float(camera.width), float(camera.height))
