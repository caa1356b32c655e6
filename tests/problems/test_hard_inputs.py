"""Inputs that break other libraries, for every method."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_iris, load_wine

from certmetric import fast, problems
from certmetric._catalog import CATALOG
from certmetric._operators.points import Metric
from certmetric._verification.cases import near_unit_scale

SEMI_SUPERVISED = [name for name, spec in CATALOG.items() if spec.has_unlabeled]
WITH_CLASSES = [name for name, spec in CATALOG.items() if not spec.is_regression]


def wine(step=8):
    X, y = load_wine(return_X_y=True)
    return (X / X.std(axis=0))[::step], y[::step]


def hard_inputs():
    (iris, species), (digits, numbers) = load_iris(return_X_y=True), load_digits(return_X_y=True)
    X, y = wine()
    apart = np.column_stack([X[:, 0] + 100 * y, X[:, 1]])
    return {
        "identical points": (iris[::3, 1:2], species[::3]),
        "constant columns": (digits[:40, 24:40], numbers[:40]),
        "singular covariance": (wine(11)[0][:16], wine(11)[1][:16]),
        "class of one": (X, np.append(y[:-1], 3)),
        "class of two": (X, np.append(y[:-2], [3, 3])),
        "only classes of one": (X[:5], np.arange(5)),
        "no impostors": (apart, y),
        "one point": (np.ones((6, 2)), np.arange(6) % 2),
        "two rows": (X[:2], np.arange(2)),
    }


def build(method, X, y, **params):
    if method in SEMI_SUPERVISED:
        X, y = np.vstack([X, X[:2], X[0] + 0.1, X[-1] - 0.2]), [*y, *[None] * 4]
    return getattr(problems, method)(X, y, **params)


@pytest.mark.parametrize(("X", "y"), hard_inputs().values(), ids=hard_inputs())
@pytest.mark.parametrize("method", CATALOG)
def test_every_solver_copes(method, X, y):
    problem = build(method, near_unit_scale(X), y)
    best = fast.solve(problem)
    assert best.converged
    assert np.isfinite(best.matrix).all()
    for solver in fast.solvers(method)[1:]:
        other = fast.solve(problem, solver, max_iter=30)
        assert best.lower_bound <= other.objective < np.inf
        assert other.lower_bound <= best.objective


@pytest.mark.parametrize("method", WITH_CLASSES)
def test_labels_may_be_text(method):
    X, y = wine()
    plain = fast.solve(build(method, near_unit_scale(X), y))
    named = fast.solve(build(method, near_unit_scale(X), np.array(["z", "a", "m"])[y]))
    assert np.array_equal(named.matrix, plain.matrix)


@pytest.mark.parametrize("method", [name for name in WITH_CLASSES if name not in SEMI_SUPERVISED])
def test_a_supervised_method_takes_minus_one_as_a_class(method):
    X, y = wine()
    zero_one = fast.solve(build(method, near_unit_scale(X), y > 0))
    signed = fast.solve(build(method, near_unit_scale(X), np.where(y > 0, 1, -1)))
    assert np.array_equal(signed.matrix, zero_one.matrix)
    with pytest.raises(ValueError, match=r"y has no label .* at row 0"):
        build(method, X, [None, *y[1:]])


@pytest.mark.parametrize("marker", [None, np.nan, pd.NA])
@pytest.mark.parametrize("method", SEMI_SUPERVISED)
def test_every_marker_of_an_unlabelled_row_means_the_same(method, marker):
    X, y = wine()
    X, y = near_unit_scale(X), np.where(np.arange(len(y)) % 2, -1, y)
    text = [marker if label < 0 else "abc"[label] for label in y]
    by_number, by_text = (fast.solve(getattr(problems, method)(X, labels)) for labels in (y, text))
    assert np.array_equal(by_number.matrix, by_text.matrix)


@pytest.mark.parametrize("method", CATALOG)
def test_a_matrix_with_tiny_entries_factors_correctly(method):
    X, y = wine()
    X, small = 3e4 * near_unit_scale(X), {"bases": np.eye(13) / 1e4, "cone": "simplex"}
    priors = {name: {"prior": 1e-9 * np.eye(13)} for name in ("itml", "lsml", "mcml", "sdml")}
    params = {"cdml": small, "scdml": small, **priors}.get(method, {})
    found = fast.solve(build(method, X, y, **params), max_iter=20)
    # A determinant of 1, or a prior of I, rules out such entries, so those are shrunk by hand.
    is_large = method in ("rca", "ssmetric") or CATALOG[method].takes_tables
    matrix = found.matrix * (1e-9 if is_large else 1)
    size, factor = np.abs(matrix).max(), Metric.from_matrix(matrix).factor
    assert 1e-12 < size < 1e-5
    assert factor.T @ factor == pytest.approx(matrix, rel=0, abs=1e-10 * size)
    assert found.factor.T @ found.factor == pytest.approx(found.matrix, abs=1e-10 * size)


@pytest.mark.parametrize("method", CATALOG)
def test_the_same_seed_gives_the_same_result(method):
    X, y = wine(5)
    for solver in fast.solvers(method):
        first, second = (
            fast.solve(build(method, near_unit_scale(X), y), solver, max_iter=20) for _ in range(2)
        )
        assert np.array_equal(first.matrix, second.matrix)
        assert first.lower_bound == second.lower_bound


@pytest.mark.parametrize("margin", [0.0, 0.5, 3.0])
@pytest.mark.parametrize("build", [problems.rlmm, problems.rdml, problems.cdml])
def test_a_pair_of_a_row_with_itself_keeps_its_label(build, margin):
    pairs, labels = [[0, 0], [1, 1], [0, 1], [1, 2]], [-1, 1, 1, -1]
    problem = build(np.eye(3), pairs=pairs, pair_labels=labels, margin=margin)
    assert (problem.pairs.tolist(), problem.pair_labels.tolist()) == (pairs, labels)


@pytest.mark.parametrize("distance", [5e-12, 5e-8, 5e-6])
def test_diagonal_mmc_closes_with_two_classes_nearly_on_one_spot(distance):
    X = np.array([-0.023, distance, 0, 0.035, 0, -0.069, -0.1, 0, 0.078, 0.019])[:, None]
    problem = problems.mmc(X, [0, 1, 1, 2, 2, 2, 1, 1, 0, 1], ridge=1.0, diagonal=True)
    assert fast.solve(problem).status == "optimal"
