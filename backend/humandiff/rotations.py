"""Rotations in the project's quaternion order, wxyz.

roma would do this, but importing it loads torch's compiler, which takes two seconds of every cold start.
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize

_JACOBI_SWEEPS = 4  # enough for float32


def quats_to_matrices(quats: Tensor) -> Tensor:  # [..., 4] -> [..., 3, 3]
    w, x, y, z = normalize(quats, dim=-1).unbind(-1)
    rows = [
        [0.5 - y * y - z * z, x * y - w * z, x * z + w * y],
        [x * y + w * z, 0.5 - x * x - z * z, y * z - w * x],
        [x * z - w * y, y * z + w * x, 0.5 - x * x - y * y],
    ]
    return 2 * torch.stack([entry for row in rows for entry in row], dim=-1).unflatten(-1, (3, 3))


def rotvecs_to_matrices(vectors: Tensor) -> Tensor:  # [..., 3], the axis times the angle in radians -> [..., 3, 3]
    halves = vectors.norm(dim=-1, keepdim=True) / 2
    return quats_to_matrices(torch.cat([halves.cos(), vectors / 2 * (halves / torch.pi).sinc()], dim=-1))


def matrices_to_quats(matrices: Tensor) -> Tensor:  # [..., 3, 3] -> [..., 4]
    return quats_from_axes(*matrices.movedim((-1, -2), (0, 1))).movedim(0, -1).contiguous()


def quats_from_axes(x_axes: Tensor, y_axes: Tensor, z_axes: Tensor) -> Tensor:  # [3, ...] thrice -> [4, ...]
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = x_axes, y_axes, z_axes
    # The rows of 4·q·qᵀ are multiples of q, and never all small, so their sum with agreeing signs is one too.
    rows = [
        [1 + xx + yy + zz, yz - zy, zx - xz, xy - yx],
        [yz - zy, 1 + xx - yy - zz, xy + yx, xz + zx],
        [zx - xz, xy + yx, 1 - xx + yy - zz, yz + zy],
        [xy - yx, xz + zx, yz + zy, 1 - xx - yy + zz],
    ]
    quats = torch.stack(rows[0])
    for index in (1, 2, 3):
        quats = quats + torch.stack(rows[index]) * torch.ones_like(xx).copysign(quats[index])
    return quats * quats.square().sum(0).rsqrt()


def matrices_from_axes(x_axes: Tensor, y_axes: Tensor) -> Tensor:  # [..., 3] twice -> [..., 3, 3]
    """The rotations whose X follows `x_axes` and whose Y lies in the plane of the two."""
    x = normalize(x_axes, dim=-1)
    z = normalize(torch.linalg.cross(x, y_axes), dim=-1)
    return torch.stack([x, torch.linalg.cross(z, x), z], dim=-1)


def principal_axes(matrices: Tensor) -> tuple[Tensor, Tensor]:  # symmetric [N, 3, 3] -> [N, 3], and quats [N, 4]
    """Each matrix's eigenvalues, largest first, and the rotation whose X, Y and Z are their eigenvectors.

    Jacobi's method, on all of the matrices at once. `torch.linalg.eigh` takes them one by one, and is far slower.
    """
    (xx, xy, xz), (_, yy, yz), (_, _, zz) = matrices.permute(1, 2, 0).contiguous()
    x, y, z = torch.eye(3).to(matrices)[..., None].expand(3, 3, len(matrices))
    for _ in range(3 * _JACOBI_SWEEPS):
        # Turn about Z until xy is zero. Then pass the axes' names round, so that the next turn is about another.
        angles = (2 * xy / (xx - yy)).nan_to_num().atan() / 2
        cos, sin = angles.cos(), angles.sin()
        moved = xy * sin / cos
        x, y, z = cos * y - sin * x, z, cos * x + sin * y
        xx, yy, zz = yy - moved, zz, xx + moved
        xy, yz, xz = cos * yz - sin * xz, cos * xz + sin * yz, torch.zeros_like(xy)
    values, order = torch.stack([xx, yy, zz], dim=-1).sort(descending=True)
    x, y = torch.stack([x, y, z]).gather(0, order.T[:2, None].expand(2, 3, -1))
    return values, quats_from_axes(x, y, torch.linalg.cross(x, y, dim=0)).T.contiguous()


def make_continuous(quats: Tensor) -> Tensor:  # [T, ..., 4]
    """Choose signs so that interpolating neighbouring frames takes the short way."""
    flips = torch.where((quats[1:] * quats[:-1]).sum(-1, keepdim=True) < 0, -1.0, 1.0)
    return torch.cat([quats[:1], quats[1:] * flips.cumprod(0)])
