"""Turns any table into the typed columns that the lifting takes."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import check_array

from certmetric.files import TEXT, Schema, read_frame

# Floats with NaN for a missing cell, dates as seconds since 1970. Text as integer codes: positions
# among the schema's categories, of which "" is a missing cell, or -1 for a rare or unseen text.
Cells = NDArray[Any]

_FEW_TEXTS = 20


def as_frame(X: Any) -> pd.DataFrame:
    """Return any dense table as a data frame, without a change to its cells."""
    if hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if not isinstance(X, pd.DataFrame):
        given = np.array(X, dtype=object) if isinstance(X, list | tuple) else X
        X = pd.DataFrame(check_array(given, dtype=None, ensure_all_finite=False, input_name="X"))
    if not X.size:
        raise ValueError(f"X has no cells: its shape is {X.shape}")
    return X


def learn_columns(
    frame: pd.DataFrame, counted: NDArray[np.bool_], **options: Any
) -> tuple[Schema, list[Cells]]:
    """Decide from the `counted` rows what each column is, and read all the rows."""
    schema, columns = read_frame(frame if counted.all() else frame[counted], **options)
    for (_, source), field, cells in zip(frame.items(), schema, columns, strict=True):
        texts = cells[cells != ""] if field["kind"] == TEXT else ()
        n_texts = len(set(texts))
        if n_texts > max(_FEW_TEXTS, len(texts) / 2) or n_texts == len(texts) > 1:
            finding = f"has {n_texts:,} different texts, like ids or prose, and is left out"
            warnings.warn(f"{title(source)} {finding}", stacklevel=2)
            field["categories"] = []
    return schema, coded(
        schema, columns if counted.all() else read_frame(frame, schema, **options)[1]
    )


def coded(schema: Schema, columns: list[NDArray[Any]]) -> list[Cells]:
    return [
        pd.Index(field["categories"]).get_indexer(cells)
        if field["kind"] == TEXT
        else np.asarray(cells, float)
        for field, cells in zip(schema, columns, strict=True)
    ]


def title(column: pd.Series) -> str:
    return f"column {column.name!r}"
