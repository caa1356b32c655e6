"""`certmetric transform`."""

from pathlib import Path
from typing import Annotated, Any

import certmetric
from certmetric._atomic import atomic_writer
from certmetric.cli.data import Data, ReaderOptions
from certmetric.cli.errors import tell
from certmetric.cli.kinds import Kind, check_csv_output
from certmetric.cli.models import Model, OnDrift, read_rows
from certmetric.cli.options import Force, option
from certmetric.cli.output import emit_csv


def transform(
    model: Model,
    data: Data,
    reading: ReaderOptions,
    out: Annotated[
        Path | None,
        option("A .csv, .parquet or .npy file, not standard output.", "FILE"),
    ] = None,
    on_drift: OnDrift = None,
    force: Force = False,
) -> None:
    """Map rows to where the learned distance is the Euclidean one."""
    import numpy as np
    import pyarrow as pa
    from pyarrow import parquet

    check_csv_output(out, Kind.COMPONENTS, model, data, force=force, also=(".parquet", ".npy"))
    kind = "" if out is None else out.suffix.lower()
    if kind == ".npy" and reading.missing == "drop":
        raise ValueError("an .npy file cannot say which rows --missing drop kept; write .parquet")
    learner = certmetric.load(model)
    table, rows = read_rows(learner, data, reading, on_drift)
    mapped = np.asarray(learner.transform(rows))
    columns: list[tuple[str, Any]] = [(f"component_{i}", c) for i, c in enumerate(mapped.T, 1)]
    if reading.missing == "drop":
        columns.insert(0, ("row", table.row_numbers))
    if table.label_name is not None:
        columns.append((table.label_name if table.columns.named else "label", table.labels))
    names, cells = zip(*columns, strict=True)
    if out is None or kind not in (".parquet", ".npy"):
        emit_csv(out, names, cells)
        return
    with atomic_writer(out) as stream:
        if kind == ".npy":
            np.save(stream, mapped)
        else:
            parquet.write_table(pa.table(list(cells), names=list(names)), stream)
    tell(f"wrote {out}")
