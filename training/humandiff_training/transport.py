"""Optimal transport between equally many points and targets: the paper's section 3.2."""

import numpy as np
import ot
from scipy.spatial.distance import cdist

from humandiff.errors import HumanDiffError

_BLOCK = 256  # the most pairs that the fast route solves at once
_SWEEPS = 5


def cube_grid(side: int) -> np.ndarray:  # [side³, 3], x slowest, from −0.5 to 0.5 inclusive
    axis = np.linspace(-0.5, 0.5, side, dtype=np.float32)
    return np.stack(np.meshgrid(axis, axis, axis, indexing="ij"), axis=-1).reshape(-1, 3)


def assign(points: np.ndarray, targets: np.ndarray, exact: bool = False) -> np.ndarray:  # [N, 3] twice -> [N]
    """The order in which `points[order[i]]` goes to `targets[i]`, at the least total squared distance or near it."""
    points, targets = np.asarray(points, np.float64), np.asarray(targets, np.float64)
    if points.shape != targets.shape or points.shape[1:] != (3,):
        raise HumanDiffError(f"Cannot match {list(points.shape)} to {list(targets.shape)}. Give two [N, 3] arrays.")
    if not (np.isfinite(points).all() and np.isfinite(targets).all()):
        raise HumanDiffError("Cannot match points that are not finite. Remove the NaNs and infinities.")
    if exact or len(points) <= 2 * _BLOCK:
        return _solve(points, targets)
    order = np.empty(len(points), np.int64)
    axes = np.eye(3)
    rng = np.random.default_rng(0)
    _split(points, targets, np.arange(len(points)), np.arange(len(points)), order)
    for _ in range(_SWEEPS):
        axes = np.linalg.qr(rng.normal(size=(3, 3)))[0]
        for block in _blocks((points[order] + targets) @ axes, np.arange(len(points))):
            order[block] = order[block][_solve(points[order[block]], targets[block])]
    return order


def _split(points: np.ndarray, targets: np.ndarray, rows: np.ndarray, slots: np.ndarray, order: np.ndarray) -> None:
    if len(rows) <= 1:
        order[slots] = rows
        return
    axis = (points[rows].std(0) * targets[slots].std(0)).argmax()
    halves = (
        np.array_split(rows[points[rows, axis].argsort()], 2),
        np.array_split(slots[targets[slots, axis].argsort()], 2),
    )
    for half in zip(*halves, strict=True):
        if len(half[0]) <= _BLOCK:
            order[half[1]] = half[0][_solve(points[half[0]], targets[half[1]])]
        else:
            _split(points, targets, *half, order)


def _blocks(positions: np.ndarray, slots: np.ndarray) -> list[np.ndarray]:
    if len(slots) <= _BLOCK:
        return [slots]
    ranked = slots[positions[slots, positions[slots].std(0).argmax()].argsort()]
    return [block for half in np.array_split(ranked, 2) for block in _blocks(positions, half)]


def _solve(points: np.ndarray, targets: np.ndarray) -> np.ndarray:
    if len(points) == 0:
        return np.empty(0, np.int64)
    ones = np.ones(len(points))
    return ot.emd(ones, ones, cdist(targets, points, "sqeuclidean"), numItermax=2**62).argmax(1)
