"""Convex functions of the metric itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from certmetric._numerics import EPS, TINY, Array, Enclosure, checks, frozen, symmetric
from certmetric._operators import (
    Metric,
    Minorant,
    Rows,
    enclose_frobenius,
    enclose_inner,
    enclose_trace,
)
from certmetric._parts.description import arguments_of

if TYPE_CHECKING:
    from certmetric._parts.domains import Domain
    from certmetric._parts.unknowns import Unknown


class Split(NamedTuple):
    """A regulariser on a domain, as quadratic·‖A‖²_F + price·‖c‖₁ + `linear` + `dualised`.

    The domain absorbs the first two in its closed form. `linear` is in the rows' coordinates, and
    `dualised` gets a matrix of multipliers, as a loss gets a vector.
    """

    quadratic: float = 0.0
    price: float = 0.0
    linear: Minorant | None = None
    dualised: "Regulariser | None" = None


class Regulariser(ABC):
    """A closed convex function R of the metric A, its weight included.

    Every matrix here is symmetric, of shape (d, d). `value` and `conjugate` must be accurate to
    about d units in the last place; the problem adds the allowance for that.

    Attributes
    ----------
    nonnegative : bool
        Whether R is never below 0 at a feasible A.
    """

    formula: ClassVar[str] = "R(A)"
    nonnegative: ClassVar[bool] = False
    _is_opaque: ClassVar[bool] = False
    # The further matrix that it takes in place of A.
    _unknown: "Unknown | None" = None
    # False if `prox`, `admit` and `conjugate` take matrices that need not be symmetric.
    _is_symmetric: ClassVar[bool] = True

    @abstractmethod
    def value(self, A: Array) -> float:
        """Return R(A), which is infinite outside its domain."""

    @abstractmethod
    def subgradient(self, A: Array) -> Array:
        """Return a slope of R at A."""

    @abstractmethod
    def prox(self, A: Array, step: float) -> Array:
        """Return the P that minimises step·R(P) + ‖P − A‖²_F/2."""

    @abstractmethod
    def admit(self, slope: Array) -> Array:
        """Return a nearby slope at which the conjugate is finite."""

    @abstractmethod
    def conjugate(self, slope: Array) -> float:
        """Return R*(S) = sup ⟨S, A⟩ − R(A) over all symmetric A, for an admitted S."""

    def twin(self, A: Any) -> Any:
        """Return R of a CVXPY expression, for `certmetric.reference`."""
        raise NotImplementedError(f"{self.name} has no twin(), so CVXPY cannot express it")

    @property
    def name(self) -> str:
        """What messages call this regulariser."""
        return type(self).__name__

    @property
    def _order(self) -> int | None:
        """The number of features that it was made for, if it holds a matrix."""
        matrices = [x for x in arguments_of(self).values() if isinstance(x, np.ndarray)]
        return len(matrices[0]) if matrices else None

    @property
    def _natural_size(self) -> float:
        """What it adds to the size that is typical of an objective."""
        return 0.0

    def _lives_in_span(self, domain: "Domain") -> bool:
        """Tell whether only A's part in the span of the rows matters beside R.

        It does if no rotation changes R and no projection raises it, or if R takes coefficients.
        """
        return False

    def _is_nonnegative(self, domain: "Domain", *, exactly: bool = True) -> bool:
        """Tell whether R is never below 0 on the domain; unless `exactly`, but for rounding."""
        return self.nonnegative

    def _split(self, domain: "Domain", rows: Rows) -> Split:
        return Split(dualised=self)

    def _bend(self, A: Array, step: float) -> Callable[[Array], Array] | None:
        """Return 1 − ∂prox/∂A, for changes of shape (..., d, d), if it is known."""
        return None

    def _conjugate_near(self, slope: Array, radius: float) -> float:
        """Bound R*(S + E) from above, for all E with ‖E‖_F ≤ `radius`."""
        return np.inf

    def _enclose(self, point: Metric) -> Enclosure:
        """The rounding of A moves R by about its slope times that."""
        A = point.matrix
        value = float(self.value(A))
        moved = float(np.vdot(np.abs(self.subgradient(A)), _forming_error(point)))
        return Enclosure.around(value, 2 * moved + (len(A) + 8) * EPS * abs(value))


_Kind = TypeVar("_Kind", bound=Regulariser)


def _forming_error(point: Metric) -> Array:
    """Bound the error of each entry of `point.matrix`."""
    sizes = Metric(np.abs(point.vectors), None if point.coef is None else np.abs(point.coef)).matrix
    return (len(point.vectors) / 2 + 2) * (EPS * sizes + TINY * point.vectors.any())


@dataclass(frozen=True, eq=False)
class Frobenius(Regulariser):
    weight: float
    prior: Array | None = None

    name, formula, nonnegative = "frobenius", "‖A − A₀‖²_F", True

    @property
    def _centre(self) -> Array | float:
        return 0.0 if self.prior is None else self.prior

    def value(self, A: Array) -> float:
        return self.weight * float(np.sum((A - self._centre) ** 2))

    def subgradient(self, A: Array) -> Array:
        return 2 * self.weight * (A - self._centre)

    def prox(self, A: Array, step: float) -> Array:
        return self._centre + (A - self._centre) / (1 + 2 * step * self.weight)

    def admit(self, slope: Array) -> Array:
        return slope

    def conjugate(self, slope: Array) -> float:
        squares, shifts = slope**2 / (4 * self.weight), slope * self._centre
        return float(np.sum(squares + shifts) + 32 * EPS * np.sum(squares + np.abs(shifts)))

    def _conjugate_near(self, slope: Array, radius: float) -> float:
        """R* rises by ⟨E, A₀ + S/2λ⟩ + ‖E‖²/4λ."""
        reach = float(np.sum(np.abs(self._centre) + np.abs(slope) / (2 * self.weight)))
        rise = radius * (reach + radius / (4 * self.weight))
        return self.conjugate(slope) + rise * (1 + 64 * EPS)

    @property
    def _natural_size(self) -> float:
        return 0.0 if self.prior is None else self.weight * float(np.sum(self.prior**2))

    def _lives_in_span(self, domain: "Domain") -> bool:
        return self.prior is None and not domain.has_coefficients

    def _split(self, domain: "Domain", rows: Rows) -> Split:
        if domain.has_coefficients:
            return Split(dualised=self)
        if self.prior is None:
            return Split(self.weight)
        constant = self._natural_size * (1 - EPS * (rows.dim + 16))
        return Split(
            self.weight, linear=Minorant.of_matrix(-2 * self.weight * self.prior, constant)
        )

    def _enclose(self, point: Metric) -> Enclosure:
        return enclose_frobenius(point, self.weight, self.prior)


class _Linear(Regulariser):
    """A linear function, whose conjugate is finite only at its own slope."""

    def value(self, A: Array) -> float:
        return float(np.vdot(self.subgradient(A), A))

    def prox(self, A: Array, step: float) -> Array:
        return A - step * self.subgradient(A)

    def admit(self, slope: Array) -> Array:
        return self.subgradient(slope)

    def conjugate(self, slope: Array) -> float:
        return 0.0


@dataclass(frozen=True, eq=False)
class Trace(_Linear):
    weight: float

    name, formula, nonnegative = "trace", "tr A", True

    def subgradient(self, A: Array) -> Array:
        return self.weight * np.eye(len(A))

    def _is_nonnegative(self, domain: "Domain", *, exactly: bool = True) -> bool:
        return domain.is_psd

    def _lives_in_span(self, domain: "Domain") -> bool:
        return not domain.has_coefficients

    def _split(self, domain: "Domain", rows: Rows) -> Split:
        return Split(linear=Minorant.of_matrix(self.weight * np.eye(rows.dim)))

    def _enclose(self, point: Metric) -> Enclosure:
        return enclose_trace(point) * self.weight


@dataclass(frozen=True, eq=False)
class Inner(_Linear):
    """⟨C, A⟩, for a symmetric `matrix` C."""

    matrix: Array

    name, formula = "inner", "⟨C, A⟩"

    @cached_property
    def _is_nearly_psd(self) -> bool:
        values = np.linalg.eigvalsh(self.matrix)
        return bool(values[0] >= -1e-10 * values[-1])

    def subgradient(self, A: Array) -> Array:
        return self.matrix

    def _is_nonnegative(self, domain: "Domain", *, exactly: bool = True) -> bool:
        """A PSD linear term cannot make the objective negative."""
        return not exactly and domain.is_psd and self._is_nearly_psd

    def _split(self, domain: "Domain", rows: Rows) -> Split:
        return Split(linear=Minorant.of_matrix(self.matrix))

    def _enclose(self, point: Metric) -> Enclosure:
        return enclose_inner(self.matrix, point)


class _Norm(Regulariser):
    """Its conjugate is 0 on the dual ball, and its prox takes away the projection on that."""

    def prox(self, A: Array, step: float) -> Array:
        return A - step * self.admit(A / step)

    def conjugate(self, slope: Array) -> float:
        return 0.0


@dataclass(frozen=True, eq=False)
class L1(_Norm):
    """λ Σ|A_ij|, with or without the `diagonal`. On bases the domain reads it as λ‖c‖₁."""

    weight: float
    diagonal: bool = True

    name, formula, nonnegative = "l1", "‖A‖₁", True

    def prices(self, order: int) -> Array:
        """Return each entry's λ, shape (d, d)."""
        return self.weight * (1 - (not self.diagonal) * np.eye(order))

    def value(self, A: Array) -> float:
        return float(np.sum(self.prices(len(A)) * np.abs(A)))

    def subgradient(self, A: Array) -> Array:
        return np.asarray(self.prices(len(A)) * np.sign(A))

    def admit(self, slope: Array) -> Array:
        prices = self.prices(len(slope))
        return np.asarray(np.clip(slope, -prices, prices))

    def _bend(self, A: Array, step: float) -> Callable[[Array], Array]:
        return partial(np.multiply, np.abs(A) < step * self.prices(len(A)))

    def _lives_in_span(self, domain: "Domain") -> bool:
        return domain.has_coefficients

    def _split(self, domain: "Domain", rows: Rows) -> Split:
        """A PSD matrix has no negative entry on its diagonal, so the norm is linear there."""
        if domain.has_coefficients:
            return Split(price=self.weight)
        linear = Minorant.of_matrix(self.weight * np.eye(rows.dim)) if self.diagonal else None
        rest = None if domain.is_diagonal else replace(self, diagonal=False)
        return Split(linear=linear, dualised=rest)

    def _enclose(self, point: Metric) -> Enclosure:
        value = self.value(point.matrix)
        return Enclosure.around(value, self.value(_forming_error(point)) + 32 * EPS * value)


