"""A problem with stand-ins in the place of its large terms, and how far to solve it."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from certmetric._model import HINGES, Composition, Ledger
from certmetric._numerics import positive_factor
from certmetric._operators import Metric, Multipliers
from certmetric.fast._driver import ROUNDING, Algorithm, Proposal, Start, proposals
from certmetric.fast._general import Perturbed
from certmetric.fast._large.screening import Screened
from certmetric.fast._large.smoothing import Smoothed
from certmetric.fast._large.stand_in import StandIn

# Beyond these shares of a step's gain, the sampling error outweighs what is left to gain.
_FORCING, _FIRST_ORDER_FORCING = 0.03, 0.1
_MOST_PROPOSALS = 40
_EXTENSIONS, _SHORTENINGS = (1.5, 2.2, 3.3, 5.0), (0.5, 0.25, 0.1, 0.03)


class Solved(NamedTuple):
    """A subproblem's point, with the `gain` that it promises, and the solver's `last` proposal.

    The best `multipliers` that the whole problem can take should give it about this `bound`.
    """

    point: Metric
    gain: float
    last: Proposal
    multipliers: Multipliers | None = None
    bound: float = -math.inf


class Subproblem:
    """The `model` near the `anchor`, where the problem has this `objective`.

    Where the dual has constraints, the solver gets it with a `margin`. Changes of the objective
    below `blur` say nothing about a step.
    """

    def __init__(
        self, problem: Composition, anchor: Metric, stand_ins: dict[int, StandIn], tol: float
    ) -> None:
        self.problem, self.anchor, self.stand_ins, self.tol = problem, anchor, stand_ins, tol
        hinges = stand_ins.get(HINGES)
        self.screened = hinges if isinstance(hinges, Screened) else None
        self.smoothed = {k: each for k, each in stand_ins.items() if isinstance(each, Smoothed)}
        rest = problem.enclose(anchor, without=[problem.sums[k] for k in stand_ins])
        self.objective = rest.upper + sum(each.value for each in stand_ins.values())
        self.allowed = tol * abs(self.objective - problem.constant)
        self.slack = sum(each.slack for each in stand_ins.values())
        is_tight = problem.bound.can_be_infeasible and (
            problem.further or not problem.domain.is_signed
        )
        self.margin = self.allowed / 4 if is_tight and not problem.whitening else 0.0
        # A solver stays inside constraints by a share of tol, at a like cost.
        self.blur = self.allowed / 4 if problem.limits else self.margin
        self.blur += ROUNDING * abs(self.objective)

    def model(self, margin: float = 0.0) -> Perturbed:
        sums, A = list(self.problem.sums), self.problem.rows.restrict(self.anchor)
        # With the margin or without, the model has the same terms, for the same multipliers.
        slope = 0 * A if self.margin else 0.0
        offset = 0.0
        for number, each in self.stand_ins.items():
            sums[number] = each.sum
            if each.slope is not None:
                slope, offset = slope + each.slope, offset + each.value - np.vdot(each.slope, A)
        return Perturbed(self.problem, sums, self.anchor, margin, slope, offset)

    def for_problem(self, multipliers: Multipliers, point: Metric) -> Multipliers:
        """Replace the stand-ins' multipliers, given their solution `point`, by the terms' own."""
        each = self.stand_ins.items()
        return multipliers.replaced({k: s.for_term(multipliers.of(k), point) for k, s in each})

    def warm(self, multipliers: Multipliers | None) -> Multipliers:
        """Keep another subproblem's multipliers of the terms that both have."""
        duals = {number: each.warm for number, each in self.stand_ins.items()}
        return (multipliers or Multipliers()).replaced(duals)

    def solve(self, algorithm: Algorithm, last: Proposal, stride: float, deadline: float) -> Solved:
        """Run `algorithm` from the anchor, and from its `last` proposal for another subproblem."""
        perturbed, screened = self.model(self.margin), self.screened
        model = perturbed.problem
        is_sampled = any(s.sum.has_dual and s is not screened for s in self.stand_ins.values())
        forcing = _FORCING if algorithm.is_second_order and is_sampled and not screened else 0.0
        warm, tol = self.warm(last.multipliers), self.tol if model.limits and is_sampled else 0.0
        multiplicity = screened.multiplicity if screened else None
        start = Start(self.anchor, warm, tol, deadline, stride, multiplicity, last.state, forcing)
        offers = islice(proposals(algorithm, model, start), _MOST_PROPOSALS if is_sampled else None)
        if not forcing:
            return self._judged(perturbed, offers, algorithm.is_second_order, is_sampled)
        (last,) = deque(offers, maxlen=1) or [last._replace(point=None)]
        point, gain = self._line_search(model, model.repair(last.point or self.anchor))
        return Solved(point, gain, last._replace(multipliers=perturbed.undone(last.multipliers)))

    def _judged(
        self,
        perturbed: Perturbed,
        offers: Iterable[Proposal],
        is_second_order: bool,
        is_sampled: bool,
    ) -> Solved:
        """Take proposals until the whole problem's gap should close, or little is left to gain."""
        model = perturbed.problem
        unperturbed = self.model().problem if self.margin else model
        solved, exact = Ledger(model, tol=0.0), Ledger(unperturbed, tol=0.0)
        solved.offer(self.anchor)
        before, last = solved.objective, Proposal(None)
        share = _FORCING if is_second_order else _FIRST_ORDER_FORCING
        for last in offers:
            previous = solved.objective
            solved.offer(last.point, last.multipliers)
            if last.multipliers is None or last.point is None:
                continue
            value = solved.objective
            exact.offer(multipliers=self._provable(last.multipliers, last.point))
            if not is_second_order and previous - value <= share * (before - value):
                solved.restore(last.multipliers)
                if self.screened and solved.multipliers is not None:
                    exact.offer(multipliers=self._provable(solved.multipliers, last.point))
            gap, left = value + self.margin - exact.lower_bound, value - solved.lower_bound
            if gap <= self.allowed / 2 or left <= share * min(before - value, gap):
                break
        point, latest = solved.point or self.anchor, last.point and model.repair(last.point)
        # The next multipliers are the slopes at the point, which values are too coarse to judge.
        if is_sampled and latest and model.value(latest) <= solved.objective + self.blur:
            point = latest
        bound = exact.lower_bound - before - self.margin + self.objective
        last = last._replace(multipliers=perturbed.undone(last.multipliers))
        return Solved(
            point, before - solved.objective, last, perturbed.undone(exact.multipliers), bound
        )

    def _provable(self, multipliers: Multipliers, point: Metric) -> Multipliers:
        each = self.stand_ins.items()
        return multipliers.replaced({k: s.provable(multipliers.of(k), point) for k, s in each})

    def _line_search(self, model: Composition, end: Metric) -> tuple[Metric, float]:
        """Return a point on the line to `end` and its gain, as ramps that level off predict it.

        Tall ramps overstate the curvature, and along one line a sample has little noise.
        """
        before, smoothed = model.value(self.anchor), self.smoothed.values()

        def gain_at(point: Metric) -> float:
            return before - model.value(point) + sum(each.overstated(point) for each in smoothed)

        point, gain = end, gain_at(end)
        longer = _EXTENSIONS if any(each.width for each in smoothed) else ()
        for length in longer if gain > -self.blur else _SHORTENINGS:
            more = gain_at(other := self.stretched(end, length))
            if gain > 0 and not more > 1.03 * gain + self.blur:
                break
            point, gain = (other, more) if not more < gain else (point, gain)
        return (point, gain) if gain > -self.blur else (self.anchor, 0.0)

    def stretched(self, end: Metric, length: float) -> Metric:
        """Return a feasible point near anchor + length·(end − anchor), in the first block."""
        rows, origin = self.problem.rows, self.anchor
        if origin.coef is not None and end.coef is not None:
            point = replace(end, coef=(1 - length) * origin.coef + length * end.coef)
        else:
            matrix = (1 - length) * rows.restrict(origin) + length * rows.restrict(end)
            point = replace(rows.lift(positive_factor(matrix)), further=end.further)
        return self.problem.repair(point)

    def gain_at(self, other: "Subproblem") -> tuple[float, float]:
        """Estimate how much lower the objective, smoothed as here, is at the `other` anchor.

        Return that, and by how much it may be too low.
        """
        gain, doubt = self.objective - other.objective, self.blur + 0.1 * self.slack
        for number, old in self.smoothed.items():
            if (new := other.smoothed.get(number)) is None:
                doubt += old.slack
            else:
                gain += old.excess(old.width) - new.excess(old.width)
        return gain, doubt
