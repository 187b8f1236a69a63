"""Eqs. 7 to 9: L1 and VGG distances between M rendered views of the predicted and the real frames."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from humandiff.camera import MAX_SIDE, orbit_camera
from humandiff.errors import HumanDiffError
from humandiff.rendering import render
from humandiff.unet4d.cube import MEANS, QUATS, SCALES, to_gaussians
from humandiff_training.unet4d.perceptual import VGG_19, Perceptual

_FILL = 0.92  # of a view's side
_DISTANCE = 8  # from the camera to a mosaic, in its longer sides


@dataclass(frozen=True)
class RenderedSettings:
    """The defaults are the paper's, where it gives them."""

    weight: float = 10.0  # λ; 0 in Table 2
    views: int = 4  # M, Table 3
    human_patches_only: bool = True  # Table 4
    size: int = 512  # pixels
    patch: int = 64  # pixels
    vgg: str = VGG_19
    vgg_blocks: int = 5
    # The rest save time.
    most_patches: int = 100_000  # for each piece of a batch, drawn at random
    share: float = 1.0  # of a piece's clips, the least noisy first; the others add nothing
    in_first_stage: bool = True

    def __post_init__(self) -> None:
        if self.size % self.patch or self.patch < 2 ** (self.vgg_blocks - 1):
            raise HumanDiffError("rendered.patch does not fit. Make it divide size, and at least 2^(vgg_blocks − 1).")
        if self.views * self.size > MAX_SIDE or self.share > 1:
            raise HumanDiffError(f"Cannot render that much. Keep views × size within {MAX_SIDE}, and share within 1.")


def rendered_losses(
    predicted: Tensor,  # [F, N, 14], frames in Eq. 2's units
    real: Tensor,
    settings: RenderedSettings,
    perceptual: Perceptual,
    generator: torch.Generator,
) -> dict[str, Tensor]:
    """Eqs. 8 and 9, unweighted. The views are evenly spread around the figure, and the background is one colour."""
    s, device = settings, real.device
    with torch.autocast(device.type, enabled=False):
        turns = torch.rand(len(real), 1, generator=generator, device=device) + torch.arange(s.views, device=device)
        azimuths, background = turns * (2 * math.pi / s.views), torch.rand(3, generator=generator, device=device)
        pictures, _ = render_views(predicted, real, azimuths, s.size, background)
        targets, alphas = render_views(real, real, azimuths, s.size, background)
        chosen = select_patches(alphas, s, generator)
    ours, theirs = (_patches(each, s.patch)[chosen] for each in (pictures, targets))
    return {"pixels": (pictures - targets).abs().mean(), "vgg": perceptual.distance(ours, theirs)}


def select_patches(alphas: Tensor, settings: RenderedSettings, generator: torch.Generator) -> Tensor:  # [H, W]
    """Eq. 9's E: the indices of the patches in which the real figure shows."""
    cover = _patches(alphas[..., None], settings.patch).amax((1, 2, 3))
    (indices,) = (cover >= cover.max() / 2 * settings.human_patches_only).nonzero(as_tuple=True)
    return indices[torch.randperm(len(indices), generator=generator, device=alphas.device)[: settings.most_patches]]


def render_views(
    frames: Tensor,  # [F, N, 14]
    framed: Tensor,  # [F, N, 14], the figures that the views are fitted to
    azimuths: Tensor,  # [F, M], radians
    size: int,
    background: Tensor,  # [3]
) -> tuple[Tensor, Tensor]:  # [F·size, M·size, 3], and its alpha
    """Turned copies of each figure stand side by side before a long lens, so one call renders many views."""
    centres = (framed[..., MEANS].amin(1, keepdim=True) + framed[..., MEANS].amax(1, keepdim=True)) / 2
    offsets = framed[..., MEANS] - centres
    zooms = _FILL / 2 / offsets[..., :2].norm(dim=-1).maximum(offsets[..., 2].abs()).amax(1)[:, None, None]
    parts = [(frames[..., MEANS] - centres) * zooms, frames[..., QUATS], frames[..., SCALES] * zooms]
    figures, rows = torch.cat([*parts, frames[..., SCALES.stop :]], dim=-1), MAX_SIDE // size
    mosaics = [_mosaic(*chunk, size) for chunk in zip(figures.split(rows), azimuths.split(rows), strict=True)]
    image, alpha = (torch.cat(each) for each in zip(*mosaics, strict=True))
    return image + (1 - alpha[..., None]) * background, alpha


def _mosaic(figures: Tensor, azimuths: Tensor, size: int) -> tuple[Tensor, Tensor]:
    (rows, columns), device = azimuths.shape, figures.device
    angles = -azimuths[..., None]  # [F, M, 1]
    x, y, z, qw, qx, qy, qz = figures[:, None, :, : QUATS.stop].unbind(-1)
    cos, sin, half_cos, half_sin = angles.cos(), angles.sin(), (angles / 2).cos(), (angles / 2).sin()
    across = torch.arange(columns, device=device)[:, None] - (columns - 1) / 2
    up = (rows - 1) / 2 - torch.arange(rows, device=device)[:, None, None]
    placed = [cos * x - sin * y + across, sin * x + cos * y, (z + up).expand(-1, columns, -1)]
    placed += [half_cos * qw - half_sin * qz, half_cos * qx - half_sin * qy]
    placed += [half_cos * qy + half_sin * qx, half_cos * qz + half_sin * qw]
    unturned = figures[:, None, :, QUATS.stop :].expand(-1, columns, -1, -1)
    gaussians = to_gaussians(torch.cat([torch.stack(placed, dim=-1), unturned], dim=-1).flatten(0, 2))
    distance = _DISTANCE * max(rows, columns)
    fov = math.degrees(2 * math.atan(rows / 2 / distance))
    return render(gaussians, orbit_camera((0, 0, 0), distance, 0, columns * size, rows * size, fov_degrees=fov))


def _patches(picture: Tensor, side: int) -> Tensor:  # [H, W, C] -> [P, side, side, C]
    return picture.unflatten(1, (-1, side)).unflatten(0, (-1, side)).transpose(1, 2).flatten(0, 1)
