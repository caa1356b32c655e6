"""Convex functions of one number, each with all that solvers and bounds ask of it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, xlog1py, xlogy

from certmetric._numerics import EPS, TINY, Array, Indices
from certmetric._operators import divergence_range


class Loss(ABC):
    """A closed convex function f, of which a term sums w·f(z) over the entries z.

    Every method takes and returns arrays of shape (N,). `value` and `conjugate` must be accurate
    to a few units in the last place; the problem adds the allowance for that.

    Attributes
    ----------
    nonnegative : bool
        Whether f is never below 0, which lets the gap be relative to the objective alone.
    smooth : bool
        Whether f has no kink, so that its slope at a point serves as a multiplier.
    elementwise : bool
        False if entries act together. The values of a group then add up to the group's value, its
        entries share one weight and one step, and `range` must be overridden.
    """

    formula: ClassVar[str] = "f({z})"
    nonnegative: ClassVar[bool] = False
    smooth: ClassVar[bool] = False
    elementwise: ClassVar[bool] = True
    _is_linear: ClassVar[bool] = False
    _is_opaque: ClassVar[bool] = False
    # Whether f lies within a constant of the largest entry, or below it.
    _is_maximum: ClassVar[bool] = False
    # If f(z) = max(low·z, high·z), those two slopes.
    _kink: ClassVar[tuple[float, float] | None] = None
    # A group's Hessian is bbᵀ, where b is the root of its entries' `curvature` with these signs.
    _signs: ClassVar[tuple[int, ...]] = (1,)

    @abstractmethod
    def value(self, z: Array) -> Array:
        """Return f(z), which is infinite outside its domain."""

    @abstractmethod
    def subgradient(self, z: Array) -> Array:
        """Return a slope of f at z."""

    @abstractmethod
    def prox(self, z: Array, step: Array) -> Array:
        """Return the p that minimises step·f(p) + (p − z)²/2."""

    @abstractmethod
    def admit(self, slope: Array) -> Array:
        """Return a nearby slope at which the conjugate is finite."""

    @abstractmethod
    def conjugate(self, slope: Array) -> Array:
        """Return f*(u) = sup uz − f(z), for admitted slopes u."""

    def curvature(self, z: Array) -> Array:
        """Return f″(z). It is optional, and gives a loss without a kink a faster Newton method."""
        raise NotImplementedError(f"{self.name} has no curvature()")

    def twin(self, z: Any) -> Any:
        """Return f of a CVXPY expression, entry by entry, for `certmetric.reference`."""
        raise NotImplementedError(f"{self.name} has no twin(), so CVXPY cannot express it")

    @property
    def name(self) -> str:
        """What messages call this loss."""
        return type(self).__name__

    @property
    def _has_curvature(self) -> bool:
        is_given = type(self).curvature is not Loss.curvature
        return is_given and (self.elementwise or len(self._signs) > 1)

    @property
    def _is_uniform(self) -> bool:
        """Whether every entry has the same f, so that any of them can be taken alone."""
        return self.elementwise

    def _domain(self, size: int) -> Array:
        """Return the ends of the interval on which each entry's f is finite: 0 or ±∞, (2, N)."""
        return np.outer([-np.inf, np.inf], np.ones(size))

    def _slope_limits(self, size: int) -> Array:
        """Bound each entry's slope from below and above, shape (2, N), by those far out."""
        sides = np.outer([-1.0, 1.0], np.ones(size))
        if not self.elementwise:
            return sides * np.inf
        near, far = (np.array([self.subgradient(z * s) for s in sides]) for z in (1e50, 1e100))
        limits = np.where(np.abs(far) < np.abs(near), 0.0, sides * np.inf)
        limits = np.where(np.isclose(near, far, rtol=1e-12, atol=0.0), far, limits)
        return np.where([np.isfinite(self.value(1e100 * s)) for s in sides], limits, sides * np.inf)

    def range(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Return the least and the most that f can be between `low` and `high`.

        A convex f is largest at an end, and lies above its tangent at the lower one.
        """
        reach = 4 * EPS * np.maximum(np.abs(low), np.abs(high))
        at_low, width = self.value(low - reach), high - low + 2 * reach
        most = np.maximum(at_low, self.value(high + reach))
        least = at_low + np.minimum(self.subgradient(low - reach), 0.0) * width
        least = np.where(np.isfinite(at_low), least - 8 * EPS * np.abs(at_low), -np.inf)
        return np.maximum(least, 0.0) if self.nonnegative else least, most + 8 * EPS * np.abs(most)

    def bend(self, z: Array, step: Array) -> Array:
        """Return 1 − ∂prox/∂z, between 0 and 1, which Newton's method takes as curvature."""
        h = 1e-3 * np.minimum(step, 1.0) + 1e-9 * np.abs(z)
        moved = self.prox(z + h, step) - self.prox(z - h, step)
        return np.clip(1 - moved / (2 * h), 0.0, 1.0)

    def _bend_factor(self, z: Array, step: Array) -> Array | None:
        """If f joins M entries at a time, return B, shape (M, M, N/M), with 1 − ∂prox/∂z = BᵀB."""
        return None

    def _slope_error(self, slope: Array) -> float:
        """Bound how far each admitted slope lies from one in the conjugate's exact domain."""
        return 0.0

    def _groups(self, size: int) -> Indices | None:
        """If the slopes within groups of entries have a fixed sum, number each entry's group.

        `bend` then gives b, with 1 − ∂prox/∂z = diag b − bbᵀ/Σb in each group.
        """
        return None


class Sublinear(Loss):
    """f(cz) = c·f(z) for every c > 0, so its conjugate is 0 wherever it is finite."""

    def conjugate(self, slope: Array) -> Array:
        return np.zeros_like(slope)


class Hinge(Sublinear):
    name, formula, nonnegative = "hinge", "[{z}]₊", True
    _kink = (0.0, 1.0)

    def value(self, z: Array) -> Array:
        return np.maximum(z, 0.0)

    def range(self, low: Array, high: Array) -> tuple[Array, Array]:
        return self.value(low), self.value(high)

    def subgradient(self, z: Array) -> Array:
        return (z > 0).astype(np.float64)

    def prox(self, z: Array, step: Array) -> Array:
        return z - np.minimum(np.maximum(z, 0.0), step)

    def admit(self, slope: Array) -> Array:
        return np.clip(slope, 0.0, 1.0)

    def bend(self, z: Array, step: Array) -> Array:
        return ((z > 0) & (z < step)).astype(np.float64)


class SquaredHinge(Loss):
    name, formula, nonnegative, smooth = "squared_hinge", "[{z}]₊²", True, True

    def value(self, z: Array) -> Array:
        return np.maximum(z, 0.0) ** 2

    def range(self, low: Array, high: Array) -> tuple[Array, Array]:
        return _square_range(np.maximum(low, 0.0), np.maximum(high, 0.0))

    def subgradient(self, z: Array) -> Array:
        return 2 * np.maximum(z, 0.0)

    def prox(self, z: Array, step: Array) -> Array:
        return np.minimum(z, z / (1 + 2 * step))

    def admit(self, slope: Array) -> Array:
        return np.maximum(slope, 0.0)

    def conjugate(self, slope: Array) -> Array:
        return np.asarray(slope**2 / 4 + TINY * (slope != 0))

    def curvature(self, z: Array) -> Array:
        return np.where(z > 0, 2.0, 0.0)

    def bend(self, z: Array, step: Array) -> Array:
        return (z > 0) * (2 * step / (1 + 2 * step))


class Squared(Loss):
    name, formula, nonnegative, smooth = "squared", "({z})²", True, True

    def value(self, z: Array) -> Array:
        return z**2

    def range(self, low: Array, high: Array) -> tuple[Array, Array]:
        return _square_range(np.maximum(np.maximum(low, -high), 0.0), np.maximum(-low, high))

    def subgradient(self, z: Array) -> Array:
        return 2 * z

    def prox(self, z: Array, step: Array) -> Array:
        return z / (1 + 2 * step)

    def admit(self, slope: Array) -> Array:
        return slope

    def conjugate(self, slope: Array) -> Array:
        return np.asarray(slope**2 / 4 + TINY * (slope != 0))

    def curvature(self, z: Array) -> Array:
        return np.full_like(z, 2.0)

    def bend(self, z: Array, step: Array) -> Array:
        return np.broadcast_to(2 * step / (1 + 2 * step), z.shape)


class Linear(Sublinear):
    name, formula, smooth = "linear", "({z})", True
    _is_linear = True

    def value(self, z: Array) -> Array:
        return z

    def range(self, low: Array, high: Array) -> tuple[Array, Array]:
        return low, high

    def subgradient(self, z: Array) -> Array:
        return np.ones_like(z)

    def prox(self, z: Array, step: Array) -> Array:
        return z - step

    def admit(self, slope: Array) -> Array:
        return np.ones_like(slope)

    def bend(self, z: Array, step: Array) -> Array:
        return np.zeros_like(z)


class Logistic(Loss):
    name, formula, nonnegative, smooth = "logistic", "log(1 + exp({z}))", True, True

    def value(self, z: Array) -> Array:
        return np.asarray(np.maximum(z, 0.0) + np.log1p(np.exp(-np.abs(z))))

    def subgradient(self, z: Array) -> Array:
        return np.asarray(expit(z))

    def prox(self, z: Array, step: Array) -> Array:
        """Solve p + step·σ(p) = z.

        By symmetry the root may be taken to be below 0, where the left side is convex, so Newton's
        method descends to it from above.
        """
        is_positive = z > step / 2
        target = np.where(is_positive, step - z, z)
        # Either p < −log step, or step·eᵖ/2 ≤ step·σ(p) = target − p ≤ room.
        room = np.maximum(target + np.log(step), 1.0)
        p = np.minimum(np.minimum(target, 0.0), np.log(2 * room / step))
        for _ in range(50):
            share = expit(p)
            change = (p + step * share - target) / (1 + step * share * (1 - share))
            p = p - change
            if not np.any(change > 1e-9 * np.minimum(step, 1.0) + 4 * EPS * np.abs(p)):
                break
        return np.asarray(np.where(is_positive, -p, p))

    def range(self, low: Array, high: Array) -> tuple[Array, Array]:
        # Far below 0 the exponential underflows, though f is positive.
        return self.value(low) * (1 - 4 * EPS), self.value(high) * (1 + 4 * EPS) + 1e-300

    def admit(self, slope: Array) -> Array:
        return np.clip(slope, 0.0, 1.0)

    def conjugate(self, slope: Array) -> Array:
        return np.asarray(xlogy(slope, slope) + xlog1py(1 - slope, -slope))

    def curvature(self, z: Array) -> Array:
        return np.asarray(expit(z) * expit(-z))

    def bend(self, z: Array, step: Array) -> Array:
        share = expit(self.prox(z, step))
        curvature = step * share * (1 - share)
        return np.asarray(curvature / (1 + curvature))


@dataclass(frozen=True, eq=False)
class SlackDivergence(Loss):
    """φ(z/b) where z exceeds its `bound` b ≠ 0, and else 0, for φ(t) = t − log t − 1.

    With z = −d and b = −l it charges a distance for falling short of l.
    """

    bound: Array

    name, formula, nonnegative = "slack_divergence", "φ₊(({z}) / {bound})", True

    @property
    def _is_uniform(self) -> bool:
        return self.bound.ndim == 0

    def _domain(self, size: int) -> Array:
        return np.array([np.full(size, -np.inf), np.where(self.bound > 0, np.inf, np.zeros(size))])

    def value(self, z: Array) -> Array:
        ratio = np.where(z > self.bound, z / self.bound, 1.0)
        with np.errstate(divide="ignore"):
            return np.asarray(np.maximum(ratio - 1 - np.log(np.maximum(ratio, 0.0)), 0.0))

    def range(self, low: Array, high: Array) -> tuple[Array, Array]:
        rises, first, second = self.bound > 0, low / self.bound, high / self.bound
        floor, ceiling = np.where(rises, 1.0, 0.0), np.where(rises, np.inf, 1.0)
        least, most = np.minimum(first, second), np.maximum(first, second)
        ends = least * (1 - 2 * EPS), most * (1 + 2 * EPS)
        return divergence_range(*(np.minimum(np.maximum(end, floor), ceiling) for end in ends))

    def subgradient(self, z: Array) -> Array:
        return (z > self.bound) * (1 - 1 / self._ratio(z)) / self.bound

    def _ratio(self, z: Array) -> Array:
        """Return z/b. Where f is infinite, derivatives are taken at a small ratio instead."""
        ratio = z / self.bound
        return np.where(ratio > 1e-100, ratio, 1e-12)

    def prox(self, z: Array, step: Array) -> Array:
        """In units of b, solve t + s(1 − 1/t) = z/b."""
        s = step / self.bound**2
        return np.where(z > self.bound, self.bound * barrier_root(z / self.bound - s, s), z)

    def admit(self, slope: Array) -> Array:
        ceiling = np.where(self.bound > 0, (1 - 16 * EPS) / self.bound, np.inf)
        return np.clip(slope, 0.0, ceiling)

    def conjugate(self, slope: Array) -> Array:
        spent = slope * self.bound
        # Near 1 the product's rounding is magnified.
        return np.asarray(-np.log1p(-spent - 2 * EPS * np.abs(spent)))

    def curvature(self, z: Array) -> Array:
        return np.asarray((z > self.bound) / (self._ratio(z) * self.bound) ** 2)

    def bend(self, z: Array, step: Array) -> Array:
        return np.asarray((z > self.bound) * step / (step + self.prox(z, step) ** 2))


def _square_range(least: Array, most: Array) -> tuple[Array, Array]:
    """Square two sizes. A huge weight would magnify what underflow takes from them."""
    return np.maximum(least**2 - TINY, 0.0), most**2 + TINY * (most > 0)


def barrier_root(z: Array, step: Array | float) -> Array:
    """Return the p > 0 with p − step/p = z, which is the prox of −log."""
    larger = (np.abs(z) + np.sqrt(z**2 + 4 * step)) / 2
    return np.asarray(np.where(z > 0, larger, step / np.maximum(larger, 1e-300)))
