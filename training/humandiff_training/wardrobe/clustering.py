"""Dividing surface samples into an exact number of compact clusters."""

import heapq

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

_ROUNDS = 6
_CANDIDATES = 8
_GROUP_GAP = 10.0  # metres between groups in feature space, so that no cluster spans two


def cluster(features: np.ndarray, importance: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """A label below `count` for each of `features` [S, F]: the worst cluster is split until there are enough,
    and Lloyd's iterations round them off."""
    features = np.column_stack([features, groups * _GROUP_GAP]).astype(np.float32)
    labels = _split(features, importance, groups, count)
    for _ in range(_ROUNDS):
        centres = (mean_operator(labels, count) @ features).astype(np.float32)
        candidates = KDTree(centres).query(centres, min(_CANDIDATES, count))[1][labels]  # [S, 8]
        offsets = centres[candidates] - features[:, None]
        moved = candidates[np.arange(len(labels)), np.einsum("sck,sck->sc", offsets, offsets).argmin(1)]
        while (emptied := np.bincount(moved, minlength=count) == 0).any():
            moved = np.where(emptied[labels], labels, moved)
        labels = moved
    return labels


def mean_operator(labels: np.ndarray, count: int) -> sparse.csr_array:  # [count, S]
    shares = 1 / np.bincount(labels, minlength=count)[labels]
    return sparse.csr_array((shares, (labels, np.arange(len(labels)))), shape=(count, len(labels)))


def without_outliers(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Which points to keep: a few far ones, such as a loose strand, would draw their Gaussian out into a spike."""
    mean = mean_operator(labels, int(labels.max()) + 1)
    distances = np.linalg.norm(points - (mean @ points)[labels], axis=1)
    return distances <= 2.2 * (mean @ distances)[labels]


def _split(features: np.ndarray, importance: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    def entry(members: np.ndarray) -> tuple[float, int, np.ndarray, np.ndarray]:
        centred = features[members] - features[members].sum(0) / len(members)
        scatter = centred.T @ centred
        direction = scatter @ (scatter @ scatter[scatter.diagonal().argmax()]).astype(float)  # power iteration
        cost = float(scatter.trace() * importance[members].sum() / len(members))
        return -cost, int(members[0]), members, centred @ direction > 0

    heap = [entry(np.flatnonzero(groups == group)) for group in np.unique(groups)]
    heapq.heapify(heap)
    while len(heap) < count:
        _, _, members, side = heapq.heappop(heap)
        heapq.heappush(heap, entry(members[side]))
        heapq.heappush(heap, entry(members[~side]))
    labels = np.empty(len(features), int)
    for label, (_, _, members, _) in enumerate(heap):
        labels[members] = label
    return labels
