"""Turns weighted rows into cases, and draws those whose votes a fit improves.

Everything after this sees the same arrays whatever the rows' order and the weights' unit.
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
_NUMBER_STRATA = 10
_LEAST_OF_A_CLASS = 5


class Cases(NamedTuple):
    """The rows that the metric is learned from.

    A case is judged by the vote of the others, so a copy of it would give its label away. Copies
    therefore only add weight, unless the table `is_coarse`: its columns have so few values that
    separate cases coincide.

    Attributes
    ----------
    rows : ndarray of shape (n_cases,)
        Where each case stands in X.
    masses : ndarray of shape (n_cases,)
        Their weights. Each class, or each tenth of a numeric target, has a mean of 1.
    drawn : ndarray of shape (n_drawn,)
        The sample, as positions in `rows`.
    """

    rows: Indices
    masses: Array
    drawn: Indices
    is_coarse: bool

    @property
    def weights(self) -> Array:
        return self.masses[self.drawn]


def draw_cases(
    columns: Sequence[Cells], y: NDArray[Any], weights: Array, most: int, rng: np.random.Generator
) -> Cases:
    """Return the cases, with a sample of at most `most`. A row of weight 0 is none."""
    kept = np.flatnonzero(weights / weights.max())
    weights, cells = weights[kept] / weights.max(), np.zeros(len(kept), np.int64)
    for column in columns:
        cells = _split(cells, column[kept])
        if cells.max() == len(kept) - 1:
            break
    ranks = _split(cells, y[kept])
    _, first, copies = np.unique(ranks, return_index=True, return_counts=True)
    usual, least = _chance_twins(columns, kept[first])
    is_coarse = usual >= _CHANCE_TWINS
    if is_coarse:
        # If even the unlikeliest rows come in pairs, the whole table was given twice.
        times = np.gcd.reduce(copies) if least < _CHANCE_TWINS else 1
        order = np.lexsort((weights, ranks)).reshape(-1, times)
        rows, masses = kept[order[:, 0]], weights[order].sum(axis=1)
        if y.dtype.kind != "f" and copies.max() == 1 and cells.max() + 1 <= 2 / 3 * len(rows):
            # One row for each cell and class is a table of counts. The least stands for one case.
            counts = np.round(masses / max(masses.min(), masses.sum() / most)).clip(1).astype(int)
            rows, masses = rows.repeat(counts), (masses / counts).repeat(counts)
        # Evenly spaced draws give each cell its share.
        size = min(most, len(rows))
        drawn = ((np.arange(size) + rng.uniform(0.01, 0.99)) * (len(rows) / size)).astype(np.int64)
    else:
        rows, masses = kept[first], np.bincount(ranks, weights)
        drawn = np.sort(rng.permutation(len(rows))[:most])
    if y.dtype.kind != "f" and len(drawn) < len(rows):
        drawn = _with_every_class(drawn, y[rows], rng)
    return Cases(rows, _levelled(masses, y[rows]), drawn, is_coarse)


def _split(ranks: Indices, column: NDArray[Any]) -> Indices:
    """Rank the rows by `ranks`, and then by `column`. Equal rows share a rank."""
    values, codes = np.unique(column, return_inverse=True)
    return np.unique(ranks * len(values) + codes, return_inverse=True)[1]


def _chance_twins(columns: Sequence[Cells], rows: Indices) -> tuple[float, float]:
    """Return how many twins independent columns would give a usual row, and the unlikeliest."""
    usual = least = float(len(rows))
    for column in columns:
        shares = np.unique(column[rows], return_counts=True)[1] / len(rows)
        usual, least = usual * float(shares @ shares), least * shares.min()
        if usual < _CHANCE_TWINS:
            break
    return usual, least


def _with_every_class(drawn: Indices, codes: Indices, rng: np.random.Generator) -> Indices:
    """Give a few places in the sample to each class that chance left out."""
    others = np.setdiff1d(np.arange(len(codes)), drawn)
    order = np.concatenate([rng.permutation(drawn), rng.permutation(others)])
    can_wait = pd.Series(order).groupby(codes[order]).cumcount().to_numpy() >= _LEAST_OF_A_CLASS
    return np.sort(order[np.argsort(can_wait, kind="stable")[: len(drawn)]])


def _levelled(masses: Array, y: NDArray[Any]) -> Array:
    """Take out of the weights what depends on the label.

    In the objective each neighbour has one vote. Were a class weighted there, only a metric too
    sharp could make it win more often. Its weight acts in the predictions' vote instead.
    """
    if y.dtype.kind == "f":
        y = np.searchsorted(np.quantile(y, np.linspace(0, 1, _NUMBER_STRATA + 1)), y)
    return np.asarray(masses * np.bincount(y)[y] / np.bincount(y, masses)[y])
