"""Draws the hinges near their kink from a loss that has too many to list."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from certmetric._model import HingeSum
from certmetric._numerics import Array, Indices
from certmetric._operators import Hinges, Metric, Request, Sampling, Sweep

_PILOT_SIZE = 4000
_SPARE_CAPACITY = 8


class Sample(NamedTuple):
    """A sweep's sample, with each hinge's residual and the number of hinges that it stands for."""

    sweep: Sweep
    hinges: Hinges
    residuals: Array
    multiplicity: Array


class Sampler:
    """Sweeps a loss again and again. Each sample tells how to size the next."""

    def __init__(self, loss: HingeSum) -> None:
        self.loss = loss
        self._codes, self._multiplicity = loss.uniform_sample(_PILOT_SIZE)
        self.pilot = loss.take(self._codes)
        self._n_sweeps, self.n_on = 0, np.inf
        # The weight that most hinges have.
        self.unit_weight = float(
            np.quantile(self.pilot.weight, 0.5, weights=self._multiplicity, method="inverted_cdf")
        )

    def plan(self, point: Metric, size: float, *, core: float, ceiling: float = np.inf) -> Sampling:
        """Choose the reach that keeps about `size` hinges, besides those that `ceiling` forces."""
        residuals = self.pilot.residuals(self.loss.rows, point)
        sampling = Sampling(
            0.0, core, ceiling, self.unit_weight, int(_SPARE_CAPACITY * size), is_scaled=True
        )
        optional = residuals < ceiling
        weights, multiplicity = self.pilot.weight[optional], self._multiplicity[optional]
        residuals, scales = residuals[optional], self.loss.scales(point, self._codes[optional])

        def surplus(log_reach: float) -> float:
            trial = sampling._replace(reach=np.exp(log_reach))
            return float(trial.probability(residuals, weights, scales) @ multiplicity) - size

        low, high = -60.0, float(np.log(np.abs(residuals).max(initial=1.0)))
        if surplus(low) < 0 < surplus(high):
            high = brentq(surplus, low, high, xtol=0.02)
        return sampling._replace(reach=float(np.exp(high if surplus(low) < 0 else low)))

    def draw(self, request: Request) -> Sample:
        """Sweep once."""
        self._n_sweeps += 1
        sampling = request.sampling._replace(seed=self._n_sweeps)
        sweep = self.loss.sweep(request._replace(sampling=sampling))
        hinges, self.n_on = self.loss.take(sweep.codes), sweep.n_on
        residuals = hinges.residuals(self.loss.rows, request.point)
        scales = self.loss.scales(request.point, sweep.codes)
        multiplicity = 1 / sampling.probability(residuals, hinges.weight, scales)
        if len(hinges) >= min(len(self.pilot), _PILOT_SIZE // 20):
            self._codes, self.pilot, self._multiplicity = sweep.codes, hinges, multiplicity
        return Sample(sweep, hinges, residuals, multiplicity)


def draw_by_importance(importance: Array, size: float, phase: float = 0.5) -> tuple[Indices, Array]:
    """Choose about `size` places at even steps of their chances min(1, importance/τ). Give both."""
    threshold = importance.sum() / size or 1.0
    for _ in range(8):
        is_sure = importance >= threshold
        threshold = importance @ ~is_sure / max(size - np.count_nonzero(is_sure), 1) or threshold
    chance = np.fmin(importance / threshold, 1.0)
    steps = np.diff(np.floor(np.cumsum(chance) + phase), prepend=0.0)
    chosen = np.flatnonzero((steps > 0) | (chance == 1))
    return chosen, chance[chosen]
