import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from figures import figure
from humandiff import HumanDiffError
from humandiff_training.transport import MAX_EXACT, assign, cube_grid


def body(count, seed=0):
    return (figure(count, seed)[0].means.double().numpy() - [0, 0, 0.88]) / 1.76


def cost(points, targets, order):
    assert sorted(order) == list(range(len(points)))
    return np.square(points[order] - targets).sum()


def test_the_grid_has_x_slowest_and_reaches_the_faces():
    cube = cube_grid(3).reshape(3, 3, 3, 3)
    assert cube[0, 1, 2].tolist() == [-0.5, 0, 0.5] and cube[2, 0, 1].tolist() == [0.5, -0.5, 0]


@pytest.mark.parametrize(("count", "exact"), [(0, False), (1, False), (150, False), (1100, True)])
def test_exact_and_small_problems_match_scipy(count, exact):
    points, targets = np.random.default_rng(0).normal(size=(2, count, 3))
    points = points * [3, 1, 0.2] + 5
    assert np.array_equal(
        assign(points, targets, exact), linear_sum_assignment(cdist(targets, points, "sqeuclidean"))[1]
    )


@pytest.mark.parametrize(("targets", "excess"), [(cube_grid(13), 0.01), (body(1501, seed=1) * [1.1, 1.2, 1], 0.03)])
def test_the_fast_route_costs_little_more_and_repeats_itself(targets, excess):
    points = body(len(targets))
    order = assign(points, targets)
    assert cost(points, targets, order) <= (1 + excess) * cost(points, targets, assign(points, targets, exact=True))
    assert np.array_equal(order, assign(points, targets))


def test_a_shuffled_copy_is_put_back_wherever_it_stands():
    targets = body(3000)
    points = np.random.default_rng(0).permutation(targets)
    assert cost(points, targets, assign(100 * points + 7, targets)) == 0


def test_coincident_points_each_get_a_target():
    assert sorted(assign(np.zeros((11**3, 3)), cube_grid(11))) == list(range(11**3))


@pytest.mark.parametrize(
    ("points", "count", "cause"),
    [
        (np.zeros((7, 3)), 8, r"\[N, 3\]"),
        (np.full((8, 3), np.nan), 8, "not finite"),
        (np.zeros((MAX_EXACT + 1, 3)), MAX_EXACT + 1, "at most"),
    ],
)
def test_bad_input_is_refused(points, count, cause):
    with pytest.raises(HumanDiffError, match=cause):
        assign(points, np.zeros((count, 3)), exact=True)
