"""The domain of metrics that combine fixed rank-one bases."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from certmetric._numerics import EPS, Array, Enclosure, checks, frozen, project_on_simplex
from certmetric._operators import (
    UNDERFLOW,
    BasesCone,
    Metric,
    Minorant,
    Rows,
    n_entries,
    summing_to,
)
from certmetric._parts.domains import Absorbed, Domain, Minimum

CONES = ("free", "simplex", "psd")


@dataclass(frozen=True, eq=False)
class Bases(Domain):
    """A = Σ cᵢuᵢuᵢᵀ, for `vectors` uᵢ of shape (B, d), with Σc = `total` unless that is None.

    The `cone` adds c ≥ 0 ("simplex") or A ⪰ 0 ("psd").
    """

    vectors: Array
    cone: str
    total: float | None

    name, has_coefficients = "bases", True

    @property
    def is_psd(self) -> bool:
        return self.cone != "free"

    @property
    def is_signed(self) -> bool:
        return self.cone != "simplex"

    def n_unknowns(self, order: int) -> int:
        return len(self.vectors)

    @cached_property
    def psd_cone(self) -> BasesCone:
        return BasesCone(self.vectors)

    @property
    def cone_constraint(self) -> BasesCone | None:
        return self.psd_cone if self.cone == "psd" else None

    @cached_property
    def independence(self) -> float:
        """A σ ≥ 0 with ‖Σ cᵢuᵢuᵢᵀ‖_F ≥ σ‖c‖ for every c, from the Gram matrix of the uᵢuᵢᵀ."""
        (count, order), gram = self.vectors.shape, (self.vectors @ self.vectors.T) ** 2
        if count > n_entries(order) or not np.isfinite(gram).all():
            return 0.0
        error = EPS * (2 * order + 4 * count + 16) * gram.trace() + UNDERFLOW
        return math.sqrt(max(np.linalg.eigvalsh(gram)[0] - error, 0.0))

    def directions(self, rows: Rows) -> Array:
        return self.vectors if rows.basis is None else frozen(self.vectors @ rows.basis)

    def checked(self, values: ArrayLike, n_features: int) -> Array:
        coef = checks.finite_array("coef", values, ndim=1)
        if len(coef) != len(self.vectors):
            raise ValueError(
                f"coef must have one entry per base, {len(self.vectors)}, not {len(coef)}"
            )
        return coef

    def as_point(self, values: Array) -> Metric:
        return Metric(self.vectors, values)

    near = as_point

    def adopt(self, point: Metric, n_features: int) -> Metric:
        if point.coef is None:
            raise ValueError("it has no coefficients")
        return self.as_point(self.checked(point.coef, n_features))

    def centre(self, rows: Rows) -> Metric:
        """Return uniform c: with the sum asked for, or else with a mean squared distance of 1."""
        if self.total is not None:
            return self.as_point(np.full(len(self.vectors), self.total / len(self.vectors)))
        spread = 2 * float((rows.centred @ self.vectors.T).var(axis=0, ddof=1).sum())
        return self.as_point(np.full(len(self.vectors), 1 / spread if spread > 1e-100 else 1.0))

    def repair(self, point: Metric) -> Metric:
        assert point.coef is not None
        is_simplex = self.cone == "simplex"
        if self.total is None:
            coef = self.project(point.coef)
        else:
            coef = summing_to(point.coef, self.total, nonnegative=is_simplex)
        coef = self.psd_cone.repair(coef, self.total) if self.cone == "psd" else coef
        return point if coef is point.coef else self.as_point(coef)

    def project(self, coef: Array) -> Array:
        """Project on the signs and the sum. The `psd` cone has no cheap projection."""
        if self.total is None:
            return np.maximum(coef, 0.0) if self.cone == "simplex" else coef
        if self.cone == "simplex":
            return project_on_simplex(coef, self.total) if np.isfinite(coef).all() else coef
        return np.asarray(coef - (coef.sum() - self.total) / len(coef))

    def constant(self, absorbed: Absorbed) -> float:
        """λ‖c‖₁ is at least λ·total."""
        return 0.0 if self.total is None else (Enclosure.around(absorbed.price) * self.total).lower

    def minimum(
        self, rows: Rows, linear: Minorant, absorbed: Absorbed, cone: Array | None
    ) -> Minimum:
        """With vᵢ = uᵢᵀ(G − Z)uᵢ and Z = RᵀR from `cone`, return total·min v, or 0 with no total.

        With a total that needs max v − min v ≤ 2λ, and without one −λ ≤ v ≤ λ. For c ≥ 0 there is
        no upper limit.
        """
        v, error = self.prices(rows, linear, cone)
        lowest, highest = float(np.min(v - error)), float(np.max(v + error))
        price = absorbed.price * (1 - 4 * EPS)
        if self.total is None:
            return Minimum(
                0.0, (-lowest if self.cone == "simplex" else max(-lowest, highest)) - price
            )
        value = self.total * (lowest - 4 * EPS * abs(lowest))
        return Minimum(value, -math.inf if self.cone == "simplex" else highest - lowest - 2 * price)

    def prices(self, rows: Rows, linear: Minorant, cone: Array | None) -> tuple[Array, Array]:
        """Return v and its rounding error, each of shape (B,)."""
        directions, sizes = self.directions(rows), np.abs(self.vectors)
        v = np.einsum("ij,ij->i", directions @ linear.scatter, directions)
        error = linear.error * np.einsum("ij,ij->i", sizes, sizes) + UNDERFLOW * sizes.any(axis=1)
        if np.ndim(linear.noise):
            # The products' own rounding is at most 1 + d/8 times the noise.
            error += (2 + rows.dim / 8) * (np.abs(directions) @ np.sqrt(linear.noise)) ** 2
        if self.cone == "psd" and cone is not None:
            R = np.nan_to_num(cone, nan=0.0, posinf=0.0, neginf=0.0)
            images = self.vectors @ R.T
            v -= np.einsum("ij,ij->i", images, images)
            reach = np.einsum("ij,ij->i", np.abs(images), sizes @ np.abs(R).T)
            error += EPS * (sizes.shape[1] + len(R) + 2) * reach
        return v, error


def bases(U: ArrayLike, cone: str = "simplex", total: float | None = 1.0) -> Bases:
    """Return the domain A = Σ cᵢuᵢuᵢᵀ, whose points are the coefficients c.

    Parameters
    ----------
    U : array of shape (n_bases, n_features)
        The uᵢ.
    cone : {"simplex", "free", "psd"}
        c ≥ 0; no further constraint, so that A may be indefinite; or A ⪰ 0.
    total : float or None
        Σc, which is above 0; or None to leave the sum free. The sum is met exactly, so where
        every |cᵢ| may exceed it, take a power of 2: large floats cannot add up to 0.3.
    """
    vectors = checks.data_matrix(U, "bases", min_rows=1)
    if not vectors.any():
        raise ValueError("bases holds only zeros")
    return Bases(
        frozen(vectors),
        checks.one_of("cone", cone, CONES),
        None if total is None else checks.positive("total", total),
    )
