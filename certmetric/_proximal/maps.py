"""Linear maps from a solver's unknowns x, shape (p,), to what a piece of the objective sees."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from certmetric._numerics import Array, Indices, gram
from certmetric._operators import Hinges, hinge_table, n_entries, pack, pair_gram, triangle, unpack

# A table of up to this many numbers stays in the cache, where it is faster than any structure.
SMALL_TABLE = 300_000

# Below this many, it is also faster than the kernels for hinges.
_CACHED_TABLE = 40_000

_RUN_ENTRIES = 1 << 21
_FEW_UNKNOWNS = 100


class Map(ABC):
    """A matrix M of `shape` (N, p), which need not be stored."""

    shape: tuple[int, int]
    # Where x packs a matrix and each row is a hinge's G: those hinges, and their rows' coordinates.
    as_hinges: tuple[Hinges, Array] | None = None
    # Where the map only picks some of x: those.
    span: slice | None = None

    @abstractmethod
    def apply(self, x: Array) -> Array: ...

    @abstractmethod
    def adjoint(self, y: Array) -> Array: ...

    @abstractmethod
    def rows(self, chosen: Indices) -> Array:
        """Return some rows of M, in rising order."""

    @cached_property
    def table(self) -> Array:
        return self.rows(np.arange(self.shape[0]))

    @cached_property
    def _columns(self) -> Array:
        return unpack(self.table.T, int(np.sqrt(2 * len(self.table))))

    def rotated_rows(self, Q: Array, chosen: Indices) -> Array:
        """For a map to packed matrices Z, return some rows of the map to QᵀZQ."""
        return pack(Q.T @ self._columns @ Q).T[chosen]

    def congruence_gram(self, W: Array) -> Array:
        """For such a map, return the matrix of x ↦ Mᵀ(W·Z(x)·W), shape (p, p)."""
        return self.table.T @ pack(W @ self._columns @ W).T

    def gram(self, weight: Array) -> Array:
        """Return Mᵀdiag(weight)M, from the rows whose weight is above 0."""
        used, size = np.flatnonzero(weight > 0), self.shape[1]
        total, height = np.zeros((size, size)), max(_RUN_ENTRIES // size, size)
        for first in range(0, len(used), height):
            run = used[first : first + height]
            total += gram(self.rows(run), weight[run])
        return total

    def subset(self, chosen: Indices) -> "Map":
        """Return some rows, in rising order, as a map."""
        return _Subset(self, chosen)

    def diagonal(self, weight: Array, most: int) -> Array:
        """Estimate the diagonal of `gram`, shape (p,), from at `most` of its rows."""
        used = np.flatnonzero(weight)
        stride = len(used) // min(most, _RUN_ENTRIES // self.shape[1] + 1) + 1
        return np.asarray(stride * weight[used[::stride]] @ self.rows(used[::stride]) ** 2)

    def fastest(self) -> "Map":
        return Dense(self.table) if self.shape[0] * self.shape[1] <= SMALL_TABLE else self


def spread(values: Array, places: Indices, size: int) -> Array:
    """Return a vector that is 0 but for the `values` at their `places`."""
    vector = np.zeros(size)
    vector[places] = values
    return vector


class _Subset(Map):
    def __init__(self, whole: Map, chosen: Indices) -> None:
        self.whole, self.chosen, self.shape = whole, chosen, (len(chosen), whole.shape[1])

    def apply(self, x: Array) -> Array:
        return self.whole.apply(x)[self.chosen]

    def adjoint(self, y: Array) -> Array:
        return self.whole.adjoint(spread(y, self.chosen, self.whole.shape[0]))

    def rows(self, chosen: Indices) -> Array:
        return self.whole.rows(self.chosen[chosen])


class Dense(Map):
    def __init__(self, table: Array) -> None:
        self.table, self.shape = table, (len(table), table.shape[1])

    def apply(self, x: Array) -> Array:
        return self.table @ x

    def adjoint(self, y: Array) -> Array:
        return y @ self.table

    def rows(self, chosen: Indices) -> Array:
        return self.table[chosen]

    def subset(self, chosen: Indices) -> Map:
        return Dense(self.table[chosen])


class Identity(Map):
    def __init__(self, size: int) -> None:
        self.shape, self.span = (size, size), slice(None)

    def apply(self, x: Array) -> Array:
        return x

    def adjoint(self, y: Array) -> Array:
        return y

    def rows(self, chosen: Indices) -> Array:
        return np.asarray(chosen[:, None] == np.arange(self.shape[1]), dtype=np.float64)

    def rotated_rows(self, Q: Array, chosen: Indices) -> Array:
        return Congruence(Q.T).rows(chosen)

    def congruence_gram(self, W: Array) -> Array:
        return Congruence(W).table

    def gram(self, weight: Array) -> Array:
        return np.diag(weight)

    def diagonal(self, weight: Array, most: int) -> Array:
        return weight

    def fastest(self) -> Map:
        return self


class Restricted(Map):
    """A map of the `part` of x, which has `size` entries."""

    def __init__(self, inner: Map, part: slice, size: int) -> None:
        self.inner, self.part, self.shape = inner, part, (inner.shape[0], size)
        self.span = inner.span and part

    def _padded(self, values: Array, n_axes: int = 1) -> Array:
        whole = np.zeros(values.shape[:-n_axes] + self.shape[1:] * n_axes)
        place: Any = (..., *[self.part] * n_axes)
        whole[place] = values
        return whole

    def apply(self, x: Array) -> Array:
        return self.inner.apply(x[self.part])

    def adjoint(self, y: Array) -> Array:
        return self._padded(self.inner.adjoint(y))

    def rows(self, chosen: Indices) -> Array:
        return self._padded(self.inner.rows(chosen))

    def gram(self, weight: Array) -> Array:
        return self._padded(self.inner.gram(weight), 2)

    def subset(self, chosen: Indices) -> Map:
        return Restricted(self.inner.subset(chosen), self.part, self.shape[1])

    def diagonal(self, weight: Array, most: int) -> Array:
        return self._padded(self.inner.diagonal(weight, most))


class Congruence(Map):
    """x ↦ T·B·Tᵀ, for T of shape (k, m). x packs B, and the image is packed too."""

    def __init__(self, T: Array) -> None:
        self.T, self.shape = T, (n_entries(len(T)), n_entries(T.shape[1]))

    def apply(self, x: Array) -> Array:
        return pack(self.T @ unpack(x, self.T.shape[1]) @ self.T.T)

    def adjoint(self, y: Array) -> Array:
        return pack(self.T.T @ unpack(y, len(self.T)) @ self.T)

    def rows(self, chosen: Indices) -> Array:
        i, j, factor = triangle(len(self.T))
        left, right = self.T[i[chosen]] * (factor[chosen, None] / 2), self.T[j[chosen]]
        i, j, factor = triangle(self.T.shape[1])
        return np.asarray((left[:, i] * right[:, j] + left[:, j] * right[:, i]) * factor)


class Outer(Map):
    """x ↦ Σ xᵢqᵢqᵢᵀ, packed, for Q of shape (p, s)."""

    def __init__(self, Q: Array) -> None:
        self.Q, self.shape = Q, (n_entries(Q.shape[1]), len(Q))

    def apply(self, x: Array) -> Array:
        return pack((self.Q.T * x) @ self.Q)

    def adjoint(self, y: Array) -> Array:
        return np.asarray(np.einsum("ij,ij->i", self.Q @ unpack(y, self.Q.shape[1]), self.Q))

    def rows(self, chosen: Indices) -> Array:
        i, j, factor = triangle(self.Q.shape[1])
        return np.asarray((self.Q[:, i[chosen]] * self.Q[:, j[chosen]] * factor[chosen]).T)

    def congruence_gram(self, W: Array) -> Array:
        return (self.Q @ W @ self.Q.T) ** 2


class HingeMap(Map):
    """x ↦ ⟨Gₖ, A⟩ for each of the `hinges`, whose rows have the `coords`.

    x packs A; or with `directions` uᵢ, A = Σ xᵢuᵢuᵢᵀ.
    """

    def __init__(self, hinges: Hinges, coords: Array, directions: Array | None = None) -> None:
        self.hinges, self.coords, self.directions = hinges, coords, directions
        self.as_hinges = (hinges, coords) if directions is None else None
        size = n_entries(coords.shape[1]) if directions is None else len(directions)
        self.shape, self._is_small = (len(hinges), size), len(hinges) * size <= _CACHED_TABLE

    def apply(self, x: Array) -> Array:
        if self._is_small:
            return self.table @ x
        U = self.directions
        matrix = unpack(x, self.coords.shape[1]) if U is None else (U.T * x) @ U
        return self.hinges.apply(self.coords, matrix)

    def adjoint(self, y: Array) -> Array:
        if self._is_small:
            return y @ self.table
        G, U = self.hinges.quick_adjoint(self.coords, y), self.directions
        return pack(G) if U is None else np.einsum("ij,ij->i", U @ G, U)

    def rows(self, chosen: Indices) -> Array:
        if "table" in vars(self):
            return self.table[chosen]
        if self.directions is None:
            return hinge_table(self.hinges.subset(chosen), self.coords)
        return self.hinges.subset(chosen).along(self.coords, self.directions)

    def gram(self, weight: Array) -> Array:
        """Many pairs among few rows are summed by rows."""
        hinges, listed = self.hinges, len(self.hinges.index)
        if self.as_hinges and not self._is_small and self.shape[1] > _FEW_UNKNOWNS:
            pairs = np.flatnonzero((weight[:listed] > 0) & hinges.is_pair)
            if len(pairs) > 8 * len(self.coords):
                total = pair_gram(hinges.subset(pairs), self.coords, weight[pairs])
                rest = weight - spread(weight[pairs], pairs, len(weight))
                if total is not None:
                    return total + super().gram(rest) if rest.any() else total
        return super().gram(weight)

    def subset(self, chosen: Indices) -> Map:
        return HingeMap(self.hinges.subset(chosen), self.coords, self.directions)

    def diagonal(self, weight: Array, most: int) -> Array:
        if self._is_small or self.directions is not None or not len(self.hinges.index):
            return super().diagonal(weight, most)
        used = np.flatnonzero(weight[: len(self.hinges.index)])
        squares = hinge_diagonal(self.hinges.subset(used), self.coords, weight[used], most)
        return np.asarray(squares[triangle(len(squares))[:2]])


def hinge_diagonal(hinges: Hinges, coords: Array, weight: Array, most: int) -> Array:
    """Estimate Σ wₖ⟨Gₖ, E⟩² for each entry's unit matrix E, from at `most` hinges; shape (k, k)."""
    stride = len(hinges.index) // most + 1
    chosen = np.arange(0, len(hinges.index), stride)
    U, V = hinges.subset(chosen).differences(coords)
    weights = stride * weight[chosen, None]
    squares, mixed = (weights * U**2).T @ V**2, (weights * U * V).T @ (U * V)
    return np.asarray(0.5 * (squares + squares.T) + mixed) * (1 - 0.5 * np.eye(len(mixed)))


