"""`certmetric transform`."""

from typing import Any

from certmetric.cli.data import Data, Missing, ReaderOptions
from certmetric.cli.models import Model, read_rows
from certmetric.cli.output import CsvOut, check_csv_output, emit_csv


def transform(model: Model, data: Data, reading: ReaderOptions, out: CsvOut = None) -> None:
    """Map rows to where the learned distance is the Euclidean one."""
    from certmetric import load

    check_csv_output(out, model, data)
    learner = load(model)
    table, rows = read_rows(learner, data, reading)
    components = learner.transform(rows).T.tolist()
    columns: list[tuple[str, Any]] = [(f"component_{i}", c) for i, c in enumerate(components, 1)]
    if reading.missing is Missing.DROP:
        columns.insert(0, ("row", table.row_numbers))
    if table.label_name is not None:
        columns.append((table.label_name if table.has_header else "label", table.labels))
    names, cells = zip(*columns, strict=True)
    emit_csv(out, names, zip(*cells, strict=True))
