"""The fast solvers against CVXPY, and warm starts against cold ones, all to a gap of 1e-6."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from certmetric import fast, problems, reference
from certmetric.comparisons._bench.timing import Measurement, Options, timed
from certmetric.comparisons._cases import as_published
from certmetric.comparisons._datasets import load_dataset
from certmetric.comparisons._engine import Case, Part, Protocol, prepare
from certmetric.problems import Problem, Solution

_TOL = 1e-6
_GRID = 10.0 ** np.arange(-4, 5)
# The reference asks its backend for far more than `tol`, so looser values are tried first.
_BASELINE_TOLS = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
OUR_SECONDS = 30.0

Build = Callable[[], Problem]


class _Baseline(NamedTuple):
    backend: str
    seconds: float
    gap: float


def small_sets(options: Options) -> Iterator[Measurement]:
    """For each small data set and method, the λ whose ratio is the median; then the worst."""
    medians = []
    for name in ("wine", "balance-scale", "breast-cancer", "glass"):
        for build in (problems.rlmm, problems.cdml):
            X, y = training_rows(name)
            rows = [_preset(partial(build, X, y, reg=reg), name, options, 3) for reg in _GRID]
            rows.sort(key=lambda row: row.ratio or 0.0)
            spread = f"median over λ; from {rows[0].ratio:.1f} to {rows[-1].ratio:.1f}"
            medians.append(rows[len(rows) // 2]._replace(notes=spread))
            yield medians[-1]
    worst = min(medians, key=lambda row: row.ratio or 0.0)
    yield worst._replace(work="the worst of the small sets", notes=worst.work)


def isolet(options: Options) -> Iterator[Measurement]:
    X, y = training_rows("isolet1")
    for build, favourite in (
        (partial(problems.rlmm, X, y, reg=1e-3), "CLARABEL"),
        (partial(problems.rlmm, X, y), "SCS"),
        (partial(problems.cdml, X, y, bases=300), "CLARABEL"),
    ):
        yield _preset(build, "Isolet split", options, 1, favourite)


def _preset(
    build: Build, data: str, options: Options, repeats: int, favourite: str = "CLARABEL"
) -> Measurement:
    problem = build()
    work = f"{problem.method.upper()}, {data}, λ = {problem.params['reg']:g}"
    return race(build, work, options, repeats=repeats, favourite=favourite)


def warm_grid(options: Options) -> Iterator[Measurement]:
    X, y = training_rows("isolet1")
    # λ falls, and γ snakes, so that each point follows a neighbour.
    points = [
        (reg, gamma) for row, reg in enumerate(_GRID[::-1]) for gamma in _GRID[:: (-1) ** row]
    ]

    def walk(is_warm: bool) -> float:
        worst, last = 0.0, None
        for reg, gamma in points:
            problem = problems.rlmm(X, y, reg=reg, triplet_weight=gamma)
            last = fast.solve(problem, tol=_TOL, warm_start=last if is_warm else None)
            worst = max(worst, last.gap)
        return worst

    fast.solve(problems.rlmm(X, y))
    (warm, warm_gap), (cold, cold_gap) = (
        timed(partial(walk, is_warm)) for is_warm in (True, False)
    )
    notes = f"worst gap {max(warm_gap, cold_gap):.1e}"
    yield Measurement(
        "RLMM, Isolet split, warm 9 × 9 grid", warm, "81 cold solves", cold, notes=notes
    )


def training_rows(name: str) -> Part:
    """Return the training rows of the papers' first split."""
    case = Case.of(name, *load_dataset(name), as_published(name, Protocol()))
    return prepare(case, 0).train


def solved(build: Build, solver: str = "auto") -> tuple[float, Solution]:
    """Time the fastest of three solves. Each has a new problem, with nothing cached."""
    solve = partial(fast.solve, solver=solver, tol=_TOL, time_limit=OUR_SECONDS)
    return min((timed(partial(solve, build()), 1) for _ in range(3)), key=lambda run: run[0])


def race(
    build: Build,
    work: str,
    options: Options,
    *,
    repeats: int = 1,
    favourite: str = "SCS",
    enough: float = math.inf,
) -> Measurement:
    """Time `fast` to a proven gap, and the faster backend until its objective is as good.

    A backend is stopped once it has taken `enough` times as long.
    """
    truth = fast.solve(build(), tol=1e-9, time_limit=OUR_SECONDS)
    if truth.gap > _TOL:
        return Measurement(work, truth.seconds, notes=f"{truth.status}, gap {truth.gap:.1e}")
    seconds, ours = solved(build)
    limit = min(options.time_limit, enough * seconds)
    try:
        first = _baseline(truth, favourite, limit, repeats)
    except ValueError as refusal:
        return Measurement(work, seconds, notes=f"gap {ours.gap:.1e}; no baseline: {refusal}")
    # The other backend matters only while it could still be the faster.
    limit = first.seconds if first.gap <= _TOL else limit
    runs = [first, _baseline(truth, "CLARABEL" if favourite == "SCS" else "SCS", limit, repeats)]
    finished = [run for run in runs if run.gap <= _TOL]
    if finished:
        best = min(finished, key=lambda run: run.seconds)
        return Measurement(work, seconds, best.backend, best.seconds, notes=f"gap {ours.gap:.1e}")
    best = min(runs, key=lambda run: run.gap)
    level = next((step for step in ours.history if step.gap <= best.gap), ours.history[-1])
    notes = f"stopped at gap {best.gap:.1e}, which we prove after {level.seconds:.2g} s"
    return Measurement(work, seconds, best.backend, min(run.seconds for run in runs), True, notes)


def _baseline(truth: Solution, backend: str, time_limit: float, repeats: int) -> _Baseline:
    """Return the loosest run that ends within the gap. It is judged by our bound, not its own."""
    for tol in _BASELINE_TOLS:
        solve = partial(reference.solve, truth.problem, backend, tol=tol, time_limit=time_limit)
        seconds, solution = timed(solve, repeats)
        gap = truth.problem.gap(solution.objective, truth.lower_bound)
        if gap <= _TOL or seconds >= time_limit:
            break
    return _Baseline(backend, seconds, gap)
