"""The DATA argument, the reader's options, and the function through which commands read."""

import os
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Literal

import typer

from certmetric import files
from certmetric.cli.errors import tell
from certmetric.cli.options import given, option

Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="A file (CSV, text, xlsx, xls, ods, Parquet, ARFF, KEEL, LIBSVM, .npz, .mat) "
        "or a named data set, such as wine.",
    ),
]


_option = partial(option, rich_help_panel="Reading DATA")


@dataclass(frozen=True)
class ReaderOptions:
    """How to read DATA. docs/files.md explains each field."""

    label: Annotated[
        str | None,
        _option("The label column: a name, a position from 1, 'last' or 'none'.", "COLUMN"),
    ] = None
    drop: Annotated[
        list[str] | None,
        _option("Columns to leave out; repeat it or separate by commas.", "COLUMNS"),
    ] = None
    missing: Annotated[
        Literal["refuse", "drop", "mean"],
        _option(
            "Refuse missing cells (the default, but tablemetric keeps them), "
            "drop their rows, or fill in the mean."
        ),
    ] = "refuse"
    missing_value: Annotated[
        list[str] | None,
        _option("A further marker of a missing label or cell; repeatable.", "TEXT"),
    ] = None
    header: Annotated[
        bool | None,
        _option("Whether the first row holds the columns' names.", None, "--header/--no-header"),
    ] = None
    separator: Annotated[
        str | None,
        _option("What separates cells: a character, 'tab' or 'space'.", "CHARACTER"),
    ] = None
    decimal: Annotated[str | None, _option("The decimal mark: 'point' or 'comma'.", "MARK")] = None
    date_order: Annotated[
        str | None, _option("How to read 03/04/2024: 'dmy' or 'mdy'.", "ORDER")
    ] = None
    encoding: Annotated[str | None, _option("The text's encoding, such as cp1251.", "NAME")] = None
    skip_rows: Annotated[
        int | None, _option("How many lines stand above the table.", "N", min=0)
    ] = None
    sheet: Annotated[
        str | None,
        _option("A workbook's sheet, or the array in an .npz or .mat file.", "NAME"),
    ] = None


def with_target(reading: ReaderOptions, target: str | None) -> ReaderOptions:
    """Make the column of --target the label."""
    if target is not None and reading.label is not None:
        raise ValueError("--label names a column of classes, and --target one of numbers; give one")
    return reading if target is None else replace(reading, label=target)


def read_data(
    data: str, reading: ReaderOptions, expected: "files.Expected | None" = None, **modes: Any
) -> "files.Table":
    """Read a file or a named data set, and say on standard error what was taken.

    A file wins over a data set of the same name. ``expected`` holds a fitted model's columns,
    and ``modes`` are the reader's ``as_is`` and ``numeric_label``.
    """
    from certmetric.comparisons._datasets import DATASET_NAMES, read_dataset

    options: dict[str, Any] = given(reading) | modes | {"expected": expected}
    if data in DATASET_NAMES and (os.path.isdir(data) or not os.path.exists(data)):
        X, y, feature_names = read_dataset(data)
        columns = files.named_columns([*feature_names, "label"], [*X.T, files.as_cells(y)])
        table = files.select(files.RawTable(columns, label=columns[-1]), files.Options(**options))
    elif os.path.exists(data):
        table = files.read_table(data, **options)
    else:
        is_path = os.path.splitext(data)[1] or os.path.dirname(data)
        known = "" if is_path else f" or data set; the data sets are {', '.join(DATASET_NAMES)}"
        raise FileNotFoundError(f"{data}: no such file{known}")
    summary, *others = table.notes
    for line in (f"{data}: {summary}", *(f"note: {note}" for note in others)):
        tell(line)
    return table


def holds_numbers(table: "files.Table") -> bool:
    """Tell whether no feature is text or a date."""
    return all(field["kind"] in ("number", "boolean") for field in table.columns.schema or ())


def labelled(table: "files.Table") -> Any:
    """Return a mask of the rows that have a label, or a numeric target."""
    import numpy as np

    return table.codes >= 0 if table.targets is None else ~np.isnan(table.targets)


def tell_left_out(known: Any, hint: str = "") -> None:
    if not known.all():
        tell(f"note: left out {files.counted(int((~known).sum()), 'unlabelled row')}{hint}")
