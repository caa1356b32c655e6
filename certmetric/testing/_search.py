"""Searches for the smallest problem on which a solver fails."""

from collections.abc import Callable
from dataclasses import replace
from random import Random
from typing import Any

import numpy as np
from hypothesis import HealthCheck, Phase, find, settings
from hypothesis.errors import NoSuchExample, Unsatisfiable

from certmetric._model import InfeasibleError, UnboundedError
from certmetric._numerics import checks
from certmetric._verification import (
    FEWEST_ANSWERS,
    Case,
    NotOptimal,
    Objective,
    check_answer,
    ground_truth,
    is_posed,
    likely_fault,
    random_cases,
)
from certmetric.problems import Problem, Solution
from certmetric.testing._strategies import cases

# So many further problems are tried for wrong answers that show what the fault is.
_PROBES = 16


def check_solver(
    solver: Callable[[Problem], Any],
    method: Objective,
    *,
    tol: float | None = 1e-3,
    feasibility_tol: float | None = None,
    scaling: str = "unit",
    max_rows: int = 64,
    max_examples: int = 100,
    seed: int = 0,
    shrink: bool = True,
    **params: Any,
) -> None:
    """Run `solver` against the reference on many small problems.

    Parameters
    ----------
    solver : callable
        Takes a `Problem`. Returns the matrix (for CDML, the coefficients), alone or in a tuple
        with a lower bound.
    method : str or callable
        A name such as ``"rlmm"``, or ``objective(X, y, **params)`` as for `CustomMetric`.
    tol, feasibility_tol : float or None
        As for `check_answer`.
    scaling, max_rows, **params
        As for `cases`. Fix here any parameter that `solver` does not handle in full.
    max_examples : int
        How many problems to try.
    seed : int
        Decides which problems those are.
    shrink : bool
        Whether to shrink a failing problem, which takes some hundreds of further solves.

    Raises
    ------
    AssertionError
        With what went wrong, the likely fault where the evidence is clear, and the smallest
        failing problem found, as code to paste. An exception in `solver` is a failure too, and is
        attached as the cause.
    ValueError
        If no drawn problem could be checked, or the reference fails on one that is not proven to
        be infeasible or unbounded.
    """
    if not callable(solver):
        raise TypeError(f"solver must be a function of a problem, not a {type(solver).__name__}")
    if tol is not None:
        checks.nonnegative("tol", tol)
    judge = _Judge(solver, tol, feasibility_tol)
    effort = settings(
        max_examples=checks.count("max_examples", max_examples),
        phases=[Phase.generate, Phase.shrink] if shrink else [Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(HealthCheck),
    )
    strategy = cases(method, scaling=scaling, max_rows=max_rows, **params)
    try:
        found = find(strategy, judge.fails, settings=effort, random=Random(seed))
    except (NoSuchExample, Unsatisfiable):
        if not judge.failures:
            cause = judge.unsolved or "the objective refused all rows"
            raise ValueError(f"no drawn problem could be checked: {cause}") from None
        return
    case = _with_fewest_rows(found, judge.fails) if shrink else found
    failure = judge.failures[repr(case)]
    assert failure is not None
    hint = likely_fault(judge.probe(found, seed)) if isinstance(failure, NotOptimal) else ""
    report = f"{failure}\n  {hint}".rstrip()
    raise AssertionError(f"{report}\n\n{case.code}") from failure.__cause__


class _Judge:
    """Many draws give the same problem, and a solver that uses chance keeps its first verdict."""

    def __init__(
        self, solver: Callable[[Problem], Any], tol: float | None, feasibility_tol: float | None
    ) -> None:
        self.solver, self.tol, self.feasibility_tol = solver, tol, feasibility_tol
        self.failures: dict[str, AssertionError | None] = {}
        self.unsolved: ValueError | None = None

    def fails(self, case: Case) -> bool:
        """A problem that is infeasible or unbounded has no right answer, and is passed over."""
        code, problem = repr(case), case.problem
        if code not in self.failures:
            try:
                truth = ground_truth(problem)
            except (InfeasibleError, UnboundedError) as error:
                self.unsolved = error
                return False
            except ValueError as error:
                raise ValueError(f"the reference failed: {error}\n\n{case.code}") from error
            self.failures[code] = self._failure(problem, truth)
        return self.failures[code] is not None

    def _failure(self, problem: Problem, truth: Solution) -> AssertionError | None:
        try:
            answer = self.solver(problem)
        except Exception as error:
            failure = AssertionError(f"the solver raised {error!r}")
            failure.__cause__ = error
            return failure
        try:
            check_answer(
                problem, answer, tol=self.tol, feasibility_tol=self.feasibility_tol, truth=truth
            )
        except AssertionError as failure:
            return failure
        return None

    def probe(self, like: Case, seed: int) -> list[NotOptimal]:
        """Return wrong answers to problems in general position, with the same parameters."""
        found: list[NotOptimal] = []
        for case in filter(is_posed, random_cases(like.method, _PROBES, seed, like.params)):
            failure = self.fails(case) and self.failures[repr(case)]
            if isinstance(failure, NotOptimal) and _kinds(failure) == _kinds((*found, failure)[0]):
                found.append(failure)
            if len(found) == FEWEST_ANSWERS:
                break
        return found


def _kinds(failure: NotOptimal) -> list[str]:
    return [term.function for term in getattr(failure.truth.problem, "terms", ())]


def _with_fewest_rows(case: Case, fails: Callable[[Case], bool]) -> Case:
    """Drop rows while it still fails. Hypothesis rescales what is left, and so can miss these."""
    for row in range(len(case.X)):
        fewer = replace(case, X=np.delete(case.X, row, axis=0), y=np.delete(case.y, row))
        if is_posed(fewer) and fails(fewer):
            return _with_fewest_rows(fewer, fails)
    return case
