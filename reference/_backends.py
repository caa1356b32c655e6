"""Runs SCS or Clarabel on a formulation, and passes on what it finds without believing it."""

import math
import time
import warnings
from itertools import chain
from typing import Any

import cvxpy as cp
import numpy as np

from certmetric._model import Ledger, Problem
from certmetric._numerics import Array
from certmetric._operators import Metric
from certmetric.reference._formulation import Formulation

# SCS takes Ctrl-C for itself, and returns this status.
_SCS_INTERRUPTED = -5

# The backends to try in turn, with the iterations that each may take.
ATTEMPTS = {
    "auto": {"SCS": 2_500, "CLARABEL": 500},
    "SCS": {"SCS": 100_000},
    "CLARABEL": {"CLARABEL": 500},
}


def run(
    ledger: Ledger, formulation: Formulation, backend: str, max_iter: int, deadline: float
) -> int:
    """Offer the backend's point and duals to `ledger`. Return its count of iterations."""
    objective = cp.Minimize(formulation.objective / formulation.divisor)
    program = cp.Problem(objective, formulation.constraints)
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            # The gap decides the status, so CVXPY's doubts about accuracy add nothing.
            warnings.filterwarnings("ignore", "Solution may be inaccurate")
            # With this, CVXPY passes on the last iterate of a Clarabel run that has stalled.
            reading = {"accept_unknown": True}
            data, solving, inverse = program.get_problem_data(backend, solver_opts=reading)
            settings = _settings(backend, max_iter, ledger.tol, deadline - time.perf_counter())
            answer = solving.solve_via_data(program, data, solver_opts=settings)
            if backend == "SCS" and answer["info"]["status_val"] == _SCS_INTERRUPTED:
                raise KeyboardInterrupt
            program.unpack_results(answer, solving, inverse)
    except cp.SolverError:
        return 0
    except BaseException as error:
        # Clarabel reports a failed eigendecomposition by a panic, whose class cannot be imported.
        if type(error).__name__ != "PanicException":
            raise
        return 0
    if program.status in cp.settings.SOLUTION_PRESENT:
        _offer(ledger, formulation)
    return int(program.solver_stats.num_iters or 0)


def _offer(ledger: Ledger, formulation: Formulation) -> None:
    def dual(constraint: cp.Constraint) -> Array:
        values = np.asarray(constraint.dual_value, dtype=np.float64).reshape(constraint.shape)
        return np.asarray(formulation.divisor * np.nan_to_num(values, posinf=0.0, neginf=0.0))

    def value(x: cp.Expression) -> Array:
        """An unknown that the program does not use has none."""
        return np.zeros(x.shape) if x.value is None else np.asarray(x.value, dtype=np.float64)

    values = value(formulation.variable)
    with np.errstate(all="ignore"):
        further = {name: value(x) for name, x in formulation.further.items()}
        is_finite = all(np.isfinite(x).all() for x in (values, *further.values()))
        problem = ledger.problem
        point = _inside(problem, problem.feasible(values, further)) if is_finite else None
        ledger.offer(point, formulation.multipliers(dual))


def _inside(problem: Problem, point: Metric) -> Metric:
    """A backend's point can lie just outside a loss's domain, so mix it with the initial one."""
    mixed = (point.toward(problem.initial_point(), 10.0**k) for k in range(-14, 0))
    tries = chain([point], map(problem.repair, mixed))
    return next((tried for tried in tries if problem.value(tried) < math.inf), point)


def _settings(backend: str, max_iter: int, tol: float, seconds: float) -> dict[str, Any]:
    """A backend's own residuals must be well below the gap that is to be proven."""
    settings: dict[str, Any]
    if backend == "SCS":
        accuracy = max(1e-3 * tol, 1e-13)
        settings = {"eps_abs": accuracy, "eps_rel": accuracy, "max_iters": max_iter}
    else:
        accuracy = max(1e-4 * tol, 1e-14)
        settings = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), accuracy)
        settings["max_iter"] = max_iter
    if seconds < math.inf:
        # To SCS, a limit of 0 means none.
        limit = "time_limit_secs" if backend == "SCS" else "time_limit"
        settings[limit] = max(seconds, 1e-6)
    return settings