@dataclass(frozen=True, eq=False)
class GroupL1(_Norm):
    """λ Σ ‖row i of A‖₂. Only on matrices that need not be symmetric has it a closed prox."""

    weight: float

    name, formula, nonnegative, _is_symmetric = "group_l1", "Σᵢ ‖row i of A‖", True, False

    def value(self, A: Array) -> float:
        return self.weight * float(np.hypot.reduce(A, axis=1, initial=0.0).sum())

    def subgradient(self, A: Array) -> Array:
        lengths = np.linalg.norm(A, axis=1, keepdims=True)
        return np.asarray(self.weight * A / np.where(lengths > 0, lengths, 1.0))

    def admit(self, slope: Array) -> Array:
        lengths = np.hypot.reduce(slope, axis=1, keepdims=True, initial=0.0)
        longest = self.weight * (1 - (len(slope) + 4) * EPS)
        return np.asarray(slope * (longest / np.maximum(lengths, longest)))

    def _bend(self, A: Array, step: float) -> Callable[[Array], Array]:
        """A row that is not taken to 0 has (step·λ/‖row‖)(I − uuᵀ), for its direction u."""
        lengths = np.maximum(np.linalg.norm(A, axis=1, keepdims=True), step * self.weight)
        share, u = step * self.weight / lengths, A / lengths * (lengths > step * self.weight)
        return lambda change: share * (change - u * np.sum(u * change, axis=-1, keepdims=True))

    def _split(self, domain: "Domain", rows: Rows) -> Split:
        if domain.is_diagonal:
            return Trace(self.weight)._split(domain, rows)
        return Split(dualised=self)

    def _enclose(self, point: Metric) -> Enclosure:
        value = self.value(point.matrix)
        error = self.value(_forming_error(point)) + 2 * (point.vectors.shape[1] + 8) * EPS * value
        return Enclosure.around(value, error)


