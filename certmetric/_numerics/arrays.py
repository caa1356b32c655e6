"""Array types and the few matrix operations that every problem needs."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]

EPS = float(np.finfo(np.float64).eps)

_AnyArray = TypeVar("_AnyArray", bound=NDArray[Any])


def frozen(array: _AnyArray) -> _AnyArray:
    """Return a contiguous read-only copy, which no caller can change afterwards."""
    copy = array.copy(order="C")
    copy.flags.writeable = False
    return copy


def symmetric(matrix: Array) -> Array:
    """Return (M + Mᵀ) / 2."""
    return 0.5 * (matrix + matrix.T)


def positive_factor(matrix: Array) -> Array:
    """Return F, shape (rank, d), with FᵀF = Π(M), the PSD matrix nearest to M.

    Rows come in order of falling length. Every threshold is relative, so the size of M's
    entries does not matter.
    """
    matrix = symmetric(matrix)
    scale = np.sqrt(np.abs(np.diag(matrix)))
    if scale.size and scale.min() > 0:
        # With a unit diagonal, a PSD matrix factors accurately however far apart its scales lie.
        values, vectors = np.linalg.eigh(matrix / np.outer(scale, scale))
        if values[0] >= -8 * len(values) * EPS * values[-1]:
            keep = values > EPS * values[-1]
            factor = np.sqrt(values[keep])[:, None] * vectors[:, keep].T * scale
            rotation = np.linalg.svd(factor, full_matrices=False)[0]
            return np.asarray(rotation.T @ factor)
    values, vectors = np.linalg.eigh(matrix)
    keep = values > 0
    return np.ascontiguousarray((np.sqrt(values[keep]) * vectors[:, keep]).T[::-1])


def project_on_simplex(vector: Array, total: float = 1.0) -> Array:
    """Return the nearest point to `vector` with entries ≥ 0 that sum to `total`."""
    shifted = vector - vector.max()
    falling = np.sort(shifted)[::-1]
    levels = (np.cumsum(falling) - total) / np.arange(1, len(vector) + 1)
    level = levels[np.count_nonzero(falling > levels) - 1]
    return np.asarray(np.maximum(shifted - level, 0.0))


def accurate_product(left: Array, remainder: Array, right: Array) -> tuple[Array, float]:
    """Return (left + remainder)·right, and its error relative to the terms before they cancel.

    The factors' leading bits multiply without rounding, so only the small rest has any.
    """
    inner = len(right)
    bits = (52 - inner.bit_length()) // 2
    units = np.ldexp(1.0, np.frexp(np.abs(left).max(axis=0))[1])
    left, remainder, right = left / units, remainder / units, right * units[:, None]

    def leading(matrix: Array, axis: int) -> Array:
        step = np.ldexp(1.0, np.frexp(np.abs(matrix).max(axis=axis, keepdims=True))[1] - bits)
        return np.asarray(np.round(matrix / step) * step)

    head, right_head = leading(left, 1), leading(right, 0)
    rest = head @ (right - right_head) + (left - head + remainder) @ right
    return head @ right_head + rest, 4 * inner * EPS * 2.0**-bits
