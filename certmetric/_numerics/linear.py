"""Dense linear algebra for Newton's equations."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack

from certmetric._numerics.arrays import EPS, Array
from certmetric._numerics.workers import map_briefly

_Float = TypeVar("_Float", bound=np.floating)

# Scaled rows are used while they are still in the cache.
_BLOCK_ENTRIES = 1 << 17
_LARGE = 5e7
# Fewer multiplications than this are done before a second thread has woken.
_WORTH_THREADS = 5e7


def _shares(length: int, multiplications: int) -> list[slice]:
    """Cut range(length) by the size of the work alone, so no result depends on the threads."""
    if multiplications < _WORTH_THREADS:
        return [slice(0, length)]
    count = 2 ** min(1 + int(math.log(multiplications / _WORTH_THREADS, 8)), 4)
    return [slice(length * k // count, length * (k + 1) // count) for k in range(count)]


def product(left: NDArray[_Float], right: NDArray[_Float]) -> NDArray[_Float]:
    """Return left·right, on several threads if it is large."""
    if (multiplications := left.size * right.shape[1]) < _WORTH_THREADS:
        return left @ right
    shares = _shares(len(left), multiplications)
    result = np.empty((len(left), right.shape[1]), left.dtype)
    map_briefly(lambda share: np.matmul(left[share], right, out=result[share]), shares)
    return result


def gram(table: NDArray[np.floating], weight: NDArray[np.floating]) -> Array:
    """Return Gᵀ·diag(weight)·G for G of shape (N, p) and weights ≥ 0."""
    size, root = table.shape[1], np.sqrt(weight)
    height = max(2 * size, _BLOCK_ENTRIES // max(size, 1))
    if len(table) <= height and table.size * size < 2 * _WORTH_THREADS:
        scaled = table * root[:, None]
        return np.asarray(scaled.T @ scaled, dtype=np.float64)
    # Each share holds a matrix of its own, so it must have many more rows than that.
    shares = _shares(len(table), table.size * size // 2 if len(table) > 8 * size else 0)

    def of_share(share: slice) -> Array:
        rows, roots = table[share], root[share, None]
        total = np.zeros((size, size))
        for first in range(0, len(rows), height):
            block = rows[first : first + height] * roots[first : first + height]
            total += block.T @ block
        return total

    total, *others = map_briefly(of_share, shares)
    return sum(others, total)


class Table:
    """A matrix G of shape (N, p), with N usually far above p."""

    # Whether `gram` is more than an estimate.
    is_exact = True

    def __init__(self, rows: Array) -> None:
        self.rows = rows
        # Whether a Gram matrix costs much more than a product with a vector.
        self.is_large = rows.size * rows.shape[1] > _LARGE

    def apply(self, x: Array) -> Array:
        return self.rows @ x

    def adjoint(self, alpha: Array) -> Array:
        return alpha @ self.rows

    def gram(self, weight: Array) -> Array:
        """Return Gᵀ·diag(weight)·G.

        In a large table, all but the heaviest rows are summed in single precision, whose error is
        small beside what the heaviest contribute.
        """
        n_heavy = 4 * self.rows.shape[1]
        if not self.is_large or len(weight) < 2 * n_heavy:
            return gram(self.rows, weight)
        unit_rows, squared_lengths = self._single_precision
        share = weight * squared_lengths
        heavy = np.argpartition(share, -n_heavy)[-n_heavy:]
        share[heavy] = 0.0
        largest = share.max() or 1.0
        # The floor keeps products out of the slow subnormal range.
        light = gram(unit_rows, np.maximum(share / largest, 1e-16).astype(np.float32))
        return gram(self.rows[heavy], weight[heavy]) + largest * light

    @cached_property
    def _single_precision(self) -> tuple[NDArray[np.float32], Array]:
        squared_lengths = np.einsum("ij,ij->i", self.rows, self.rows)
        scale = np.sqrt(np.where(squared_lengths > 0, squared_lengths, 1.0))
        unit_rows = np.empty(self.rows.shape, dtype=np.float32)
        return np.divide(self.rows, scale[:, None], out=unit_rows), squared_lengths


def eigh(matrix: Array) -> tuple[Array, Array]:
    """Return what NumPy's does, whose own checks take as long as decomposing a small matrix."""
    values, vectors, failed = lapack.dsyevd(matrix.T, lower=True)
    if failed:
        raise np.linalg.LinAlgError("the eigenvalues did not converge")
    return values, vectors


def positive_solver(matrix: Array) -> Callable[[Array], Array]:
    """Factorise a positive definite matrix, and return b ↦ matrix⁻¹b.

    If rounding has made it indefinite, its diagonal is raised by the least share that will do.
    """
    ridge = 0.0
    while ridge < 1e-2 and np.isfinite(matrix.diagonal()).all():
        shifted = matrix.copy()
        if ridge:
            shifted.flat[:: len(matrix) + 1] *= 1 + ridge
        # The transpose is the same matrix, in the order that LAPACK takes without a copy.
        factor, failed = lapack.dpotrf(shifted.T, lower=True, clean=False, overwrite_a=True)
        if not failed:
            return partial(_substitute, factor)
        ridge = max(10 * ridge, 8 * EPS)
    raise np.linalg.LinAlgError("the matrix is not positive definite")


def _substitute(factor: Array, right: Array) -> Array:
    """Solve LLᵀx = right. LAPACK copies L into panels, which for one vector is most of the work."""
    if right.ndim > 1 or len(right) < 100:
        return np.asarray(lapack.dpotrs(factor, right, lower=True)[0])
    return np.asarray(blas.dtrsv(factor, blas.dtrsv(factor, right, lower=1), lower=1, trans=1))
