"""The objectives of the manual's gallery. The page itself is their only source."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from importlib.resources import files
from typing import Any

from certmetric import fast
from certmetric._numerics import Array, Indices
from certmetric.comparisons._bench.scale import blobs, named_rows
from certmetric.comparisons._bench.speed import OUR_SECONDS, race, training_rows
from certmetric.comparisons._bench.timing import Measurement, Options, in_new_process, timed
from certmetric.estimators import Scaling
from certmetric.problems import Problem

# CVXPY is stopped at this many times our time.
_ENOUGH = 120


def objectives() -> dict[str, Callable[..., Problem]]:
    """Run the page. Each block of code but the first defines one objective."""
    page = files(__package__).joinpath("gallery.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```python\n(.*?)```", page, flags=re.DOTALL)
    scope: dict[str, Any] = {}
    exec("".join(blocks), scope)
    return {name: scope[name] for name in re.findall(r"(?m)^def (\w+)", "".join(blocks[1:]))}


def wine(options: Options) -> Iterator[Measurement]:
    for name in objectives():
        yield _solve(name, "wine", "auto", 1e-6)


def vehicle(options: Options) -> Iterator[Measurement]:
    for solver, tol in (("auto", 1e-4), ("admm", 1e-3)):
        for name in objectives():
            row, peak = in_new_process(partial(_solve, name, "vehicle", solver, tol))
            yield row._replace(notes=f"{row.notes}; peak {peak:,.0f} MB")


def isolet(options: Options) -> Iterator[Measurement]:
    for name in objectives():
        build = partial(_posed, name, *training_rows("isolet1"), scale="global")
        yield race(build, f"{name}, Isolet split", options, enough=_ENOUGH)


def _posed(name: str, X: Array, y: Indices, scale: str = "minmax") -> Problem:
    return objectives()[name](Scaling.fit(X, scale).apply(X), y)


def _solve(name: str, data: str, solver: str, tol: float) -> Measurement:
    """A small problem first loads the kernels, outside the timer."""
    fast.solve(_posed(name, *blobs(400, 12, 3.0)), solver, max_iter=2)
    problem = _posed(name, *named_rows(data))
    seconds, found = timed(partial(fast.solve, problem, solver, tol=tol, time_limit=OUR_SECONDS))
    notes = f"{found.solver}: {found.status}, gap {found.gap:.1e}"
    return Measurement(f"{name}, {data}, {solver} to {tol:.0e}", seconds, notes=notes)
