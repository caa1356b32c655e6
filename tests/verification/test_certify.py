import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from certmetric import certify, fast, problems
from certmetric._catalog import CATALOG
from certmetric._formats.check import allowance
from certmetric.testing import cases, check_answer

FEWER = settings.get_profile("slow")
RNG = np.random.default_rng(0)
Y = np.arange(14) % 2
X = (RNG.normal(size=(14, 3)) + Y[:, None]) / 3
RLMM = problems.rlmm(X, Y)


def point_of(solution):
    return {"matrix": solution.matrix} if solution.coef is None else {"coef": solution.coef}


def test_our_own_solution_is_certified(problem):
    solution = fast.solve(problem, tol=1e-8)
    certificate = certify(problem, **point_of(solution))
    assert certificate.status == solution.status
    assert certificate.objective == pytest.approx(solution.objective, rel=1e-9)
    assert certificate.infeasibility < 1e-12
    if solution.coef is None:
        assert certify(problem, factor=solution.factor).status == solution.status


def test_a_poor_point_gets_its_true_gap(problem):
    start = problem.initial_point()
    given = {"factor": start.vectors} if start.coef is None else {"coef": start.coef}
    certificate, best = certify(problem, **given), fast.solve(problem)
    assert certificate.status == "suboptimal"
    assert certificate.objective == pytest.approx(problem.value(start))
    assert certificate.lower_bound == pytest.approx(best.lower_bound, rel=1e-5)
    ours, theirs = certificate.best.matrix, start.matrix
    norms = np.linalg.norm([ours - theirs, ours, theirs], axis=(1, 2))
    assert certificate.distance == pytest.approx(norms[0] / norms[1:].max())


@pytest.mark.parametrize("method", CATALOG)
@FEWER
@given(data=st.data(), seed=st.integers(0, 999), exponent=st.integers(-8, 8))
def test_any_point_is_judged_at_a_feasible_one(method, data, seed, exponent):
    problem = data.draw(cases(method, max_rows=10)).problem
    is_coef = hasattr(problem, "bases")
    shape = len(problem.bases) if is_coef else (problem.n_features,) * 2
    values = np.random.default_rng(seed).normal(size=shape) * 10.0**exponent
    certificate = certify(problem, **{"coef" if is_coef else "matrix": values})
    assert certificate.gap >= 0
    assert certificate.lower_bound <= certificate.objective + allowance(
        problem, certificate.objective
    )
    assert (certificate.status == "infeasible") == (certificate.infeasibility > 1e-6)
    check_answer(problem, certificate._judged, tol=None, truth=certificate.best)


def test_an_infeasible_point_is_never_optimal_even_if_its_repair_is():
    skew = np.array([[0, 1e-3, 0], [-1e-3, 0, 0], [0, 0, 0]])
    certificate = certify(RLMM, fast.solve(RLMM, tol=1e-9).matrix + skew)
    assert certificate.gap < 1e-6
    assert certificate.status == "infeasible"
    assert "asymmetric" in certificate.message


def test_an_indefinite_point_below_the_optimum_gets_no_negative_gap():
    problem = problems.rlmm([[0.0], [1.0]], pairs=[[0, 1]], pair_labels=[1], margin=2.0)
    certificate = certify(problem, [[-0.5]])
    assert certificate.given_objective == pytest.approx(0.75)
    assert 1 <= certificate.objective <= 1 + 1e-14
    assert certificate.gap >= 0
    assert "indefinite" in certificate.message


def test_a_tiny_negative_entry_counts_along_a_wide_feature():
    problem = problems.rlmm(X * [1, 1, 1e6], Y)
    assert certify(problem, np.diag([1, 1, -1e-11])).status == "infeasible"


@pytest.mark.parametrize(
    ("problem", "point", "fault"),
    [
        (problems.cdml(X, Y, bases=2), {"coef": [0.5, 0.6]}, "not summing to one"),
        (problems.cdml(X, Y, bases=2, cone="simplex"), {"coef": [1.1, -0.1]}, "negative"),
        (problems.cdml(X, Y, bases=2, cone="psd"), {"coef": [1.1, -0.1]}, "indefinite"),
        (problems.rdml(X, Y, max_trace=1.0), {"matrix": np.eye(3)}, "rdml's constraints"),
        (problems.rca(X, Y), {"matrix": np.eye(3) / 2}, "rca's constraints"),
        (problems.dca(X, Y), {"factor": np.eye(3)}, "dca's constraints"),
        (problems.itml(X, Y), {"matrix": np.diag([1, 1, 0])}, "singular"),
    ],
)
def test_each_constraint_is_named(problem, point, fault):
    certificate = certify(problem, **point)
    assert certificate.status == "infeasible"
    assert fault in certificate.message


def test_a_bound_that_the_point_contradicts_is_withdrawn():
    problem = problems.lmnn([[0.0, 0.0], [1.0, 1.0], [0.5, 0.5 + 2.0**-53]], [0, 0, 1])
    certificate = certify(problem, factor=[[2.0**60, -(2.0**60)]])
    assert certificate.lower_bound <= certificate.objective


def test_a_wide_problem_needs_no_square_matrix():
    problem = problems.rlmm(RNG.normal(size=(8, 200_000)) / 600, Y[:8])
    assert certify(problem, factor=fast.solve(problem, tol=1e-8).factor).status == "optimal"


@pytest.mark.parametrize(
    ("problem", "point", "message"),
    [
        (RLMM, {}, "exactly one of"),
        (RLMM, {"matrix": np.eye(3), "factor": np.eye(3)}, "exactly one of"),
        (RLMM, {"matrix": np.eye(2)}, r"matrix must have shape \(3, 3\)"),
        (RLMM, {"matrix": np.full((3, 3), np.nan)}, "matrix contains NaN"),
        (RLMM, {"matrix": 1e200 * np.eye(3)}, "diverged"),
        (RLMM, {"factor": np.ones((3, 2))}, "transpose it"),
        (RLMM, {"coef": [1.0]}, "coef is for cdml"),
        (problems.cdml(X, Y), {"matrix": np.eye(3)}, "pass coef="),
        (problems.cdml(X, Y), {"coef": [1.0]}, "one entry per base"),
    ],
)
def test_bad_points_are_named(problem, point, message):
    with pytest.raises(ValueError, match=message):
        certify(problem, **point)
