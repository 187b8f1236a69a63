"""A set of 3D Gaussians."""

from dataclasses import dataclass, fields

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Gaussians:
    means: Tensor  # [N, 3], metres
    quats: Tensor  # [N, 4], wxyz
    scales: Tensor  # [N, 3], standard deviations in metres; a flat Gaussian's thin axis is its local Z
    opacities: Tensor  # [N], 0..1
    colors: Tensor  # [N, 3], sRGB-encoded, 0..1

    def __post_init__(self) -> None:
        count = len(self.means)
        shapes = {"means": (3,), "quats": (4,), "scales": (3,), "opacities": (), "colors": (3,)}
        for name, tensor in self.tensors().items():
            if tensor.shape != (count, *shapes[name]):
                raise ValueError(f"{name} has shape {list(tensor.shape)}, expected {[count, *shapes[name]]}")

    def __len__(self) -> int:
        return len(self.means)

    def tensors(self) -> dict[str, Tensor]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def to(self, device: str | torch.device) -> "Gaussians":
        return Gaussians(**{name: tensor.to(device) for name, tensor in self.tensors().items()})
