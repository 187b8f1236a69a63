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


def make_continuous(quats: np.ndarray) -> np.ndarray:  # [T, ..., 4]
    """Choose signs so that curves through neighbouring frames take the short way."""
    agreement = np.einsum("t...i,t...i->t...", quats[1:], quats[:-1])
    signs = np.where(agreement < 0, -1, 1).cumprod(axis=0)
    return np.concatenate([quats[:1], quats[1:] * signs[..., None]])
