"""Races every solver of a problem's method against the reference."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from certmetric import fast, reference
from certmetric._atomic import atomic_writer
from certmetric._verification.cases import random_cases
from certmetric.problems import Problem, Progress, Solution

BACKENDS = ("SCS", "CLARABEL")

# A logarithmic axis cannot show a gap of 0.
_SMALLEST_SHOWN = 1e-16


class Run(NamedTuple):
    """A solver's solution, or why it did not start."""

    solver: str
    solution: Solution | None
    refusal: str = ""


def race(problem: Problem, *, tol: float, time_limit: float) -> Iterator[Run]:
    """Run each solver from a cold start, after a tiny problem has loaded its code."""
    entrants: dict[str, Callable[..., Solution]] = {
        **{name: partial(fast.solve, solver=name) for name in fast.solvers(problem.method)},
        **{f"reference ({name})": partial(reference.solve, backend=name) for name in BACKENDS},
    }
    tiny = next(random_cases(problem.method, 1, seed=0)).problem
    for name, solve in entrants.items():
        solve(tiny, max_iter=2)
        try:
            yield Run(name, solve(problem, tol=tol, time_limit=time_limit))
        except (ValueError, MemoryError) as error:
            yield Run(name, None, str(error))


def target_gap(progress: Progress | Solution) -> float:
    """Return the gap that `tol` refers to: the step's, for a method that is not convex."""
    return progress.gap if progress.step_gap is None else progress.step_gap


def plot(path: Path, runs: list[Run], title: str, tol: float) -> None:
    """Draw the proven gap against time and against iterations. A dot marks each run's end."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4.4), layout="constrained")
    by_time, by_iteration = figure.subplots(1, 2, sharey=True)
    solved = {run.solver: run.solution for run in runs if run.solution and run.solution.history}
    for name, solution in solved.items():
        history = solution.history
        gaps = [max(target_gap(progress), _SMALLEST_SHOWN) for progress in history]
        marker = "D" if name.startswith("reference") else "o"
        style: dict[str, Any] = {"drawstyle": "steps-post", "marker": marker, "markevery": [-1]}
        by_time.loglog([progress.seconds for progress in history], gaps, label=name, **style)
        by_iteration.loglog([max(progress.iteration, 1) for progress in history], gaps, **style)
    for axes, label in ((by_time, "seconds"), (by_iteration, "iterations")):
        axes.axhline(max(tol, _SMALLEST_SHOWN), color="0.4", linestyle=":", linewidth=1)
        axes.set_xlabel(label)
        axes.grid(alpha=0.25)
    has_steps = any(solution.step_gap is not None for solution in solved.values())
    by_time.set_ylabel(f"proven {'step ' if has_steps else ''}gap (dotted: tolerance)")
    figure.legend(loc="outside right center", frameon=False)
    figure.suptitle(title, parse_math=False)
    with atomic_writer(path) as stream:
        figure.savefig(stream, format="png", dpi=150)
