"""Runs the solves of one fit, within its time limit, and reports on them."""

import math
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from certmetric import fast
from certmetric._numerics import Array, checks
from certmetric.problems import Problem, Progress, Solution, Status

_SECONDS_BETWEEN_REPORTS = 1.0


@dataclass(kw_only=True)
class Runner:
    """The solver's settings, and the clock that all solves of a fit share."""

    solver: str
    tol: float
    max_iter: int | None
    time_limit: float | None
    verbose: bool
    callback: Callable[[Progress], object] | None
    client: Any
    _started: float = field(default_factory=time.perf_counter)
    _reported: float = -math.inf

    def __post_init__(self) -> None:
        checks.nonnegative("tol", self.tol)
        if self.time_limit is not None:
            checks.nonnegative("time_limit", self.time_limit)

    @classmethod
    def of(cls, model: Any, callback: Any, client: Any = None) -> "Runner":
        """Take the settings from an estimator. Those for tables have no choice of solver."""
        limits = {name: getattr(model, name) for name in ("tol", "max_iter", "time_limit")}
        solver = getattr(model, "solver", "auto")
        return cls(solver=solver, verbose=model.verbose, callback=callback, client=client, **limits)

    def rough(self, tol: float) -> "Runner":
        """Return a runner for solves that only guide a choice. It leaves half of the time."""
        time_limit = None if self.time_limit is None else self.time_limit / 2
        return replace(self, tol=max(self.tol, tol), time_limit=time_limit)

    def seconds(self) -> float:
        """Return the time since the fit began."""
        return time.perf_counter() - self._started

    def seconds_left(self) -> float | None:
        """Return the time that remains, if there is a limit."""
        if self.time_limit is None:
            return None
        return max(0.0, self.time_limit - self.seconds())

    def solve(self, problem: Problem, start: Solution | Array | None) -> Solution:
        """Solve `problem`, from `start` if that fits it."""
        choices = ("auto", *fast.solvers(problem.method), "reference")
        checks.one_of(f"solver for {problem.method}", self.solver, choices)
        tol, time_limit = self.tol, self.seconds_left()
        if self.solver == "reference":
            from certmetric import reference

            return reference.solve(problem, tol=tol, max_iter=self.max_iter, time_limit=time_limit)
        return fast.solve(
            problem,
            self.solver,
            tol=tol,
            max_iter=self.max_iter,
            time_limit=time_limit,
            warm_start=None if isinstance(start, Solution) and not _fits(start, problem) else start,
            callback=self.report,
            client=self.client,
        )

    def say(self, text: str) -> None:
        """Print a line on standard error, if asked to be verbose."""
        if self.verbose:
            print(text, file=sys.stderr, flush=True)

    def report(self, progress: Progress) -> None:
        """Tell the callback, and now and then the user."""
        if self.callback is not None:
            self.callback(progress)
        if (now := self.seconds()) - self._reported >= _SECONDS_BETWEEN_REPORTS:
            self._reported = now
            self.say(f"{now:6.1f} s, {progress}")


def _fits(start: Solution, problem: Problem) -> bool:
    try:
        problem.adopt(start.point)
    except ValueError:
        return False
    return True


def warn_if_short(name: str, solution: Solution) -> None:
    """Warn, with the gap, if `solution` did not reach its tolerance."""
    if solution.converged or solution.status in (Status.RANK_LIMIT, Status.UNPROVEN):
        return
    kind, gap = ("gap", solution.gap)
    if solution.step_gap is not None:
        kind, gap = ("step gap", solution.step_gap)
    warnings.warn(
        f"{name} stopped with a {kind} of {gap:.2e}, above tol={solution.tol:g}. "
        f"{solution.message}",
        ConvergenceWarning,
        stacklevel=3,
    )
