"""One polish for each piece, which is far quicker than running the network on everyone who wears it."""

from collections import defaultdict
from collections.abc import Hashable

import torch
from torch import Tensor

from humandiff.detail.layout import Layout
from humandiff.figure import Figure
from humandiff_training.detail.studio import Studio
from humandiff_training.polish.polisher import Polisher, polished
from humandiff_training.progress import track

_WEARERS = 6
_DARKEST = 0.01  # an albedo


class PiecePolish:
    """The mean of what the network does to a piece on its first few wearers."""

    def __init__(self, studio: Studio, polisher: Polisher, layout: Layout) -> None:
        self._studio = studio
        found: dict[Hashable, list[Tensor]] = defaultdict(list)
        for index in track(range(len(studio.dataset)), "Polishing pieces", len(studio.dataset)):
            if wanted := {key: slots for key, slots in self._pieces(index).items() if len(found[key]) < _WEARERS}:
                changes = _changes(figure := studio.figure(index), polished(figure, polisher, layout))
                for key, slots in wanted.items():
                    found[key].append(changes[slots])
        self._changes = {key: torch.stack(each).mean(0) for key, each in found.items()}

    def __call__(self, index: int) -> dict[str, Tensor]:
        """The figure's polished arrays, as a shard holds them."""
        arrays = self._studio.dataset.arrays(index)
        spreads = arrays["spreads"].float()
        changes = torch.zeros(len(spreads), 12)
        for key, slots in self._pieces(index).items():
            changes[slots] = self._changes[key]
        (moves, stretches, gains), sizes = changes.split([3, 6, 3], 1), _sizes(spreads)
        return arrays | {
            "means": arrays["means"] + sizes * moves,
            "spreads": spreads + sizes * stretches,
            "albedo": arrays["albedo"] * (1 + gains),
        }

    def _pieces(self, index: int) -> dict[Hashable, Tensor]:
        """With their slots. Each pair of eyebrows makes a face of its own."""
        person = self._studio.person(index)
        worn = person.worn | {"face": person.paints[1:]}
        return {(part, assets): self._studio.dataset.parts[part] for part, assets in worn.items()}


def _changes(before: Figure, after: Figure) -> Tensor:  # [N, 12]
    """Lengths are in each Gaussian's own size, so that they suit any body."""
    lengths = torch.cat([after.means - before.means, after.spreads - before.spreads], 1) / _sizes(before.spreads)
    return torch.cat([lengths, (after.albedo - before.albedo) / before.albedo.clamp_min(_DARKEST)], 1)


def _sizes(spreads: Tensor) -> Tensor:  # [N, 6] -> [N, 1], metres
    return spreads[:, :3].sum(1, keepdim=True)
