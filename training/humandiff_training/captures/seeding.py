"""The first Gaussians: on the body, and on the visual hull where loose clothes and hair stand away from it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn.functional import normalize

from humandiff.gaussians import Gaussians
from humandiff.rendering import render
from humandiff.rotations import matrices_from_axes, matrices_to_quats
from humandiff.skinning import Rig, Skinning
from humandiff_training.captures.body_model import body_model
from humandiff_training.captures.pose import Performer, skinned, transforms
from humandiff_training.captures.views import View
from humandiff_training.wardrobe.anatomy import ARM_JOINTS, HAND_JOINTS

_VOXEL = 0.02  # metres
_REACH, _SLEEVE = 0.25, 0.07  # metres that cloth may stand from the body, and from an arm
_LOOSE = 0.03  # metres from the body, beyond which the hull gets Gaussians of its own
_CARVED_FRAMES, _COLOURING_VIEWS = 6, 48
_ANCHORS = 1500  # points of the body whose weights are spread into the space around it


def skin_samples(shape: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor, float]:
    """Even points [count, 3] on the body at rest, their normals and skin weights, and the body's area."""
    model = body_model()
    corners = model.vertices(shape)[model.faces]
    crossed = torch.linalg.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas = crossed.norm(dim=1).cumsum(0) / 2
    faces = torch.searchsorted(areas, (torch.arange(count) + 0.5) / count * areas[-1])
    mixtures = torch.from_numpy(np.random.default_rng(0).dirichlet(np.ones(3), count)).float()[..., None]
    weights = (mixtures * model.vertex_weights[model.faces[faces]]).sum(1)
    return (mixtures * corners[faces]).sum(1), normalize(crossed[faces], dim=1), weights, float(areas[-1])


def seed(performer: Performer, views: Sequence[View], count: int) -> tuple[Gaussians, Tensor]:
    """`count` canonical Gaussians, and their skin weights [count, J]."""
    anchors, _, anchor_weights, skin_area = skin_samples(performer.shape, _ANCHORS)
    loose, loose_normals = _loose_surface(performer, views, anchors, anchor_weights)
    area = skin_area + len(loose) * _VOXEL**2
    points, normals, weights, _ = skin_samples(performer.shape, round(count * skin_area / area))
    generator = torch.Generator().manual_seed(0)
    chosen = torch.arange(count - len(points)) * len(loose) // max(count - len(points), 1)
    loose = loose[chosen] + _VOXEL * (torch.rand(len(chosen), 3, generator=generator) - 0.5)
    points, normals = torch.cat([points, loose]), torch.cat([normals, loose_normals[chosen]])
    spread = _spread_weights(points, anchors, anchor_weights)
    weights = torch.cat([0.7 * weights + 0.3 * spread[: len(weights)], spread[len(weights) :]])
    axes = matrices_from_axes(normals, torch.randn(count, 3, generator=generator)).roll(-1, -1)
    scales = (area / count) ** 0.5 * torch.tensor([0.7, 0.7, 0.25]).repeat(count, 1)
    blank = Gaussians(points, matrices_to_quats(axes), scales, torch.full((count,), 0.7), torch.zeros(count, 3))
    skinning = Skinning(Rig.from_dense(performer.rest_joints, weights), performer.poses.to_motion())
    colours, exposure = seen_colours(blank, skinning, views)
    return with_unseen_settled(replace(blank, colors=colours), exposure, performer.shape), weights


def seen_colours(canonical: Gaussians, skinning: Skinning, views: Sequence[View]) -> tuple[Tensor, Tensor]:
    """The mean colour [N, 3] of the pixels that each Gaussian paints, and how many it paints in a view [N]."""
    views = [views[index] for index in np.random.default_rng(0).permutation(len(views))[:_COLOURING_VIEWS]]
    sums, exposure = torch.zeros_like(canonical.colors), torch.zeros_like(canonical.opacities)
    for view in views:
        colours, (target, mask) = torch.zeros_like(sums, requires_grad=True), view.target()
        image, _ = render(replace(skinning.deform(canonical, view.frame), colors=colours), view.camera)
        sums += torch.autograd.grad(image, colours, target, retain_graph=True)[0]
        exposure += torch.autograd.grad(image, colours, mask[..., None].expand_as(image))[0][:, 0]
    return sums / exposure[:, None].clamp_min(1e-9), exposure / len(views)


