"""Races solvers on one problem: a user's own, certmetric's, and CVXPY's."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from certmetric import fast, reference
from certmetric._atomic import atomic_writer
from certmetric._model import Ledger
from certmetric._numerics import checks
from certmetric._verification import nearest_feasible, random_cases
from certmetric.files import write_csv
from certmetric.problems import Problem, Progress, Solution, Status

BACKENDS = ("SCS", "CLARABEL")
FILES = ("gaps.csv", "history.csv", "gaps.png", "gaps.pdf")

_MEASURES = ("iterations", "seconds", "objective", "lower_bound", "gap", "step_gap")
# A logarithmic axis cannot show 0, and below this only rounding is left.
_SMALLEST_SHOWN = 1e-12
# A user's points are judged whenever their count has grown by this factor.
_SPACING = 1.05


@dataclass(frozen=True, eq=False, repr=False)
class Race:
    """What `race` measured. It prints as a table.

    Attributes
    ----------
    solutions : dict of str to Solution
        Each solver's best feasible point, with its `history`.
    refusals : dict of str to str
        Why a solver did not start.
    best : Solution
        The lowest point of all, among them that of a further solve to a hundredth of `tol`.
    """

    solutions: dict[str, Solution]
    refusals: dict[str, str]
    best: Solution
    tol: float

    def _excess(self, objective: float) -> float:
        return self.best.problem.gap(objective, self.best.objective)

    def table(self) -> pd.DataFrame:
        """Return a row for each solver. Its `excess` is relative, over the best objective."""
        rows: dict[str, tuple[object, ...]] = {
            name: (str(own.status), own.n_iter, *(getattr(own, key) for key in _MEASURES[1:]))
            for name, own in self.solutions.items()
        }
        table = pd.DataFrame.from_dict(rows, "index", columns=["status", *_MEASURES])
        table["excess"] = table["objective"].map(self._excess)
        table = table.reindex([*rows, *self.refusals]).rename_axis("solver")
        return table.fillna({"status": "refused"}).astype({"iterations": "Int64"})

    def __repr__(self) -> str:
        table = self.table().drop(columns="lower_bound").dropna(axis=1, how="all")
        formats = {"seconds": "{:.3f}".format, "objective": "{:.10g}".format}
        return str(table.to_string(formatters=formats, float_format="{:.1e}".format, na_rep=""))

    def plot(self, axes: Any = None) -> Any:
        """Draw the excess and the proven gap against seconds and iterations.

        Takes and returns Matplotlib axes of shape (2, 2). A marker ends each run.
        """
        if axes is None:
            import matplotlib.pyplot as plt

            axes = _panels(plt.figure())
        for number, (name, own) in enumerate(self.solutions.items()):
            style = {"color": f"C{number}", "marker": "osD^vP*X"[number % 8], "label": name}
            style["linestyle"] = "--" if name.startswith("reference") else "-"
            self._draw(axes, own.history, style)
        has_steps = any(own.step_gap is not None for own in self.solutions.values())
        axes[0][0].set_ylabel("relative excess")
        axes[1][0].set_ylabel(f"proven {'step ' if has_steps else ''}gap")
        for ax, label in zip(axes[1], ("seconds", "iterations"), strict=True):
            ax.axhline(max(self.tol, _SMALLEST_SHOWN), color="0.4", linestyle=":", linewidth=1)
            ax.set_xlabel(label)
            # Within one decade the minor ticks get labels, which would overlap.
            ax.tick_params(axis="x", which="minor", labelrotation=45)
        lines = axes[0][0].get_lines()
        legend = axes[0][0].figure.legend(
            lines, list(self.solutions), loc="outside lower center", ncols=3, frameon=False
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
        return axes

    def _draw(self, axes: Any, history: Iterable[Progress], style: dict[str, Any]) -> None:
        steps = [step for step in history if np.isfinite(step.objective)]
        along = [step.seconds for step in steps], [max(step.iteration, 1) for step in steps]
        excess = [self._excess(step.objective) for step in steps]
        gaps = [step.gap if step.step_gap is None else step.step_gap for step in steps]
        for row, heights in zip(axes, (excess, gaps), strict=True):
            for ax, places in zip(row, along, strict=True):
                shown = np.maximum(heights, _SMALLEST_SHOWN)
                ax.loglog(places, shown, markevery=[-1] if steps else None, markersize=4, **style)
                ax.grid(alpha=0.25)

    def save(self, folder: str | os.PathLike[str], title: str | None = None) -> None:
        """Write gaps.csv, history.csv, and the plot as gaps.png and gaps.pdf."""
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        out, table = Path(folder), self.table().reset_index().astype(object)
        out.mkdir(parents=True, exist_ok=True)
        write_csv(out / FILES[0], table.columns, table.where(table.notna(), None).to_numpy())
        steps = ((name, *step) for name, own in self.solutions.items() for step in own.history)
        write_csv(out / FILES[1], ("solver", *_MEASURES), steps)
        figure = Figure()
        self.plot(_panels(figure))
        if title:
            figure.suptitle(title, parse_math=False)
        for name in FILES[2:]:
            # Publishers refuse the default fonts, Type 3.
            with atomic_writer(out / name) as stream, rc_context({"pdf.fonttype": 42}):
                figure.savefig(stream, format=name[-3:], dpi=150)


def _panels(figure: Any) -> Any:
    figure.set(size_inches=(7, 5.2), layout_engine="constrained")
    return figure.subplots(2, 2, sharex="col", sharey="row")


def race(
    problem: Problem,
    solvers: Mapping[str, Callable[[Problem], Iterable[Any]]] | None = None,
    *,
    against: Iterable[str] | None = None,
    tol: float = 1e-6,
    time_limit: float = 30.0,
    callback: Callable[[str, Solution], object] | None = None,
) -> Race:
    """Run your solvers beside certmetric's and CVXPY's, each from a cold start.

    Your points are made feasible and evaluated while your clock stands still. Their gap is proven
    by your duals, or without any by the best bound of the race. The other solvers' times include
    their own proofs, and CVXPY's its compilation.

    Parameters
    ----------
    problem : Problem
    solvers : dict of str to callable
        ``solver(problem)`` yields once for each iteration: A, or a tuple of A, any further
        unknowns as a dict, and any duals in the form of ``solution.duals``. It may go on for ever.
    against : list of str, optional
        Of ``fast.solvers(problem.method)``, ``"SCS"`` and ``"CLARABEL"``. By default all.
    tol : float
        The proven gap at which a solver stops.
    time_limit : float
        Seconds for each solver.
    callback : callable, optional
        Receives each solver's name and solution when it ends.

    Returns
    -------
    Race
    """
    solvers, seconds = dict(solvers or {}), checks.nonnegative("time_limit", time_limit)
    best, solutions, refusals = Ledger(problem, tol=tol), dict[str, Solution](), dict[str, str]()
    rivals, report = _rivals(problem, against), callback or (lambda name, solution: None)
    if taken := solvers.keys() & rivals.keys():
        raise ValueError(f"{taken.pop()!r} is the name of another solver in the race")
    # A tiny problem loads each solver's code before its clock starts.
    tiny = next(random_cases(problem.method, 1, seed=0)).problem
    for name, solve in rivals.items():
        try:
            solve(tiny, max_iter=2)
            solutions[name] = solve(problem, tol=tol, time_limit=seconds)
        except (ValueError, MemoryError) as error:
            refusals[name] = str(error)
            continue
        best.offer(multipliers=solutions[name].multipliers)
        report(name, solutions[name])
    tight = []
    if not problem.is_opaque:
        tight.append(fast.solve(problem, tol=tol / 100, time_limit=seconds))
        best.offer(multipliers=tight[0].multipliers)
    own = {}
    for name, solver in solvers.items():
        own[name] = _follow(name, solver, best, seconds)
        report(name, own[name])
    if not (own or solutions):
        raise ValueError(f"no solver could start: {next(iter(refusals.values()), 'none is named')}")
    lowest = min([*tight, *own.values(), *solutions.values()], key=lambda each: each.objective)
    return Race(own | solutions, refusals, lowest, tol)


def _rivals(problem: Problem, names: Iterable[str] | None) -> dict[str, Callable[..., Solution]]:
    known, found = (*fast.solvers(problem.method), *BACKENDS), {}
    for name in known if names is None else names:
        if checks.one_of("against", name, known) in BACKENDS:
            found[f"reference ({name})"] = partial(reference.solve, backend=name)
        else:
            found[name] = partial(fast.solve, solver=name)
    return dict(found)


def _follow(
    name: str, solver: Callable[[Problem], Iterable[Any]], best: Ledger, time_limit: float
) -> Solution:
    """Judge a user's points until one closes the gap, or the solver or its time ends."""
    problem, history, status = best.problem, list[Progress](), Status.MAX_ITER
    ledger = Ledger(problem, tol=best.tol)
    for iteration, seconds, answer in _due(name, partial(solver, problem), time_limit):
        point, *rest = answer if isinstance(answer, tuple) else (answer,)
        values = rest.pop(0) if rest and isinstance(rest[0], Mapping) else None
        duals = rest[0] if rest else None
        multipliers = best.multipliers if duals is None else problem.multipliers_of(duals)
        try:
            ledger.offer(nearest_feasible(problem, point, values), multipliers)
        except ValueError as error:
            raise ValueError(f"{name}, at iteration {iteration}: {error}") from None
        history.append(
            Progress(iteration, seconds, ledger.objective, ledger.lower_bound, ledger.gap)
        )
        status = Status.TIME_LIMIT if seconds >= time_limit else status
        if ledger.verdict is not None:
            break
    if not history:
        raise ValueError(f"{name} yielded no point")
    solution = ledger.solution(name, status, n_iter=history[-1].iteration)
    return replace(solution, seconds=history[-1].seconds, history=tuple(history))


def _due(
    name: str, start: Callable[[], Iterable[Any]], time_limit: float
) -> Iterator[tuple[int, float, Any]]:
    """Yield the answers to judge, the last among them, with the solver's own count and time."""
    began, seconds, judged, latest = time.perf_counter(), 0.0, 0, None
    points = start()
    if not isinstance(points, Iterator | list):
        raise TypeError(f"{name} must yield its points, and not return a {type(points).__name__}")
    for iteration, answer in enumerate(points, start=1):
        seconds += time.perf_counter() - began
        latest = iteration, seconds, answer
        if iteration >= _SPACING * judged or seconds >= time_limit:
            yield latest
            judged, latest = iteration, None
        if seconds >= time_limit:
            return
        began = time.perf_counter()
    if latest is not None:
        yield latest
