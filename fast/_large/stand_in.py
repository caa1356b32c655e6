"""What takes the place of a large term in a subproblem."""

import numpy as np

from certmetric._model import Sum
from certmetric._numerics import Array
from certmetric._operators import Dual, Metric, Slopes


class StandIn:
    """A listed `sum` and a linear term ⟨`slope`, A⟩, which near one point change as a term does.

    At that point, the anchor, the term has this `value`, and smoothing leaves `slack` of the gap.
    A solver starts from the multipliers `warm`.
    """

    value: float
    sum: Sum
    slope: Array | None = None
    slack = 0.0
    warm: Dual | None = None

    def for_term(self, dual: Dual | None, point: Metric) -> Dual | None:
        """Return the large term's multipliers, given a solution with the `dual` of `sum`."""
        return Slopes(point)

    def provable(self, dual: Dual | None, point: Metric) -> Dual | None:
        """Return the multipliers of `sum` that correspond to those of `for_term`."""
        return Slopes(point)


class Sampled(StandIn):
    """A sample of a linear term or a softmax. The slope makes its gradient exact."""

    def __init__(self, term: Sum, anchor: Metric, rng: np.random.Generator) -> None:
        # One entry does for a linear term, and a softmax chooses its sample's size.
        self.sum, dual = term.draw(1, rng), Slopes(anchor) if term.has_dual else None
        self.value, self.warm = term.enclose(anchor).upper, self.sum.explicit(dual)
        self.slope = term.minorant(dual).scatter - self.sum.minorant(dual).scatter
