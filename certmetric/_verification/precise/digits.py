"""Linear algebra on arrays of 120-digit numbers."""

from collections.abc import Iterable
from typing import Any

import mpmath
import numpy as np
from numpy.typing import ArrayLike, NDArray

Number = Any
Numbers = NDArray[np.object_]

mp = mpmath.mp.clone()
mp.dps = 120

# What is left of these digits after the worst cancellation that the tests' scales cause.
NOISE = mp.mpf(10) ** -70


def precise(values: ArrayLike) -> Numbers:
    """Read floats as the numbers that they are."""
    return np.asarray(np.frompyfunc(mp.mpf, 1, 1)(np.asarray(values, dtype=np.float64)))


def product(left: Numbers, right: Numbers) -> Numbers:
    entries = [[mp.fdot(row, column) for column in right.T.tolist()] for row in left.tolist()]
    return np.array(entries, dtype=object).reshape(len(left), right.shape[1])


def eigenvalues(matrix: Numbers) -> list[Number]:
    """Return a symmetric matrix's eigenvalues in rising order."""
    return sorted(mp.eigsy(mp.matrix(matrix.tolist()), eigvals_only=True)) if len(matrix) else []


def log_det(matrix: Numbers) -> Number:
    """Return logdet, or −∞ unless the matrix is positive definite."""
    try:
        root = mp.cholesky(mp.matrix(matrix.tolist()), tol=0)
    except (ValueError, ZeroDivisionError):
        return -mp.inf
    return 2 * mp.log(mp.fprod(root[a, a] for a in range(len(matrix))))


def whitened(matrix: Numbers, by: Numbers) -> Numbers:
    """Return `matrix` in the coordinates where `by` is the identity."""
    root, half = np.array(mp.cholesky(mp.matrix(by.tolist()), tol=0).tolist()), matrix
    for _ in range(2):
        half = half.T.copy()
        for k, row in enumerate(root):
            half[k] = (half[k] - np.dot(row[:k], half[:k])) / row[k]
    return half


def inverse(matrix: Numbers) -> Numbers:
    """Invert a positive definite matrix, whatever the scales of its rows."""
    if not len(matrix):
        return matrix
    roots = np.array([mp.sqrt(entry) for entry in matrix.diagonal()])
    scale = np.outer(roots, roots)
    return np.asarray(np.array((mp.matrix((matrix / scale).tolist()) ** -1).tolist()) / scale)


def matrix_of(point: Any) -> Numbers:
    vectors = precise(point.vectors)
    return product(vectors.T if point.coef is None else vectors.T * precise(point.coef), vectors)


def distances(X: Numbers, A: Numbers) -> Numbers:
    """Return every (xᵢ − xⱼ)ᵀA(xᵢ − xⱼ), shape (n, n)."""
    inner = product(product(X, A), X.T)
    reach = inner.diagonal()[:, None] - inner
    return np.asarray(reach + reach.T)


def scatter(X: Numbers, terms: Iterable[tuple[Number, int, int]]) -> Numbers:
    """Return Σ w(xᵢ − xⱼ)(xᵢ − xⱼ)ᵀ over the terms (w, i, j)."""
    links = np.zeros((len(X), len(X)), dtype=object)
    for weight, i, j in terms:
        if i != j:
            links[i, j] += weight
    links = links + links.T
    return product(X.T, product(np.diag(links.sum(axis=1)) - links, X))
