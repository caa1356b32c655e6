"""Where a command's results go."""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from certmetric._atomic import check_writable
from certmetric.cli.errors import tell
from certmetric.files import csv_text, write_csv

CsvOut = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The CSV file to write, instead of standard output."),
]
_NOT_CSV = (".xlsx", ".xls", ".parquet", ".npz", ".npy", ".mat", ".json", ".tsv", ".arff", ".gz")


def check_output(out: Path, *inputs: str) -> None:
    """Refuse, before any work is done, a file that cannot be written or that is an input."""
    check_writable(out)
    if out.is_file() and any(os.path.exists(path) and out.samefile(path) for path in inputs):
        raise ValueError(f"--out {out} is also an input, and would be overwritten; choose another")


def check_csv_output(out: Path | None, *inputs: str, also: Sequence[str] = ()) -> None:
    """As `check_output`, and refuse a name that promises a format other than CSV or `also`."""
    if out is not None:
        check_output(out, *inputs)
        if out.suffix.lower() in _NOT_CSV and out.suffix.lower() not in also:
            others = f", unless it ends in {' or '.join(also)}" if also else ""
            raise ValueError(
                f"--out {out}: the output is CSV{others}, so give a name ending in .csv"
            )


def emit_csv(out: Path | None, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a table to ``out``, or else to standard output, as UTF-8 whatever the locale."""
    if out is None:
        sys.stdout.flush()
        sys.stdout.buffer.write(csv_text(header, rows).encode())
        sys.stdout.buffer.flush()
    else:
        write_csv(out, header, rows)
        tell(f"wrote {out}")
