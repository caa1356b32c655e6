"""The sets of matrices that a metric may lie in: PSD ones, and diagonal ones."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from certmetric._numerics import EPS, Array, checks, frozen, positive_factor, project_on_simplex
from certmetric._operators import (
    BasesCone,
    Metric,
    Minorant,
    Rows,
    Subspace,
    n_entries,
    with_trace,
    within_trace,
)
from certmetric._parts.divergence import LogDet


class Absorbed(NamedTuple):
    """The regularisers that a domain minimises in closed form: q‖A‖²_F + price·‖c‖₁ + LogDet.

    `is_bare` says that the objective has no regulariser at all.
    """

    quadratic: float = 0.0
    price: float = 0.0
    logdet: LogDet | None = None
    is_bare: bool = False


class Minimum(NamedTuple):
    """A lower bound, `value`, on ⟨G, A⟩ + the absorbed regularisers over a domain.

    It holds if `violation` ≤ 0, and else the minimum is −∞. The value is concave in G and the
    violation convex, so both can be mixed.
    """

    value: float
    violation: float = -math.inf


class Domain(ABC):
    """A closed convex set of metrics. A point's *values* are its matrix, or its coefficients."""

    name: str
    # Whether a point is given by coefficients, and whether it is a diagonal matrix.
    has_coefficients = is_diagonal = False
    # A cap on tr A, its one value, and the sum of the coefficients.
    max_trace: float | None = None
    trace: float | None = None
    total: float | None = None
    # Where losses alone cannot tell some directions from rounding, the others.
    subspace: Subspace | None = None

    @property
    def is_psd(self) -> bool:
        """Whether every point is a PSD matrix, so that no distance is negative."""
        return True

    @property
    def is_signed(self) -> bool:
        """Whether a point has coefficients that may be negative."""
        return False

    @property
    def limits(self) -> tuple[float, float] | None:
        """The least and the most that a point can be, if it is one number."""
        return None

    @property
    def cone_constraint(self) -> BasesCone | None:
        """A ⪰ 0, where that constrains coefficients of either sign."""
        return None

    def directions(self, rows: Rows) -> Array:
        """Return the uᵢ of A = Σ cᵢuᵢuᵢᵀ in the rows' coordinates, shape (B, k), or the axes."""
        return np.eye(rows.dim)

    def project(self, values: Array) -> Array:
        """Project eigenvalues, weights or coefficients on their signs, limits and sum."""
        if self.trace is not None:
            return project_on_simplex(values, self.trace)
        values = np.maximum(values, 0.0)
        if self.max_trace is None or values.sum() <= self.max_trace:
            return values
        return project_on_simplex(values, self.max_trace)

    def n_unknowns(self, order: int) -> int:
        """Count the numbers that name a point, for rows with `order` coordinates."""
        return order if self.is_diagonal else n_entries(order)

    @abstractmethod
    def repair(self, point: Metric) -> Metric:
        """Return `point` if it is exactly feasible, and else a feasible point near it."""

    @abstractmethod
    def minimum(
        self, rows: Rows, linear: Minorant, absorbed: Absorbed, cone: Array | None
    ) -> Minimum:
        """Return minus the conjugate at −G, less the constant, with its rounding taken off."""

    def constant(self, absorbed: Absorbed) -> float:
        """Return what the absorbed regularisers cost at every feasible point, rounded down."""
        return 0.0

    def value_of(self, point: Metric) -> Array | float:
        """Return the values that `checked` takes."""
        return frozen(point.matrix if point.coef is None else point.coef)

    def _with_trace(self, point: Metric) -> Metric:
        if self.trace is not None:
            return with_trace(point, self.trace)
        return point if self.max_trace is None else within_trace(point, self.max_trace)

    def _on_spectrum(self, values: Array, q: float) -> Minimum:
        """Return −νη − Σ [v − ν]₊²/4q for the eigenvalues v of −G, at the best ν for the trace η.

        ν is at least 0 for a cap, and 0 without one. With q = 0, no v may exceed it.
        """
        largest, eta, nu = float(values.max(initial=-math.inf)), self.trace or self.max_trace, 0.0
        if eta is not None:
            nu = largest - (float(project_on_simplex(values, 2 * q * eta).max()) if q else 0.0)
            nu = nu if self.trace else max(nu, 0.0)
        elif not q:
            return Minimum(0.0, largest)
        price, squares = nu * (eta or 0.0), _squares(values - nu, q) if q else 0.0
        return Minimum(-price - squares - EPS * (len(values) + 16) * (abs(price) + squares))

    def checked(self, values: ArrayLike, n_features: int) -> Array:
        return checks.square_matrix("matrix", values, n_features)

    def as_point(self, values: Array) -> Metric:
        """Read checked values as they stand, feasible or not."""
        return Metric.from_matrix(values)

    def near(self, values: Array) -> Metric:
        """Return a point near the values, for `repair` to finish."""
        return Metric(positive_factor(values))

    def adopt(self, point: Metric, n_features: int) -> Metric:
        """Return another problem's point in this domain's form, for `repair` to finish."""
        if point.vectors.shape[1] != n_features:
            raise ValueError(f"it has {point.vectors.shape[1]} features, not {n_features}")
        return point

    def centre(self, rows: Rows) -> Metric:
        """Return a point well inside, for `repair` to finish."""
        return rows.euclidean()


