"""Proves which votes are the same under every metric within a solution's radius r.

With δⱼ a query's difference from row j and Mⱼ = δⱼδⱼᵀ, row j stays ahead of row l over the whole
ball if dₗ − dⱼ > r‖Mₗ − Mⱼ‖_F, where ‖Mₗ − Mⱼ‖² = ‖δₗ‖⁴ + ‖δⱼ‖⁴ − 2(δₗᵀδⱼ)².
"""

import numpy as np
from sklearn.metrics import euclidean_distances
from sklearn.utils import gen_batches

from certmetric._numerics import EPS, Array, Indices, Mask
from certmetric.estimators._voting import winners
from certmetric.problems import Solution

_BLOCK_ENTRIES = 2**18


def settled_votes(
    solution: Solution, known: Array, codes: Indices, queries: Array, n_neighbors: int
) -> Indices:
    """Return each query's code if no metric in the ball can change it, and else −1."""
    centre, k = np.median(known, axis=0), min(n_neighbors, len(known))
    known, queries = known - centre, queries - centre
    images = known @ solution.factor.T
    blocks = gen_batches(len(queries), max(1, _BLOCK_ENTRIES // len(known)))
    return np.concatenate(
        [_Ball(solution, known, images, queries[b]).votes(codes, k) for b in blocks]
    )


class _Ball:
    """The squared distances of m queries from n rows, learned and Euclidean, shape (m, n)."""

    def __init__(self, solution: Solution, known: Array, images: Array, queries: Array) -> None:
        self.known, self.queries, self.radius = known, queries, solution.radius
        factor = solution.factor
        self.learned = euclidean_distances(queries @ factor.T, images, squared=True)
        self.plain = euclidean_distances(queries, known, squared=True)
        # Every product here is off by at most γ times these sizes; a learned one, times ‖L‖²_F.
        self.gamma = 4 * (sum(factor.shape) + 16) * EPS
        lengths = np.linalg.norm(queries, axis=1)[:, None] + np.linalg.norm(known, axis=1)
        self.sizes, self.trace = lengths**2, float(np.sum(factor**2))

    def votes(self, codes: Indices, k: int) -> Indices:
        """A vote holds if the k nearest rows keep their classes in order, or a majority stays."""
        nearest = _smallest(self.learned, k)
        winner, majority = winners(codes[nearest]), k // 2 + 1
        keeps_order = np.ones(len(winner), dtype=bool)
        is_later = np.ones(self.learned.shape, dtype=bool)
        for row in nearest.T:
            is_later[np.arange(len(row)), row] = False
            is_rival = is_later & (codes != codes[row, None])
            keeps_order &= ~np.any(is_rival & self._may_precede(row), axis=1)
        is_rival = codes != winner[:, None]
        allies = _smallest(np.where(is_rival, np.inf, self.learned), majority)
        threats = is_rival & np.any([self._may_precede(row) for row in allies.T], axis=0)
        keeps_majority = np.all(codes[allies] == winner[:, None], axis=1)
        keeps_majority &= threats.sum(axis=1) <= k - majority
        return np.where(keeps_order | keeps_majority, winner, -1)

    def _may_precede(self, row: Indices) -> Mask:
        """Tell for each query which rows are not proven to stay behind its `row`; shape (m, n)."""
        own, delta = (
            np.s_[np.arange(len(row))[:, None], row[:, None]],
            self.queries - self.known[row],
        )
        inner = np.einsum("ij,ij->i", delta, self.queries)[:, None] - delta @ self.known.T
        size = self.sizes + self.sizes[own]
        square = self.plain**2 + self.plain[own] ** 2 - 2 * inner**2 + 4 * self.gamma * size**2
        reach = self.radius * np.sqrt(square) * (1 + self.gamma) + self.gamma * self.trace * size
        return np.asarray(~(self.learned - self.learned[own] > reach))


def _smallest(values: Array, count: int) -> Indices:
    """Return the columns of each row's `count` smallest values, in rising order."""
    columns = np.argpartition(values, count - 1, axis=1)[:, :count]
    order = np.argsort(np.take_along_axis(values, columns, 1), axis=1)
    return np.take_along_axis(columns, order, 1)
