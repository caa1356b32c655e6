"""Symmetric matrices of order k as vectors: packed, or in the coordinates of a `Frame`.

A packed matrix has k(k + 1)/2 entries, and keeps inner products.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from certmetric._numerics import Array, Indices, compiled
from certmetric._operators.hinges import Hinges

_MOST_CANCELLATION = 1e4


def n_entries(order: int) -> int:
    return order * (order + 1) // 2


@lru_cache(maxsize=8)
def triangle(order: int) -> tuple[Indices, Indices, Array]:
    """Return the upper triangle's rows and columns, and each entry's factor: 1 or √2."""
    rows, columns = np.triu_indices(order)
    return rows, columns, np.where(rows == columns, 1.0, np.sqrt(2.0))


@lru_cache(maxsize=8)
def _places(order: int) -> tuple[Indices, Indices, Array]:
    """Return each packed entry's place in the flat matrix, the way back, and its factor."""
    rows, columns, factor = triangle(order)
    packed = np.empty((order, order), dtype=np.int64)
    packed[rows, columns] = packed[columns, rows] = np.arange(len(rows))
    return rows * order + columns, packed, factor


def pack(matrix: Array) -> Array:
    """Turn the last two axes, (k, k), into one."""
    places, _, factor = _places(matrix.shape[-1])
    if matrix.ndim == 2:
        return matrix.take(places) * factor
    return matrix.reshape(*matrix.shape[:-2], matrix.shape[-1] ** 2).take(places, axis=-1) * factor


def unpack(vector: Array, order: int) -> Array:
    _, places, factor = _places(order)
    return (vector / factor).take(places, axis=-1)


def hinge_table(hinges: Hinges, coords: Array) -> Array:
    """Return each hinge's G as a row, shape (N + q, k(k + 1)/2)."""
    table = np.empty((len(hinges), n_entries(coords.shape[1])))
    _pack_products(*hinges.differences(coords), table)
    if len(hinges.dense):
        table[len(hinges.index) :] = pack(hinges.dense)
    return table


@compiled()
def _pack_products(U: Array, V: Array, table: Array) -> None:
    """Set row k of `table` to the packed symmetric part of uₖvₖᵀ."""
    order, half_root = U.shape[1], math.sqrt(0.5)
    for k in range(len(U)):
        position = 0
        for a in range(order):
            u, v, run = U[k, a:], V[k, a:], table[k, position : position + order - a]
            own_u, own_v = half_root * u[0], half_root * v[0]
            for b in range(order - a):
                run[b] = own_u * v[b] + own_v * u[b]
            run[0] = u[0] * v[0]
            position += order - a


def pair_gram(hinges: Hinges, coords: Array, weight: Array) -> Array | None:
    """Return Σ wₖgₖgₖᵀ for the rows g of the pairs' `hinge_table`, at the cost of 2n such rows.

    That is the symmetric tensor Σ w·δ⁴. With W the pairs' weights by rows, it expands to
    Σᵢ xᵢ²·((W1)ᵢxᵢ² − 4xᵢ(Wx)ᵢ + 3(Wx²)ᵢ). Return None if those terms cancel too far.
    """
    (n, order), (anchor, near, far) = coords.shape, hinges.index.T
    W = csr_array((weight, (anchor, near + far - anchor)), shape=(n, n))
    W = (W + W.T).toarray() if n * n < 20 * len(weight) else W + W.T
    degree, (squares, mixed) = W.sum(axis=1), np.empty((2, n, n_entries(order)))
    _pack_products(coords, coords, squares)
    _pack_products(coords, W @ coords, mixed)
    factor, weighted = triangle(order)[2], degree[:, None] * squares
    terms = (squares / factor).T @ ((weighted - 4 * mixed + 3 * (W @ squares)) / factor)
    total = np.empty_like(terms)
    _symmetrise(terms + terms.T, *triangle(order), _places(order)[1], total)
    sizes = np.einsum("ij,ij->j", weighted, squares)
    return total if np.all(sizes <= _MOST_CANCELLATION * total.diagonal()) else None


@compiled()
def _symmetrise(
    terms: Array, rows: Indices, columns: Indices, factor: Array, packed: Indices, total: Array
) -> None:
    """Set `total` to half the mean of `terms` over the three ways to pair four indices, packed."""
    for r in range(len(rows)):
        first, second = packed[rows[r]], packed[columns[r]]
        for s in range(r, len(rows)):
            c, d = rows[s], columns[s]
            ways = terms[r, s] + terms[first[c], second[d]] + terms[first[d], second[c]]
            total[r, s] = total[s, r] = ways * factor[r] * factor[s] / 6


class Frame(NamedTuple):
    """p matrices Eⱼ, each the symmetric part of lⱼrⱼᵀ, for `left` and `right` of shape (p, k)."""

    left: Array
    right: Array

    @classmethod
    def of_congruence(cls, W: Array) -> "Frame":
        """Return the frame in which a packed matrix S stands for WSWᵀ."""
        i, j, factor = triangle(W.shape[1])
        return cls(factor[:, None] * W.T[i], W.T[j])

    @property
    def sizes(self) -> Array:
        """Each ‖lⱼ‖·‖rⱼ‖."""
        return np.asarray(np.linalg.norm(self.left, axis=1) * np.linalg.norm(self.right, axis=1))
