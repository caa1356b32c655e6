"""Hinge arguments for the objective, which must hold however far a metric flings the rows."""

import numpy as np

from certmetric._distances.hinges import Hinges
from certmetric._distances.points import Metric
from certmetric._distances.rows import Rows
from certmetric._numerics import Array

# Numbers up to this size cancel to within about 1e-9 of a margin.
SAFE_MAGNITUDE = 1e7

_BLOCK_ENTRIES = 1 << 20


def image_size(rows: Rows, point: Metric) -> float:
    """Return a bound on the length of any row's image under `point`, before its terms cancel."""
    squares = (np.abs(point.vectors) @ rows.extents) ** 2
    return float(np.sqrt(squares.sum() if point.coef is None else squares @ np.abs(point.coef)))


def sweep_magnitude(rows: Rows, point: Metric) -> float:
    """Return the mean size of the numbers that cancel when a sweep forms a distance."""
    size = image_size(rows, point)
    if size * size <= SAFE_MAGNITUDE:
        return size * size
    left, right = rows.embed(point)
    # `size` is for the farthest row at its worst, and the loss sums over typical ones.
    return size / 10 + float(np.abs(left * right).sum()) / len(left)


def careful_residuals(hinges: Hinges, rows: Rows, point: Metric) -> Array:
    """Return aₖ + ⟨Gₖ, A⟩. Where the rows' images lie far out, subtract the rows first."""
    if image_size(rows, point) <= SAFE_MAGNITUDE or len(hinges.dense):
        return hinges.residuals(rows, point)
    coef = np.ones(len(point.vectors)) if point.coef is None else point.coef
    height = max(1, _BLOCK_ENTRIES // max(point.vectors.shape))
    values = np.empty(len(hinges))
    for first in range(0, len(hinges), height):
        anchor, *ends = hinges.index[first : first + height].T
        near, far = (((rows.X[anchor] - rows.X[end]) @ point.vectors.T) ** 2 for end in ends)
        values[first : first + height] = (near - far) @ coef
    return values + hinges.offset
