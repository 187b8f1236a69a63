"""Time the CPU rasteriser beside a vectorised PyTorch one, then videos and a PLY sequence. Medians, once warm."""

import itertools
import statistics
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from gsplat.cuda._torch_impl import _fully_fused_projection, _quat_scale_to_covar_preci
from subject import clip_from_command_line
from torch import Tensor

from humandiff import Camera, Gaussians, render
from humandiff.formats.ply import export_ply
from humandiff.rendering.framing import CameraPath
from humandiff.rendering.rules import MAX_ALPHA, MIN_ALPHA, MIN_TRANSMITTANCE
from humandiff.video import render_clip

TILE = 16
Renderer = Callable[[Gaussians, Camera], tuple[Tensor, Tensor]]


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


def forward_and_backward(renderer: Renderer, gaussians: Gaussians, camera: Camera) -> None:
    leaves = {name: tensor.detach().requires_grad_() for name, tensor in gaussians.tensors().items()}
    image, alpha = renderer(Gaussians(**leaves), camera)
    (image.sum() + alpha.sum()).backward()


def seconds(job: Callable[[], object], repeats: int) -> float:
    job()
    return statistics.median(timeit.repeat(job, number=1, repeat=repeats))


def main() -> None:
    clip = clip_from_command_line(__doc__)
    gaussians, path = clip.frame(0), CameraPath(clip)
    print(f"{len(gaussians)} Gaussians, {len(clip)} frames, {torch.get_num_threads()} threads")
    for size in (256, 512, 1024):
        forward = seconds(partial(render, gaussians, path.camera(0, 0, size)), 100)
        print(f"forward, {size} px: {1000 * forward:.2f} ms, {1 / forward:.0f} frames a second")

    camera = path.camera(0, 0, 256)
    ours = seconds(partial(forward_and_backward, render, gaussians, camera), 100)
    theirs = seconds(partial(forward_and_backward, render_with_torch, gaussians, camera), 5)
    difference = (render(gaussians, camera)[0] - render_with_torch(gaussians, camera)[0]).abs().mean()
    print(f"forward and backward, 256 px: {1000 * ours:.2f} ms")
    print(f"  PyTorch: {1000 * theirs:.0f} ms, {theirs / ours:.0f} times as long; mean difference {difference:.0e}")

    print(f"posing one frame: {1000 * seconds(partial(clip.frame, 0), 50):.2f} ms")
    with tempfile.TemporaryDirectory() as folder:
        for name in ("orbit.mp4", "orbit.gif"):
            print(f"{name}, 512 px: {seconds(partial(render_clip, clip, Path(folder, name), orbit=True), 3):.2f} s")
        print(f"PLY sequence: {seconds(partial(export_ply, clip, Path(folder, 'frame.ply')), 3):.2f} s")


if __name__ == "__main__":
    main()
