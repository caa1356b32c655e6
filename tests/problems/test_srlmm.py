import numpy as np
import pytest
from sklearn.datasets import load_wine

from certmetric import fast, problems


def half_labelled(seed, **params):
    rng = np.random.default_rng(seed)
    y = np.arange(16) % 2
    X = (rng.standard_normal((16, 3)) + 2 * np.eye(3)[y]) / 3
    y[8:] = -1
    return problems.srlmm(X, y, **params), problems.rlmm(X[:8], y[:8])


@pytest.mark.parametrize("seed", range(4))
def test_alternation_descends_at_every_step(seed):
    """The history keeps only the best point, so this walks the alternation itself."""
    problem, supervised = half_labelled(seed, unlabeled_weight=0.5)
    point = fast.solve(supervised).point
    values = [problem.objective(point)]
    for _ in range(4):
        step = problem.convex_step(point)
        assert step.objective(point) == pytest.approx(values[-1])
        point = fast.solve(step, tol=1e-9).point
        values.append(problem.objective(point))
    assert values[1] < values[0]
    assert np.all(np.diff(values) <= 1e-8 * values[0])


@pytest.mark.parametrize("solver", ["newton", "subgradient"])
@pytest.mark.parametrize("seed", range(4))
def test_a_solution_is_a_fixed_point_and_is_not_called_optimal(seed, solver):
    problem, _ = half_labelled(seed, unlabeled_weight=0.5)
    found = fast.solve(problem, solver, tol=1e-4)
    again = fast.solve(problem.convex_step(found.point))
    assert found.status == "stationary"
    assert found.step_gap <= 1e-4 < found.gap
    assert again.objective == pytest.approx(found.objective, rel=1e-4)


def test_a_plateau_is_not_called_stationary_without_saying_so():
    X, y = load_wine(return_X_y=True)
    y[np.arange(len(y)) % 7 > 0] = -1
    problem = problems.srlmm(X / X.std(axis=0) / 5, y, unlabeled_weight=1.0)
    early = fast.solve(problem, tol=1e-2)
    later = fast.solve(problem, warm_start=early)
    assert early.status == "stationary"
    assert later.objective < (1 - 2 * early.tol) * early.objective
    assert "plateau" in early.message


@pytest.mark.parametrize("solver", ["newton", "subgradient"])
def test_without_the_unlabelled_term_it_is_rlmm(solver):
    problem, supervised = half_labelled(0, unlabeled_weight=0)
    found = fast.solve(problem, solver, tol=1e-5)
    assert found.status == "optimal"
    assert found.objective == pytest.approx(fast.solve(supervised).objective, rel=2e-5)
