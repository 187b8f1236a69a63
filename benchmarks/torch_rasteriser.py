"""The rasteriser's baseline: the same rules in vectorised PyTorch."""

import itertools

import torch
from gsplat.cuda._torch_impl import _fully_fused_projection, _quat_scale_to_covar_preci
from torch import Tensor

from humandiff import Camera, Gaussians
from humandiff.rendering.rules import MAX_ALPHA, MIN_ALPHA, MIN_TRANSMITTANCE

TILE = 16


def render_with_torch(gaussians: Gaussians, camera: Camera) -> tuple[Tensor, Tensor]:
    """gsplat's torch projection, then all of a tile's pixels against all of its Gaussians at once."""
    covariances, _ = _quat_scale_to_covar_preci(gaussians.quats, gaussians.scales, True, False)
    view = camera.viewmat[None], camera.K[None], camera.width, camera.height
    radii, centres, depths, conics = (t[0] for t in _fully_fused_projection(gaussians.means, covariances, *view)[:4])
    order = depths.argsort()
    table = torch.column_stack([centres, conics, gaussians.opacities, gaussians.colors])[order]
    lows, highs = (centres - radii)[order], (centres + radii)[order]
    corners = torch.tensor(list(itertools.product(range(0, camera.height, TILE), range(0, camera.width, TILE)))).flip(1)
    tile_of, splat_of = ((highs > corners[:, None]) & (lows < corners[:, None] + TILE)).all(-1).nonzero().T
    pixels = torch.cartesian_prod(torch.arange(TILE), torch.arange(TILE)).flip(1) + 0.5
    tiles = []
    for corner, splats in zip(
        corners, table[splat_of].split(tile_of.bincount(minlength=len(corners)).tolist()), strict=True
    ):
        if len(splats) == 0:
            tiles.append(torch.zeros(TILE**2, 4))
            continue
        u, v, a, b, c, opacities = splats[:, :6].T.contiguous()
        du, dv = (pixels + corner)[:, :1] - u, (pixels + corner)[:, 1:] - v
        powers = (du * (-0.5 * a * du - b * dv) - 0.5 * c * dv * dv).clamp_min(-20)  # denormal numbers are slow
        alphas = (opacities * powers.exp()).clamp_max(MAX_ALPHA)
        alphas = alphas * (alphas >= MIN_ALPHA)
        after = (1 - alphas).cumprod(1)
        weights = alphas * after / (1 - alphas) * (after > MIN_TRANSMITTANCE)
        tiles.append(torch.column_stack([weights @ splats[:, 6:], weights.sum(1)]))
    picture = (
        torch.stack(tiles).view(-1, camera.width // TILE, TILE, TILE, 4).transpose(1, 2).flatten(0, 1).flatten(1, 2)
    )
    return picture[..., :3], picture[..., 3]
