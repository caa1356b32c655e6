"""Finds the directions in which pairs differ beyond rounding, and restricts a metric to them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from certmetric._numerics import EPS, Array, Indices, frozen
from certmetric._operators.points import Metric
from certmetric._operators.rows import Rows


@dataclass(frozen=True, eq=False)
class Subspace:
    """The A = LᵀL with ‖LDP‖_F ≤ `slack`. With no slack, L's rows combine the `vectors`, (k, d).

    D = diag(`scale`) puts the features on one scale, and P projects off the rows of `vectors`·D,
    which are orthogonal.
    """

    vectors: Array
    scale: Array
    slack: float = 0.0

    @classmethod
    def of(cls, rows: Rows, pairs: Indices, escape: Array | None = None) -> "Subspace | None":
        """Return the span of the rows' basis, unless that provably loses none of the `pairs`.

        The slack leaves ample room for `escape`, a factor outside the span.
        """
        if rows.basis is None:
            return None
        distinct, names = np.unique(rows.X, axis=0, return_inverse=True)
        n_links = len(distinct) - 1 - _components(len(distinct), names.ravel()[pairs]).max()
        n_varying = np.any(rows.X[pairs[:, 0]] != rows.X[pairs[:, 1]], axis=0).sum()
        if rows.dim >= min(n_links, n_varying):
            return None
        scale = frozen(np.linalg.norm(rows.centred, axis=0))
        slack = 0.0 if escape is None else 100 * float(np.linalg.norm(escape * scale))
        return cls(frozen(rows.basis.T), scale, slack)

    @cached_property
    def axes(self) -> Array:
        """The rows of `vectors`·D at length 1."""
        scaled = self.vectors * self.scale
        return np.asarray(scaled / np.linalg.norm(scaled, axis=1, keepdims=True))

    def outside(self, scaled: Array) -> Array:
        """Multiply by P."""
        return np.asarray(scaled - (scaled @ self.axes.T) @ self.axes)

    def repair(self, point: Metric) -> Metric:
        """Shrink a factor's part outside. No float lies in the span, so its rounding may stay."""
        scaled = point.vectors * self.scale
        outside = self.outside(scaled)
        excess = np.linalg.norm(outside)
        if excess <= self.slack + 16 * len(self.scale) * EPS * np.linalg.norm(scaled - outside):
            return point
        kept = (scaled @ self.axes.T) @ self.axes + 0.99 * self.slack / excess * outside
        return Metric(np.divide(kept, self.scale, out=point.vectors.copy(), where=self.scale > 0))

    def reach(self, rows: Rows, pairs: Indices) -> float:
        """Bound how far the part of a factor outside can move the image of a pair's difference."""
        scaled = np.divide(rows.centred, self.scale, out=0 * rows.centred, where=self.scale > 0)
        left = np.linalg.norm(self.outside(scaled[pairs[:, 0]] - scaled[pairs[:, 1]]), axis=1)
        rounding = 8 * len(self.scale) * EPS * np.linalg.norm(scaled, axis=1).max()
        return float(2 * self.slack * (left.max(initial=0.0) + rounding))

    def as_basis(self, rows: Rows) -> Rows:
        """Return the rows with these vectors for their coordinates."""
        if rows.basis is not None and np.array_equal(rows.basis, self.vectors.T):
            return rows
        parts = rows.centred @ self.vectors.T, np.abs(rows.centred) @ np.abs(self.vectors.T)
        left, mass = (np.linalg.norm(part, axis=0) for part in parts)
        condition = float(np.max(mass / np.maximum(left, EPS * mass + 1e-300), initial=1.0))
        return rows.in_skew_basis(self.vectors.T, condition)


def split_span(rows: Rows, pairs: Indices, weight: float) -> tuple[Rows, Indices, Array]:
    """Whiten C = weight · Σ δδᵀ over `pairs`, and describe the rows in C's null space.

    Returns the rows with coordinates in which C = I; a group number for each row, shared by rows
    that agree in the null space; and a factor, shape (s, d), that vanishes on every δ and puts
    different groups at distance 1 or more. With one group, s = 0.

    A direction in which the rows differ only by rounding error counts as absent, so a bound from
    these coordinates holds only on their `Subspace`.
    """
    d, noise = rows.X.shape[1], _noise(rows)
    lengths = np.linalg.norm(rows.centred, axis=0)
    units = np.divide(1.0, lengths, out=np.zeros(d), where=lengths > 0)
    scaled = rows.centred * units
    _, spread, directions = np.linalg.svd(scaled - scaled.mean(axis=0), full_matrices=False)
    span = directions[spread > noise * spread[0]].T  # (d, t), orthonormal
    differences = (scaled[pairs[:, 0]] - scaled[pairs[:, 1]]) @ span
    _, strength, axes = np.linalg.svd(
        np.vstack([differences, np.zeros((span.shape[1],) * 2)]), full_matrices=False
    )
    pulled = strength > noise * spread[0]
    basis = span @ axes[pulled].T / (np.sqrt(weight) * strength[pulled])
    condition = spread[0] / strength[pulled].min(initial=spread[0] or 1.0)
    whitened = rows.in_skew_basis(units[:, None] * basis, condition)

    null = span @ axes[~pulled].T
    # Splitting a group only weakens the bound, but merging two would falsify it.
    groups, separation = _group(scaled @ null, pairs, noise * min(2 + condition, 100))
    if groups.max() == 0:
        return whitened, groups, np.empty((0, d))
    return whitened, groups, (units[:, None] * null).T / separation


def overlooks_a_feature(rows: Rows) -> bool:
    """Tell whether `split_span`, in returning `rows`, may have taken real differences for rounding.

    It judges them against their column's length, which a far outlier inflates and which underflows
    for a tiny column. The sign of the first is that half of the column's values look alike.
    """
    varying = np.flatnonzero(rows.extents)
    if rows.dim == len(varying):
        return False
    for column in varying:
        values, length = np.unique(rows.X[:, column]), np.linalg.norm(rows.centred[:, column])
        half = len(values) // 2
        low, high = values[:-half], values[half:]
        is_real = high - low > _noise(rows) * np.maximum(np.abs(low), np.abs(high))
        if length == 0 or np.any(is_real & (high - low < 10 * _noise(rows) * length)):
            return True
    return False


def _noise(rows: Rows) -> float:
    return 4 * int(max(rows.X.shape)) * EPS


def _group(points: Array, pairs: Indices, tolerance: float) -> tuple[Indices, float]:
    """Group rows that `pairs` link or `tolerance` joins; also give the groups' separation."""
    if points.shape[1] == 0:
        return np.zeros(len(points), dtype=np.int64), 1.0
    linked = _components(len(points), pairs)
    firsts = np.unique(linked, return_index=True)[1]
    close = KDTree(points[firsts]).query_pairs(tolerance, output_type="ndarray")
    groups = _components(len(firsts), close)[linked]
    centres = points[np.unique(groups, return_index=True)[1]]
    return groups, float(KDTree(centres).query(centres, k=2)[0][:, 1].min())


def _components(n: int, edges: Indices) -> Indices:
    """Number the connected components of a graph on n nodes."""
    graph = coo_array((np.ones(len(edges)), (edges[:, 0], edges[:, 1])), shape=(n, n))
    return np.asarray(connected_components(graph, directed=False)[1], dtype=np.int64)
