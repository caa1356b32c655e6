"""`certmetric export`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

import certmetric
from certmetric.cli.data import ReaderOptions
from certmetric.cli.kinds import Kind, check_output
from certmetric.cli.options import Force, MethodOptions, option
from certmetric.cli.posing import ProblemOptions, builder_arguments, pose, refuse_options
from certmetric.cli.user_code import load_objective


def export(
    out: Annotated[Path, option("An .npz or .mat file; for a suite, a folder.", "PATH")],
    posing: ProblemOptions,
    parameters: MethodOptions,
    reading: ReaderOptions,
    data: Annotated[
        str | None,
        typer.Argument(metavar="[DATA]", help="A file or a named data set.", show_default=False),
    ] = None,
    suite: Annotated[
        int | None,
        option("Write so many small seeded problems instead.", "COUNT", min=1),
    ] = None,
    file_format: Annotated[
        Literal["npz", "mat"] | None, option("A suite's format; npz by default.", None, "--format")
    ] = None,
    tol: Annotated[float, option("The gap to solve each problem to.", min=0)] = 1e-7,
    force: Force = False,
) -> None:
    """Write a problem with its optimum, for a solver in any language.

    The method is rlmm unless you name another, and DATA is not scaled unless
    you ask. `certmetric gap` judges the answers that come back.
    """
    from certmetric._formats import write_problem
    from certmetric._verification import builder_of, random_cases

    if (data is None) == (suite is None):
        raise ValueError("give either DATA or --suite COUNT")
    if data is not None:
        suffix = out.suffix.lower().removeprefix(".")
        if suffix not in ("npz", "mat") or file_format not in (None, suffix):
            raise ValueError(f"--out {out} must end in .{file_format or 'npz or .mat'}")
        check_output(out, Kind.PROBLEM, data, force=force)
        problems = {out: pose(data, posing, parameters, reading, default_method="rlmm")}
    else:
        others = replace(posing, method=None, seed=None)
        refuse_options("a suite draws its own data", others, reading)
        method = posing.method or "rlmm"
        drawn = load_objective(method) if ":" in method else method.lower()
        fixed = builder_arguments(method, builder_of(drawn).function, posing, parameters)
        cases = enumerate(random_cases(drawn, suite or 0, posing.seed or 0, fixed), start=1)
        problems = {
            out / f"{case.problem.method}-{number:03}.{file_format or 'npz'}": case.problem
            for number, case in cases
        }
        out.mkdir(parents=True, exist_ok=True)
        for path in problems:
            check_output(path, Kind.PROBLEM, force=force)
    for path, problem in problems.items():
        solution = certmetric.fast.solve(problem, tol=tol)
        write_problem(path, solution)
        print(
            f"{path}: {problem.method}, {len(problem.X)} × {problem.n_features}, "
            f"{solution.status}, objective {solution.objective:.10g}, gap {solution.gap:.1e}"
        )
