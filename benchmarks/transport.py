"""Time the transport of a synthetic figure to the cube, beside POT's exact solver, which takes minutes and 8 GB."""

import time

import numpy as np

from figures import walking_clip
from humandiff_training.transport import assign, cube_grid


def measure(points: np.ndarray, grid: np.ndarray, exact: bool) -> tuple[float, float]:
    start = time.perf_counter()
    order = assign(points, grid, exact)
    seconds, cost = time.perf_counter() - start, np.square(points[order] - grid).sum()
    print(f"{'exact' if exact else 'fast':5} {seconds:6.2f} s, cost {cost:.2f}", flush=True)
    return seconds, cost


def main() -> None:
    points = walking_clip(1).frame(0).means.double().numpy()
    points = points - points.mean(0)
    points /= 2 * np.abs(points).max()  # the paper's Eq. 2
    grid = cube_grid(round(len(points) ** (1 / 3)))
    (fast_seconds, fast_cost), (seconds, cost) = (measure(points, grid, exact) for exact in (False, True))
    print(f"{len(points)} points: {seconds / fast_seconds:.0f} times as fast, {fast_cost / cost - 1:.2%} more cost")


if __name__ == "__main__":
    main()