class Combination(Map):
    """Σ Wₘ·Mₘ, for `parts` (W, M) with a sparse W."""

    def __init__(self, parts: Sequence[tuple[sparse.csr_array, Map]]) -> None:
        self.parts, self.shape = parts, (parts[0][0].shape[0], parts[0][1].shape[1])
        self._transposes = [W.T for W, _ in parts]

    def apply(self, x: Array) -> Array:
        return np.asarray(sum(W @ inner.apply(x) for W, inner in self.parts))

    def adjoint(self, y: Array) -> Array:
        pairs = zip(self._transposes, self.parts, strict=True)
        return np.asarray(sum(inner.adjoint(WT @ y) for WT, (_, inner) in pairs))

    def rows(self, chosen: Indices) -> Array:
        total = np.zeros((len(chosen), self.shape[1]))
        for W, inner in self.parts:
            W, used = _narrowed(W[chosen])
            height = max(_RUN_ENTRIES // self.shape[1], len(chosen), 1)
            for first in range(0, len(used), height):
                total += W[:, first : first + height] @ inner.rows(used[first : first + height])
        return total

    def diagonal(self, weight: Array, most: int) -> Array:
        """Leave out what the parts' products with each other add."""
        return np.asarray(sum(inner.diagonal(weight @ W.power(2), most) for W, inner in self.parts))

    def subset(self, chosen: Indices) -> Map:
        parts = [(*_narrowed(W[chosen]), inner) for W, inner in self.parts]
        return Combination([(W, inner.subset(used)) for W, used, inner in parts])


def _narrowed(W: sparse.csr_array) -> tuple[sparse.csr_array, Indices]:
    """Drop the columns that are 0, and number the others."""
    used, columns = np.unique(W.indices, return_inverse=True)
    return sparse.csr_array((W.data, columns, W.indptr), (W.shape[0], len(used))), used.astype(
        np.int64
    )
