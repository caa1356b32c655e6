"""Each objective of docs/gallery.md, against a plain CVXPY model written from its formula."""

import math
import re
from itertools import combinations
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.kernel_approximation import Nystroem

from certmetric import fast, reference
from certmetric import terms as t
from certmetric._model import UnboundedError, require_bounded
from certmetric.comparisons import load_dataset
from certmetric.comparisons._bench.gallery import objectives
from certmetric.estimators import Scaling

N, DIM = 30, 4
Y = np.arange(N) % 3
X = (np.random.default_rng(0).normal(size=(N, DIM)) + 2.5 * np.eye(DIM)[Y]) / 4
PAIRS = list(combinations(range(N), 2))
S, D = ([(i, j) for i, j in PAIRS if (Y[i] == Y[j]) == same] for same in (True, False))


def d(A, pairs, rows=X):
    outer = [np.outer(rows[i] - rows[j], rows[i] - rows[j]).ravel() for i, j in pairs]
    return np.array(outer) @ cp.vec(A, order="C")


def triplets(among=range(N), rows=X, strangers=3):
    found = []
    for i in among:
        order = sorted(set(among) - {i}, key=lambda j: np.linalg.norm(rows[i] - rows[j]))
        near, far = ([j for j in order if (Y[j] == Y[i]) == same] for same in (True, False))
        found += [((i, j), (i, k)) for j in near[:3] for k in far[:strangers]]
    return zip(*found, strict=True)


IJ, IL = triplets()


def psd(size=DIM):
    return cp.Variable((size, size), PSD=True)


def hinges(A, ij=IJ, il=IL, rows=X):
    return cp.sum(cp.pos(1 + d(A, ij, rows) - d(A, il, rows)))


def relative_comparisons(_):
    w = cp.Variable(DIM, nonneg=True)
    return cp.sum_squares(w) / 2 + hinges(cp.diag(w)), []


def fantope_step(A):
    top = np.linalg.svd(X - X.mean(axis=0))[2][:2]
    return hinges(A) + 1.1 * cp.trace(A) - cp.trace(top @ A @ top.T), []


def sparse_metric(A):
    return hinges(A) + sum(cp.norm(A[k]) for k in range(DIM)), []


def kernel_lmnn(_):
    A, rows = psd(5), Nystroem(gamma=1.0, n_components=5, random_state=0).fit_transform(X)
    ij, il = triplets(rows=rows, strangers=N)
    return (cp.sum(d(A, set(ij), rows)) + hinges(A, ij, il, rows)) / 2, []


def kernel_weights(_):
    mu, squares = cp.Variable(5, nonneg=True), np.sum((X[:, None] - X) ** 2, axis=2)
    K = np.exp(-squares[..., None] * [0.25, 1, 4, 16, 64])
    ij, il = (np.array([K[i, i] + K[j, j] - 2 * K[i, j] for i, j in p]) @ mu for p in (IJ, IL))
    return cp.sum(cp.pos(0.1 + ij - il)), [cp.sum(mu) == 1]


def constrained_mmc(A):
    return -cp.sum(cp.sqrt(d(A, D))), [cp.sum(d(A, S)) <= 1]


def hard_itml(A):
    drawn = [tuple(pair) for pair in np.random.default_rng(0).permutation(PAIRS)]
    near, far = ([pair for pair in drawn if pair in kind][:2] for kind in (S, D))
    upper, lower = np.percentile(d(np.eye(DIM), PAIRS).value, [5, 95])
    return cp.trace(A) - cp.log_det(A) - DIM, [d(A, near) <= upper, d(A, far) >= lower]


def capped_gap(A):
    inside, outside = (combinations(np.flatnonzero(rows), 2) for rows in (Y == 0, Y != 0))
    gap = cp.mean(d(A, inside)) - cp.mean(d(A, outside))
    return hinges(A) + 0.1 * cp.sum_squares(A), [cp.abs(gap) <= 0.05]


def pola(A):
    b = cp.Variable()
    losses = cp.sum(cp.pos(1 + d(A, S) - b)) + cp.sum(cp.pos(1 + b - d(A, D)))
    return losses + cp.sum_squares(A), [b >= 1]


def multi_task_lmnn(A):
    cost = cp.sum_squares(A - np.eye(DIM))
    for task in (0, 1):
        M, (ij, il) = psd(), triplets(range(task, N, 2))
        cost += cp.sum_squares(M) + cp.sum(d(A + M, set(ij))) + hinges(A + M, ij, il)
    return cost, []


