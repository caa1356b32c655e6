"""Reads rows, pairs and triplets in the forms that users have them in."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils.validation import validate_data

from certmetric._numerics import Array, checks, require_memory
from certmetric._supervision import given_pairs
from certmetric.estimators._labels import Labels


def holds_points(values: Any) -> bool:
    """Tell whether `values` has three axes, as pairs or triplets of points do."""
    if hasattr(values, "ndim"):
        return bool(values.ndim == 3)
    return isinstance(values, list | tuple) and len(values) > 0 and np.ndim(values[0]) == 2


def holds_orders(values: Any) -> bool:
    """Tell whether `values` holds triplets or quadruplets of points, which need no labels."""
    return holds_points(values) and np.shape(values)[1] in (3, 4)


def read_rows(estimator: Any, X: Any, *, name: str = "X", reset: bool = False) -> Any:
    """Check `X` against the fitted columns, or record them. Sparse rows stay sparse."""
    try:
        rows = validate_data(
            estimator,
            X,
            reset=reset,
            accept_sparse="csr",
            dtype=np.float64,
            ensure_all_finite=False,
        )
    except (ValueError, TypeError) as error:
        # pandas refuses to cast dates with a TypeError.
        text_columns = _text_columns(X)
        if isinstance(error, TypeError) and not text_columns:
            raise
        raise ValueError(f"{name} cannot be used: {error}{text_columns}") from None
    if not sparse.issparse(rows):
        return checks.finite_array(name, rows, ndim=2)
    if not np.isfinite(rows.data).all():
        raise ValueError(f"{name} contains NaN or infinity")
    return rows


def _text_columns(X: Any) -> str:
    """Name a data frame's columns that hold no numbers, as the end of a message."""
    X = X.to_pandas() if hasattr(X, "to_pandas") else X
    if not isinstance(X, pd.DataFrame):
        return ""
    names = X.select_dtypes(exclude=["number", "bool"]).columns.tolist()
    return f" (columns that are not numeric: {names[:10]}; TableMetric takes them)" if names else ""


def dense(rows: Any) -> Array:
    """Return checked rows as an array."""
    if not sparse.issparse(rows):
        return np.asarray(rows)
    n, d = rows.shape
    # A fit holds the rows as given, scaled and centred.
    require_memory(32 * n * d, f"a fit on {n:,} × {d:,} rows", "reduce them with TruncatedSVD")
    return np.asarray(rows.toarray())


def read_points(name: str, values: Any, *, width: int, n_features: int | None) -> Array:
    """Return pairs or triplets of points, shape (count, width, n_features)."""
    points = checks.finite_array(name, values, ndim=3)
    if points.shape[1:] != (width, n_features or points.shape[2]) or not points.size:
        expected = f"(count, {width}, {n_features or 'n_features'})"
        raise ValueError(f"{name} as points must have shape {expected}, not {points.shape}")
    return points


def read_pair_labels(labels: ArrayLike | None, n_pairs: int) -> tuple[Array, Labels]:
    """Return the signs ±1, and the user's two labels for (dissimilar, similar)."""
    signs = given_pairs(np.zeros((n_pairs, 2)), labels, None, 1)[1]
    given = np.asarray(labels).ravel()
    given = np.array(given.tolist()) if given.dtype == object else given
    dissimilar = given.min() if signs.min(initial=1) < 0 else -(given.dtype.kind in "if")
    return signs, np.array([dissimilar, 1], dtype=given.dtype)
