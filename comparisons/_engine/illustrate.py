"""What the report draws from a first split: the rows in the plane, and each solver's progress."""

import contextlib
from typing import Any

import numpy as np
from numba.core import event

from certmetric import fast
from certmetric._numerics import Array
from certmetric.comparisons._engine.scores import Part
from certmetric.problems import Problem, Solution

TRACE_SECONDS = 1.0
_MOST_ROWS = 400
_MOST_TRACE_POINTS = 60


def picture(before: Part, after: Part) -> dict[str, list[Any]]:
    """Return some test rows' classes, and their places before and after the learned metric."""
    return {
        "classes": before.codes[:_MOST_ROWS].tolist(),
        "before": _in_plane(before.X[:_MOST_ROWS]),
        "after": _in_plane(after.X[:_MOST_ROWS]),
    }


def _in_plane(X: Array) -> list[Any]:
    """Project rows on their first two principal axes, at a size of about 1."""
    left, values, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    plane = np.zeros((len(X), 2))
    plane[:, : len(values[:2])] = left[:, :2] * values[:2]
    return list(np.round(plane / (np.abs(plane).max() or 1.0), 4).tolist())


def traces(model: Any) -> dict[str, list[list[float]]]:
    """Solve the model's problem with each solver; return each one's [seconds, gap] so far."""
    solution = getattr(model, "solution_", None)
    if not isinstance(solution, Solution):
        return {}
    found = {solution.solver: _thinned(solution)}
    limit = max(TRACE_SECONDS, solution.seconds)
    for solver in fast.solvers(solution.problem.method):
        # A solver may refuse a problem, for its size or for a constraint that it lacks.
        with contextlib.suppress(ValueError, MemoryError):
            if solver not in found:
                found[solver] = _thinned(_timed(solution.problem, solver, limit))
    return found


def _timed(problem: Problem, solver: str, limit: float) -> Solution:
    """Solve again if Numba compiled or loaded a kernel, which is no part of a solver's speed."""
    with event.install_recorder("numba:compiler_lock") as compiled:
        solution = fast.solve(problem, solver, time_limit=limit)
    return fast.solve(problem, solver, time_limit=limit) if compiled.buffer else solution


def _thinned(solution: Solution) -> list[list[float]]:
    points = [
        [step.seconds, step.gap if solution.step_gap is None else step.step_gap]
        for step in solution.history
    ]
    known = np.array([point for point in points if point[1] is not None]).reshape(-1, 2)
    known = known[np.isfinite(known).all(axis=1)]
    if len(known) > _MOST_TRACE_POINTS:
        known = known[
            np.unique(np.geomspace(1, len(known), _MOST_TRACE_POINTS).round()).astype(int) - 1
        ]
    return list(known.tolist())
