"""Euclidean neighbours: within classes, across them, or among all rows.

Ties go to the lower index. By class, distances come from exact differences, so that equal distances
on a grid compare equal. Memory grows with the rows.
"""

from typing import NamedTuple

import numpy as np

from certmetric._numerics import Array, Indices, serial_blas
from certmetric._supervision.neighbor_search import NONE, search

# Up to this many rows a table of all distances is as quick, and nothing has to be compiled.
_TABLE_ROWS = 300
# Beyond the neighbours asked for, this many are fetched so that ties can be settled here.
_SPARE_CANDIDATES = 12

# Squared distances that agree to this many bits are tied: rounding must not decide on a grid.
_TIE_BITS = 30


class Neighbors(NamedTuple):
    """Row numbers, nearest first; `NONE` where a class has too few members."""

    same: Indices  # (n, n_same)
    other: Indices  # (n, n_other)


def class_neighbors(X: Array, codes: Indices, *, n_same: int, n_other: int) -> Neighbors:
    """Find each row's nearest rows in its own and in other classes."""
    return _least(X, codes, n_same, n_other, sign=1.0)


def farthest_in_class(X: Array, codes: Indices) -> Indices:
    """Find each row's farthest row in its own class, or `NONE`."""
    return _least(X, codes, 1, 0, sign=-1.0).same[:, 0]


def _least(X: Array, codes: Indices, n_same: int, n_other: int, sign: float) -> Neighbors:
    """Find the rows j with the least sign·‖xᵢ − xⱼ‖²."""
    if len(X) > _TABLE_ROWS:
        return Neighbors(*search(X, codes, n_same, n_other, sign))
    from scipy.spatial.distance import cdist

    table, is_same = sign * cdist(X, X, "sqeuclidean"), codes[:, None] == codes
    np.fill_diagonal(table, np.inf)
    return Neighbors(
        _least_columns(np.where(is_same, table, np.inf), n_same),
        _least_columns(np.where(is_same, np.inf, table), n_other),
    )


def _least_columns(table: Array, count: int) -> Indices:
    """Return the columns of each row's `count` least finite entries, in order."""
    found = np.full((len(table), count), NONE)
    if found.size:
        last = min(count, len(table)) - 1
        limits = np.minimum(np.partition(table, last)[:, last, None], np.finfo(np.float64).max)
        rows, columns = np.divmod(np.flatnonzero(table <= limits), len(table))
        columns = columns[np.lexsort((table[rows, columns], rows))]
        ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
        kept = ranks < count
        found[rows[kept], ranks[kept]] = columns[kept]
    return found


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