@dataclass(frozen=True)
class Psd(Domain):
    """A ⪰ 0 with tr A ≤ `max_trace`, with tr A = `trace`, or else within a `subspace`."""

    max_trace: float | None = None
    trace: float | None = None
    subspace: Subspace | None = field(default=None, compare=False)

    name = "psd"

    def repair(self, point: Metric) -> Metric:
        point = point if point.coef is None else Metric(point.factor)
        point = point if self.subspace is None else self.subspace.repair(point)
        return self._with_trace(point)

    def minimum(
        self, rows: Rows, linear: Minorant, absorbed: Absorbed, cone: Array | None
    ) -> Minimum:
        """Each eigenvalue of −G is first raised by the most that rounding can have lowered it."""
        if absorbed.logdet is not None:
            return Minimum(absorbed.logdet.minimum_with(linear))
        if rows.dim == 0:
            return Minimum(0.0)
        error = 4 * EPS * (rows.dim + 2) * float(np.linalg.norm(linear.scatter))
        values = np.linalg.eigvalsh(-linear.scatter) + (linear.spectral_error + error)
        return self._on_spectrum(values, absorbed.quadratic)


@dataclass(frozen=True)
class Diagonal(Domain):
    """A = diag(w) with w ≥ 0, and any Σw = `trace`. A factor has one nonzero a row at most."""

    trace: float | None = None

    name, is_diagonal = "diagonal", True

    def repair(self, point: Metric) -> Metric:
        if point.coef is None and np.count_nonzero(point.vectors, axis=1).max(initial=0) <= 1:
            return self._with_trace(point)
        squares = point.vectors**2
        weights = squares.sum(axis=0) if point.coef is None else point.coef @ squares
        return self._with_trace(self.of_weights(weights))

    def near(self, values: Array) -> Metric:
        return self.of_weights(values.diagonal())

    @staticmethod
    def of_weights(weights: Array) -> Metric:
        return Metric(np.diag(np.sqrt(np.maximum(weights, 0.0))))

    def minimum(
        self, rows: Rows, linear: Minorant, absorbed: Absorbed, cone: Array | None
    ) -> Minimum:
        """As for `Psd`, on G's diagonal alone."""
        diagonal = linear.scatter.diagonal()
        if absorbed.logdet is not None and absorbed.logdet.prior is None:
            return Minimum(
                absorbed.logdet.minimum_on_diagonal(diagonal, linear.error + linear.noise)
            )
        if absorbed.logdet is not None:
            # Off the diagonal G is free, and is best where it cancels the prior's linear term.
            slope = absorbed.logdet.linear_slope(rows.dim)
            free = Minorant.of_matrix(np.diag(slope.diagonal()) - slope)
            both = Minorant.total([linear._replace(scatter=np.diag(diagonal)), free])
            return Minimum(absorbed.logdet.minimum_with(both))
        values = linear.error + linear.noise - diagonal
        # With losses alone, a constant column's weight changes nothing.
        is_free = absorbed.is_bare and self.trace is None
        return self._on_spectrum(
            values[rows.extents > 0] if is_free else values, absorbed.quadratic
        )


def _squares(values: Array, quadratic: float) -> float:
    """Return Σ [v]₊²/4q. Dividing first keeps the squares from underflowing when q is tiny."""
    excess = np.maximum(values, 0.0) / (2 * math.sqrt(quadratic))
    return float(excess @ excess)


def psd(max_trace: float | None = None, trace: float | None = None) -> Domain:
    """Return the domain A ⪰ 0, with tr A ≤ `max_trace` or tr A = `trace` if one is given."""
    if max_trace is not None and trace is not None:
        raise ValueError("psd() takes max_trace or trace, not both")
    return Psd(
        None if max_trace is None else checks.positive("max_trace", max_trace),
        None if trace is None else checks.positive("trace", trace),
    )


def diagonal(total: float | None = None) -> Domain:
    """Return the domain A = diag(w) with w ≥ 0, which weighs the features, and any Σw = `total`."""
    return Diagonal(None if total is None else checks.positive("total", total))
