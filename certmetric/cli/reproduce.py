"""`certmetric reproduce`: every table of the RLMM and CDML papers."""

from pathlib import Path
from typing import Annotated

import typer

from certmetric.cli.errors import complain
from certmetric.cli.options import option, switch
from certmetric.cli.studies import RunningOptions, conclude, executing


def reproduce(
    running: RunningOptions,
    out: Annotated[
        Path,
        option("Write the runs, tables and report here, and resume from it.", "DIR"),
    ],
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME...]",
            show_default=False,
            help="Any of rlmm-table1, rlmm-table2, rlmm-figure4, cdml-table1, cdml-table2, "
            "cdml-table3, others, others-isolet. By default all.",
        ),
    ] = None,
    quick: Annotated[
        bool, switch("--quick", "Every table, from few splits and coarse grids.")
    ] = False,
) -> None:
    """Rerun the RLMM and CDML papers' experiments, and test their claims.

    Exits with 1 if a method failed or a data set could not be had.
    """
    from certmetric.comparisons._engine import Protocol
    from certmetric.comparisons._papers import reproduce

    protocol = Protocol(**running.settings())
    with executing(running, out, jobs=-1) as executor:
        study, tables = reproduce.reproduce(
            names or (), protocol, executor, out, quick=quick, warn=complain
        )
    conclude(study, tables, out)