def placed(regulariser: _Kind, metric: "Unknown | None") -> _Kind:
    """Let a new regulariser be that of a further matrix."""
    if metric is not None and not hasattr(metric, "domain"):
        raise TypeError(f"metric must come from terms.metric(name), not be {metric!r:.80}")
    object.__setattr__(regulariser, "_unknown", metric)
    return regulariser


def frobenius(
    weight: float, prior: ArrayLike | None = None, *, metric: "Unknown | None" = None
) -> Regulariser:
    """Return λ‖A − A₀‖²_F, for the `weight` λ and a symmetric `prior` A₀, by default 0.

    Like every regulariser, it is of a further `metric` in place of A if one is given.
    """
    centre = None if prior is None else symmetric_matrix("frobenius()'s prior", prior)
    return placed(Frobenius(checked_weight("frobenius", weight), centre), metric)


def trace(weight: float, *, metric: "Unknown | None" = None) -> Regulariser:
    """Return λ·tr A, which favours a low rank."""
    return placed(Trace(checked_weight("trace", weight)), metric)


def inner(matrix: ArrayLike, *, metric: "Unknown | None" = None) -> Regulariser:
    """Return ⟨C, A⟩ = Σ C_ij·A_ij, for a symmetric `matrix` C."""
    return placed(Inner(symmetric_matrix("inner()'s matrix", matrix)), metric)


