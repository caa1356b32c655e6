"""Exact arithmetic on arrays. Every float is a rational number, so nothing here rounds."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from certmetric._numerics.arrays import Array, Indices


@dataclass(frozen=True)
class Exact:
    """The array `integers`·`unit`, with `unit` > 0."""

    integers: NDArray[Any]
    unit: Fraction

    @classmethod
    def of(cls, values: NDArray[Any] | float) -> "Exact":
        """Read floats or fractions."""
        ratios = [value.as_integer_ratio() for value in np.ravel(values).tolist()]
        common = math.lcm(*{denominator for _, denominator in ratios})
        integers = np.array([top * (common // bottom) for top, bottom in ratios], dtype=object)
        return cls(integers.reshape(np.shape(values) or (1,)), Fraction(1, common))

    def __add__(self, other: "Exact") -> "Exact":
        own, their = (self.unit / other.unit).as_integer_ratio()
        return Exact(self.integers * own + other.integers * their, self.unit / own)

    def __sub__(self, other: "Exact") -> "Exact":
        return self + Exact(-other.integers, other.unit)

    def __mul__(self, other: "Exact") -> "Exact":
        return Exact(self.integers * other.integers, self.unit * other.unit)

    def __matmul__(self, other: "Exact") -> "Exact":
        return Exact(self.integers @ other.integers, self.unit * other.unit)

    def __getitem__(self, index: Any) -> "Exact":
        return Exact(self.integers[index], self.unit)

    @property
    def T(self) -> "Exact":
        return Exact(self.integers.T, self.unit)

    def times(self, factor: Fraction) -> "Exact":
        """Multiply by a positive number."""
        return Exact(self.integers, self.unit * factor)

    def positive_part(self) -> "Exact":
        return Exact(np.maximum(self.integers, 0), self.unit)

    def reshape(self, *shape: int) -> "Exact":
        return Exact(self.integers.reshape(shape), self.unit)

    def sum(self, axis: int) -> "Exact":
        return Exact(self.integers.sum(axis=axis), self.unit)

    def total(self) -> Fraction:
        return int(self.integers.sum()) * self.unit

    def rounded(self) -> Array:
        top, bottom = self.unit.as_integer_ratio()
        return np.asarray(self.integers * top / bottom, dtype=np.float64)

    def is_psd(self) -> bool:
        """Eliminate without fractions (Bareiss). A pivot of 0 needs a row of zeros."""
        rest, last = self.integers, 1
        while len(rest):
            pivot, row = rest[0, 0], rest[0, 1:]
            if pivot < 0 or (pivot == 0 and row.any()):
                return False
            rest = (pivot * rest[1:, 1:] - np.outer(row, row)) // last if pivot else rest[1:, 1:]
            last = pivot or last
        return True


def independent(vectors: Array) -> Indices:
    """Return the places of as many rows as are independent beyond rounding."""
    if not vectors.any():
        return np.empty(0, dtype=np.int64)
    R, order = scipy.linalg.qr(vectors.T, mode="r", pivoting=True)
    return np.asarray(order[: np.count_nonzero(np.abs(R.diagonal()) > 1e-12 * abs(R[0, 0]))])


def onto_null_space(T: Exact, near: Array) -> Exact:
    """Change some entries of each row x of `near`, shape (r, p), so that Tx = 0 exactly.

    Floating point picks the independent rows of T, so the others may be met only nearly.
    """
    rough, x = T.rounded(), Exact.of(near)
    if not np.any(x.integers @ T.integers.T):
        return x
    rough /= np.maximum(np.abs(rough).max(axis=1, keepdims=True), 1e-300)
    rows = independent(rough)
    columns = independent(rough[rows].T)
    system, last = T.integers[rows[: len(columns)]], 1
    # Gauss–Jordan elimination without fractions leaves last·I in the chosen columns.
    for step, column in enumerate(columns):
        best = step + int(np.argmax(np.abs(system[step:, column])))
        system[[step, best]] = system[[best, step]]
        if system[step, column]:
            row = system[step] if system[step, column] > 0 else -system[step]
            system = (row[column] * system - np.outer(system[:, column], row)) // last
            system[step], last = row, row[column]
    moved = last * x.integers
    moved[:, columns] -= x.integers @ system.T
    common = math.gcd(*moved.ravel()) or 1
    return Exact(moved // common, x.unit * Fraction(common, last))
