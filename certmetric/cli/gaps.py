"""`certmetric gaps`."""

from pathlib import Path
from typing import Annotated

import typer

from certmetric.cli.data import Data, ReaderOptions
from certmetric.cli.errors import tell
from certmetric.cli.kinds import Kind, check_output
from certmetric.cli.options import Force, MethodOptions, option
from certmetric.cli.posing import ProblemOptions, pose


def gaps(
    data: Data,
    posing: ProblemOptions,
    parameters: MethodOptions,
    reading: ReaderOptions,
    out: Annotated[Path, option("Where the tables and the plot go.", "FOLDER")] = Path("gaps"),
    tol: Annotated[float, option("The gap at which a solver stops.", min=0)] = 1e-6,
    time_limit: Annotated[float, option("Seconds for each solver.", min=0)] = 30.0,
    force: Force = False,
) -> None:
    """Race every solver of a method against the reference, and plot their proven gaps.

    The method is rlmm and the scaling minmax, unless you choose others. The
    exit code is 1 if one solver's bound contradicts another's objective.
    """
    from certmetric._verification import check_bounds
    from certmetric.comparisons._race import FILES, race

    problem = pose(data, posing, parameters, reading, default_method="rlmm", default_scale="minmax")
    out.mkdir(parents=True, exist_ok=True)
    for name in FILES:
        check_output(out / name, Kind.RACE, data, force=force)
    result = race(
        problem,
        tol=tol,
        time_limit=time_limit,
        callback=lambda name, solution: tell(f"{name}: {solution.status}"),
    )
    for name, reason in result.refusals.items():
        tell(f"{name}: {reason}")
    print(result)
    shape = f"{len(problem.X)} × {problem.n_features}"
    result.save(out, f"{problem.method} on {Path(data).name} ({shape})")
    tell(f"wrote {', '.join(FILES)} in {out}")
    try:
        check_bounds(*result.solutions.values())
    except AssertionError as failure:
        tell(f"FAILED: {failure}")
        raise typer.Exit(1) from None
