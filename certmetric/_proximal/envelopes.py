"""A piece's term in the augmented Lagrangian: its Moreau envelope at z + y/ρ.

Its slope `trial` is the next multiplier. For a kink it is clip(y + ρz, low, high).
"""

from collections.abc import Sequence

import numpy as np

from certmetric._numerics import Array, Indices, compiled
from certmetric._proximal.hessians import Hessian, RowHessian
from certmetric._proximal.pieces import KinkPiece, Piece, RampPiece


class Envelope:
    """The entries `z`, the multipliers `y` and `trial`, and the `gradient` Mᵀ·trial.

    `change` is Σ (trial − y)²/ρ. `slack` estimates how far g lies above its minorant at z.
    """

    def __init__(self, piece: Piece, z: Array, trial: Array) -> None:
        self.piece, self.z, self.trial = piece, z, trial

    def centre_on(self, y: Array, rho: float) -> None:
        self.y, self.rho = y, rho
        self._penalty = rho * self.piece.relative_rho
        self._tried = self.z + y / self._penalty
        self._found = self.piece.multiplier(self._tried, rho)
        self._accept()

    def _accept(self) -> None:
        self.state, self.trial = self._tried, self._found
        self.gradient = self.piece.map.adjoint(self.trial)
        increase = self.trial - self.y
        self.change = self.slack = float(increase @ (increase / self._penalty))

    @property
    def value(self) -> float:
        return self.piece.value(self.state, self.rho)

    def hessian(self) -> Hessian:
        return self.piece.hessian(self.state, self.rho)

    def aim(self, direction: Array) -> None:
        self.rate = self.piece.map.apply(direction)

    def slope(self, t: float) -> float:
        """Return how much the slope along the line has risen at t."""
        self._tried = self.state + t * self.rate
        self._found = self.piece.multiplier(self._tried, self.rho)
        return float((self._found - self.trial) @ self.rate)

    def move(self, t: float) -> None:
        """Go to t, which is where `slope` was last asked."""
        self.z = self.z + t * self.rate
        self._accept()


class Ramps(Envelope):
    """The envelope of kinks, with a penalty for each entry. Only the `active` set has curvature."""

    piece: KinkPiece | RampPiece
    value = 0.0

    def __init__(self, piece: KinkPiece | RampPiece, z: Array, trial: Array) -> None:
        super().__init__(piece, z.copy(), trial.copy())
        self.gradient, self._limits = piece.map.adjoint(trial), piece.slope_limits

    def centre_on(self, y: Array, rho: float | Array) -> None:
        """`rho` is one number, or each entry's whole penalty."""
        self.y, self.rho = y.copy(), 1.0 if isinstance(rho, np.ndarray) else rho
        self.penalty = rho if isinstance(rho, np.ndarray) else rho * self.piece.relative_rho
        self._accept()

    def _accept(self) -> None:
        increase, active = np.empty(len(self.z)), np.empty(len(self.z), np.int64)
        count, self.value, self.slack, self.change = _update(
            self.y, self.penalty, *self._limits, self.z, self.trial, increase, active
        )
        self.active = active[:count]
        self.gradient = self.gradient + self.piece.map.adjoint(increase)

    @property
    def state(self) -> Array:  # type: ignore[override]
        return self.z + self.y / self.penalty

    def hessian(self) -> Hessian:
        return RowHessian(self.piece.map, self.active, self.penalty[self.active])

    def moving(self) -> Array:
        """Return y + ρz, its speed, low, high, trial and rate, shape (6, m), where trial moves."""
        moving = np.empty((6, len(self.z)))
        count = _moving(self.y, self.penalty, *self._limits, self.z, self.trial, self.rate, moving)
        return moving[:, :count]

    def move(self, t: float) -> None:
        self.z += t * self.rate
        self._accept()


class ExactRamps(Ramps):
    """Ramps are differentiable as they are, so they take no multipliers and no penalty."""

    def centre_on(self, y: Array, rho: float | Array) -> None:
        super().centre_on(np.zeros(len(y)), self.piece.weight.copy())

    def _accept(self) -> None:
        super()._accept()
        self.value, self.slack, self.change = float(self.trial @ self.z) / 2, 0.0, 0.0


def envelope_of(piece: Piece, z: Array, y: Array) -> Envelope:
    if isinstance(piece, RampPiece):
        return ExactRamps(piece, z, y)
    return Ramps(piece, z, y) if isinstance(piece, KinkPiece) else Envelope(piece, z, y)


