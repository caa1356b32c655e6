"""The one reader behind every command."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from certmetric.files.formats import Layout, parse_table
from certmetric.files.labels import (
    category_texts,
    label_texts,
    report_doubtful_labels,
    warn_of_single_rows,
)
from certmetric.files.matching import Expected, match_columns
from certmetric.files.numeric import holds_categories, holds_text, mark_missing, to_numbers
from certmetric.files.raw import Column, RawTable, counted, listed, quoted
from certmetric.files.roles import find_column, find_dropped, guess_label, warn_of_ids, with_name
from certmetric.files.source import errors_naming, read_bytes
from certmetric.files.table import Table


def read_table(
    path: str | os.PathLike[str],
    *,
    label: str | None = None,
    drop: Sequence[str] = (),
    missing: str = "refuse",
    header: bool | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    skip_rows: int | None = None,
    sheet: str | None = None,
    missing_value: Sequence[str] = (),
    expected: Expected | None = None,
    as_is: bool = False,
    numeric_label: bool = False,
) -> Table:
    """Read features and labels from a file in any supported format.

    The keywords are the command line's options (docs/files.md). With ``expected``, the features
    are those of a fitted model, and the file need not have labels. ``as_is`` keeps text and
    missing cells. A mistake in the file or in the options raises ValueError.
    """
    with errors_naming(path):
        layout = Layout(header, separator, encoding, skip_rows, sheet)
        raw = parse_table(read_bytes(path, separator), os.fspath(path), layout, label)
        mark_missing(raw, missing_value)
        return select(
            raw,
            label=label,
            drop=drop,
            missing=missing,
            decimal=decimal,
            expected=expected,
            as_is=as_is,
            numeric_label=numeric_label,
        )


def select(
    raw: RawTable,
    *,
    label: str | None = None,
    drop: Sequence[str] = (),
    missing: str = "refuse",
    decimal: str | None = None,
    expected: Expected | None = None,
    as_is: bool = False,
    numeric_label: bool = False,
) -> Table:
    """Give the columns their roles, and turn their cells into numbers and labels."""
    if not raw.n_rows or len(raw.index) == len(raw.columns):
        raise ValueError("there are no data rows")
    features, label_column = _assign_roles(raw, label, drop, expected, among_text=as_is)
    texts = _text_features(features, expected) if as_is else {}
    # Zeros stand in for the text, so that every column keeps its place.
    numeric = [
        replace(column, cells=np.zeros(raw.n_rows)) if place in texts else column
        for place, column in enumerate(features)
    ]
    values, kept = to_numbers(raw, numeric, decimal), np.ones(raw.n_rows, bool)
    for place, cells in texts.items() if missing == "drop" else ():
        values[[cell is None for cell in cells], place] = np.nan
    if not as_is or missing != "refuse":
        kept = _handle_missing(raw, features, values, missing, expected.means if expected else None)
    values[:, list(texts)] = np.nan
    labels = np.full(raw.n_rows, None, dtype=object)
    targets = None
    if label_column is not None:
        labels = label_texts(label_column)
        if numeric_label:
            targets = _targets(raw, label_column, decimal)[kept]
        else:
            report_doubtful_labels(raw, label_column, labels)
    if expected is None:
        if not numeric_label:
            warn_of_single_rows(raw, np.where(kept, labels, ""))
        warn_of_ids(features, values[kept])
    return Table(
        features=values[kept],
        labels=labels[kept],
        feature_names=tuple(column.name for column in features),
        label_name=None if label_column is None else label_column.name,
        row_numbers=np.flatnonzero(kept) + 1,
        has_header=raw.has_header and not raw.sparse,
        notes=(_summary(features, label_column, labels[kept], numeric_label), *raw.notes),
        file_columns=tuple(column.name for column in raw.columns if column not in raw.index),
        texts={place: cells[kept] for place, cells in texts.items()},
        targets=targets,
    )


def _text_features(
    features: list[Column], expected: Expected | None
) -> dict[int, NDArray[np.object_]]:
    """A model's text column stays one, also in a file where its few cells look like numbers."""
    return {
        place: category_texts(column)
        for place, column in enumerate(features)
        if (holds_categories(column) if expected is None else place in expected.texts)
    }


def _targets(raw: RawTable, column: Column, decimal: str | None) -> NDArray[np.float64]:
    if holds_text(column):
        raise ValueError(f"the target, {column.title}, holds text; for classes, give --label")
    return to_numbers(raw, [column], decimal)[:, 0]


