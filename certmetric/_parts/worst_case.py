"""Losses of all entries together, which the largest entries decide. Their slopes sum to 1."""

import math
from abc import abstractmethod
from dataclasses import dataclass, field

import numpy as np
from scipy.special import log_softmax, logsumexp, wrightomega, xlogy

from certmetric._numerics import EPS, Array, Indices
from certmetric._parts.losses import Loss, Sublinear

_MAX_NEWTON_STEPS = 60


class _Joint(Loss):
    """f rises with every entry, and f(z + c) = f(z) + c. The first entry bears the whole value."""

    elementwise, _is_maximum = False, True

    @abstractmethod
    def _whole(self, z: Array) -> tuple[float, float]:
        """Return f(z), and a bound on its rounding error."""

    def value(self, z: Array) -> Array:
        return np.append(self._whole(z)[0], np.zeros(len(z) - 1))

    def range(self, low: Array, high: Array) -> tuple[Array, Array]:
        (least, below), (most, above) = self._whole(low), self._whole(high)
        rest = np.zeros(len(low) - 1)
        return np.append(least - below, rest), np.append(most + above, rest)

    def _groups(self, size: int) -> Indices:
        return np.zeros(size, dtype=np.int64)

    def _slope_limits(self, size: int) -> Array:
        return np.outer([0.0, 1.0], np.ones(size))

    def _slope_error(self, slope: Array) -> float:
        return abs(math.fsum([*slope[slope > 0].tolist(), -1.0])) + 2 * EPS


@dataclass(frozen=True, eq=False)
class TopK(_Joint, Sublinear):
    """The mean of the `k` largest entries: the largest uᵀz over 0 ≤ u ≤ 1/k with Σu = 1."""

    k: int

    name, formula = "top_k", "mean of the {k} largest ({z})"

    def _largest(self, z: Array) -> Indices:
        return np.argpartition(z, -self.k)[-self.k :]

    def _whole(self, z: Array) -> tuple[float, float]:
        largest = z[self._largest(z)]
        return float(largest.mean()), (self.k / 2 + 2) * EPS * float(np.abs(largest).mean())

    def subgradient(self, z: Array) -> Array:
        return np.bincount(self._largest(z), minlength=len(z)) / self.k

    def prox(self, z: Array, step: Array) -> Array:
        return z - step * self._projected(z / step)

    def admit(self, slope: Array) -> Array:
        """The projection's long sums cancel, so what they leave of the total is shared out."""
        u = self._projected(self._projected(slope))
        lack = 1 - math.fsum(u[u > 0].tolist())
        room = (1 / self.k - u) * (u > 0) if lack > 0 else u
        return np.asarray(np.clip(u + room * (lack / (room.sum() or 1.0)), 0.0, 1 / self.k))

    def bend(self, z: Array, step: Array) -> Array:
        slope = self._projected(z / step)
        return ((slope > 0) & (slope < 1 / self.k)).astype(np.float64)

    def _projected(self, v: Array) -> Array:
        """Return clip(v − ν, 0, 1/k) with the sum 1. The sum is linear in ν between its kinks."""
        cap = 1 / self.k
        v = v - np.partition(v, -self.k)[-self.k]
        # ν lies between −cap, where k entries are full, and cap, where at most k − 1 are above 0.
        near, full = np.sort(v[(v > -cap) & (v < 2 * cap)]), np.count_nonzero(v >= 2 * cap)
        kinks = np.sort(np.concatenate([near, near - cap])).clip(-cap, cap)
        sums = np.append(0.0, np.cumsum(near))
        low, high = near.searchsorted(kinks), near.searchsorted(kinks + cap)
        totals = sums[high] - sums[low] - (high - low) * kinks + (len(near) - high + full) * cap
        nu = np.interp(-1.0, np.maximum.accumulate(-totals), kinks)
        return np.asarray(np.clip(v - nu, 0.0, cap))


@dataclass(frozen=True, eq=False)
class Maximum(TopK):
    k: int = field(default=1, compare=False)

    name, formula = "maximum", "max ({z})"


class LogSumExp(_Joint):
    name, formula, smooth = "log_sum_exp", "log Σ exp({z})", True

    def _whole(self, z: Array) -> tuple[float, float]:
        value = float(logsumexp(z))
        return value, 4 * EPS * (abs(value) + abs(float(z.max())) + math.log(len(z)) + 16)

    def subgradient(self, z: Array) -> Array:
        return np.asarray(np.exp(log_softmax(z)))

    def prox(self, z: Array, step: Array) -> Array:
        return np.asarray(z - step * shares_at_prox(z[None], step[None])[0])

    def admit(self, slope: Array) -> Array:
        shares = np.clip(slope, 0.0, 1.0)
        if not shares.any():
            return np.full(len(slope), 1 / len(slope))
        return np.asarray(shares / shares.sum())

    def _slope_error(self, slope: Array) -> float:
        """Dividing by their sum changes the slopes by less than their own rounding is allowed."""
        return 0.0

    def conjugate(self, slope: Array) -> Array:
        return np.asarray(xlogy(slope, slope) + 64 * EPS * slope)

    def bend(self, z: Array, step: Array) -> Array:
        spent = step * shares_at_prox(z[None], step[None])[0]
        return np.asarray(spent / (1 + spent))


def shares_at_prox(level: Array, reach: Array) -> Array:
    """Solve reach·p + log p = level − ν with Σp = 1 in each row, by Wright's ω.

    Σp is convex in ν, so Newton's method rises to the ν at which that sum is 1.
    """
    level = level - np.max(level - reach, axis=1, keepdims=True) + np.log(reach)
    for _ in range(_MAX_NEWTON_STEPS):
        omega = wrightomega(level)
        p = omega / reach
        total = p.sum(axis=1, keepdims=True)
        if not total.max() > 1 + 1e-13:
            break
        level -= (total - 1) / np.sum(p / (1 + omega), axis=1, keepdims=True)
    return np.asarray(p / total)
