"""Further losses of one number, and the indicator that states a constraint."""

import numpy as np
from scipy.special import wrightomega, xlogy

from certmetric._numerics import EPS, TINY, Array
from certmetric._parts.losses import Loss, Sublinear


class Exponential(Loss):
    name, formula, nonnegative, smooth = "exponential", "exp({z})", True, True

    def value(self, z: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(z)

    subgradient = value

    def range(self, low: Array, high: Array) -> tuple[Array, Array]:
        # Far below 0 the exponential underflows, though f is positive.
        least = np.maximum(self.value(low) * (1 - 4 * EPS) - 1e-300, 0.0)
        return least, self.value(high) * (1 + 4 * EPS) + 1e-300

    def curvature(self, z: Array) -> Array:
        return self.value(z)

    def prox(self, z: Array, step: Array) -> Array:
        """p + step·eᵖ = z, so z − p is Wright's ω at z + log step."""
        omega = wrightomega(z + np.log(step))
        return np.asarray(np.where(omega > 1, np.log(np.maximum(omega, 1.0) / step), z - omega))

    def admit(self, slope: Array) -> Array:
        return np.maximum(slope, 0.0)

    def conjugate(self, slope: Array) -> Array:
        """u·log u − u, which cancels near u = e, so it is rounded up."""
        entropy = xlogy(slope, slope)
        return np.asarray(entropy - slope + 4 * EPS * (np.abs(entropy) + slope))

    def bend(self, z: Array, step: Array) -> Array:
        omega = wrightomega(z + np.log(step))
        return np.asarray(omega / (1 + omega))


class Absolute(Sublinear):
    name, formula, nonnegative = "absolute", "|{z}|", True
    _kink = (-1.0, 1.0)

    def value(self, z: Array) -> Array:
        return np.abs(z)

    def range(self, low: Array, high: Array) -> tuple[Array, Array]:
        return np.maximum(np.maximum(low, -high), 0.0), np.maximum(-low, high)

    def subgradient(self, z: Array) -> Array:
        return np.asarray(np.sign(z))

    def prox(self, z: Array, step: Array) -> Array:
        return z - np.clip(z, -step, step)

    def admit(self, slope: Array) -> Array:
        return np.clip(slope, -1.0, 1.0)

    def bend(self, z: Array, step: Array) -> Array:
        return (np.abs(z) < step).astype(np.float64)


class Huber(Loss):
    name, formula, nonnegative, smooth = "huber", "huber({z})", True, True

    def value(self, z: Array) -> Array:
        inner = self.subgradient(z)
        return inner * (z - inner / 2)

    def range(self, low: Array, high: Array) -> tuple[Array, Array]:
        least, most = Absolute().range(low, high)
        return np.maximum(self.value(least) - TINY, 0.0), self.value(most) + TINY * (most > 0)

    def subgradient(self, z: Array) -> Array:
        return np.clip(z, -1.0, 1.0)

    def admit(self, slope: Array) -> Array:
        return np.clip(slope, -1.0, 1.0)

    def curvature(self, z: Array) -> Array:
        return np.where(np.abs(z) < 1, 1.0, 0.0)

    def prox(self, z: Array, step: Array) -> Array:
        return z - step * self.subgradient(z / (1 + step))

    def conjugate(self, slope: Array) -> Array:
        return np.asarray(slope**2 / 2 + TINY * (slope != 0))

    def bend(self, z: Array, step: Array) -> Array:
        return np.asarray((np.abs(z) < 1 + step) * step / (1 + step))


class Nonpositive(Sublinear):
    """0 where z ≤ 0, and else infinite."""

    name, formula, nonnegative = "constraint", "{z} ≤ 0", True
    _kink = (0.0, np.inf)

    def value(self, z: Array) -> Array:
        return np.where(z <= 0, 0.0, np.inf)

    def range(self, low: Array, high: Array) -> tuple[Array, Array]:
        return np.where(low > 0, np.inf, 0.0), self.value(high)

    def _domain(self, size: int) -> Array:
        return np.outer([-np.inf, 0.0], np.ones(size))

    def subgradient(self, z: Array) -> Array:
        return np.zeros_like(z)

    def prox(self, z: Array, step: Array) -> Array:
        return np.minimum(z, 0.0)

    def admit(self, slope: Array) -> Array:
        return np.maximum(slope, 0.0)

    def bend(self, z: Array, step: Array) -> Array:
        return (z > 0).astype(np.float64)
