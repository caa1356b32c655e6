"""Merges equal rows, and draws the cases whose votes a fit improves.

Everything after this sees the same arrays whatever the rows' order, and whether a row was repeated
or given a weight.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from certmetric._numerics import Array, Indices
from certmetric.estimators._tables.cells import Cells

# With this many equal rows expected for each by chance, equal rows are taken to be separate cases.
_CHANCE_TWINS = 0.05


class Cases(NamedTuple):
    """The distinct rows, and the cases drawn from them.

    A case is judged by the vote of the others, so a copy of it would give its label away. Copies
    therefore only add weight, unless the table `is_coarse`: its columns have so few values that
    separate cases coincide. Then each copy is a case.

    Attributes
    ----------
    rows : ndarray of shape (n_distinct,)
        Where each distinct row, with its label, stands in X.
    counts : ndarray of shape (n_distinct,)
        Their summed weights, scaled up if their mean is below 1.
    drawn, weights : ndarrays of shape (n_cases,)
        The cases, as positions in `rows`, and their weights, with a mean of 1.
    """

    rows: Indices
    counts: Array
    drawn: Indices
    weights: Array
    is_coarse: bool

    @property
    def masses(self) -> Array:
        """How many cases each distinct row is worth."""
        return self.counts if self.is_coarse else self.counts / self.counts.mean()

    @property
    def own_masses(self) -> Array:
        """The part of its row's mass that each case is."""
        masses = self.masses[self.drawn]
        return np.minimum(masses, 1.0) if self.is_coarse else masses

    @property
    def is_sample(self) -> bool:
        return len(self.drawn) < round(float(self.masses.sum()))


def draw_cases(
    columns: Sequence[Cells], y: NDArray[Any], weights: Array, most: int, rng: np.random.Generator
) -> Cases:
    """Return at most `most` cases. A row of weight 0 is none."""
    kept = np.flatnonzero(weights)
    codes = [pd.factorize(cells[kept], sort=True)[0] + 1 for cells in (*columns, y)]
    ranks = np.zeros(len(kept), np.int64)
    for column in codes:
        ranks = np.unique(ranks * (column.max() + 1) + column, return_inverse=True)[1]
        if ranks.max() == len(kept) - 1:
            break
    first = np.unique(ranks, return_index=True)[1]
    counts = np.bincount(ranks, weights[kept]).astype(float)
    counts /= min(counts.mean(), 1.0)
    coincide = [np.sum((np.bincount(column[first]) / len(first)) ** 2) for column in codes[:-1]]
    is_coarse = bool(len(first) * np.prod(coincide) >= _CHANCE_TWINS)
    if is_coarse:
        # Evenly spaced draws give each row its own count, if all fit.
        size = max(2, min(most, round(counts.sum())))
        places = (np.arange(size) + rng.uniform(0.01, 0.99)) * (counts.sum() / size)
        drawn, shares = np.searchsorted(np.cumsum(counts), places), np.ones(size)
    else:
        drawn = np.sort(rng.permutation(len(first))[:most])
        shares = counts[drawn] / counts[drawn].mean()
    return Cases(kept[first], counts, drawn, shares, is_coarse)
