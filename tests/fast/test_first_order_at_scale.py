"""What lets `admm` and `subgradient` prove their points on more than a few rows."""

import numpy as np
import pytest

from certmetric import fast, problems
from certmetric import terms as t
from certmetric._model import Ledger
from certmetric._operators import LIST_LIMIT, Multipliers, Slopes
from certmetric.fast._general import admm


def overlapping(n_rows):
    rng, y = np.random.default_rng(0), np.arange(n_rows) % 3
    X = (rng.standard_normal((n_rows, 4)) + 1.5 * np.eye(4)[y]) @ np.diag([1, 1, 0.3, 2])
    return X / np.sqrt(2 * X.var(axis=0).sum()), y


@pytest.mark.parametrize(
    ("method", "n_rows"), [("rlmm", 120), ("rlmm", 400), ("cdml", 400), ("localrlmm", 200)]
)
def test_restoring_proves_about_what_a_rough_point_is_worth(method, n_rows):
    problem = getattr(problems, method)(*overlapping(n_rows))
    best = fast.solve(problem, tol=1e-8)
    point = problem.repair(best.point.toward(problem.initial_point(), 0.003))
    slopes = Multipliers((Slopes(point),))
    ledger = Ledger(problem, tol=0.0)
    ledger.offer(point, slopes)
    before, offered = ledger.gap, ledger.point
    ledger.restore(slopes)
    assert ledger.point is offered
    assert ledger.lower_bound <= best.objective
    assert ledger.gap <= max(10 * problem.gap(ledger.objective, best.objective), 1e-4) < before


@pytest.mark.parametrize(
    ("solver", "method", "tol"),
    [("admm", "rlmm", 1e-3), ("admm", "lmnn", 1e-3), ("subgradient", "rlmm", 1e-2)],
)
def test_the_gap_closes_with_too_many_hinges_to_list_and_tells_the_excess(solver, method, tol):
    problem = getattr(problems, method)(*overlapping(420))
    assert problem.hinges.size > LIST_LIMIT
    found, best = fast.solve(problem, solver, tol=tol), fast.solve(problem)
    assert found.status == "optimal"
    assert found.lower_bound <= best.objective
    assert found.gap <= max(10 * problem.gap(found.objective, best.objective), 1e-4)


@pytest.mark.parametrize("solver", ["admm", "subgradient"])
def test_restoring_does_not_move_the_iterates_of_a_listed_problem(solver, monkeypatch):
    problem = problems.rlmm(*overlapping(60))
    restored = fast.solve(problem, solver, tol=0.0, max_iter=30)
    monkeypatch.setattr(Ledger, "restore", lambda *arguments: None)
    plain = fast.solve(problem, solver, tol=0.0, max_iter=30)
    assert restored.objective == plain.objective
    assert restored.lower_bound > plain.lower_bound


def test_high_penalties_near_the_kinks_saves_iterations(monkeypatch):
    problem = problems.rlmm(*overlapping(120))
    focused = fast.solve(problem, "admm", tol=1e-7)
    monkeypatch.setattr(admm._Split, "reweight", lambda *arguments: None)
    assert focused.status == "optimal"
    assert focused.n_iter < fast.solve(problem, "admm", tol=1e-7, max_iter=2000).n_iter


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["fixed trace", "fixed sum", "further matrix"])
def test_most_of_a_rough_gap_is_the_points_own_excess(kind, seed):
    X, y = np.random.default_rng(seed).standard_normal((12, 5)), np.arange(12) % 2
    terms = [
        t.hinge(t.distance(t.same_class(y)) - 0.5),
        t.hinge(1.5 - t.distance(t.other_class(y))),
    ]
    domain = {"fixed trace": t.psd(trace=1.0), "fixed sum": t.diagonal(total=1.0)}.get(kind)
    if domain is None:
        other = t.metric("other", t.psd(trace=1.0))
        terms += [t.trace(0.5), t.linear(t.distance(t.same_class(y), metric=other))]
    problem = problems.compose(X, terms, domain=domain or t.psd())
    rough, best = fast.solve(problem, "admm", max_iter=25), fast.solve(problem, tol=1e-9)
    assert 0 <= best.objective - rough.lower_bound < rough.objective - best.objective