def with_unseen_settled(rest: Gaussians, exposure: Tensor, shape: Tensor) -> Gaussians:
    """A new motion will show what no camera saw. On the body, as in an armpit, it takes the colour of what is next
    to it. Off the body it would be a floater, and is made transparent."""
    seen, points = exposure >= 0.03 * exposure.mean(), rest.means.numpy()
    gaps = torch.from_numpy(KDTree(skin_samples(shape, 10_000)[0].numpy()).query(points)[0])
    colours = rest.colors[seen][KDTree(points[seen.numpy()]).query(points)[1]]
    return replace(rest, colors=colours, opacities=rest.opacities * (seen | (gaps < _LOOSE)))


def _spread_weights(points: Tensor, anchors: Tensor, weights: Tensor) -> Tensor:  # [P, 3] -> [P, J]
    """Weights blur with distance from the skin, so that a skirt hangs from both legs. Hands carry nothing loose."""
    on_hand, rows = weights[:, HAND_JOINTS].sum(1), []
    for some in points.split(4096):
        distances = torch.cdist(some, anchors) * (1 + 2 * on_hand)
        nearest = distances.amin(1, keepdim=True)
        rows.append(((nearest - distances) / (0.006 + 0.3 * nearest)).clamp_min(-30).softmax(1) @ weights)
    return torch.cat(rows)


def _loose_surface(
    performer: Performer, views: Sequence[View], anchors: Tensor, weights: Tensor
) -> tuple[Tensor, Tensor]:
    """Points and normals. Space is carved at rest, where several poses can vote on it: one alone leaves phantoms."""
    low = anchors.amin(0).numpy() - _REACH
    skin = skin_samples(performer.shape, 40_000)[0].numpy()
    empty = np.ones(((skin.max(0) + _REACH - low) / _VOXEL).astype(int) + 1, bool)
    empty[tuple(((skin - low) / _VOXEL).round().astype(int).T)] = False
    body = ndimage.binary_fill_holes(~empty)
    gaps = ndimage.distance_transform_edt(~body) * _VOXEL
    near = (gaps > 0) & (gaps < _REACH - _VOXEL)
    points = torch.from_numpy(np.argwhere(near) * _VOXEL + low).float()
    frames = sorted({view.frame for view in views})
    frames = frames[:: -(-len(frames) // _CARVED_FRAMES)]
    spread, moves = _spread_weights(points, anchors, weights), transforms(performer.poses, performer.rest_joints)
    votes = torch.zeros(len(points))
    for frame in frames:
        of_frame = [view for view in views if view.frame == frame]
        votes += _inside_masks(skinned(points, spread, moves[[frame]])[0], of_frame)
    # Beside an arm that never leaves the trunk, space is inside every mask without holding anything.
    votes *= (spread[:, ARM_JOINTS].sum(1) < 0.3) | torch.from_numpy(gaps[near] < _SLEEVE)
    occupancy = body.astype(np.float32)
    occupancy[near] = votes.numpy() / len(frames)
    occupancy = ndimage.gaussian_filter(occupancy, 0.6)
    solid = ndimage.binary_propagation(body, mask=(occupancy > 0.5) | body)
    outward = -np.stack(np.gradient(occupancy), axis=-1)
    closing = outward[..., 2] < -0.8 * np.linalg.norm(outward, axis=-1)  # a hull closes a skirt, which is open below
    surface = solid & ~ndimage.binary_erosion(solid) & (gaps > _LOOSE) & ~closing
    normals = outward[surface]
    return torch.from_numpy(np.argwhere(surface) * _VOXEL + low).float(), torch.from_numpy(normals) + 1e-6


def _inside_masks(points: Tensor, views: Sequence[View]) -> Tensor:  # [P, 3] -> [P], bool
    """One mask in ten may be wrong, and a picture says nothing of what lies beyond its edges."""
    misses, left = torch.zeros(len(points)), torch.arange(len(points))
    for view in views:
        camera = view.camera
        seen = camera.project(points[left])
        x, y = (seen[:, :2] / seen[:, 2:]).floor().long().T
        pictured = (x >= view.whole[0]) & (y >= view.whole[1]) & (x < view.whole[2]) & (y < view.whole[3])
        misses[left] += pictured & (view.pixels[y.clamp(0, camera.height - 1), x.clamp(0, camera.width - 1), 3] < 128)
        left = left[misses[left] <= len(views) // 10]
    return misses <= len(views) // 10
