"""Newton's model of a large loss: the exact gradient from a sweep, and curvature from a sample.

A loss with a kink is first smoothed, so that its slope is a ramp of width W. Its multipliers then
follow from the point, and no entry needs state. As an entry z changes by Δ, its slope changes in
proportion to clip(z + Δ, ±W/2) − clip(z, ±W/2), and the model keeps that form. For any other loss
it is a square.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from certmetric._model import ListedSum
from certmetric._numerics import Array, Enclosure
from certmetric._operators import Dual, Entries, Metric, Slopes
from certmetric._proximal import Ramp
from certmetric.fast._large.stand_in import StandIn
from certmetric.fast._large.surveys import KinkSurveyor, Surveyor

NARROWEST = 2e-8
_FAR = 10.0
# Where ramps level off, a sample's noise could carry the step arbitrarily far.
_RAMP_HEIGHT = 1e4


class Smoothed(StandIn):
    """`width` is W, or 0 for a smooth loss. `n_active` entries lie on their ramps."""

    sum: "_RampSum"

    def __init__(
        self, surveyor: Surveyor, anchor: Metric, width: float, size: float, stride: float
    ) -> None:
        survey = surveyor.survey(anchor, width, size, stride)
        self._surveyor, self.width = surveyor, 0.0 if surveyor.term.loss.smooth else width
        self.value, tangent, sample, z, multiplicity, curvature, self.excess = survey
        rows, self.slope = surveyor.term.rows, tangent.scatter
        if self.width:
            below = tangent.offset + float(np.vdot(self.slope, rows.restrict(anchor)))
            self.slack = max(self.value - below, 0.0)
        half = width / 2 if isinstance(surveyor, KinkSurveyor) else np.inf
        on_ramp = np.clip(z, -half, half)
        self._is_active, limits = on_ramp == z, np.array([-half - on_ramp, half - on_ramp])
        self.n_active, self._levelling = float(multiplicity @ self._is_active), Ramp(*limits)
        tall = Ramp(*limits * np.where(multiplicity > 1, _RAMP_HEIGHT, 1.0))
        entries = Entries.of_hinges(replace(sample, offset=sample.offset - on_ramp))
        self.sum = _RampSum(rows, tall, entries, sample.weight * curvature)

    def for_term(self, dual: Dual | None, point: Metric) -> Slopes:
        return self._surveyor.slopes(point, self.width)

    def overstated(self, point: Metric) -> float:
        """Return how much higher the model is at `point` than with ramps that all level off."""
        z = self.sum.at(point)
        return float(self.sum.weight @ (self.sum.loss.value(z) - self._levelling.value(z)))

    def next_width(self, point: Metric, gain: float, allowed: float) -> float:
        """Choose W for `point`, which promises this `gain`, if the gap `allowed` will do."""
        width, weight = self.width, self.sum.weight * self._is_active
        # Twice the root mean square of the active entries' changes.
        spread = 2 * math.sqrt(weight @ self.sum.at(point) ** 2 / (weight.sum() or 1.0))
        if 2 * gain > _FAR * self.slack and not spread < width / 4:
            # Far from the optimum, wide smoothing sees more of what lies ahead.
            return min(2 * width, 2.0)
        if spread < width and self.slack > 0.3 * allowed:
            # A step that stays on the ramps is safe, so its sweep can smooth less.
            enough = width * math.sqrt(0.25 * allowed / self.slack)
            return max(spread, width / 4, enough, NARROWEST)
        return width


@dataclass(frozen=True, eq=False)
class _RampSum(ListedSum):
    """A model proves nothing, so its value needs no bound on its rounding."""

    def at(self, point: Metric) -> Array:
        if point not in self._latest:
            assert self._as_hinges is not None
            self._latest.clear()
            self._latest[point] = self._as_hinges.residuals(self.rows, point)
        return self._latest[point]

    @cached_property
    def _latest(self) -> dict[Metric, Array]:
        return {}

    def enclose(self, point: Metric, beside: float = 0.0) -> Enclosure:
        return Enclosure.around(float(self.weight @ self.loss.value(self.at(point))))
