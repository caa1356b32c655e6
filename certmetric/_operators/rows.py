"""The rows of a problem, and the coordinates that its arithmetic is done in."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from certmetric._numerics import EPS, Array, Indices, accurate_product, frozen, symmetric
from certmetric._operators.points import Metric


@dataclass(frozen=True, eq=False)
class Rows:
    """X, shape (n, d), with k working coordinates for each row.

    `coords`, shape (n, k), is the centred rows times `basis`, shape (d, k), or the centred rows
    themselves without one. A matrix B in the coordinates stands for A = basis·B·basisᵀ. If the
    basis is not orthonormal, `skew` is the relative error that it leaves in `coords`.
    """

    X: Array
    centred: Array
    coords: Array
    basis: Array | None = None
    skew: float = 0.0

    @classmethod
    def of(cls, X: Array) -> "Rows":
        centred = frozen(X - _middle(X))
        return cls(frozen(X), centred, centred)

    def subset(self, chosen: Indices) -> "Rows":
        """Keep some rows, with their centre and in the features' own coordinates."""
        centred = self.centred[chosen]
        return Rows(self.X[chosen], centred, centred)

    def in_span(self) -> "Rows":
        """Use an orthonormal basis of the rows' span, if there are more features than rows."""
        if self.X.shape[1] <= len(self.X):
            return self
        basis = frozen(np.asarray(np.linalg.qr(self.centred.T)[0]))
        return replace(self, basis=basis, coords=frozen(self.centred @ basis))

    def in_skew_basis(self, basis: Array, condition: float) -> "Rows":
        """Use any basis. `condition` is the factor by which its product with X cancels."""
        # What the subtraction in `centred` rounded away (Knuth's two-sum).
        middle = _middle(self.X)
        virtual = self.centred - self.X
        remainder = (self.X - (self.centred - virtual)) - (middle + virtual)
        coords, error = accurate_product(self.centred, remainder, basis)
        return replace(
            self, basis=frozen(basis), coords=frozen(coords), skew=EPS + error * condition
        )

    @property
    def dim(self) -> int:
        return int(self.coords.shape[1])

    @cached_property
    def single_coords(self) -> NDArray[np.float32]:
        """`coords` in single precision, for work that only proposes."""
        return self.coords.astype(np.float32)

    @cached_property
    def squared_norms(self) -> Array:
        """The squared length of each row of `coords`, shape (n,)."""
        return frozen(np.asarray(np.einsum("ij,ij->i", self.coords, self.coords)))

    @cached_property
    def extents(self) -> Array:
        """The largest size in each column of `centred`, shape (d,)."""
        return frozen(np.asarray(np.abs(self.centred).max(axis=0)))

    @cached_property
    def shares(self) -> Array:
        """The size of each entry of `centred` over its column's extent, shape (n, d)."""
        return frozen(np.abs(self.centred) / np.where(self.extents > 0, self.extents, 1.0))

    @cached_property
    def mean_shares(self) -> Array:
        return frozen(np.asarray(self.shares.mean(axis=0)))

    @cached_property
    def mean_squared_distance(self) -> float:
        """The mean of ‖xᵢ − xⱼ‖² over all pairs i < j."""
        return 2.0 * float(self.centred.var(axis=0, ddof=1).sum())

    @property
    def rounding(self) -> float:
        """Relative error allowed for a sum over the rows followed by an eigendecomposition."""
        n, d = self.X.shape
        return float(EPS * (n + d + self.dim + 8) + 4 * self.skew)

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
        if not self.skew:
            return self.basis
        return np.asarray(np.linalg.lstsq(self.coords, self.centred)[0].T)

    def mean_distance(self, point: Metric) -> float:
        """Return about the mean of d_A over all pairs."""
        return 2 * float(np.vdot(self.second_moment, self.restrict(point))) / len(self.X)

    def relative_change(self, before: Metric, after: Metric) -> float:
        """Return about how much the distances between rows change, relative to their size."""
        old, new = (self.restrict(point) @ self.second_moment for point in (before, after))
        change, size = np.vdot(new - old, (new - old).T), np.vdot(new, new.T)
        return float(np.sqrt(abs(change / size))) if size > 0 else 1.0

    @cached_property
    def second_moment(self) -> Array:
        about_mean = self.coords - self.coords.mean(axis=0)
        return np.asarray(about_mean.T @ about_mean)

    @cached_property
    def whitening(self) -> Metric:
        """The inverse of `second_moment`, on its range."""
        values, vectors = np.linalg.eigh(self.second_moment)
        kept = values > 1e-12 * values.max(initial=0.0)
        return self.lift((vectors[:, kept] / np.sqrt(values[kept])).T)


def _middle(X: Array) -> Array:
    """Return the row nearest to the columns' medians.

    Centred on one of themselves, constant columns cancel and the rows stay within their own span.
    """
    offsets = np.abs(X - np.median(X, axis=0))
    offsets /= np.maximum(offsets.mean(axis=0), np.finfo(np.float64).tiny)
    return np.asarray(X[np.argmin(np.einsum("ij,ij->i", offsets, offsets))])
