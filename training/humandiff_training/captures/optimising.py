"""Optimising an avatar against images and masks, through the rasteriser."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import huber_loss, normalize

from humandiff.gaussians import Gaussians
from humandiff.rendering import render
from humandiff.skinning import Skinning
from humandiff_training.captures.avatar import Avatar
from humandiff_training.captures.densifying import Densifier
from humandiff_training.captures.pose import Performer
from humandiff_training.captures.seeding import seed, seen_colours, with_unseen_settled
from humandiff_training.captures.views import View
from humandiff_training.progress import track

VIEWS_A_STEP = 3  # of one frame, so that depth is fixed and posing is paid for once
_FIRST_SHARE = 0.6  # of the Gaussians, before densifying
_ROUNDS, _DENSIFYING = 12, (0.15, 0.7)  # and when they happen, as shares of the steps
# Adam's first and last rates.
_RATES = {
    "means": (1.2e-3, 6e-5),
    "quats": (1e-2, 3e-3),
    "log_scales": (2e-2, 5e-3),
    "opacity_logits": (5e-2, 2e-2),
    "colors": (2e-2, 2e-3),
    "rest_joints": (4e-4, 2e-5),
    "weight_changes": (2e-2, 2e-3),
    "rotations": (8e-3, 3e-4),
    "roots": (1.5e-3, 5e-5),
    "cloth": (3e-3, 2e-4),
}
_OUTLIER = 0.6  # a larger error, as where a mask is wrong, pulls no harder
_MASK_WEIGHT = 0.025  # more would have the outline follow the masks' errors
_CLOTH_SIZE, _CLOTH_STRETCH, _CLOTH_BEND = 0.012, 0.6, 20.0
_WIDEST = 2.0  # a Gaussian's deviation, in first deviations; wider ones would stick out of a bent limb


def optimise(
    performer: Performer, views: Sequence[View], count: int, steps: int, device: torch.device
) -> tuple[Gaussians, Skinning]:
    """Exactly `count` canonical Gaussians, standing on the floor, and the deformation that plays the footage."""
    seeds, weights = seed(performer, views, round(_FIRST_SHARE * count))
    avatar, widest = Avatar(seeds, weights, performer, count).to(device), math.log(_WIDEST * seeds.scales.max())
    groups = [{"params": [p for key, p in avatar.named_parameters() if key.split(".")[0] == name]} for name in _RATES]
    optimiser = torch.optim.Adam(groups, betas=(0.8, 0.98), eps=1e-12, fused=True)
    densifier = Densifier(avatar, optimiser)
    rounds = torch.linspace(*_DENSIFYING, _ROUNDS).mul(steps).long().tolist()
    targets = torch.linspace(len(seeds), count, _ROUNDS - 2)[1:].round().long().tolist() + [count] * 3
    for step, batch in zip(track(range(steps), "Fitting Gaussians", steps), _batches(views), strict=False):
        for group, (first, last) in zip(optimiser.param_groups, _RATES.values(), strict=True):
            group["lr"] = first * (last / first) ** ((step / steps) ** 1.5)
        frame, rig = batch[0].frame, avatar.rig()
        posed = avatar.skinning([frame], rig).deform(avatar.canonical(), 0)
        loss = sum(_picture_loss(posed, view) for view in batch) / len(batch) + _cloth_loss(avatar, frame)
        optimiser.zero_grad()
        loss.backward()
        densifier.observe()
        optimiser.step()
        with torch.no_grad():
            avatar.colors.clamp_(0, 1)
            avatar.log_scales.clamp_(widest - 4, widest)
        if step in rounds:
            densifier.run(targets[rounds.index(step)])
    return _finished(avatar.cpu().requires_grad_(False), views, performer.shape)


def _batches(views: Sequence[View]) -> Iterator[list[View]]:
    rng, by_frame = random.Random(0), dict[int, list[View]]()
    for view in views:
        by_frame.setdefault(view.frame, []).append(view)
    while True:
        for of_frame in rng.sample(list(by_frame.values()), len(by_frame)):
            # Neighbours in the list are often neighbours in the studio, so these are taken far apart.
            start, stride = rng.randrange(len(of_frame)), len(of_frame) / VIEWS_A_STEP
            yield [of_frame[(start + int(index * stride)) % len(of_frame)] for index in range(VIEWS_A_STEP)]


def _picture_loss(posed: Gaussians, view: View) -> Tensor:
    (image, alpha), (target, mask) = render(posed, view.camera), view.target(posed.means.device)
    colour, outline = (huber_loss(*pair, reduction="sum", delta=_OUTLIER) for pair in ((image, target), (alpha, mask)))
    return (colour / 3 + _MASK_WEIGHT * outline) / mask.sum()


def _cloth_loss(avatar: Avatar, frame: int) -> Tensor:
    """Skinning should explain all that it can, since a new motion has no residual. Stiffness places the cloth where
    no camera sees its outline."""
    offsets = avatar.node_offsets(frame)
    size = (offsets.square().sum(1) + 1e-6).sqrt().mean()
    changes = offsets.index_select(0, avatar.edges.flatten()).view(len(offsets), -1, 3) - offsets[:, None]
    stretch, bend = 3 * changes.square().mean(), 3 * changes.mean(1).square().mean()
    return _CLOTH_SIZE * size + _CLOTH_STRETCH * stretch + _CLOTH_BEND * bend


def _finished(avatar: Avatar, views: Sequence[View], shape: Tensor) -> tuple[Gaussians, Skinning]:
    skinning, rest = avatar.skinning(list(range(len(avatar.roots))), avatar.rig()), avatar.canonical()
    assert skinning.offsets is not None
    rest = with_unseen_settled(rest, seen_colours(rest, skinning, views)[1], shape)
    usual = skinning.offsets.mean(0)
    lift = torch.tensor([0, 0, -1.0]) * (rest.means + usual)[rest.opacities > 0.3, 2].quantile(0.002)
    rest = replace(rest, means=rest.means + usual + lift, quats=normalize(rest.quats, dim=1))
    rig = replace(skinning.rig, rest_joints=skinning.rig.rest_joints + lift)
    return rest, Skinning(rig, skinning.motion, skinning.offsets - usual)
