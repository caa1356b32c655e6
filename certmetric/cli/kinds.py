"""Recognises the files that commands write, so that none replaces a file of another kind."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from enum import StrEnum
from pathlib import Path

from certmetric import files
from certmetric._atomic import check_writable


class Kind(StrEnum):
    """The values are what messages call them."""

    MODEL = "model file"
    PROOF = "proof file"
    PROBLEM = "problem file"
    COMPONENTS = "output of transform"
    PREDICTIONS = "output of predict"
    NEIGHBORS = "output of search"
    TIMINGS = "output of bench"
    RACE = "output of gaps"


# How each file starts, after any byte-order mark. An .npy file or a picture says nothing more.
_STARTS = {
    Kind.COMPONENTS: rb"\x93NUMPY|(row,)?component_1\b",
    Kind.PREDICTIONS: rb"row,predicted(,actual)?\r?\n",
    Kind.NEIGHBORS: rb"query_row,(query_\w+,)*rank,row,",
    Kind.TIMINGS: rb"work,seconds,baseline,",
    Kind.RACE: rb"\x89PNG|%PDF|solver,(status,)?iterations,seconds,objective,",
}
_NOT_CSV = (".xlsx", ".xls", ".parquet", ".npz", ".npy", ".mat", ".json", ".tsv", ".arff", ".gz")


def check_output(out: Path | None, kind: Kind, *inputs: str, force: bool) -> None:
    """Refuse, before any work, a file that cannot be written, is an input or is of another kind."""
    if out is None:
        return
    check_writable(out)
    if not out.is_file():
        return
    if any(os.path.exists(path) and out.samefile(path) for path in inputs):
        raise ValueError(f"--out {out} is also an input, and would be overwritten; choose another")
    if not force and out.stat().st_size and (found := _kind_of(out)) is not kind:
        what = f" but certmetric's {found}" if found else ""
        raise ValueError(
            f"{out} exists, and is no {kind}{what}; choose another name, or replace it with --force"
        )


def check_csv_output(
    out: Path | None, kind: Kind, *inputs: str, force: bool, also: Sequence[str] = ()
) -> None:
    """As `check_output`, and refuse a name that promises a format other than CSV or `also`."""
    check_output(out, kind, *inputs, force=force)
    if out is not None and out.suffix.lower() in set(_NOT_CSV) - set(also):
        others = f", unless it ends in {' or '.join(also)}" if also else ""
        raise ValueError(f"--out {out}: the output is CSV{others}, so give a name ending in .csv")


def _kind_of(path: Path) -> Kind | None:
    """Return the kind of a file that a command wrote, or None for a foreign or damaged one."""
    from pyarrow import parquet

    with suppress(OSError, ValueError):
        with open(path, "rb") as stream:
            start = stream.read(200)
        if start.startswith((b"PK", b"MATLAB")):
            parse = files.parse_npz if start.startswith(b"PK") else files.parse_mat
            arrays = parse(files.read_bytes(path))
            label = arrays.get("format", arrays.get("header"))
            text = "" if label is None else str(label.item())
            found = re.match(r'(\{"format": ")?certmetric (\w+)', text)
            return found and Kind(f"{found[2]} file")
        if start.startswith(b"PAR1"):
            start = ",".join(parquet.read_schema(path).names).encode()
        # A name with a semicolon puts the whole header in quotes.
        start = start.removeprefix("\ufeff".encode()).replace(b'"', b"")
        return next((kind for kind, pattern in _STARTS.items() if re.match(pattern, start)), None)
    return None
