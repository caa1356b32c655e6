"""A short list in place of very many hinges, exact near one point.

At that point, the anchor, a hinge is on (r > τ), in the active set (|r| ≤ τ) or off. Since
[r]₊ = r + [−r]₊, the loss is

    Σ_active w[r]₊ + Σ_on w·r + Σ_on w[−r]₊ + Σ_off w[r]₊.

The list has the active set, and adds the second sum up into one linear term. The last two sums, the
tails, vanish around the anchor, and the list has a weighted sample of them. Once a step switches no
hinge outside the active set, the list's multipliers prove the gap for every hinge. While the
expected step is wider than any active set that could be listed, τ = 0.
"""

from dataclasses import replace

import numpy as np

from certmetric._model import HingeSum
from certmetric._operators import Dual, Hinges, Listed, Metric, Request, Slopes, explicit
from certmetric.fast._large.sampling import Sampler
from certmetric.fast._large.stand_in import StandIn

_FLOOR_DEPTH = 100.0


class Screened(StandIn):
    """`active` gives the active set's positions in the list."""

    def __init__(self, sampler: Sampler, anchor: Metric, size: float, stride: float) -> None:
        """Sweep all hinges, and keep about `size` for a step that moves residuals by `stride`."""
        rows, sampling = sampler.loss.rows, sampler.plan(anchor, size, core=stride)
        threshold = sampling.reach if sampling.reach >= sampling.core else 0.0
        sweep, sample, residuals, multiplicity = sampler.draw(
            Request(anchor, threshold, 0.0, sampling)
        )
        on = residuals > threshold
        hinges = Hinges(
            np.where(on[:, None], sample.index[:, [0, 2, 1]], sample.index),
            np.where(on, -sample.offset, sample.offset),
            sample.weight * multiplicity,
        )
        # The linear term is clipped at −shift, so that the subproblem is bounded below.
        shift = _FLOOR_DEPTH * min(stride, 1.0) ** 2 * sweep.loss
        length = float(rows.squared_norms.mean()) or 1.0
        weight = (
            float(np.linalg.norm(sweep.scatter)) / length + abs(sweep.offset) + sampler.unit_weight
        )
        hinges = hinges.with_dense(sweep.scatter / weight, (sweep.offset + shift) / weight, weight)
        self.value, self.sum = sweep.loss, HingeSum(rows, (Listed(hinges),))
        self.multiplicity, self._linear_weight = np.append(multiplicity, 1.0), weight
        self.active = np.flatnonzero(~on & (multiplicity == 1))
        self._rule = Slopes(anchor, threshold=threshold, codes=sweep.codes[self.active])

    def inherit(self, other: "Screened", dual: Dual | None) -> None:
        """Take the slopes at the anchor, but `other`'s multipliers where the active sets meet."""
        self.warm = alpha = self.sum.explicit(Slopes(self._rule.anchor))
        _, here, there = np.intersect1d(self._rule.codes, other._rule.codes, True, True)
        if dual is not None:
            alpha[self.active[here]] = explicit(dual)[other.active[there]]

    def for_term(self, dual: Dual | None, point: Metric) -> Dual | None:
        return None if dual is None else replace(self._rule, alpha=explicit(dual)[self.active])

    def provable(self, dual: Dual | None, point: Metric) -> Dual:
        """Keep the active set's multipliers and the whole linear term, and drop the tails."""
        alpha = np.zeros(self.sum.size)
        alpha[self.active], alpha[-1] = explicit(dual)[self.active], self._linear_weight
        return alpha
