"""Reads class labels of any type, and finds the rows that have none."""

import warnings
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import column_or_1d

from certmetric._numerics import UNLABELED, Indices, Mask, checks

Labels = NDArray[Any]

_CHUNKS = ". If y holds chunklets, with -1 for none, call fit(X, chunks=y)."


def label_array(y: ArrayLike, n_rows: int) -> Labels:
    """Return `y` with shape (n_rows,). Text mixed with -1 or NaN keeps those as they are."""
    checks.one_label_each(y)
    labels = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = column_or_1d(labels, warn=True)
    if labels.ndim != 1:
        raise ValueError(f"y should be a 1d array of labels, but its shape is {labels.shape}")
    if len(labels) != n_rows:
        raise ValueError(f"X and y differ in length: X has {n_rows} rows and y has {len(labels)}")
    return labels


def has_label(labels: Labels, *, semi_supervised: bool) -> Mask:
    """Tell which labels are present. To a semi-supervised method, -1 is none."""
    present = ~np.asarray(pd.isna(labels))
    if semi_supervised:
        present[present] = labels[present].astype(object) != UNLABELED
    return np.asarray(present)


def encode(
    y: ArrayLike, n_rows: int, *, semi_supervised: bool, takes_chunks: bool = False
) -> tuple[Labels, Indices]:
    """Return the sorted classes, and each row's position among them or `UNLABELED`."""
    labels = label_array(y, n_rows)
    present = has_label(labels, semi_supervised=semi_supervised)
    if not semi_supervised and not present.all():
        raise ValueError(
            f"y contains NaN or None at row {np.argmin(present)}. Drop the unlabelled rows, "
            "or use SRLMM, SCDML or SSMetric"
        )
    codes = np.full(n_rows, UNLABELED, dtype=np.int64)
    try:
        classes, codes[present] = np.unique(labels[present], return_inverse=True)
    except TypeError:
        kinds = sorted({type(label).__name__ for label in labels[present]})
        raise ValueError(f"y mixes labels of the types {' and '.join(kinds)}") from None
    if classes.dtype == object and all(isinstance(c, Real | np.bool_) for c in classes):
        classes = np.array(classes.tolist())
    if classes.dtype.kind == "f" and np.isinf(classes).any():
        raise ValueError("y contains infinity")
    if classes.dtype.kind == "c" or (classes.dtype.kind == "f" and np.any(classes % 1)):
        raise ValueError("Unknown label type: y holds continuous values, and classes are needed")
    advice = _CHUNKS if takes_chunks else ""
    if len(classes) < 2:
        found = "only one class" if len(classes) else "no labelled row"
        hint = "" if present.all() else " (-1, None and NaN mark unlabelled rows)"
        raise ValueError(f"y has {found}{hint}; at least two classes are needed{advice}")
    if _looks_like_marker(classes):
        remedy = advice or (
            ". Mark unlabelled rows with None, or with the number -1 in an array of dtype object."
            if semi_supervised
            else ". If it marks unlabelled rows, drop them, or use SRLMM, SCDML or SSMetric."
        )
        warnings.warn(f"The label -1 in y is taken as a class{remedy}", stacklevel=1)
    return classes, codes


def _looks_like_marker(classes: Labels) -> bool:
    """Tell whether -1 is the only negative label, beside two classes or more."""
    negative = [name for name in map(str, classes) if name.startswith("-")]
    return len(classes) > 2 and negative in (["-1"], ["-1.0"])