def l1(weight: float, diagonal: bool = True, *, metric: "Unknown | None" = None) -> Regulariser:
    """Return λ Σ|A_ij|, with or without the `diagonal`; or on `bases`, λ‖c‖₁."""
    return placed(L1(checked_weight("l1", weight), bool(diagonal)), metric)


def group_l1(weight: float, *, metric: "Unknown | None" = None) -> Regulariser:
    """Return λ Σᵢ ‖row i of A‖₂, which drops whole features.

    References
    ----------
    Ying, Huang and Campbell, "Sparse Metric Learning via Smooth Optimization", NIPS 2009.
    """
    return placed(GroupL1(checked_weight("group_l1", weight)), metric)


def checked_weight(name: str, weight: Any) -> float:
    return checks.nonnegative(f"{name}()'s weight", weight)


def symmetric_matrix(name: str, values: ArrayLike) -> Array:
    """Return a square matrix that is symmetric but for rounding, made exactly so."""
    matrix = checks.data_matrix(values, name, min_rows=1)
    if len(matrix) != matrix.shape[1]:
        raise ValueError(f"{name} must have the shape of a square, not {matrix.shape}")
    scale = np.sqrt(np.abs(matrix.diagonal()))
    allowed = 1e-6 * np.maximum(np.outer(scale, scale), np.abs(matrix))
    if np.any(np.abs(matrix - matrix.T) > allowed):
        raise ValueError(f"{name} must be symmetric")
    return frozen(symmetric(matrix))
