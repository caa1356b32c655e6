"""Euclidean nearest neighbours among all rows, from scikit-learn's search."""

import numpy as np

from certmetric._numerics import Array, Indices, serial_blas

# Beyond the neighbours asked for, this many are fetched so that ties can be settled here.
_SPARE_CANDIDATES = 12

# Squared distances that agree to this many bits are tied: rounding must not decide on a grid.
_TIE_BITS = 30


def pair_lengths(X: Array, pairs: Indices) -> Array:
    """Return the Euclidean distance within each pair of rows."""
    return np.asarray(np.linalg.norm(X[pairs[:, 0]] - X[pairs[:, 1]], axis=1))


def nearest_rows(X: Array, count: int) -> Indices:
    """Return each row's `count` nearest other rows, shape (n, count), for count < n.

    Among the tied candidates that the search returns, the lower index goes first.
    """
    from sklearn.neighbors import NearestNeighbors

    search = NearestNeighbors(n_neighbors=min(count + _SPARE_CANDIDATES, len(X) - 1))
    with serial_blas():
        candidates = search.fit(X - np.median(X, axis=0)).kneighbors(return_distance=False)
    squared = np.column_stack([np.sum((X - X[column]) ** 2, axis=1) for column in candidates.T])
    mantissa, exponent = np.frexp(squared)
    rounded = np.ldexp(np.round(mantissa * 2.0**_TIE_BITS), exponent - _TIE_BITS)
    order = np.lexsort((candidates, rounded))[:, :count]
    return np.asarray(np.take_along_axis(candidates, order, axis=1), dtype=np.int64)
