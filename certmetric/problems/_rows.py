"""The rows of a problem, and the coordinates that its arithmetic is done in."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from certmetric.problems._arrays import EPS, Array, frozen, symmetric
from certmetric.problems._points import Metric


@dataclass(frozen=True, eq=False)
class Rows:
    """X, shape (n, d), with k working coordinates for each row.

    The coordinates are the centred rows times `basis`, shape (d, k), or the centred rows
    themselves without one. A matrix B in them stands for A = basis·B·basisᵀ.
    `amplification` is the factor by which the change of basis magnifies rounding errors.
    """

    X: Array
    centred: Array
    basis: Array | None = None
    amplification: float = 1.0

    @classmethod
    def of(cls, X: Array) -> "Rows":
        # A median that is one of the entries turns a constant column into exact zeros.
        middle = np.partition(X, len(X) // 2, axis=0)[len(X) // 2]
        return cls(frozen(X), frozen(X - middle))

    def in_span(self) -> "Rows":
        """Use an orthonormal basis of the rows' span, if there are more features than rows."""
        if self.X.shape[1] <= len(self.X):
            return self
        return replace(self, basis=frozen(np.linalg.qr(self.centred.T)[0]))

    @cached_property
    def coords(self) -> Array:
        """The working coordinates, shape (n, k)."""
        return self.centred if self.basis is None else frozen(self.centred @ self.basis)

    @property
    def dim(self) -> int:
        return int(self.coords.shape[1])

    @cached_property
    def squared_norms(self) -> Array:
        """The squared length of each row of `coords`, shape (n,)."""
        return frozen(np.asarray(np.einsum("ij,ij->i", self.coords, self.coords)))

    @cached_property
    def mean_squared_distance(self) -> float:
        """The mean of ‖xᵢ − xⱼ‖² over all pairs i < j."""
        return 2.0 * float(self.centred.var(axis=0, ddof=1).sum())

    @property
    def rounding(self) -> float:
        """Relative error allowed for a sum over the rows followed by an eigendecomposition."""
        return EPS * (len(self.X) + self.dim + 8 + self.amplification * int(self.X.shape[1]))

    def euclidean(self) -> Metric:
        """Return the identity in the coordinates, scaled to a mean squared distance of 1."""
        spread = 2.0 * float(self.coords.var(axis=0, ddof=1).sum())
        return self.lift(np.eye(self.dim) / np.sqrt(spread if spread > 1e-100 else 1.0))

    def lift(self, factor: Array) -> Metric:
        """Turn a factor in the coordinates, shape (r, k), into a point."""
        return Metric(factor if self.basis is None else factor @ self.basis.T)

    def restrict(self, point: Metric) -> Array:
        """Return the part of `point` that lies in the coordinates, shape (k, k)."""
        vectors = point.vectors if self.basis is None else point.vectors @ self._inverse_basis
        return symmetric(Metric(vectors, point.coef).matrix)

    @cached_property
    def _inverse_basis(self) -> Array:
        """P, shape (d, k), with coords·Pᵀ the projection of the centred rows on the coordinates."""
        assert self.basis is not None
        if self.amplification == 1.0:
            return self.basis
        return np.asarray(np.linalg.lstsq(self.coords, self.centred)[0].T)

    def relative_change(self, before: Metric, after: Metric) -> float:
        """Return about how much the distances between rows change, relative to their size."""
        old, new = (self.restrict(point) @ self._second_moment for point in (before, after))
        change, size = np.vdot(new - old, (new - old).T), np.vdot(new, new.T)
        return float(np.sqrt(abs(change / size))) if size > 0 else 1.0

    @cached_property
    def _second_moment(self) -> Array:
        return self.coords.T @ self.coords

    def embed(self, point: Metric) -> tuple[Array, Array]:
        """Return (L, R), each of shape (n, r), with d_A(i, j) = (Lᵢ − Lⱼ)·(Rᵢ − Rⱼ)."""
        if point.coef is not None and len(point.vectors) > self.X.shape[1]:
            return self.centred @ point.matrix, self.centred.copy()
        right = self.centred @ point.vectors.T
        return (right if point.coef is None else right * point.coef), right
