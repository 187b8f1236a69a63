"""Optimal transport between equally many points and targets: the paper's section 3.2.

The fast route pairs them roughly by median splits, then sweeps: it cuts the pairs into blocks of neighbours, along new
directions each time, and solves each block exactly. No sweep can raise the cost.
"""

import numpy as np
import ot
from scipy.spatial.distance import cdist

from humandiff.errors import HumanDiffError

MAX_EXACT = 32**3  # the exact solver's memory grows with the square of this
_ALWAYS_EXACT = 1000  # up to here, sweeping saves no time
_BLOCK = 256  # the most pairs in a block
_MIN_GAIN = 0.002  # the share of the cost that a sweep must save to earn another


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
    if exact and len(points) > MAX_EXACT:
        raise HumanDiffError(f"The exact solver takes at most {MAX_EXACT} points. Use the fast route.")
    if len(points) == 0:
        return np.empty(0, np.int64)
    if exact or len(points) <= _ALWAYS_EXACT:
        return _solve(points, targets)
    return _sweep_until_settled(_standardise(points), _standardise(targets))


def _sweep_until_settled(points: np.ndarray, targets: np.ndarray) -> np.ndarray:
    slots, order = np.arange(len(points)), np.empty(len(points), np.int64)
    for rows, block in _split([points, targets], [slots, slots]):
        order[block] = rows[_solve(points[rows], targets[block])]
    directions = np.random.default_rng(0)
    previous = np.inf
    while (cost := np.square(points[order] - targets).sum()) < (1 - _MIN_GAIN) * previous:
        axes = np.linalg.qr(directions.normal(size=(3, 3)))[0]
        for (block,) in _split([(points[order] + targets) @ axes], [slots]):
            order[block] = order[block][_solve(points[order[block]], targets[block])]
        previous = cost
    return order


def _split(clouds: list[np.ndarray], rows: list[np.ndarray]) -> list[list[np.ndarray]]:
    """Halve each cloud's rows at its median on a shared axis, down to blocks. A block lists its rows of each cloud."""
    if len(rows[0]) <= _BLOCK:
        return [rows]
    parts = [cloud[some] for cloud, some in zip(clouds, rows, strict=True)]
    axis = np.prod([part.std(0) for part in parts], axis=0).argmax()
    ranked = [some[part[:, axis].argsort(kind="stable")] for part, some in zip(parts, rows, strict=True)]
    middle = len(rows[0]) // 2
    return _split(clouds, [some[:middle] for some in ranked]) + _split(clouds, [some[middle:] for some in ranked])


def _solve(points: np.ndarray, targets: np.ndarray) -> np.ndarray:
    ones = np.ones(len(points))
    costs = cdist(_standardise(targets), _standardise(points), "sqeuclidean")
    return ot.emd(ones, ones, costs, numItermax=2**62, center_dual=False, check_marginals=False).argmax(1)


def _standardise(cloud: np.ndarray) -> np.ndarray:
    """Moving or evenly scaling a cloud leaves the best order as it is, and the solver finds it sooner."""
    centred = cloud - cloud.mean(0)
    return centred / (centred.std() or 1.0)