def _assign_roles(
    raw: RawTable,
    label: str | None,
    drop: Sequence[str],
    expected: Expected | None,
    *,
    among_text: bool,
) -> tuple[list[Column], Column | None]:
    unlabelled = label == "none" and with_name(raw.columns, label) is None
    chosen = None if label is None or unlabelled else find_column(raw, label, "--label")
    dropped = find_dropped(raw, drop)
    if chosen in dropped:
        raise ValueError(f"--label and --drop both name {quoted(label)}")
    wanted = expected.feature_names if expected and expected.named else ()
    left_out = dropped | {column for column in raw.index if column.name not in wanted}
    columns = [column for column in raw.columns if column not in left_out]
    if expected is not None:
        features, chosen = match_columns(raw, columns, expected, chosen)
    else:
        if label is None and columns:
            chosen = guess_label(raw, columns, among_text=among_text)
        # Labels that the format keeps apart from the features never become a feature.
        apart = raw.label if raw.sparse or not raw.has_header else None
        features = [column for column in columns if column not in (chosen, apart)]
    if not features:
        single = "; if the columns ran together, give --separator" if len(raw.columns) == 1 else ""
        raise ValueError(f"no column is left to be a feature{single}")
    used = {*features, chosen}
    if index := [column.name for column in raw.index if column not in used]:
        raw.notes.append(f"left out the exported row index, column {listed(index)}")
    if unused := [c.name for c in raw.columns if c not in used and c not in raw.index]:
        raw.notes.append(f"left out {'columns' if unused[1:] else 'column'} {listed(unused)}")
    return features, None if unlabelled else chosen


def _handle_missing(
    raw: RawTable,
    columns: list[Column],
    values: NDArray[np.float64],
    policy: str,
    means: NDArray[np.float64] | None,
) -> NDArray[np.bool_]:
    """Apply ``policy`` to the NaNs of ``values``, in place, and mark the rows to keep."""
    if policy not in ("refuse", "drop", "mean"):
        raise ValueError(f"--missing must be refuse, drop or mean, not {quoted(policy)}")
    holes = np.isnan(values)
    complete = np.asarray(~holes.any(axis=1))
    if complete.all():
        return complete
    if holes.all(axis=0).any() and (means is None or policy != "mean"):
        empty = columns[holes.all(axis=0).argmax()]
        remedy = f"--drop {shlex.quote(empty.name)}" if means is None else "--missing mean"
        raise ValueError(f"{empty.title} has no values; give {remedy}")
    if policy == "refuse":
        row, index = np.argwhere(holes)[0]
        cell = str(columns[index].cells[row]).strip()
        state = {"": "empty", "nan": "missing"}.get(cell, f"missing ({cell})")
        raise ValueError(
            f"{raw.place(row)}, {columns[index].title} is {state}; "
            f"for {counted(holes.sum(), 'missing cell')} in all, give --missing drop or "
            "--missing mean, or --drop the column"
        )
    if policy == "mean":
        np.copyto(values, np.nanmean(values, axis=0) if means is None else means, where=holes)
        source = "column's" if means is None else "training"
        raw.notes.append(f"filled {counted(holes.sum(), 'missing cell')} with the {source} mean")
        return np.ones_like(complete)
    if not complete.any():
        raise ValueError("every row has a missing cell; give --missing mean, or --drop columns")
    raw.notes.append(f"dropped {counted((~complete).sum(), 'row')} with missing cells")
    return complete


def _summary(
    features: list[Column], label: Column | None, labels: NDArray[np.object_], is_numeric: bool
) -> str:
    known = [text for text in labels if text is not None]
    about_label = "no label"
    if label is not None:
        n_unlabelled = len(labels) - len(known)
        unlabelled = f", {counted(n_unlabelled, 'unlabelled row')}" if n_unlabelled else ""
        found = "numbers" if is_numeric else counted(len(set(known)), "class")
        about_label = f"{'target' if is_numeric else 'label'}: {label.title} ({found}{unlabelled})"
    names = [column.name for column in features]
    prefix = "columns " if all(name.isdecimal() for name in names) and names[1:] else ""
    return (
        f"read {counted(len(labels), 'row')}; {about_label}; "
        f"{counted(len(names), 'feature')}: {prefix}{listed(names)}"
    )
