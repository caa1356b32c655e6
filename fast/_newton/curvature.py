"""The active hinges' curvature X ↦ Σ sₖ⟨Gₖ, X⟩Gₖ, for X of shape (k, k), without a table."""

import numpy as np
from numpy.typing import NDArray

from certmetric._numerics import Array, Indices, compiled, product
from certmetric._operators import Hinges, hinge_table
from certmetric._proximal import spread

Single = NDArray[np.float32]


class Curvature:
    """The map in double precision, from the rows' differences. The hinges' weights are the s.

    The Gₖ at the positions `group` are first centred on their weighted mean.
    """

    def __init__(self, active: Hinges, coords: Array, group: Indices) -> None:
        self.active, self.coords, self.weights, self.group = active, coords, active.weight, group

    def _centred(self, values: Array) -> Array:
        if len(self.group):
            shares = self.weights[self.group] / self.weights[self.group].sum()
            values[self.group] -= shares @ values[self.group]
        return values

    def __call__(self, X: Array) -> Array:
        z = self._centred(self.active.apply(self.coords, X))
        return self.active.adjoint(self.coords, self.weights * z)

    def along(self, X: Array) -> float:
        """Return Σ sₖ⟨Gₖ, X⟩²."""
        return float(self.weights @ self._centred(self.active.apply(self.coords, X)) ** 2)

    def table(self) -> Array:
        """Return each Gₖ, packed, as a row."""
        return self._centred(hinge_table(self.active, self.coords))


class RoughCurvature:
    """The map in single precision, from the rows' inner products.

    That is several times faster, and fails where rows lie much closer to each other than to 0.
    Every factor is scaled to about 1, to stay inside single precision's range.
    """

    def __init__(self, exact: Curvature) -> None:
        active, coords, n_listed = exact.active, exact.coords, len(exact.active.index)
        used = np.zeros(len(coords), dtype=bool)
        used[active.index] = True
        length, largest = np.abs(coords[used]).max(initial=0.0) or 1.0, exact.weights.max()
        self._index = (np.cumsum(used) - 1)[active.index]
        self._rows = (coords[used] / length).astype(np.float32)
        self._weights = (exact.weights[:n_listed] / largest).astype(np.float32)
        self._unit = 0.5 * largest * length**4
        self._dense = list(zip(exact.weights[n_listed:], active.dense, strict=True))
        if total := exact.weights[exact.group].sum():
            shares = spread(exact.weights[exact.group] / total, exact.group, len(active))
            self._dense.append((-total, active.quick_adjoint(coords, shares)))
        self._halves = np.empty_like(self._rows)
        self._per_row = np.empty((2, len(self._rows)), np.float32)

    def __call__(self, X: Array) -> Array:
        size = np.sqrt(np.vdot(X, X))
        images = product(self._rows, (X / size).astype(np.float32))
        _accumulate(self._index, self._weights, self._rows, images, self._halves, self._per_row)
        half = product(self._rows.T, self._halves)
        total = np.multiply(half + half.T, self._unit * size, dtype=np.float64)
        for weights, matrix in self._dense:
            total += weights * np.vdot(matrix, X) * matrix
        return np.asarray(total)


@compiled(reorder=True)
def _accumulate(
    index: Indices, weights: Single, rows: Single, images: Single, halves: Single, per_row: Single
) -> None:
    """Set `halves`, shape (n, k), so that Σ tₖGₖ is the symmetric part of rowsᵀ·halves.

    For the hinge (i, j, l), G is the symmetric part of xⱼxⱼᵀ − xₗxₗᵀ − 2xᵢ(xⱼ − xₗ)ᵀ. With `images`
    z = Xx, that gives t = s(zⱼ·xⱼ − zₗ·xₗ − 2zᵢ·(xⱼ − xₗ)). `per_row`, shape (2, n), is scratch.
    """
    lengths, degrees, zero, two = per_row[0], per_row[1], np.float32(0), np.float32(2)
    n, dim = rows.shape
    for i in range(n):
        length = zero
        for a in range(dim):
            length += images[i, a] * rows[i, a]
            halves[i, a] = zero
        lengths[i], degrees[i] = length, zero
    for k in range(len(index)):
        anchor, near, far = index[k, 0], index[k, 1], index[k, 2]
        inner = zero
        for a in range(dim):
            inner += images[anchor, a] * (rows[near, a] - rows[far, a])
        t = weights[k] * (lengths[near] - lengths[far] - two * inner)
        for a in range(dim):
            halves[anchor, a] -= two * t * (rows[near, a] - rows[far, a])
        degrees[near] += t
        degrees[far] -= t
    for i in range(n):
        degree = degrees[i]
        for a in range(dim):
            halves[i, a] += degree * rows[i, a]
