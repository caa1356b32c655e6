"""What every solver owes on every problem, with the public strategies and checks."""

import random
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import certmetric
from certmetric import fast, problems, reference
from certmetric._catalog import CATALOG, FITTED, TESTED
from certmetric._verification.trial import promised_gap
from certmetric.fast._table import ALGORITHMS
from certmetric.testing import cases, check_answer, check_bounds, check_solver

FEWER = settings.get_profile("slow")
STOPS = st.sampled_from([1, 2, 3, 7, 20, 60])


def test_every_builder_and_estimator_is_in_the_catalog():
    functions = {name for name in problems.__all__ if name.islower()}
    assert functions - {"bases_from_metrics", "compose"} == set(CATALOG)
    classes = {name for name in certmetric.__all__ if name[0].isupper()}
    assert classes == {spec.estimator for spec in (TESTED | FITTED).values()}


@FEWER
@given(data=st.data())
def test_bounds_are_true_and_points_feasible_at_every_stop(method, fixed, data):
    scaling = data.draw(st.sampled_from(["unit", "any"]))
    problem = data.draw(cases(method, max_rows=10, scaling=scaling, **fixed)).problem
    backend = data.draw(st.sampled_from(["SCS", "CLARABEL"]))
    stopped = [
        reference.solve(problem, backend, max_iter=data.draw(STOPS)),
        *(fast.solve(problem, name, max_iter=data.draw(STOPS)) for name in fast.solvers(method)),
    ]
    finished = fast.solve(problem)
    check_bounds(finished, *stopped)
    for solution in stopped:
        check_answer(problem, solution, tol=None, truth=finished)


@FEWER
@given(data=st.data())
def test_badly_scaled_problems_get_a_true_bound_and_an_honest_status(method, fixed, data):
    problem = data.draw(cases(method, max_rows=10, scaling="any", **fixed)).problem
    found, truth = fast.solve(problem), reference.solve(problem, "CLARABEL")
    check_answer(problem, found, tol=None, truth=truth)
    check_answer(problem, truth, tol=None, truth=found)


@given(data=st.data())
def test_auto_closes_the_gap_on_well_scaled_problems(method, fixed, data):
    problem = data.draw(cases(method, max_rows=10, scaling="well", **fixed)).problem
    solution = fast.solve(problem)
    assert solution.converged, solution
    check_answer(problem, solution, tol=1e-6)


@pytest.mark.hypothesis
@pytest.mark.parametrize(
    ("name", "solver", "params"),
    [
        ("rlmm", "subgradient", {"reg": st.sampled_from([1.0, 1e-2, 0.1, 10.0, 1e2, 1e4])}),
        *(
            (name, "admm", {"cone": cone})
            for name in ("cdml", "scdml")
            for cone in ("free", "simplex", "psd")
        ),
    ],
)
def test_the_papers_algorithms_come_near_the_optimum_unaided(name, solver, params):
    def solve(problem):
        assert promised_gap(solver, problem) == 1e-3
        return fast.solve(problem, solver)

    effort = settings()
    seed = 0 if effort.derandomize else random.randrange(2**32)
    check_solver(solve, name, tol=1e-3, max_examples=effort.max_examples, seed=seed, **params)


@pytest.mark.parametrize("name", ["rdml", "localrlmm"])
@FEWER
@given(data=st.data())
def test_the_papers_subgradient_serves_other_hinge_problems(name, data):
    problem = data.draw(cases(name, max_rows=10)).problem
    check_answer(problem, fast.solve(problem, "subgradient", tol=0.1), tol=0.1)


@pytest.mark.parametrize(("solver", "tol"), [("admm", 1e-3), ("subgradient", 0.1)])
@pytest.mark.parametrize(
    "name",
    ["rlmm", "rdml", "localrlmm", "lmnn", "itml", "mmc", "lsml", "sdml", "scml", "mcml", "custom"],
)
@FEWER
@given(data=st.data())
def test_the_general_solvers_agree_with_the_reference(name, solver, tol, data):
    problem = data.draw(cases(name, max_rows=10)).problem
    # Left in the table, a tuned algorithm would take the problems whose structure it fits.
    (general,) = (algorithm for algorithm in ALGORITHMS[solver] if not algorithm.needs)
    with patch.dict(ALGORITHMS, {solver: (general,)}):
        found = fast.solve(problem, solver, tol=tol)
    check_answer(problem, found, tol=tol)
