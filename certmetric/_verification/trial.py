"""Holds every fast solver against the reference on one case."""

from collections.abc import Iterator
from typing import NamedTuple

from certmetric import fast, reference
from certmetric._catalog import COMPOSED
from certmetric._model import DIVISOR_FLOOR
from certmetric._verification.checks import check_answer, may_be_zero
from certmetric.problems import Problem, Solution

# A reference with a wider gap than this could not show that a solver falls short.
_REFERENCE_GAP = 1e-4


class Outcome(NamedTuple):
    """A solver's solution, what it was held to (None: true bounds), and what is wrong with it."""

    solver: str
    solution: Solution
    promise: float | None
    fault: str


def outcomes(problem: Problem) -> Iterator[Outcome]:
    """Yield the reference's outcome first, and then each solver's."""
    truth = reference.solve(problem)
    fault = _fault(problem, truth, None, truth)
    gap = truth.gap if truth.step_gap is None else truth.step_gap
    # No backend comes relatively near to an optimum of 0.
    is_near_zero = truth.absolute_gap <= _REFERENCE_GAP * DIVISOR_FLOOR * problem.natural_size
    if not (gap <= _REFERENCE_GAP or (may_be_zero(truth) and is_near_zero)):
        fault = fault or f"its gap of {gap:.2g} is too wide to judge the others by"
    yield Outcome("reference", truth, _REFERENCE_GAP, fault)
    for solver in fast.solvers(problem.method):
        solution, promise = fast.solve(problem, solver), promised_gap(solver, problem)
        fault = _fault(problem, solution, promise, truth)
        if promise is not None and promise <= solution.tol and not solution.converged:
            fault = fault or f"it stopped as {solution.status}, short of its tolerance"
        yield Outcome(solver, solution, promise, fault)


def promised_gap(solver: str, problem: Problem) -> float | None:
    """Return how near the optimum `solver` comes by default, on a small problem of unit scale.

    None means that only its bounds and its feasibility are promised.
    """
    reg = problem.params.get("reg", 1.0)
    if solver in ("auto", "newton", "eigen", "lbfgs"):
        return 1e-6
    if solver == "admm" and reg >= 1e-4:
        return 1e-3
    if solver == "subgradient" and problem.method == "rlmm" and reg >= 1e-2:
        return 1e-3
    if solver == "subgradient" and problem.method == COMPOSED.name:
        return 0.1
    return None


def _fault(problem: Problem, solution: Solution, tol: float | None, truth: Solution) -> str:
    try:
        check_answer(problem, solution, tol=tol, truth=truth)
    except AssertionError as failure:
        return str(failure)
    return ""
