"""`certmetric export`."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from certmetric.cli.data import ReaderOptions
from certmetric.cli.kinds import Kind
from certmetric.cli.output import Force, check_output
from certmetric.cli.parameters import MethodOptions
from certmetric.cli.posing import ProblemOptions, builder_arguments, pose, refuse_options
from certmetric.cli.user_code import load_objective

if TYPE_CHECKING:
    from certmetric.problems import Problem


class Format(StrEnum):
    NPZ = "npz"
    MAT = "mat"


def export(
    out: Annotated[
        Path, typer.Option(metavar="PATH", help="An .npz or .mat file; for a suite, a folder.")
    ],
    posing: ProblemOptions,
    parameters: MethodOptions,
    reading: ReaderOptions,
    data: Annotated[
        str | None,
        typer.Argument(metavar="[DATA]", help="A file or a named data set.", show_default=False),
    ] = None,
    suite: Annotated[
        int | None,
        typer.Option(metavar="COUNT", min=1, help="Write so many small seeded problems instead."),
    ] = None,
    file_format: Annotated[
        Format | None, typer.Option("--format", help="A suite's format; npz by default.")
    ] = None,
    tol: Annotated[float, typer.Option(min=0, help="The gap to solve each problem to.")] = 1e-7,
    force: Force = False,
) -> None:
    """Write a problem with its optimum, for a solver in any language.

    The method is rlmm unless you name another, and DATA is not scaled unless
    you ask. `certmetric gap` judges the answers that come back.
    """
    if (data is None) == (suite is None):
        raise ValueError("give either DATA or --suite COUNT")
    if data is not None:
        suffix = out.suffix.lower().removeprefix(".")
        if suffix not in list(Format) or file_format not in (None, suffix):
            raise ValueError(f"--out {out} must end in .{file_format or 'npz or .mat'}")
        check_output(out, Kind.PROBLEM, data, force=force)
        _write(out, pose(data, posing, parameters, reading, default_method="rlmm"), tol)
    elif suite is not None:
        problems = _draw_suite(suite, posing, parameters, reading)
        out.mkdir(parents=True, exist_ok=True)
        named = {
            out / f"{problem.method}-{number:03}.{file_format or Format.NPZ}": problem
            for number, problem in enumerate(problems, start=1)
        }
        for path in named:
            check_output(path, Kind.PROBLEM, force=force)
        for path, problem in named.items():
            _write(path, problem, tol)


def _draw_suite(
    count: int, posing: ProblemOptions, parameters: MethodOptions, reading: ReaderOptions
) -> list["Problem"]:
    from certmetric._verification import builder_of, random_cases

    refuse_options("a suite draws its own data", replace(posing, method=None, seed=None), reading)
    method, seed = posing.method or "rlmm", posing.seed or 0
    drawn = load_objective(method) if ":" in method else method.lower()
    fixed = builder_arguments(method, builder_of(drawn).function, posing, parameters)
    return [case.problem for case in random_cases(drawn, count, seed, fixed)]


def _write(path: Path, problem: "Problem", tol: float) -> None:
    from certmetric import fast
    from certmetric._formats import write_problem

    solution = fast.solve(problem, tol=tol)
    write_problem(path, solution)
    typer.echo(
        f"{path}: {problem.method}, {len(problem.X)} × {problem.n_features}, {solution.status}, "
        f"objective {solution.objective:.10g}, gap {solution.gap:.1e}"
    )
