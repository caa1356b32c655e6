"""`certmetric search`."""

import os
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

import certmetric
from certmetric import files
from certmetric.cli.data import ReaderOptions
from certmetric.cli.errors import tell
from certmetric.cli.kinds import Kind, check_csv_output
from certmetric.cli.models import Model, OnDrift, expected_columns, label_texts, read_rows
from certmetric.cli.options import CsvOut, Force, given, option
from certmetric.cli.output import emit_csv

if TYPE_CHECKING:
    from certmetric.estimators import LearnedDistance


class _Rows(NamedTuple):
    """Transformed rows, and for each what to write of it: "row", and perhaps "id" and "label"."""

    points: Any
    about: dict[str, Any]


def search(
    model: Model,
    queries: Annotated[str, typer.Argument(metavar="QUERIES", help="The rows to search for.")],
    reading: ReaderOptions,
    corpus: Annotated[
        str | None,
        option("Search these rows, not the training rows.", "CORPUS", "--in"),
    ] = None,
    k: Annotated[int, option("How many rows to find.", "N", min=1)] = 10,
    id_column: Annotated[
        str | None,
        option("A column of either file that names its rows.", "COLUMN", "--id"),
    ] = None,
    out: CsvOut = None,
    on_drift: OnDrift = None,
    force: Force = False,
) -> None:
    """Write each query's nearest rows under the learned distance."""
    import numpy as np

    from certmetric.estimators import nearest

    check_csv_output(out, Kind.NEIGHBORS, model, queries, corpus or queries, force=force)
    learner = certmetric.load(model)
    read = partial(_read, learner, reading=reading, name=id_column, on_drift=on_drift)
    asked = read(queries)
    known = _remembered(learner) if corpus is None else read(corpus)
    if id_column is not None and "id" not in known.about:
        hint = "" if corpus else "; for the training rows' ids, give their file with --in"
        if "id" not in asked.about:
            where = " or ".join(filter(None, [queries, corpus]))
            raise ValueError(f"--id: there is no column {id_column!r} in {where}{hint}")
        tell(f"note: only the queries have the column {id_column!r}{hint}")
    if k > len(known.points):
        tell(f"note: --k is {k}, but there are only {len(known.points):,} rows to find")
    distances, found = nearest(known.points, asked.points, k)
    query, rank = np.indices(found.shape)
    columns = {
        **{f"query_{name}": values[query] for name, values in asked.about.items()},
        "rank": rank + 1,
        **{name: values[found] for name, values in known.about.items()},
        "distance": distances,
    }
    emit_csv(out, columns, columns.values())


def _remembered(learner: "LearnedDistance") -> _Rows:
    """Return the training rows, numbered as in their file if `certmetric fit` read one."""
    import numpy as np

    try:
        points = learner._training_rows()
    except ValueError:
        raise ValueError("the model holds no numbered training rows; give some with --in") from None
    about = {"row": getattr(learner, "row_numbers_", np.arange(1, len(points) + 1))}
    if hasattr(learner, "neighbor_targets_"):
        about["label"] = label_texts(learner.neighbor_targets_)
    elif hasattr(learner, "neighbors_"):
        names = label_texts(learner.classes_)
        about["label"] = np.full(len(points), None)
        about["label"][getattr(learner, "is_labeled_", ...)] = names[learner.neighbor_codes_]
    return _Rows(points, about)


def _read(
    learner: "LearnedDistance",
    data: str,
    reading: ReaderOptions,
    name: str | None,
    on_drift: OnDrift,
) -> _Rows:
    import numpy as np

    expected = expected_columns(learner)
    ids, is_apart = (None, True) if name is None else _find_ids(data, reading, learner, name)
    if ids and not is_apart and not (expected.named and ids.name in expected.feature_names):
        reading = replace(reading, drop=[*(reading.drop or ()), ids.name])
    table, rows = read_rows(learner, data, reading, on_drift)
    about: dict[str, Any] = {"row": table.row_numbers}
    if ids:
        cells = ids.cells[table.row_numbers - 1].tolist()
        texts = [files.clean_text(cell) if isinstance(cell, float) else str(cell) for cell in cells]
        about["id"] = np.array(texts, dtype=object)
    if table.label_name is not None:
        about["label"] = table.labels
    return _Rows(np.asarray(learner.transform(rows)), about)


def _find_ids(
    data: str, reading: ReaderOptions, learner: "LearnedDistance", name: str
) -> tuple["files.Column | None", bool]:
    """Return the column as it stands in the file, and whether the format keeps it apart."""
    if not os.path.isfile(data):
        return None, True
    expected, as_is = expected_columns(learner), hasattr(learner, "lifting_")
    options = files.Options(**given(replace(reading, label=name)), expected=expected, as_is=as_is)
    with files.errors_naming(data):
        raw = files.find_layout(files.read_bytes(data), data, options)
    try:
        column = files.find_column(raw, name, "--id")
    except ValueError:
        return None, True
    return column, column is raw.label
