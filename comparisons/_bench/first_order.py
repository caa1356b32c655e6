"""`admm` and `subgradient` on real data, each on the problem that a default estimator poses."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from certmetric import CDML, ITML, LMNN, RDML, RLMM, SCDML, LocalRLMM, fast
from certmetric.comparisons._bench.scale import blobs, named_rows
from certmetric.comparisons._bench.timing import Measurement, Options, in_new_process
from certmetric.problems import Problem, Progress, Solution

_TOLS = {"admm": 1e-3, "subgradient": 1e-2}
_SECONDS = 60.0
_LETTER_TIMES_NEWTON = 10
_LABELED_SHARE = 0.3


def first_order(options: Options) -> Iterator[Measurement]:
    for data in ("vehicle", "segment"):
        for model in (RLMM, RDML, LocalRLMM):
            yield from against_newton(model(), data, ("admm", "subgradient"))
        for other in (LMNN, CDML, SCDML, ITML):
            yield from against_newton(other(), data, ("admm",))
    yield on_letter(RLMM())
    yield on_letter(CDML())


def against_newton(model: Any, data: str, solvers: tuple[str, ...]) -> Iterator[Measurement]:
    best = _by_newton(model, data)
    for solver in solvers:
        stop = _solve(best.problem, solver, _SECONDS, _small_problem(model))
        yield _row(f"{solver}, {type(model).__name__}, {data}", stop, best)


def on_letter(model: Any) -> Measurement:
    best = _by_newton(model, "letter")
    limit = _LETTER_TIMES_NEWTON * best.seconds
    stop, peak = in_new_process(partial(_solve, best.problem, "admm", limit, _small_problem(model)))
    row = _row(f"admm, {type(model).__name__}, letter", stop, best)
    return row._replace(notes=f"{row.notes}; peak {peak:,.0f} MB")


def _by_newton(model: Any, data: str) -> Solution:
    """Solve twice: a small problem first loads the kernels, or compiles them, outside the timer."""
    fast.solve(_small_problem(model))
    share = _LABELED_SHARE if model.semi_supervised else 1.0
    solution: Solution = model.fit(*named_rows(data, labeled_share=share)).solution_
    return solution


def _small_problem(model: Any) -> Problem:
    X, y = blobs(600, 3, 1.0)
    if model.semi_supervised:
        y[-50:] = -1
    problem: Problem = type(model)(tol=1.0).fit(X, y).problem_
    return problem


def _solve(problem: Problem, solver: str, time_limit: float, warm_up: Problem) -> Progress:
    fast.solve(warm_up, solver, max_iter=3)
    found = fast.solve(problem, solver, tol=_TOLS[solver], time_limit=time_limit)
    # Not the solution itself, so that little travels back from another process.
    return Progress(found.n_iter, found.seconds, found.objective, found.lower_bound, found.gap)


def _row(work: str, stop: Progress, best: Solution) -> Measurement:
    excess = best.problem.gap(stop.objective, best.objective)
    notes = f"gap {stop.gap:.1e}; true excess {excess:.1e}"
    return Measurement(work, stop.seconds, f"newton to {best.gap:.0e}", best.seconds, notes=notes)
