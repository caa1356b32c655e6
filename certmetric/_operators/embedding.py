"""The rows' images under a metric, and how far rounding can move the distances between them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from certmetric._numerics import EPS, Array, Indices
from certmetric._operators.extended import weighted_gram
from certmetric._operators.points import Metric
from certmetric._operators.rows import Rows

# Where forming A from signed coefficients could move a distance by more, it is formed with care.
_HARMLESS = 1e-9

# Images this close, beside the farthest, differ only by the rounding in the point itself. A null
# vector from an SVD leaves that much of a distance that should be 0.
_INDISTINCT = 4096 * EPS

# More than underflow can take from a distance between rows with entries up to 1e30.
UNDERFLOW = 1e-250


@dataclass(frozen=True, eq=False)
class Embedding:
    """`left` and `right`, each of shape (n, r), with d_A(i, j) = (Lᵢ − Lⱼ)·(Rᵢ − Rⱼ).

    With more vectors than features, `matrix` is A and L = XA. `forming` is then the error of A's
    entries, relative to their terms before they cancel.
    """

    rows: Rows
    point: Metric
    left: Array
    right: Array
    matrix: Array | None = None
    forming: float = 0.0

    @classmethod
    def of(cls, rows: Rows, point: Metric) -> "Embedding":
        count, dim = point.vectors.shape
        if point.coef is None or count <= dim:
            right = rows.centred @ point.vectors.T
            return cls(rows, point, right if point.coef is None else right * point.coef, right)
        forming = (count + 4) * EPS / 2
        if forming * float(rows.mean_shares @ _spans(rows, point)) ** 2 <= _HARMLESS:
            matrix = point.matrix
        else:
            matrix, forming = weighted_gram(point.vectors, point.coef), (2 * forming) ** 2
        return cls(rows, point, rows.centred @ matrix, rows.centred.copy(), matrix, forming)

    def gram_form(self, order: Indices | slice) -> tuple[Array, Array]:
        """Return P and Q, each of shape (n, r + 2), with d(i, j) = Pᵢ·Qⱼ for the rows `order`."""
        left, right = self.left[order], self.right[order]
        lengths, ones = np.einsum("ij,ij->i", left, right), np.ones(len(left))
        return np.column_stack([-2 * left, lengths, ones]), np.column_stack([right, ones, lengths])

    @cached_property
    def reach(self) -> Array:
        """tᵢ, shape (n,): a bound on the length of row i's image before its terms cancel."""
        return np.asarray(self.rows.shares @ _spans(self.rows, self.point))

    @cached_property
    def underflow(self) -> float:
        if not self.point.vectors.any():
            return 0.0
        return UNDERFLOW * (1 if self.point.coef is None else 1 + np.abs(self.point.coef).sum())

    @cached_property
    def errors(self) -> Array:
        """e, shape (n,), such that d(i, j) is computed to within eᵢ + eⱼ.

        That holds from the images' differences and from their inner products alike, and includes
        adding d to a hinge's other terms.
        """
        errors = self._of_images() if self.matrix is None else self._of_matrix(self.matrix)
        return np.asarray(errors + (self.underflow + (_INDISTINCT * self.reach.max()) ** 2))

    def _of_images(self) -> Array:
        """Images of length ℓ, each off by E, give 2(ℓᵢ + ℓⱼ)(Eᵢ + Eⱼ) + (Eᵢ + Eⱼ)² + ρ(ℓᵢ + ℓⱼ)².

        The rows are parted by 2ℓE ≤ κℓ² + E²/κ, which holds for any κ > 0.
        """
        count, dim = self.point.vectors.shape
        left = self.left if self.point.coef is None else self.right * np.abs(self.point.coef)
        lengths, squares = np.einsum("ij,ij->i", left, self.right), self.reach**2
        off, total = (dim + 3) * EPS / 2, float(lengths.sum())
        kappa = min(off * math.sqrt(max(float(squares.sum()) / total, 1.0)), 1.0) if total else 1.0
        return np.asarray(
            2 * (kappa + (count + 6) * EPS) * lengths + 2 * off**2 * (1 + 1 / kappa) * squares
        )

    def _of_matrix(self, matrix: Array) -> Array:
        """The products lose ρ·pᵀ|A|p for p = |xᵢ| + |xⱼ|, and |A| lies below its row sums."""
        extents = self.rows.extents
        sums = extents * (np.abs(matrix) @ extents)
        products = (2 * len(matrix) + 6) * EPS * (self.rows.shares**2 @ sums)
        return np.asarray(2 * (products + self.forming * self.reach**2))


def _spans(rows: Rows, point: Metric) -> Array:
    """Return √(Σ |cₖ|vₖ²) times the extent of each feature, shape (d,)."""
    squares = (point.vectors * rows.extents) ** 2
    return np.asarray(np.sqrt(squares.sum(0) if point.coef is None else abs(point.coef) @ squares))
