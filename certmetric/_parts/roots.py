"""Losses of plain distances, which are the roots of the squared ones."""

import numpy as np

from certmetric._numerics import EPS, Array
from certmetric._parts.losses import Loss, Sublinear

# A root has no slope at 0, so there it takes the one at this share of its natural size.
_NEAR_ZERO = 1e-24
# Nor is it ever flat.
_FLATTEST = -1e-50
_MAX_NEWTON_STEPS = 200


class NegativeRoot(Loss):
    """−√z, which is infinite below 0."""

    name, formula, smooth = "negative_root", "(−√({z}))", True

    def value(self, z: Array) -> Array:
        return np.where(z < 0, np.inf, -np.sqrt(np.abs(z)))

    def _domain(self, size: int) -> Array:
        return np.outer([0.0, np.inf], np.ones(size))

    def range(self, low: Array, high: Array) -> tuple[Array, Array]:
        return self.value(high) * (1 + EPS), self.value(low) * (1 - EPS)

    def subgradient(self, z: Array) -> Array:
        return np.asarray(-0.5 / np.sqrt(np.where(z > 0, z, _NEAR_ZERO)))

    def prox(self, z: Array, step: Array) -> Array:
        """Solve r³ − zr = step/2 for r = √p. The left side is convex, so Newton descends to it."""
        slope = np.maximum(2 * np.cbrt(step / 2) ** 2, np.maximum(-2 * z, 4 * z))
        r = np.sqrt(np.maximum(z, 0.0)) + step / slope
        for _ in range(_MAX_NEWTON_STEPS):
            change = (r * (r * r - z) - step / 2) / (3 * r * r - z)
            r = r - change
            if not np.any(change > 4 * EPS * r):
                break
        return np.asarray(r * r)

    def admit(self, slope: Array) -> Array:
        return np.minimum(slope, _FLATTEST)

    def conjugate(self, slope: Array) -> Array:
        return -0.25 / slope

    def curvature(self, z: Array) -> Array:
        return np.asarray(0.25 / np.where(z > 0, z, _NEAR_ZERO) ** 1.5)

    def bend(self, z: Array, step: Array) -> Array:
        return np.asarray(step / (step + 4 * self.prox(z, step) ** 1.5))


class RootHinge(Sublinear):
    """[√[p]₊ − √u]₊², where the first half of the entries holds the p and the second their u.

    It is infinite for u < 0. It grows in proportion to its
    arguments, so its conjugate is 0 on the slopes (a, −m) with 0 ≤ a ≤ m/(1 + m).
    """

    name, formula, nonnegative, elementwise = "root_hinge", "[√[{z}]₊ − √({u})]₊²", True, False
    _signs = (1, -1)

    def value(self, z: Array) -> Array:
        return _shared(*_halves(z))

    def _domain(self, size: int) -> Array:
        return np.repeat([[-np.inf, 0.0], [np.inf, np.inf]], size // 2, axis=1)

    def _slope_limits(self, size: int) -> Array:
        return np.repeat([[0.0, -np.inf], [1.0, 0.0]], size // 2, axis=1)

    def range(self, low: Array, high: Array) -> tuple[Array, Array]:
        """It rises with p and falls with u. Moving those covers the roots' rounding."""
        low_p, low_u = _halves(low * (1 - 4 * EPS))
        high_p, high_u = _halves(high * (1 + 4 * EPS))
        return _shared(low_p, high_u) * (1 - 4 * EPS), _shared(high_p, low_u) * (1 + 4 * EPS)

    def subgradient(self, z: Array) -> Array:
        p, u = _halves(z)
        is_on = p > np.maximum(u, 0.0)
        ratio = np.sqrt(np.maximum(np.divide(u, p, out=np.ones_like(p), where=is_on), _NEAR_ZERO))
        return np.concatenate([1 - ratio, 1 - 1 / ratio])

    def curvature(self, z: Array) -> Array:
        p, u = _halves(z)
        inverse = np.divide(1.0, p, out=np.zeros_like(p), where=p > np.maximum(u, 0.0))
        ratio = np.sqrt(np.maximum(u * inverse, _NEAR_ZERO))
        return np.asarray(np.concatenate([inverse * ratio, inverse / ratio**3]) / 2)

    def prox(self, z: Array, step: Array) -> Array:
        """In units of the step, (p, u) goes to (p − a, u + m), with a = m/(1 + m).

        There u + m = (p − a)/(1 + m)². The difference of the two sides is concave in m and rises,
        so Newton's method climbs to its root.
        """
        (p, u), (unit, _) = _halves(z), _halves(step)
        is_on = p > np.maximum(u, 0.0)
        x, y = np.where(is_on, p / unit, 0.0), np.where(is_on, u / unit, 0.0)
        m = np.maximum(-y, 0.0)
        for _ in range(_MAX_NEWTON_STEPS):
            ratio = 1 / (1 + m)
            rest = np.maximum(x - m * ratio, 0.0)
            pushed = rest * ratio * ratio
            rate = 1 + np.square(ratio * ratio) + 2 * pushed * ratio
            change = (pushed - (y + m)) / rate
            m = m + change
            # The two sides cancel, and a change within their rounding would never end.
            if not np.any(change > 4 * EPS * (m + pushed / rate)):
                break
        near = unit * np.maximum(x - m / (1 + m), 0.0)
        return np.concatenate(
            [np.where(is_on, near, p), np.where(is_on, near / (1 + m) ** 2, np.maximum(u, 0.0))]
        )

    def _bend_factor(self, z: Array, step: Array) -> Array:
        """B's second row is 0, except where the proximal point stays at the corner (0, 0)."""
        (p, u), (near, far) = _halves(z), _halves(self.prox(z, step))
        is_on, unit = p > np.maximum(u, 0.0), _halves(step)[0]
        ratio = np.divide(far, near, out=np.zeros_like(p), where=is_on & (near > 0))
        size = np.sqrt(unit / (2 * far * np.sqrt(ratio) + unit * (1 + ratio**2)))
        return np.array(
            [[ratio * size, np.where(is_on, -size, u < 0)], [is_on & (near == 0), 0 * p]]
        )

    def admit(self, slope: Array) -> Array:
        """Lower a, which moves less than m would have to."""
        a, b = _halves(slope)
        m = np.maximum(-b, 0.0)
        return np.concatenate([np.clip(a, 0.0, m / (1 + m) * (1 - 2 * EPS)), -m])


def _halves(values: Array) -> tuple[Array, Array]:
    first, second = values.reshape(2, -1)
    return first, second


def _shared(p: Array, u: Array) -> Array:
    """Give each of a group's two entries half of its value."""
    excess = np.maximum(np.sqrt(np.maximum(p, 0.0)) - np.sqrt(np.abs(u)), 0.0)
    return np.tile(np.where(u < 0, np.inf, excess**2 / 2), 2)
