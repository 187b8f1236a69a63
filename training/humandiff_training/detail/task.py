"""Learning from pictures of the source meshes: where surfaces are and their colours, and also their grain."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from humandiff.detail.network import Splitter
from humandiff_training.detail.album import Album, Painter, Painting
from humandiff_training.detail.grain import cross_flow, grain_distances

_LOSS_SCALE = 100.0  # lifts a code's small gradients clear of Adam's epsilon
_PORTRAIT_WEIGHT, _GRAIN_WEIGHT, _FLOW_WEIGHT = 0.7, 2.0, 0.17


@dataclass(frozen=True, eq=False)
class ShapeTask:
    painter: Painter
    views: Album
    new_network: Callable[[], Splitter]

    def create_network(self) -> nn.Module:
        return self.new_network()

    def losses(self, network: nn.Module, batch_size: int, generator: torch.Generator) -> dict[str, Tensor]:
        return _pixel_losses(*_pictures(self.painter.paint(network, self.views.pick(batch_size, generator), generator)))


@dataclass(frozen=True, eq=False)
class GrainTask(ShapeTask):
    portraits: Album

    def losses(self, network: nn.Module, batch_size: int, generator: torch.Generator) -> dict[str, Tensor]:
        views = self.views.pick(batch_size, generator) + self.portraits.pick(batch_size, generator)
        paintings = self.painter.paint(network, views, generator)
        losses, portraits = _pixel_losses(*_pictures(paintings[:batch_size])), paintings[batch_size:]
        drawn, real = _pictures(portraits)
        losses["flow"] = _LOSS_SCALE * _FLOW_WEIGHT * torch.stack([cross_flow(each) for each in portraits]).mean()
        losses["portraits"] = _PORTRAIT_WEIGHT * torch.stack([*_pixel_losses(drawn, real).values()]).sum()
        # A hat's few, large Gaussians could mimic a weave only as fur.
        counted = torch.tensor([not each.shows_hat for each in portraits])
        losses["grain"] = _LOSS_SCALE * _GRAIN_WEIGHT * (grain_distances(drawn[:, :3], real[:, :3]) * counted).mean()
        return losses


def _pictures(paintings: list[Painting]) -> Tensor:  # [2, B, 4, H, W]
    return torch.stack([painting.pictures for painting in paintings], 1)


def _pixel_losses(drawn: Tensor, real: Tensor) -> dict[str, Tensor]:  # [B, 4, H, W] twice
    colours, alphas = (drawn - real).split([3, 1], 1)
    return {
        "colour": _LOSS_SCALE * (colours.abs().mean() + 2 * colours.square().mean()),
        "edges": _LOSS_SCALE * sum(colours.diff(dim=axis).abs().mean() for axis in (2, 3)),
        "alpha": _LOSS_SCALE * 0.2 * alphas.abs().mean(),
    }
