"""Searches for the smallest problem on which a solver fails."""

from collections.abc import Callable
from dataclasses import replace
from random import Random
from typing import Any

import numpy as np
from hypothesis import HealthCheck, Phase, find, settings
from hypothesis.errors import NoSuchExample

from certmetric._catalog import spec_of
from certmetric._numerics import checks
from certmetric._verification import Case, check_answer
from certmetric.problems import Problem
from certmetric.testing._strategies import cases


def check_solver(
    solver: Callable[[Problem], Any],
    method: str,
    *,
    tol: float | None = 1e-3,
    scaling: str = "unit",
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
    method : str
        Such as ``"rlmm"``.
    tol : float or None
        As for `check_answer`.
    scaling, **params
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
        With what went wrong, and the smallest failing problem found, as code to paste. An
        exception in `solver` is a failure too, and is attached as the cause.
    """
    if not callable(solver):
        raise TypeError(f"solver must be a function of a problem, not a {type(solver).__name__}")
    if tol is not None:
        checks.nonnegative("tol", tol)
    # Many draws give the same problem, and a solver that uses chance must keep its first verdict.
    failures: dict[str, AssertionError | None] = {}

    def fails(case: Case) -> bool:
        code = repr(case)
        if code not in failures:
            failures[code] = _failure(solver, case.problem, tol)
        return failures[code] is not None

    effort = settings(
        max_examples=checks.count("max_examples", max_examples),
        phases=[Phase.generate, Phase.shrink] if shrink else [Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(HealthCheck),
    )
    strategy = cases(method, scaling=scaling, **params)
    try:
        found = find(strategy, fails, settings=effort, random=Random(seed))
    except NoSuchExample:
        return
    code = repr(_with_fewest_rows(found, fails) if shrink else found)
    failure = failures[code]
    assert failure is not None
    home = spec_of(method).built_by
    imports = f"import {home.partition(':')[0]}" if home else "from certmetric import problems"
    raise AssertionError(f"{failure}\n\n{imports}\n\nproblem = {code}") from failure.__cause__


def _with_fewest_rows(case: Case, fails: Callable[[Case], bool]) -> Case:
    """Drop rows while it still fails. Hypothesis rescales what is left, and so can miss these."""
    for row in range(len(case.X)):
        fewer = replace(case, X=np.delete(case.X, row, axis=0), y=np.delete(case.y, row))
        try:
            _ = fewer.problem
        except ValueError:
            continue
        if fails(fewer):
            return _with_fewest_rows(fewer, fails)
    return case


def _failure(
    solver: Callable[[Problem], Any], problem: Problem, tol: float | None
) -> AssertionError | None:
    try:
        answer = solver(problem)
    except Exception as error:
        failure = AssertionError(f"the solver raised {error!r}")
        failure.__cause__ = error
        return failure
    try:
        check_answer(problem, answer, tol=tol)
    except AssertionError as failure:
        return failure
    return None
