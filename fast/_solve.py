"""The entry point of the fast solvers."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numpy.typing import ArrayLike

from certmetric._catalog import spec_of
from certmetric._model import (
    Composition,
    Ledger,
    Problem,
    Progress,
    Solution,
    Status,
    find_interior,
)
from certmetric._numerics import checks, running_on, serial_blas
from certmetric._operators import Metric, Multipliers
from certmetric.fast._driver import Start, drive, proposals
from certmetric.fast._table import choose

# Above this gap a rough solver's multipliers are restored again, to tell how good the point is.
_TELLING_GAP = 1e-4
_SEARCH_ROUNDS = 12


def solvers(method: str) -> tuple[str, ...]:
    """Name the solvers for a method, such as ``"rlmm"``. ``"auto"`` stands for the first."""
    return spec_of(method).solvers


def solve(
    problem: Problem,
    solver: str = "auto",
    *,
    tol: float = 1e-6,
    max_iter: int | None = None,
    time_limit: float | None = None,
    warm_start: Solution | ArrayLike | None = None,
    callback: Callable[[Progress], object] | None = None,
    client: Any = None,
) -> Solution:
    """Solve `problem` until its proven gap is at most `tol`.

    Wherever it stops, the point is feasible and the lower bound is true.

    Parameters
    ----------
    problem : Problem
        From `certmetric.problems`.
    solver : str
        ``"auto"``, one of ``solvers(problem.method)``, or any other that can take the terms.
    tol : float
        The gap to reach; for a method that is not convex, the gap of its last convex step.
    max_iter : int, optional
        By default, a finite limit of the solver's own; or none, if there is a `time_limit`.
    time_limit : float, optional
        Seconds. The iteration under way is finished first.
    warm_start : Solution or array, optional
        A solution of a similar problem, a matrix, or CDML's coefficients.
    callback : callable, optional
        Receives a `Progress` each time the gap is evaluated. What it returns is ignored.
    client : dask.distributed.Client, optional
        Runs the sweeps over all pairs on a cluster.

    Returns
    -------
    Solution
    """
    ledger = Ledger(problem, tol=tol, callback=callback, is_final=True)
    name, algorithm = choose(problem, solver)
    has_own_limit = max_iter is None and time_limit is None
    limit = math.inf if max_iter is None else checks.count("max_iter", max_iter)
    seconds = math.inf if time_limit is None else checks.nonnegative("time_limit", time_limit)
    deadline = time.perf_counter() + seconds
    with serial_blas(), running_on(client=client):
        if isinstance(problem, Composition):
            find_interior(problem, search_inside)
        point, multipliers = _read_warm_start(problem, warm_start)
        ledger.offer(point)
        if multipliers is not None and multipliers.is_portable:
            # They often prove the old point optimal still. Those of another shape prove nothing.
            with suppress(ValueError):
                ledger.offer(multipliers=multipliers)
        # A solver's steps can take very long on a problem that has no optimum.
        ledger.diagnose()
        steps = algorithm.iterate(problem, Start(ledger.point, multipliers, ledger.tol, deadline))
        limit, budget = (algorithm.max_iter, algorithm.budget) if has_own_limit else (limit, None)
        status, n_iter = drive(ledger, steps, limit, deadline, budget, is_rough=algorithm.is_rough)
        ledger.restore(
            ledger.multipliers, min(_TELLING_GAP, ledger.tol) if algorithm.is_rough else None
        )
        if ledger.point is None or status is Status.STALLED:
            ledger.offer(problem.initial_point())
        ledger.offer_zero()
        if not ledger.is_recorded:
            ledger.record(n_iter)
        return ledger.solution(name, status, n_iter=n_iter)


def search_inside(
    problem: Composition, point: Metric, is_found: Callable[[Metric], bool]
) -> Metric:
    """Every solver starts from this point inside the constraints, which Newton's method finds."""
    newton = choose(problem, "newton")[1]._replace(max_iter=_SEARCH_ROUNDS)
    for latest, *_ in proposals(newton, problem, Start(point, tol=0.0, stride=1.0)):
        if is_found(point := latest or point):
            break
    return point


def _read_warm_start(
    problem: Problem, warm_start: Solution | ArrayLike | None
) -> tuple[Metric | None, Multipliers | None]:
    if warm_start is None:
        return None, None
    try:
        if not isinstance(warm_start, Solution):
            return problem.feasible(problem.checked(warm_start)), None
        return problem.adopt(
            warm_start.point
        ), warm_start.step_multipliers or warm_start.multipliers
    except ValueError as error:
        raise ValueError(f"warm_start does not fit the problem: {error}") from None
