"""Further unknowns of a problem, beside its own A: matrices, and numbers in a box."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from certmetric._numerics import EPS, Array, checks, frozen
from certmetric._operators import UNDERFLOW, Metric, Minorant, Rows
from certmetric._parts.domains import Absorbed, Domain, Minimum, Psd

# A number b is the distance of these two rows under the 1 × 1 matrix b.
UNIT_ROWS = frozen(np.array([[0.0], [1.0]]))


@dataclass(frozen=True)
class Box(Domain):
    """One number between `low` and `high`, which is a point's only coefficient."""

    low: float
    high: float

    name, has_coefficients, is_diagonal = "box", True, True

    @property
    def is_psd(self) -> bool:
        return self.low >= 0

    @property
    def limits(self) -> tuple[float, float]:
        return self.low, self.high

    def checked(self, values: ArrayLike, n_features: int) -> Array:
        return checks.finite_array("a scalar's value", values, ndim=0).reshape(1)

    def as_point(self, values: Array) -> Metric:
        return Metric(UNIT_ROWS[1:], values)

    near = as_point

    def value_of(self, point: Metric) -> float:
        return float(point.matrix[0, 0])

    def centre(self, rows: Rows) -> Metric:
        """Return the number nearest to 1 within the middle of the box."""
        margin = min((self.high - self.low) / 2, max(abs(self.low), 1.0))
        return self.as_point(np.clip([1.0], self.low + margin, self.high - margin))

    def project(self, coef: Array) -> Array:
        return np.clip(coef, self.low, self.high)

    def repair(self, point: Metric) -> Metric:
        value = self.value_of(point)
        is_inside = point.coef is not None and self.low <= value <= self.high
        return point if is_inside else self.as_point(self.project(np.array([value])))

    def minimum(
        self, rows: Rows, linear: Minorant, absorbed: Absorbed, cone: Array | None
    ) -> Minimum:
        slope, error = float(linear.scatter[0, 0]), linear.spectral_error + UNDERFLOW
        ends = (slope * b - (error + 4 * EPS * abs(slope)) * abs(b) for b in (self.low, self.high))
        return Minimum(min(ends))


@dataclass(frozen=True, eq=False)
class Unknown:
    """A further matrix or number, which `solution.values` gives under its `name`."""

    name: str
    domain: Domain

    def __repr__(self) -> str:
        return f"<unknown {self.name!r} in {self.domain.name}>"


def box(low: float, high: float) -> Box:
    limits = checks.finite_array("scalar()'s limits", [low, high], ndim=1).tolist()
    if not low < high:
        raise ValueError(f"scalar() needs low < high, not {low:g} and {high:g}")
    return Box(*limits)


def metric(name: str, domain: Domain | None = None) -> Unknown:
    """Return a further matrix to learn, for the `metric` of `distance` and of the regularisers.

    Parameters
    ----------
    name : str
        Its key in ``solution.values``.
    domain : domain, optional
        `psd()` by default.
    """
    if not isinstance(domain, Domain | None):
        raise TypeError(f"domain must be psd(), diagonal() or bases(U), not {domain!r:.80}")
    if getattr(domain, "cone", None) == "psd":
        raise ValueError('only the problem\'s own metric can lie in bases(U, cone="psd")')
    # The name is printed in formulas, so it may hold no markup.
    if not (isinstance(name, str) and name.isascii() and name.isidentifier()) or name == "A":
        raise ValueError(
            f"an unknown's name must be letters, digits and _, and not A itself, not {name!r:.80}"
        )
    return Unknown(name, domain or Psd())
