import tracemalloc
from collections import Counter
from itertools import combinations, product

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from certmetric import fast, problems
from certmetric._supervision import mining

# Two labelled classes, far from everything else. The wider has a diameter of 2.
LABELED = [[100.0, 100.0], [102.0, 100.0], [200.0, 100.0], [201.0, 100.0]]


def mined_from(unlabeled, **params):
    y = [-1] * len(unlabeled) + [0, 0, 1, 1]
    return problems.scdml(np.vstack([unlabeled, LABELED]), y, bases=3, **params).mined


def partners(mined, row, label):
    pairs = mined.pairs[mined.labels == label]
    return sorted(pairs[(pairs == row).any(axis=1)].sum(axis=1) - row)


def clouds(n, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 3
    X = rng.standard_normal((n, 3)) + 4 * np.eye(3)[y]
    return X, np.where(np.arange(n) < 12, y, -1)


@pytest.mark.parametrize(
    ("x3", "positives"), [([1.4, 0.0], []), ([0.0, 1.5], [1])], ids=["figure 1a", "figure 1b"]
)
def test_figure_1(x3, positives):
    """x2 is x1's nearest row, x4 lies between maxdist and maxdist + ε, and x5 and x6 beyond."""
    mined = mined_from([[0, 0], [1, 0], x3, [-2.2, 0], [0, -3], [4, 4]], negative_margin=0.25)
    assert (mined.maxdist, mined.threshold) == (2.0, 2.5)
    assert partners(mined, 0, 1) == positives
    assert partners(mined, 0, -1) == [4, 5]


def test_mining_agrees_with_a_full_distance_matrix():
    X, y = clouds(200)
    mined, D = problems.scdml(X, y).mined, cdist(X, X)
    pool = np.flatnonzero(y < 0)
    among = D[np.ix_(pool, pool)] + np.diag(np.full(len(pool), np.inf))
    nearest = dict(zip(pool, pool[among.argmin(axis=1)], strict=True))
    mutual = sorted([i, j] for i, j in nearest.items() if nearest[j] == i and i < j)
    negatives = mined.pairs[mined.labels < 0]
    assert mined.pairs[mined.labels > 0].tolist() == mutual
    assert mined.maxdist == pytest.approx(max(D[np.ix_(y == c, y == c)].max() for c in range(3)))
    assert len(np.unique(negatives, axis=0)) == len(negatives) == 10 * len(mutual)
    assert np.all(D[tuple(negatives.T)] > 1.1 * mined.maxdist)
    assert np.all(y[mined.pairs] == -1)
    closeness = 1 / D[tuple(mined.pairs.T)]
    assert mined.weights == pytest.approx(closeness / closeness.sum())


@pytest.mark.parametrize("block", [1, 3, 64])
def test_all_negatives_are_taken_when_there_are_few(block, monkeypatch):
    monkeypatch.setattr(mining, "_BLOCK_ROWS", block)
    line = [0, 0.1, 0.5, 0.6, 1.2, 2.25, 2.35, 2.75]
    mined = mined_from([[x, 0] for x in line])
    far = [[i, j] for i, j in combinations(range(8), 2) if line[j] - line[i] > 2.2]
    assert mined.pairs[mined.labels < 0].tolist() == far


def test_negatives_are_drawn_uniformly(monkeypatch):
    monkeypatch.setattr(mining, "_BLOCK_ROWS", 2)
    points, rng = np.arange(7.0)[:, None], np.random.default_rng(0)
    draws = np.vstack([mining._far_pairs(points, 2.5, 2, rng) for _ in range(1000)])
    counts = Counter(map(tuple, draws))
    assert len(counts) == 10
    assert 150 < min(counts.values()) <= max(counts.values()) < 250


def test_ties_on_a_grid_are_broken_by_the_seed():
    grid = 0.1 * np.array(list(product(range(6), repeat=2)))
    first, again, other = (mined_from(grid, random_state=seed).pairs for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert np.linalg.norm(grid[first[:, 0]] - grid[first[:, 1]], axis=1) == pytest.approx(0.1)


def test_the_objective_is_cdml_plus_the_weighted_mined_hinges():
    X, y = clouds(40)
    problem = problems.scdml(X, y, bases=5, unlabeled_weight=0.7, random_state=3)
    supervised = problems.cdml(X[:12], y[:12], bases=5, random_state=3)
    coef, mined = np.array([0.5, 0.4, -0.1, 0.1, 0.1]), problem.mined
    d = ((X[mined.pairs[:, 0]] - X[mined.pairs[:, 1]]) @ problem.bases.T) ** 2 @ coef
    extra = 0.7 * mined.weights @ np.maximum(0.5 - mined.labels * (1 - d), 0)
    assert extra > 0
    assert problem.objective(coef) == pytest.approx(supervised.objective(coef) + extra)


@pytest.mark.parametrize("copies", [0, 1, 3])
def test_with_nothing_to_mine_it_warns_and_equals_cdml(copies):
    X, y = clouds(12)
    with pytest.warns(UserWarning, match="no pairs to mine"):
        problem = problems.scdml(np.vstack([X, np.ones((copies, 3))]), [*y, *[-1] * copies])
    assert problem.mined.pairs.shape == (0, 2)
    assert fast.solve(problem).objective == pytest.approx(fast.solve(problems.cdml(X, y)).objective)


def test_without_labels_the_given_pairs_set_maxdist():
    X = [[0.0], [1.5], [9.0], [20.0], [20.5], [30.0]]
    mined = problems.scdml(X, pairs=[[0, 1], [1, 2]], pair_labels=[1, -1]).mined
    assert mined.maxdist == 1.5
    assert mined.pairs.tolist() == [[3, 4], [3, 5], [4, 5]]


def test_without_a_similar_pair_the_mined_positives_set_maxdist():
    assert problems.scdml([[0.0], [9], [20], [20.5], [30]], [0, 1, -1, -1, -1]).mined.maxdist == 0.5


def test_mining_never_lists_the_candidates():
    """Nearly all of the 8 million pairs are candidates, at 16 bytes each."""
    rows = 100 * np.random.default_rng(0).standard_normal((4000, 2))
    mined_from(rows[:50])
    tracemalloc.start()
    try:
        mined = mined_from(rows)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert np.sum(mined.labels < 0) == 10 * np.sum(mined.labels > 0)
    assert peak < 8e6
