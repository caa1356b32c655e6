"""Dense linear algebra for Newton's equations."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from certmetric.problems._arrays import EPS, Array

# Scaled rows are used while they are still in the cache.
_BLOCK_ENTRIES = 1 << 17


def gram(table: Array, weight: Array) -> Array:
    """Return Gᵀ·diag(weight)·G for G of shape (N, p) and weights ≥ 0."""
    size = table.shape[1]
    total, root = np.zeros((size, size)), np.sqrt(weight)
    height = max(2 * size, _BLOCK_ENTRIES // max(size, 1))
    for first in range(0, len(table), height):
        block = table[first : first + height] * root[first : first + height, None]
        total += block.T @ block
    return total


def positive_solver(matrix: Array) -> Callable[[Array], Array]:
    """Factorise a positive definite matrix, and return b ↦ matrix⁻¹b.

    If rounding has made it indefinite, its diagonal is raised by the least share that will do.
    """
    ridge = 0.0
    while ridge < 1e-2 and np.isfinite(matrix.diagonal()).all():
        shifted = matrix.copy()
        shifted.flat[:: len(matrix) + 1] *= 1 + ridge
        # The transpose is the same matrix, in the order that LAPACK takes without a copy.
        factor, failed = lapack.dpotrf(shifted.T, lower=True, clean=False, overwrite_a=True)
        if not failed:
            return lambda right: lapack.dpotrs(factor, right, lower=True)[0]
        ridge = max(10 * ridge, 8 * EPS)
    raise np.linalg.LinAlgError("the matrix is not positive definite")
