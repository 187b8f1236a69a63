"""The rasteriser's slow, obvious twin: gsplat's rules in float64 torch, one Gaussian at a time."""

import math

import torch

from humandiff.camera import orbit_camera
from humandiff.gaussians import Gaussians
from humandiff.rotations import quats_to_matrices


def render_slowly(gaussians, camera):
    means, quats, scales, opacities, colors = (tensor.double() for tensor in gaussians.tensors().values())
    rotation, translation = camera.viewmat[:3, :3].double(), camera.viewmat[:3, 3].double()
    focal, centre = camera.K.double().diagonal()[:2], camera.K.double()[:2, 2]
    size = torch.tensor([camera.width, camera.height]).double()
    pixels = torch.stack(torch.meshgrid(torch.arange(size[0]), torch.arange(size[1]), indexing="xy"), -1).double()
    image = torch.zeros(camera.height, camera.width, 3).double()
    transmittance = torch.ones(camera.height, camera.width).double()
    ended = torch.zeros(camera.height, camera.width, dtype=torch.bool)
    positions = means @ rotation.T + translation
    for i in positions[:, 2].argsort(stable=True):
        slopes, z = positions[i, :2] / positions[i, 2], positions[i, 2]
        if not 0.01 <= z <= 1e10 or opacities[i] < 1 / 255:
            continue
        clamped = slopes.clamp(-(centre + 0.15 * size) / focal, (1.15 * size - centre) / focal)
        jacobian = torch.cat([focal.diag(), -(focal * clamped)[:, None]], dim=1) / z
        axes = jacobian @ rotation @ quats_to_matrices(quats[i]) @ scales[i].diag()
        covariance, mean = axes @ axes.T + 0.3 * torch.eye(2), focal * slopes + centre
        radii = (min(3.33, math.sqrt(2 * math.log(255 * opacities[i].item()))) * covariance.diagonal().sqrt()).ceil()
        in_tiles = (pixels // 16 >= ((mean - radii) / 16).floor()) & (pixels // 16 < ((mean + radii) / 16).ceil())
        offsets = pixels + 0.5 - mean
        alpha = (opacities[i] * torch.exp(-0.5 * (offsets @ covariance.inverse() * offsets).sum(-1))).clamp_max(0.999)
        alpha = alpha * (in_tiles.all(-1) & (alpha >= 1 / 255))
        ended = ended | (transmittance * (1 - alpha) <= 1e-4)
        alpha = alpha * ~ended
        image = image + colors[i] * (alpha * transmittance)[..., None]
        transmittance = transmittance * (1 - alpha)
    return image, 1 - transmittance


def random_scene(count, scale, spread=0.5, seed=0):
    """Gaussians of every shape, some fully opaque and some invisible, and a camera with nothing symmetric about it."""
    generator = torch.Generator().manual_seed(seed)
    gaussians = Gaussians(
        means=spread * torch.randn(count, 3, generator=generator),
        quats=torch.randn(count, 4, generator=generator),
        scales=scale * torch.rand(count, 3, generator=generator),
        opacities=(1.4 * torch.rand(count, generator=generator) - 0.1).clamp(0, 1),
        colors=torch.rand(count, 3, generator=generator),
    )
    camera = orbit_camera((0.1, 0, 0), 2.0, 35, 75, 50, elevation_degrees=20, fov_degrees=50)
    camera.K[0] += torch.tensor([9.0, 0, -6.3])
    return gaussians, camera


def picture_and_gradients(renderer, gaussians, camera):
    """By name, on the CPU: the image, its alpha, and the gradients of a fixed random weighting of both."""
    leaves = {name: tensor.detach().requires_grad_() for name, tensor in gaussians.tensors().items()}
    image, alpha = renderer(Gaussians(**leaves), camera)
    weights = torch.randn(*alpha.shape, 4, generator=torch.Generator().manual_seed(1)).to(image)
    (torch.cat([image, alpha[..., None]], dim=-1) * weights).sum().backward()
    results = {"image": image, "alpha": alpha} | {name: leaf.grad for name, leaf in leaves.items()}
    return {name: tensor.detach().float().cpu() for name, tensor in results.items()}


def relative_error(actual, expected):
    return ((actual - expected).norm() / expected.norm()).item()
