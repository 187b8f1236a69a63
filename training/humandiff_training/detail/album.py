"""Stored pictures of the source meshes, and the same views as a network draws them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from humandiff.camera import Camera
from humandiff.detail.layout import Layout
from humandiff.detail.parents import Parents, join
from humandiff.errors import HumanDiffError
from humandiff.gaussians import Gaussians
from humandiff.rendering import render
from humandiff.skinning import Motion, Rig, Skinning

_UNSTYLED, _WEAKENED = 0.08, 0.12  # shares of pictures; a generated garment can be a blend of several
View = dict[str, Tensor]  # one of `write_views`' records


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise HumanDiffError(f"Cannot read {path} ({error}). Delete it and run the command again.") from error


class Album:
    def __init__(self, shards: Sequence[Path]) -> None:
        self._views: list[View] = []
        for shard in map(read_tensors, shards):
            self._views += [dict(zip(shard, view, strict=True)) for view in zip(*shard.values(), strict=True)]

    def pick(self, count: int, generator: torch.Generator) -> list[View]:
        return [self._views[row] for row in torch.randint(len(self._views), (count,), generator=generator)]


@dataclass(frozen=True, eq=False)
class Painting:
    gaussians: Gaussians  # posed
    is_hair: Tensor  # [C], bool
    shows_hat: bool
    camera: Camera
    # The network's picture and the real one, [2, 4, H, W], with alpha. Both are over a backdrop of any colour, so that
    # neither dark nor light cloth can hide a hole.
    pictures: Tensor


class Painter:
    def __init__(self, layout: Layout, subject: Callable[[int], tuple[Parents, Tensor]]) -> None:
        """`subject` gives a figure's Gaussians and its rest joints [J, 3]."""
        self.layout, self._subject, self._figure = layout, subject, cache(self._compact)

    def paint(self, network: nn.Module, views: Sequence[View], generator: torch.Generator) -> list[Painting]:
        groups = [self._parents(view, generator) for view in views]
        parents = join(groups)
        children = network(parents)  # all at once, as each call's gradient is as large as the table of codes
        view_of = torch.arange(len(views)).repeat_interleave(torch.tensor(list(map(len, groups))))[children.parents]
        owners, sizes = view_of.unique_consecutive(return_counts=True)
        tensors = *children.gaussians.tensors().values(), parents.skin_joints[children.parents], children.skin_weights
        tensors += (self.layout.is_hair[parents.slots[children.parents]],)
        runs, paintings = [tensor.split(sizes.tolist()) for tensor in tensors], []
        for number, view in enumerate(views):
            *own, joints, weights, is_hair = (torch.cat(list(compress(each, owners == number))) for each in runs)
            gaussians, rig = Gaussians(*own), Rig(self._figure(int(view["figures"]))[1], joints, weights)
            posed = Skinning(rig, Motion(view["rotations"], view["root_positions"])).deform(gaussians, 0)
            camera = Camera(view["viewmats"], view["Ks"], *view["pictures"].shape[:2])
            image, alpha = render(posed, camera)
            pair = torch.stack([torch.cat([image, alpha[..., None]], 2), view["pictures"] / 255])
            colours, alphas = pair.movedim(3, 1).contiguous().split([3, 1], 1)
            colours = colours + (1 - alphas) * torch.rand(3, 1, 1, generator=generator)
            shows_hat = bool(torch.isin(groups[number].slots, self.layout.slots["hat"]).any())
            paintings.append(Painting(posed, is_hair, shows_hat, camera, torch.cat([colours, alphas], 1)))
        return paintings

    def _parents(self, view: View, generator: torch.Generator) -> Parents:
        parents = self._figure(int(view["figures"]))[0]
        parents = parents[view["in_sight"][parents.slots].nonzero()[:, 0]]
        strength = ((torch.rand((), generator=generator) - _UNSTYLED) / _WEAKENED).clamp(0, 1)
        return replace(parents, style_strengths=strength * parents.style_strengths)

    def _compact(self, index: int) -> tuple[Parents, Tensor]:
        parents, rest_joints = self._subject(index)
        return replace(parents, features=parents.features.half()), rest_joints
