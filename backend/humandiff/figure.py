"""A standing person as a cube of Gaussians whose colours are still to be dyed."""

from dataclasses import dataclass

from torch import Tensor

from humandiff.gaussians import Gaussians
from humandiff.rotations import principal_axes, quats_to_matrices
from humandiff.skinning import Rig

CUBE_SIDE = 24
GAUSSIANS = CUBE_SIDE**3
# A palette has one sRGB colour for each. Tinting by a palette spares the codec from learning every colour of
# every garment.
DYES = ("skin", "eyes", "hair", "top", "bottom", "outer", "shoes", "hat")
# Where the six numbers of a symmetric matrix stand in it.
SYMMETRIC_ROWS, SYMMETRIC_COLUMNS = [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]
_SYMMETRIC_LAYOUT = [0, 3, 4, 3, 1, 5, 4, 5, 2]
_THINNEST = 2e-4  # metres


@dataclass(frozen=True, eq=False)
class Figure:
    means: Tensor  # [N, 3], metres
    spreads: Tensor  # [N, 6], metres: the covariance's square root, which unlike a quaternion blends linearly
    opacities: Tensor  # [N]
    albedo: Tensor  # [N, 3], multiplies the dye; includes ambient occlusion
    dyes: Tensor  # [N, 8], how much of each dye; what is left of 1 is white
    weights: Tensor  # [N, J], skin weights
    rest_joints: Tensor  # [J, 3], metres

    def rig(self) -> Rig:
        return Rig.from_dense(self.rest_joints, self.weights)

    def colors(self, palette: Tensor) -> Tensor:  # [8, 3] -> [N, 3], sRGB
        return (self.albedo * (1 + self.dyes @ (palette - 1))).clamp(0, 1)

    def gaussians(self, palette: Tensor) -> Gaussians:
        return Gaussians(self.means, *from_spreads(self.spreads), self.opacities, self.colors(palette))


def from_spreads(spreads: Tensor) -> tuple[Tensor, Tensor]:  # [N, 6] -> quats [N, 4], scales [N, 3]
    scales, quats = principal_axes(spreads[:, _SYMMETRIC_LAYOUT].view(-1, 3, 3))
    return quats, scales.clamp_min(_THINNEST)


def to_spreads(quats: Tensor, scales: Tensor) -> Tensor:  # [N, 4], [N, 3] -> [N, 6]
    axes = quats_to_matrices(quats)
    return ((axes * scales[:, None]) @ axes.mT)[:, SYMMETRIC_ROWS, SYMMETRIC_COLUMNS]
