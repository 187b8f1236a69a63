"""The network that moves, reshapes and shades each Gaussian of a data set's figure."""

from dataclasses import replace

import torch

from humandiff.detail.children import Children
from humandiff.detail.layout import Layout
from humandiff.detail.network import SplitSettings, Splitter
from humandiff.detail.parents import Parents, describe
from humandiff.detail.refiner import bridged
from humandiff.figure import DYES, Figure, to_spreads

_GREY = 0.5  # whatever becomes of it is a gain from 0 to 2
_PLAIN_PALETTE = torch.linspace(0.8, 0.2, len(DYES))[:, None].expand(-1, 3)  # its dyes can be told apart
_APART = 2.0  # metres


class Polisher(Splitter):
    """A split into one child, which keeps its opacity and skin weights, and takes any dye."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout, SplitSettings(1, 1, 1, 1, 1))

    def forward(self, parents: Parents) -> Children:
        children = super().forward(replace(parents, colors=torch.full_like(parents.colors, _GREY)))
        rows, gaussians = children.parents, bridged(children, parents)
        colors = gaussians.colors / _GREY * parents.colors[rows]
        gaussians = replace(gaussians, opacities=parents.opacities[rows], colors=colors)
        return Children(gaussians, rows, parents.skin_weights[rows])


def describe_pieces(figure: Figure, layout: Layout) -> Parents:
    """Each piece whole, alone and in plain colours, so that it gets one polish whatever it is worn with.

    The codec would otherwise spend its components on the differences.
    """
    opacities, shifts = torch.zeros_like(figure.opacities), torch.zeros_like(figure.means)
    for number, slots in enumerate(layout.slots.values()):
        opacities[slots], shifts[slots, 1] = figure.opacities[slots].max(), number * _APART
    apart = replace(figure, means=figure.means + shifts, opacities=opacities)
    parents = describe(apart.gaussians(_PLAIN_PALETTE), figure.rig(), layout)
    return replace(parents, means=figure.means[parents.slots])


@torch.no_grad()
def polished(figure: Figure, polisher: Polisher, layout: Layout) -> Figure:
    parents = describe_pieces(figure, layout)
    children = polisher(replace(parents, colors=figure.albedo[parents.slots]))
    gaussians, slots = children.gaussians, parents.slots[children.parents]
    spreads = to_spreads(gaussians.quats, gaussians.scales)
    changed = {"means": gaussians.means, "spreads": spreads, "albedo": gaussians.colors}
    return replace(figure, **{name: getattr(figure, name).index_put((slots,), new) for name, new in changed.items()})
