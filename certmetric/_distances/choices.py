"""Which rows choose among which in a softmax, and what they should choose."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from certmetric._distances.scatter import group_means
from certmetric._numerics import EPS, UNLABELED, Array, Indices


class Choices(ABC):
    """Anchor i picks a candidate k ≠ i with probability pᵢₖ ∝ exp(−d(i, k)).

    The loss is −Σ tᵢⱼ log pᵢⱼ, for targets t ≥ 0 among the candidates. With wᵢ = Σⱼ tᵢⱼ that is

        Σ tᵢⱼ d(i, j) + Σᵢ wᵢ log Σₖ exp(−d(i, k)).

    Attributes
    ----------
    n_rows : int
    candidates : ndarray of shape (n_candidates,)
        Row numbers, rising.
    """

    n_rows: int
    candidates: Indices

    @property
    @abstractmethod
    def row_weights(self) -> Array:
        """w, shape (n,), which is 0 for a row that is no anchor."""

    @property
    @abstractmethod
    def target_degrees(self) -> Array:
        """Σⱼ tᵢⱼ + tⱼᵢ, shape (n,)."""

    @abstractmethod
    def pull(self, values: Array) -> Array:
        """Return the targets' Laplacian times V, shape (n, k): Vᵀ·pull(V) = Σ tᵢⱼ δᵢⱼδᵢⱼᵀ."""

    @cached_property
    def anchors(self) -> Indices:
        return np.flatnonzero(self.row_weights)

    @cached_property
    def weights(self) -> Array:
        """The anchors' w."""
        return self.row_weights[self.anchors]

    @cached_property
    def own_places(self) -> Indices:
        """Each anchor's position among the candidates, or −1."""
        places = np.full(self.n_rows, -1)
        places[self.candidates] = np.arange(len(self.candidates))
        return places[self.anchors]

    @property
    def size(self) -> int:
        """The number of distances in the softmax."""
        return len(self.anchors) * len(self.candidates) - int(np.sum(self.own_places >= 0))

    @property
    def rounding(self) -> float:
        """Relative error allowed for a sum over the candidates, or over one row's targets."""
        return EPS * (self.n_rows + 16)


@dataclass(frozen=True, eq=False)
class ClassChoices(Choices):
    """Labelled rows choose among each other, and a row's classmates share its weight of 1.

    `codes` has shape (n,). A row without a classmate is only a candidate.
    """

    codes: Indices

    @property
    def n_rows(self) -> int:  # type: ignore[override]
        return len(self.codes)

    @cached_property
    def candidates(self) -> Indices:  # type: ignore[override]
        return np.flatnonzero(self.codes != UNLABELED)

    @cached_property
    def _groups(self) -> Indices:
        """The classes numbered from 0, with each unlabelled row in one of its own."""
        names = np.where(self.codes == UNLABELED, -1 - np.arange(self.n_rows), self.codes)
        return np.unique(names, return_inverse=True)[1]

    @cached_property
    def _n_classmates(self) -> Indices:
        return np.bincount(self._groups)[self._groups] - 1

    @cached_property
    def row_weights(self) -> Array:
        return (self._n_classmates > 0).astype(np.float64)

    @property
    def target_degrees(self) -> Array:
        return 2 * self.row_weights

    def pull(self, values: Array) -> Array:
        factor = self.target_degrees * (1 + 1 / np.maximum(self._n_classmates, 1))
        return np.asarray(
            factor[:, None] * (values - group_means(values, self._groups)[self._groups])
        )


@dataclass(frozen=True, eq=False)
class PairChoices(Choices):
    """Listed targets: `pairs` (N, 2) of an anchor and another row, with `targets` t > 0 of (N,).

    For probabilities q and row weights w, tᵢⱼ = wᵢqᵢⱼ. Every second row must be a candidate.
    """

    n_rows: int
    candidates: Indices
    pairs: Indices
    targets: Array

    @cached_property
    def row_weights(self) -> Array:
        return np.asarray(np.bincount(self.pairs[:, 0], self.targets, self.n_rows), np.float64)

    @cached_property
    def target_degrees(self) -> Array:
        return self.row_weights + np.bincount(self.pairs[:, 1], self.targets, self.n_rows)

    @cached_property
    def rounding(self) -> float:
        return EPS * (max(self.n_rows, int(np.bincount(self.pairs.ravel()).max())) + 16)

    def pull(self, values: Array) -> Array:
        table = csr_array((self.targets, tuple(self.pairs.T)), shape=(self.n_rows,) * 2)
        return np.asarray(self.target_degrees[:, None] * values - (table + table.T) @ values)