def class_metrics(A):
    M = [A, psd(), psd()]

    def to(pairs):
        return sum(
            cp.multiply([float(Y[j] == c) for _, j in pairs], d(M[c], pairs)) for c in range(3)
        )

    return cp.sum(to(set(IJ))) + cp.sum(cp.pos(1 + to(IJ) - to(IL))) + 0.1 * cp.trace(sum(M)), []


def boost_metric(A):
    return cp.log_sum_exp(d(A, IJ) - d(A, IL)) + 1e-3 * cp.trace(A), [cp.trace(A) <= 100]


def dml_eig(A):
    return -cp.min(d(A, D)), [cp.mean(d(A, S)) == 1]


def worst_tenth(A):
    level = cp.Variable()
    return level + cp.mean(cp.pos(d(A, IJ) - d(A, IL) - level)) / 0.1, [cp.trace(A) == 1]


# Clarabel ends just short of its own tolerance on some CPUs. Its value must still match.
@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("name", objectives())
def test_the_proven_optimum_is_the_plain_models(name):
    cost, limits = globals()[name](psd())
    optimum = cp.Problem(cp.Minimize(cost), limits).solve(
        solver="CLARABEL", tol_feas=1e-7, tol_gap_rel=1e-7
    )
    params = {"kernel_lmnn": {"n_components": 5}, "hard_itml": {"n_pairs": 2}}.get(name, {})
    for solve in (fast.solve, reference.solve):
        found = solve(objectives()[name](X, Y, **params))
        assert found.status == "optimal"
        assert found.objective == pytest.approx(optimum, rel=1e-5)
        assert found.lower_bound == pytest.approx(optimum, rel=1e-5)


def test_each_of_fourteen_takes_at_most_a_dozen_lines():
    page = (Path(__file__).parents[2] / "docs/gallery.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```python\n(.*?)```", page, flags=re.DOTALL)[1:]
    assert len(blocks) == len(objectives()) == 14
    assert max(block.count("\n") for block in blocks) <= 12


def test_constraints_with_huge_multipliers_close():
    rows, y = (part[::3] for part in load_iris(return_X_y=True))
    problem = objectives()["hard_itml"](Scaling.fit(rows, "minmax").apply(rows), y, n_pairs=2)
    found = fast.solve(problem)
    assert (found.status, found.objective) == ("optimal", pytest.approx(1109.0175, rel=1e-6))


@pytest.mark.parametrize("name", ["sparse_metric", "constrained_mmc", "dml_eig", "worst_tenth"])
def test_fifty_features_close_in_few_rounds(name):
    rng, y = np.random.default_rng(0), np.arange(90) % 6
    rows = 0.5 * rng.normal(size=(6, 50))[y] + rng.normal(size=(90, 50))
    problem = objectives()[name](Scaling.fit(rows, "global").apply(rows), y)
    assert fast.solve(problem, max_iter=25).status == "optimal"


def test_a_bounded_problem_needs_no_exact_elimination(monkeypatch):
    monkeypatch.setattr("certmetric._numerics.rational.independent", None)
    for rows in (X, np.c_[X, np.ones(N)]):
        require_bounded(objectives()["constrained_mmc"](rows, Y))
    monkeypatch.undo()
    with pytest.raises(UnboundedError, match="negative_root"):
        require_bounded(objectives()["constrained_mmc"](np.c_[X, Y], Y))


def test_the_slopes_of_a_maximum_of_many_entries_sum_to_one():
    slopes = np.random.default_rng(0).normal(size=20_000) * 1e-13 + np.r_[[0.125] * 8, [0] * 19_992]
    assert math.fsum(t.maximum(t.distance([[0, 1]])).loss.admit(slopes)) == pytest.approx(
        1, 1e-15, 0
    )


@pytest.mark.parametrize("seed", [None, 2, 3])
def test_a_swept_root_closes_under_a_constraint_where_few_pairs_hold_its_curvature(seed):
    """On this lattice the optimum has nearly rank 1, and leaves some far pairs nearly at 0."""
    rows, y = load_dataset("balance-scale")
    if seed is not None:
        order = np.random.default_rng(seed).permutation(len(y))
        rows, y = rows[order], y[order]
    found = fast.solve(objectives()["constrained_mmc"](Scaling.fit(rows, "minmax").apply(rows), y))
    assert (found.status, found.objective) == ("optimal", pytest.approx(-692.30146, rel=1e-6))
