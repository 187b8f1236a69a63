"""The studio behind a figure: a light grey sweep, a faintly tiled floor at z = 0, and the figure's soft shadow."""

import math

import numpy as np
import torch
from torch import Tensor

from humandiff.camera import Camera
from humandiff.gaussians import Gaussians
from humandiff.rendering.kernels import helper, kernel, run_in_parts

_GREY = (196.0, 199.0, 204.0)  # far enough from both white and black clothes
_POOL, _POOL_RADIUS = 0.09, 3.0  # how much lighter the floor is around the figure, and for how many metres
_TILE, _TILE_CONTRAST = 0.5, 0.018  # metres
_CELLS, _CELL = 128, 0.028  # the shadow map's side, and its cells' in metres
# The tight shadow of what touches the floor, and the wide one of the whole body. Each has the height over which it
# fades and its blur, in metres, and the most light that it takes.
_SHADOW_HEIGHTS, _SHADOW_BLURS, _SHADOW_DEPTHS = (0.07, 0.8), (0.045, 0.2), (0.42, 0.3)
_STEPS = _CELL * torch.arange(_CELLS)
_BLURS = (-0.5 * ((_STEPS - _STEPS[:, None]) / torch.tensor(_SHADOW_BLURS)[:, None, None]).square().clamp_max(50)).exp()
_BLURS /= _BLURS[:, _CELLS // 2].sum(-1)[:, None, None]


def over_backdrop(
    image: Tensor,  # [H, W, 3] over black
    alpha: Tensor,  # [H, W]
    gaussians: Gaussians,
    camera: Camera,  # upright, and above the floor
    centre: np.ndarray,  # [2], where on the floor the figure is, metres
) -> np.ndarray:  # [H, W, 3], uint8
    corner = (np.round(centre / _CELL) - _CELLS // 2) * _CELL  # whole cells, or the shadow would shimmer
    to_world = np.linalg.inv(camera.viewmat.double().numpy())
    rays = to_world[:3, :3] @ np.linalg.inv(camera.K.double().numpy())
    picture = np.empty(image.shape, np.uint8)
    scene = (
        rays,
        to_world[:3, 3].copy(),
        (centre[0], centre[1]),
        (corner[0], corner[1]),
        _floor_light(gaussians, corner),
    )
    run_in_parts(_composite, image.numpy(force=True), alpha.numpy(force=True), *scene, picture)
    return picture


def _floor_light(gaussians: Gaussians, corner: np.ndarray) -> np.ndarray:  # [cells, cells], 1 where there is no shadow
    cover = torch.zeros(len(_SHADOW_HEIGHTS), _CELLS, _CELLS)
    tensors = gaussians.means, gaussians.scales, gaussians.opacities
    _drop_on_floor(*(tensor.float().contiguous().numpy(force=True) for tensor in tensors), corner, cover.numpy())
    shadows = torch.tensor(_SHADOW_DEPTHS)[:, None, None] * (1 - (-(_BLURS @ cover @ _BLURS)).exp())
    return (1 - shadows).prod(0).numpy()


@kernel
def _drop_on_floor(
    means: np.ndarray, scales: np.ndarray, opacities: np.ndarray, corner: np.ndarray, cover: np.ndarray
) -> None:
    """Add up the surface above each cell, as a share of the cell's own area, counting high surfaces less."""
    for index in range(len(means)):
        x, y = (means[index, 0] - corner[0]) / _CELL + 0.5, (means[index, 1] - corner[1]) / _CELL + 0.5
        a, b, c = scales[index, 0], scales[index, 1], scales[index, 2]
        area = opacities[index] * max(a * b, b * c, c * a) * math.pi / _CELL**2
        if 0 <= x < _CELLS and 0 <= y < _CELLS and math.isfinite(area + means[index, 2]):
            for layer, height in enumerate(_SHADOW_HEIGHTS):
                cover[layer, int(y), int(x)] += area * math.exp(np.float32(max(-abs(means[index, 2]) / height, -20.0)))


@helper
def _square_wave(position: float, sharpness: float) -> float:
    """±1 from tile to tile, with edges a pixel wide."""
    cycles = position * (0.5 / _TILE) + 0.25
    return min(max((abs(cycles - np.floor(cycles) - 0.5) - 0.25) * sharpness, -1.0), 1.0)


@helper
def _sample(light: np.ndarray, x: float, y: float) -> float:
    if not (0 <= x < _CELLS - 1 and 0 <= y < _CELLS - 1):
        return 1.0
    i, j = int(y), int(x)
    near = light[i, j] + (x - j) * (light[i, j + 1] - light[i, j])
    far = light[i + 1, j] + (x - j) * (light[i + 1, j + 1] - light[i + 1, j])
    return near + (y - i) * (far - near)


@kernel
def _composite(
    part: int,
    parts: int,
    image: np.ndarray,
    alpha: np.ndarray,
    rays: np.ndarray,  # [3, 3], from (u, v, 1) to a direction in the world
    eye: np.ndarray,
    centre: tuple[float, float],
    corner: tuple[float, float],
    light: np.ndarray,
    picture: np.ndarray,
) -> None:
    height, width = alpha.shape
    shades = np.empty(width, np.float32)
    for row in range(part, height, parts):
        shades[:] = 1
        ray = rays[:, 0] * 0.5 + rays[:, 1] * (row + 0.5) + rays[:, 2]
        if ray[2] < -1e-3 and eye[2] > 0:
            depth = -eye[2] / ray[2]  # the same along a row, as the camera is upright
            left_x, left_y = eye[0] + depth * ray[0], eye[1] + depth * ray[1]
            step_x, step_y = depth * rays[0, 0], depth * rays[1, 0]
            down = depth * (rays[:, 1] - ray * (rays[2, 1] / ray[2]))
            sharp_x, sharp_y = 4 * _TILE / math.hypot(step_x, down[0]), 4 * _TILE / math.hypot(step_y, down[1])
            for column in range(width):
                x, y = left_x + column * step_x, left_y + column * step_y
                nearness = 1 / (1 + ((x - centre[0]) ** 2 + (y - centre[1]) ** 2) * (0.5 / _POOL_RADIUS**2))
                tiles = _TILE_CONTRAST * _square_wave(x, sharp_x) * _square_wave(y, sharp_y)
                shades[column] = 1 + nearness * nearness * (_POOL + tiles)
            for column in range(width):
                x, y = left_x + column * step_x - corner[0], left_y + column * step_y - corner[1]
                shades[column] *= _sample(light, x * (1 / _CELL), y * (1 / _CELL))
        colors, alphas, pixels = image[row].reshape(-1), alpha[row], picture[row].reshape(-1)
        for column in range(width):
            behind = (np.float32(1) - alphas[column]) * shades[column]
            for channel in range(3):
                level = np.float32(255) * colors[3 * column + channel] + behind * np.float32(_GREY[channel])
                pixels[3 * column + channel] = np.int32(
                    min(max(level + np.float32(0.5), np.float32(0)), np.float32(255))
                )
