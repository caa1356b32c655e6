"""Euclidean neighbours within and across classes, with ties going to the lower index.

Distances come from exact differences, so that equal distances on a grid compare equal. Memory
grows with the rows.
"""

from typing import NamedTuple

import numpy as np

from certmetric._numerics import Array, Indices
from certmetric._supervision.neighbor_search import NONE, search

# Up to this many rows a table of all distances is as quick, and nothing has to be compiled.
_TABLE_ROWS = 300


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
        limits = np.partition(table, last)[:, last, None]
        rows, columns = np.nonzero((table <= limits) & (table < np.inf))
        columns = columns[np.lexsort((table[rows, columns], rows))]
        ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
        kept = ranks < count
        found[rows[kept], ranks[kept]] = columns[kept]
    return found
