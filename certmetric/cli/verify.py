"""`certmetric verify`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from certmetric._catalog import TESTED
from certmetric.cli.options import option, switch

if TYPE_CHECKING:
    from certmetric._verification import Outcome
    from certmetric.problems import Solution

_LINE = "  {:<12} {:<10} {:>16} {:>16} {:>14} {:>8} {:>8}  {}"
_HEADER = ("solver", "status", "objective", "lower bound", "from reference", "held to", "seconds")


def verify(
    method: Annotated[
        list[str] | None,
        option("A method to test; repeat it. By default, all.", "NAME"),
    ] = None,
    count: Annotated[int, option("Problems for each method.", min=1)] = 3,
    seed: Annotated[int, option("Decides which problems are drawn.", min=0)] = 0,
    high_precision: Annotated[
        bool,
        switch(
            "--high-precision",
            "Instead, check both ends of each interval in 120 digits, on badly scaled rows.",
        ),
    ] = False,
) -> None:
    """Hold every fast solver against the CVXPY reference on small random problems.

    Each point must be feasible, each bound true, and each solver as near the
    optimum as it promises. The exit code is 1 on any disagreement.
    """
    from certmetric._verification import outcomes, random_cases

    names = [name.lower() for name in method or TESTED]
    if high_precision:
        _verify_ends(names, count, seed)
        return
    cases = [case for name in names for case in random_cases(name, count, seed)]
    print(_LINE.format(*_HEADER, "").rstrip())
    n_solves = n_faults = 0
    for case in cases:
        settings = ", ".join(f"{name}={value}" for name, value in case.params.items())
        print(f"{case.method}, {len(case.X)} × {case.X.shape[1]}: {settings}")
        faults = _report(outcomes(case.problem))
        n_solves, n_faults = n_solves + len(faults), n_faults + sum(faults)
        if any(faults):
            print(f"problem = {case!r}")
    print(f"\n{len(cases)} problems, {n_solves} solves, {n_faults} disagreements")
    if n_faults:
        raise typer.Exit(1)


def _verify_ends(names: list[str], count: int, seed: int) -> None:
    from certmetric._verification.precise import broken_link, hostile_solutions

    n_faults = 0
    for name in names:
        n_closed = 0
        for case, solution in hostile_solutions(name, count, seed):
            n_closed += solution.converged
            if fault := broken_link(case, solution):
                n_faults += 1
                print(f"FAILED: {fault}\n{solution!r}\nproblem = {case!r}")
        print(f"{name}: {count} problems, of which {n_closed} reached their tolerance", flush=True)
    print(f"\n{count * len(names)} problems, {n_faults} false intervals")
    if n_faults:
        raise typer.Exit(1)


def _report(outcomes: Iterable["Outcome"]) -> list[bool]:
    """Print each outcome as it comes, and tell which are faulty. The first is the reference's."""
    faults: list[bool] = []
    truth: Solution | None = None
    for solver, solution, promise, fault in outcomes:
        truth = truth or solution
        line = _LINE.format(
            solver,
            solution.status,
            f"{solution.objective:.10g}",
            f"{solution.lower_bound:.10g}",
            f"{solution.problem.gap(solution.objective, truth.objective):+.1e}" if faults else "",
            "bounds" if promise is None else f"{promise:.0e}",
            f"{solution.seconds:.3f}",
            f"FAILED: {fault}" if fault else "ok",
        )
        print(line, flush=True)
        faults.append(bool(fault))
    return faults
