"""The Hessians MᵀJM of the pieces' Moreau envelopes: as products, or as matrices of order p."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from certmetric._numerics import Array, Indices, gram, symmetric
from certmetric._operators import pack, triangle, unpack
from certmetric._proximal.maps import Combination, Map, spread


class Hessian(ABC):
    map: Map

    @abstractmethod
    def __call__(self, x: Array) -> Array: ...

    @abstractmethod
    def matrix(self) -> Array: ...

    @property
    def n_rows(self) -> int:
        """How many of M's rows count."""
        return self.map.shape[0]

    def diagonal(self) -> Array:
        """Estimate the diagonal from above, by random signs."""
        probes = np.random.default_rng(0).choice([-1.0, 1.0], size=(3, self.map.shape[1]))
        return np.asarray(np.sqrt(np.mean([self(probe) ** 2 for probe in probes], axis=0)))


@dataclass
class RowHessian(Hessian):
    """J = diag b on the `active` rows, for b in `weights`; less bbᵀ/Σb in each of any `groups`."""

    map: Map
    active: Indices
    weights: Array
    groups: Indices | None = None

    @property
    def n_rows(self) -> int:
        return len(self.active)

    def diagonal(self) -> Array:
        return self.map.diagonal(spread(self.weights, self.active, self.map.shape[0]), 300)

    @cached_property
    def _rows(self) -> Map:
        return self.map if self.n_rows == self.map.shape[0] else self.map.subset(self.active)

    @cached_property
    def _means(self) -> sparse.csr_array:
        """Takes each group's mean, weighted by b."""
        assert self.groups is not None
        shares = self.weights / np.bincount(self.groups, self.weights)[self.groups]
        return sparse.csr_array((shares, (self.groups, np.arange(self.n_rows))))

    def __call__(self, x: Array) -> Array:
        z = self._rows.apply(x)
        centred = z if self.groups is None else z - (self._means @ z)[self.groups]
        return self._rows.adjoint(self.weights * centred)

    def matrix(self) -> Array:
        if self.groups is None:
            return self.map.gram(spread(self.weights, self.active, self.map.shape[0]))
        means = Combination([(self._means, self._rows)]).table
        # Centred first, the rows of a group with one dominant entry keep their digits.
        total, height = np.zeros((self.map.shape[1],) * 2), 4096
        for run in np.array_split(np.arange(self.n_rows), self.n_rows // height + 1):
            total += gram(self._rows.rows(run) - means[self.groups[run]], self.weights[run])
        return total


@dataclass
class ConeHessian(Hessian):
    """J multiplies a packed matrix by `weights`, entry by entry, in the basis `vectors`."""

    map: Map
    vectors: Array
    weights: Array

    def __call__(self, x: Array) -> Array:
        Q = self.vectors
        rotated = Q.T @ unpack(self.map.apply(x), len(Q)) @ Q
        return self.map.adjoint(pack(Q @ (self.weights * rotated) @ Q.T))

    def matrix(self) -> Array:
        weights = self.weights[triangle(len(self.vectors))[:2]]
        curved = np.flatnonzero(weights)
        return gram(self.map.rotated_rows(self.vectors, curved), weights[curved])


@dataclass
class OperatorHessian(Hessian):
    """J is `times`, which acts on the last axis. Unless it `is_exact`, it may be indefinite."""

    map: Map
    times: Callable[[Array], Array]
    is_exact: bool = True

    @classmethod
    def by_differences(
        cls, map: Map, multiplier: Callable[[Array], Array], state: Array
    ) -> Hessian:
        base, reach = multiplier(state), 1e-7 * (np.abs(state).max() or 1.0)

        def change(z: Array) -> Array:
            step = reach / max(np.abs(z).max(), 1e-100)
            return np.asarray((multiplier(state + step * z) - base) / step)

        return cls(map, partial(np.apply_along_axis, change, -1), is_exact=False)

    def __call__(self, x: Array) -> Array:
        return self.map.adjoint(self.times(self.map.apply(x)))

    def matrix(self) -> Array:
        matrix = symmetric(self.times(self.map.table.T) @ self.map.table)
        if self.is_exact:
            return matrix
        values, vectors = np.linalg.eigh(matrix)
        return np.asarray((vectors * np.maximum(values, 0.0)) @ vectors.T)
