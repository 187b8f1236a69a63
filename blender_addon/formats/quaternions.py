"""The little quaternion arithmetic that importing needs, on arrays of wxyz. mathutils takes one at a time."""

import numpy as np


def multiply(a: np.ndarray, b: np.ndarray) -> np.ndarray:  # [..., 4] twice -> [..., 4]
    (aw, ax, ay, az), (bw, bx, by, bz) = np.moveaxis(a, -1, 0), np.moveaxis(b, -1, 0)
    w = aw * bw - ax * bx - ay * by - az * bz
    x = aw * bx + ax * bw + ay * bz - az * by
    y = aw * by - ax * bz + ay * bw + az * bx
    z = aw * bz + ax * by - ay * bx + az * bw
    return np.stack([w, x, y, z], axis=-1)


def invert(quats: np.ndarray) -> np.ndarray:  # [..., 4], of unit length
    return quats * np.array([1, -1, -1, -1], quats.dtype)


def normalize(quats: np.ndarray) -> np.ndarray:  # [..., 4]
    lengths = np.linalg.norm(quats, axis=-1, keepdims=True)
    return np.where(lengths > 0, quats / lengths.clip(1e-30), np.array([1, 0, 0, 0], quats.dtype))


def rotate(quats: np.ndarray, vectors: np.ndarray) -> np.ndarray:  # [..., 4] of unit length, [..., 3] -> [..., 3]
    twisted = 2 * np.cross(quats[..., 1:], vectors)
    return vectors + quats[..., :1] * twisted + np.cross(quats[..., 1:], twisted)


def from_axes(x_axes: np.ndarray, y_axes: np.ndarray) -> np.ndarray:  # [N, 3] twice -> [N, 4]
    """The rotations whose X follows `x_axes` and whose Y lies in the plane of the two."""
    z_axes = np.cross(x_axes, y_axes)
    x, y, z = (a / np.linalg.norm(a, axis=1)[:, None].clip(1e-30) for a in (x_axes, np.cross(z_axes, x_axes), z_axes))
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = x.T, y.T, z.T
    multiples = np.array(  # each row is the quaternion times one of its own components, so the largest is the safest
        [
            [1 + xx + yy + zz, yz - zy, zx - xz, xy - yx],
            [yz - zy, 1 + xx - yy - zz, xy + yx, xz + zx],
            [zx - xz, xy + yx, 1 - xx + yy - zz, yz + zy],
            [xy - yx, xz + zx, yz + zy, 1 - xx - yy + zz],
        ]
    )
    return normalize(multiples[multiples.diagonal().argmax(axis=1), :, np.arange(len(x))])


def make_continuous(quats: np.ndarray) -> np.ndarray:  # [T, ..., 4]
    """Choose signs so that curves through neighbouring frames take the short way."""
    agreement = np.einsum("t...i,t...i->t...", quats[1:], quats[:-1])
    signs = np.where(agreement < 0, -1, 1).cumprod(axis=0)
    return np.concatenate([quats[:1], quats[1:] * signs[..., None]])
