"""`certmetric bench`."""

import os
import platform
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from certmetric import files
from certmetric.cli.errors import tell
from certmetric.cli.kinds import Kind, check_output
from certmetric.cli.options import Force, option
from certmetric.cli.output import print_columns

if TYPE_CHECKING:
    from certmetric.comparisons._bench import Measurement

_HEADER = ("work", "seconds", "baseline", "baseline_seconds", "ratio", "notes")


def bench(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME]...",
            help="small, isolet, grid, peers, audit, lmnn, first-fit, growth, letter, "
            "letter-methods, rows, features, isolet-group (scale names these last four), "
            "composed-isolet, composed-letter, composed-lists (composed names these three), "
            "gallery-wine, gallery-vehicle, gallery-isolet (gallery names these three), "
            "mcml, mcml-scale, first-order, threads, cluster, cluster-scale, million or startup. "
            "By default all of them, which takes an hour or more.",
        ),
    ] = None,
    time_limit: Annotated[
        float, option("Seconds for each run of SCS, Clarabel or metric-learn.", min=0)
    ] = 150.0,
    peer_python: Annotated[
        Path | None,
        option("An interpreter that has metric-learn and mlpack.", "PATH"),
    ] = None,
    out: Annotated[Path | None, option("Also write a CSV file.", "FILE")] = None,
    force: Force = False,
) -> None:
    """Measure speed and memory, each ratio side by side in one run.

    A benchmark that lacks its data or a library is reported and the others go on; the exit code
    is then 1.
    """
    from certmetric._numerics import checks
    from certmetric.comparisons._bench import BENCHMARKS, GROUPS, Options

    asked = [checks.one_of("NAME", name, [*BENCHMARKS, *GROUPS]) for name in names or BENCHMARKS]
    chosen = dict.fromkeys(member for name in asked for member in GROUPS.get(name, (name,)))
    check_output(out, Kind.TIMINGS, force=force)
    tell(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    rows, is_complete = [], True
    for name in chosen:
        try:
            for measurement in BENCHMARKS[name](Options(time_limit, peer_python)):
                rows.append(_cells(measurement))
                tell(f"{measurement.work}: {measurement.seconds:.3g} s")
                if out is not None:
                    files.write_csv(out, _HEADER, rows)
        except (ValueError, OSError, ImportError) as error:
            tell(f"{name} was not measured: {error}")
            is_complete = False
    print_columns([_HEADER, *rows])
    if not is_complete:
        raise typer.Exit(1)


def _cells(row: "Measurement") -> tuple[str, ...]:
    against = ("", "")
    if row.ratio is not None:
        ratio = f"{row.ratio:,.0f}" if row.ratio >= 100 else f"{row.ratio:.3g}"
        against = (f"{row.baseline_seconds:.3g}", f"at least {ratio}" if row.at_least else ratio)
    return (row.work, f"{row.seconds:.3g}", row.baseline, *against, row.notes)
