"""Reads the data of `certmetric fit`, and chooses a method by what they hold."""

import os
import re
import shlex
import warnings
from dataclasses import replace
from typing import Any, NamedTuple

from certmetric import files
from certmetric.cli.data import ReaderOptions, holds_numbers, read_data
from certmetric.cli.errors import tell

# With more values than this, numbers that are no consecutive codes are taken for amounts.
_MOST_NUMBERED_CLASSES = 20


class Choice(NamedTuple):
    method: str
    reason: str
    table: "files.Table"


def choose(data: str, reading: ReaderOptions, *, may_embed: bool) -> Choice:
    """Choose for a file with a label. `may_embed` is false if an option rules that out."""
    with warnings.catch_warnings(record=True) as caught:
        table, is_numeric = _read(data, reading, caught)
    sign = _sign_of_embeddings(table) if is_numeric and may_embed else None
    # What the reader had to say about classes does not hold for a target.
    if not sign and (numbers := read_as_target(data, reading, table)):
        return numbers
    for warning in caught:
        warnings.warn(warning.message, stacklevel=1)
    if sign:
        return Choice("embeddingmetric", f"the rows look like embeddings: {sign}", table)
    if reading.label is None:
        _warn_of_amounts(table)
    if is_numeric:
        return Choice("localrlmm", "the features are numbers, and the label has classes", table)
    return Choice("tablemetric", "the table has text, dates or missing cells", table)


def _read(data: str, reading: ReaderOptions, caught: list[Any]) -> tuple["files.Table", bool]:
    """Read numbers, or else a table of any cells. Also tell whether it was the first."""
    import numpy as np

    try:
        return read_data(data, reading), True
    except ValueError as refusal:
        # A pipe cannot be read again.
        if not os.path.isfile(data):
            raise
        caught.clear()
        table = read_data(data, reading, as_is=True)
        if holds_numbers(table) and not np.isnan(table.features).any():
            raise refusal from None
        return table, False


def _warn_of_amounts(table: "files.Table") -> None:
    """A label was guessed for having classes, but a column of amounts may be what to predict."""
    if not table.columns.named or files.is_label_name(table.label_name or ""):
        return
    values = dict(zip(table.feature_names, table.values, strict=True))
    prices = [name for name in values if re.search(r"(?i)price|cost|salary", name)]
    for name in (*prices, *table.columns.file_columns[-1:]):
        if _holds_amounts(name, tuple(set(map(str, values.get(name, ()))))):
            advice = f"to predict {name!r}, give --target {shlex.quote(name)}"
            warnings.warn(f"took {table.label_name!r} as the label; {advice}", stacklevel=1)
            return


def _sign_of_embeddings(table: "files.Table") -> str | None:
    import numpy as np

    X = table.features
    if X.shape[1] >= 32 and np.all(np.abs(np.linalg.norm(X, axis=1) - 1) < 0.01):
        return f"{X.shape[1]:,} numbers, of length 1"
    low, high = np.quantile(X.std(axis=0), [0.05, 0.95])
    # Measurements have units of their own, one sign, or limits that many rows reach.
    is_free = np.median(np.mean(X.max(axis=0) == X, axis=0)) < max(2 / len(X), 0.001)
    if X.shape[1] >= 128 and high < 3 * low and 0.3 < np.mean(X < 0) < 0.7 and is_free:
        return f"{X.shape[1]:,} numbers of both signs, on one scale"
    return None


def read_as_target(data: str, reading: ReaderOptions, table: "files.Table") -> Choice | None:
    """Read the label again as a target if it holds amounts, unless the user called it a label."""
    name = table.label_name
    if name is None or not _holds_amounts(name, table.classes):
        return None
    found = f"the column {name!r} holds {len(table.classes):,} different amounts"
    if reading.label is not None:
        advice = f"to predict numbers, give --target {shlex.quote(name)}"
        warnings.warn(f"{found}, and each is taken as a class; {advice}", stacklevel=1)
        return None
    if not os.path.isfile(data):
        raise ValueError(f"{found}; give it as --target, or as --label if they are classes")
    tell(f"note: reading {name!r} as --target; for classes, give --label {shlex.quote(name)}")
    table = read_data(data, replace(reading, label=name), as_is=True, numeric_label=True)
    return Choice("tablemetricregressor", found, table)


def _holds_amounts(name: str, classes: tuple[str, ...]) -> bool:
    try:
        values = [float(re.sub(r"[$€£¥%\s,]", "", text)) for text in classes]
    except ValueError:
        return False
    if len(values) <= _MOST_NUMBERED_CLASSES or re.search(r"(?i)\b(class|label)", name):
        return False
    return any(value % 1 for value in values) or max(values) - min(values) > 2 * len(values)