def descend_along(
    envelopes: Sequence[Envelope], step: Array, descent: float, curvature: float, overshoot: float
) -> float:
    """Move the envelopes by t·step, where little is left of the slope `descent`. Return t ≤ 1.

    The objective's other terms have this `curvature` along the step, and the slope may end at
    `overshoot` times its first size. The ramps' part is solved exactly. The rest may cost an
    eigendecomposition, so it is interpolated between trials.
    """
    for envelope in envelopes:
        envelope.aim(step)
    ramps = [e.moving() for e in envelopes if isinstance(e, Ramps)]
    costly = [e for e in envelopes if not isinstance(e, Ramps)]
    moving = np.concatenate(ramps or [np.empty((6, 0))], axis=1)
    low, high, at_low, rise = 0.0, 1.0, 0.0, 0.0
    at_high: float | None = None
    for _ in range(20):
        if at_high is not None:
            rise = (at_high - at_low) / (high - low)
        margin = 0.0 if at_high is None else 0.1 * (high - low)
        intercept = descent + at_low - rise * low
        t, of_ramps = _solve_line(moving, intercept, curvature + rise, low + margin, high - margin)
        of_rest = sum((envelope.slope(t) for envelope in costly), 0.0)
        slope = descent + t * curvature + of_ramps + of_rest
        if slope > -max(overshoot, 0.02 * (not of_rest)) * descent and costly:
            high, at_high = t, of_rest
        elif t == 1.0 or slope > 0.5 * descent or not costly:
            break
        else:
            low, at_low = t, of_rest
    for envelope in envelopes:
        envelope.move(t)
    return t


@compiled()
def _clip(value: float, least: float, most: float) -> float:
    value = least if value < least else value
    return most if value > most else value


@compiled()
def _update(
    y: Array,
    penalty: Array,
    lowest: Array,
    highest: Array,
    z: Array,
    trial: Array,
    increase: Array,
    active: Indices,
) -> tuple[int, float, float, float]:
    """Set `trial`, its increase and the active set. Return its length, value, slack and change."""
    count, total, slack, change = 0, 0.0, 0.0, 0.0
    for k in range(len(y)):
        least, most = lowest[k], highest[k]
        value = _clip(y[k] + penalty[k] * z[k], least, most)
        increase[k], trial[k] = value - trial[k], value
        active[count] = k
        count += (value > least) & (value < most)
        cost = (most if z[k] > 0.0 else least) * z[k]
        # A violated constraint is charged twice what its multiplier prices it at.
        cost = cost if cost < np.inf else 2.0 * abs(value * z[k])
        total += cost
        slack += cost - value * z[k]
        if value != y[k]:
            change += (value - y[k]) * (value - y[k]) / penalty[k]
    return count, total, slack, change


@compiled()
def _moving(
    y: Array,
    penalty: Array,
    lowest: Array,
    highest: Array,
    z: Array,
    trial: Array,
    rate: Array,
    moving: Array,
) -> int:
    count = 0
    for k in range(len(y)):
        argument, speed = y[k] + penalty[k] * z[k], penalty[k] * rate[k]
        least, most = lowest[k], highest[k]
        if _clip(argument + speed, least, most) != trial[k]:
            moving[0, count], moving[1, count] = argument, speed
            moving[2, count], moving[3, count] = least, most
            moving[4, count], moving[5, count] = trial[k], rate[k]
            count += 1
    return count


@compiled()
def _solve_line(
    moving: Array, intercept: float, rise: float, low: float, high: float
) -> tuple[float, float]:
    """Solve s(t) + intercept + t·rise = 0 on [low, high], and return t and s(t).

    s is the rise in the slope of the `moving` ramps. It takes Newton's steps in a bracket.
    """
    t, ramps_slope = high, 0.0
    for trial in range(60):
        ramps_slope, ramps_rise = 0.0, 0.0
        for k in range(moving.shape[1]):
            argument, least, most = moving[0, k] + t * moving[1, k], moving[2, k], moving[3, k]
            ramps_slope += (_clip(argument, least, most) - moving[4, k]) * moving[5, k]
            ramps_rise += moving[1, k] * moving[5, k] * ((argument > least) & (argument < most))
        slope = ramps_slope + intercept + t * rise
        if abs(slope) <= 0.02 * abs(intercept) or high - low <= 1e-3 * high or trial == 59:
            break
        low, high = (t, high) if slope < 0 else (low, t)
        if low == high:
            break
        t -= slope / (ramps_rise + rise)
        if not low < t < high:
            t = 0.5 * (low + high)
    return t, ramps_slope
