"""The refinement's loss: its posed children, rasterised, against pictures of the source meshes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import compress
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from humandiff.camera import Camera
from humandiff.detail.layout import Layout
from humandiff.detail.network import SplitSettings, Splitter
from humandiff.detail.parents import Parents, describe, join
from humandiff.errors import HumanDiffError
from humandiff.gaussians import Gaussians
from humandiff.rendering import render
from humandiff.skinning import Motion, Rig, Skinning
from humandiff_training.detail.studio import Studio

_UNSTYLED, _WEAKENED = 0.08, 0.12  # shares of pictures; a generated garment can be a blend of several
_LOSS_SCALE = 100.0  # lifts a code's small gradients clear of Adam's epsilon


class DetailTask:
    def __init__(self, studio: Studio, layout: Layout, settings: SplitSettings, shards: Sequence[Path]) -> None:
        self.studio, self.layout, self.settings = studio, layout, settings
        self._views: list[dict[str, Tensor]] = []
        for path in shards:
            try:
                shard = load_file(path)
            except (OSError, SafetensorError) as error:
                raise HumanDiffError(f"Cannot read {path} ({error}). Delete it and train again.") from error
            self._views += [dict(zip(shard, view, strict=True)) for view in zip(*shard.values(), strict=True)]
        self._figure = cache(self._describe)

    def create_network(self) -> nn.Module:
        return Splitter(self.layout, self.settings)

    def losses(self, network: nn.Module, batch_size: int, generator: torch.Generator) -> dict[str, Tensor]:
        views = [self._views[row] for row in torch.randint(len(self._views), (batch_size,), generator=generator)]
        groups = [self._parents(view, generator) for view in views]
        parents = join(groups)
        children = network(parents)  # all at once, as each call's gradient is as large as the table of codes
        view_of = torch.arange(batch_size).repeat_interleave(torch.tensor(list(map(len, groups))))[children.parents]
        owners, sizes = view_of.unique_consecutive(return_counts=True)
        tensors = *children.gaussians.tensors().values(), parents.skin_joints[children.parents], children.skin_weights
        runs, errors = [tensor.split(sizes.tolist()) for tensor in tensors], []
        for number, view in enumerate(views):
            *own, joints, weights = (torch.cat(list(compress(each, owners == number))) for each in runs)
            gaussians, rig = Gaussians(*own), Rig(self._figure(int(view["figures"]))[1], joints, weights)
            posed = Skinning(rig, Motion(view["rotations"], view["root_positions"])).deform(gaussians, 0)
            image, alpha = render(posed, Camera(view["viewmats"], view["Ks"], *view["pictures"].shape[:2]))
            errors.append(torch.cat([image, alpha[..., None]], 2) - view["pictures"] / 255)
        colours, alphas = torch.stack(errors).movedim(3, 1).contiguous().split([3, 1], 1)
        # Over a backdrop of any colour, so that neither dark nor light cloth can hide a hole.
        colours = colours - alphas * torch.rand(batch_size, 3, 1, 1, generator=generator)
        return {
            "colour": _LOSS_SCALE * (colours.abs().mean() + 2 * colours.square().mean()),
            "edges": _LOSS_SCALE * sum(colours.diff(dim=axis).abs().mean() for axis in (2, 3)),
            "alpha": _LOSS_SCALE * 0.2 * alphas.abs().mean(),
        }

    def _parents(self, view: dict[str, Tensor], generator: torch.Generator) -> Parents:
        parents = self._figure(int(view["figures"]))[0]
        parents = parents[view["in_sight"][parents.slots].nonzero()[:, 0]]
        strength = ((torch.rand((), generator=generator) - _UNSTYLED) / _WEAKENED).clamp(0, 1)
        return replace(parents, style_strengths=strength * parents.style_strengths)

    def _describe(self, index: int) -> tuple[Parents, Tensor]:
        gaussians, rig = self.studio.decoded(index)
        parents = describe(gaussians, rig, self.layout)
        return replace(parents, features=parents.features.half()), rig.rest_joints
