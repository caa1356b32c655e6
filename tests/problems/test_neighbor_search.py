"""Both ways to find neighbours, held against a sort of all the distances."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from certmetric._numerics import running_on
from certmetric._supervision import NONE, neighbor_search, neighbors


def assert_as_sorted(X, y, n_same, n_other):
    distances = sum((column[:, None] - column) ** 2 for column in X.T)
    same, other = (y[:, None] == y) & ~np.eye(len(X), dtype=bool), y[:, None] != y
    found = neighbors.class_neighbors(X, y, n_same=n_same, n_other=n_other)
    for result, keys, allowed, count in (
        (found.same, distances, same, n_same),
        (found.other, distances, other, n_other),
        (neighbors.farthest_in_class(X, y)[:, None], -distances, same, 1),
    ):
        keys = np.pad(np.where(allowed, keys, np.inf), [(0, 0), (0, count)], constant_values=np.inf)
        order = np.argsort(keys, kind="stable")[:, :count]
        expected = np.where(np.take_along_axis(keys, order, axis=1) < np.inf, order, NONE)
        np.testing.assert_array_equal(result, expected, strict=True)


@pytest.mark.parametrize("table_rows", [0, 14])
@given(
    points=st.lists(st.tuples(*[st.integers(0, 2)] * 3), min_size=2, max_size=14),
    n_same=st.integers(0, 3),
    n_other=st.integers(0, 3),
)
def test_neighbours_match_a_sort_with_ties_to_the_lower_index(table_rows, points, n_same, n_other):
    X, y = np.array(points, dtype=float)[:, :2], np.array(points)[:, 2]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(neighbors, "_TABLE_ROWS", table_rows)
        assert_as_sorted(X, y, n_same, n_other)


def test_neighbours_are_found_across_blocks_and_threads():
    rng = np.random.default_rng(0)
    with running_on(threads=3):
        assert_as_sorted(
            rng.integers(0, 6, (1200, 3)).astype(float), rng.integers(0, 3, 1200), 2, 2
        )


@pytest.mark.parametrize("n_other", [0, 4])
@pytest.mark.parametrize(
    "distort",
    [
        pytest.param(lambda X: X + 1e4 * np.sign(X[:, :1]), id="clusters far apart"),
        pytest.param(lambda X: np.round(X) + 1e-9 * X, id="almost ties"),
        pytest.param(lambda X: np.vstack([1e22 * X[:1], X[1:]]), id="underflow in single"),
        pytest.param(lambda X: 1e-162 * X, id="underflow in double"),
        pytest.param(lambda X: 1e30 * X, id="overflow in single"),
    ],
)
def test_single_precision_decides_nothing(distort, n_other, monkeypatch):
    monkeypatch.setattr(neighbor_search, "_TILE_COLUMNS", 24)
    rng = np.random.default_rng(0)
    assert_as_sorted(distort(rng.standard_normal((350, 3))), rng.integers(0, 7, 350), 3, n_other)
