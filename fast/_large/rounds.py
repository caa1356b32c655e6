"""Solves a problem with large terms by a sequence of small subproblems.

Each round sweeps every large term once, at the present point, for a stand-in that is exact there
to first order. A solver roughly minimises that model, and the point moves towards its solution as
far as pays. The steps shrink geometrically.
"""

import math
from collections.abc import Callable, Iterator
from typing import cast

import numpy as np

from certmetric._model import HINGES, Composition, Sum, SweptSum
from certmetric._operators import LIST_LIMIT, Metric, Multipliers
from certmetric.fast._driver import Algorithm, Proposal, Start
from certmetric.fast._large.screening import Screened
from certmetric.fast._large.sizes import Sizes
from certmetric.fast._large.smoothing import NARROWEST, Smoothed
from certmetric.fast._large.stand_in import Sampled, StandIn
from certmetric.fast._large.subproblem import Subproblem
from certmetric.fast._large.surveys import CurvatureSurveyor, KinkSurveyor, Surveyor

_SMALLEST_STRIDE = 1e-8
_MOST_BACKTRACKS = 8
_RESCALINGS = (0.5, 2.0, 0.25, 4.0, 1 / 16, 16.0, 1e-3, 1e3)


def large_terms(problem: Composition) -> list[int]:
    """Return the numbers of the sums that are too large to list."""
    swept = [k for k, term in enumerate(problem.sums) if term.is_swept]
    most = LIST_LIMIT if swept else Sizes.of(problem).whole
    return [HINGES, *swept] if problem.hinges.size > most else swept


class Rounds:
    """Holds the subproblem `here`, and chooses the next one from how the last step went.

    `stride` is the relative step that is expected, and `widths` are those of the smoothed kinks. A
    round that gains nothing, or too little with samples that cannot grow, counts in `failures`.

    A second-order solver gets hinges smoothed while very many are active, and then screened.
    `majorant` gives the problem to sweep at each point, if that changes.
    """

    def __init__(
        self,
        algorithm: Algorithm,
        problem: Composition,
        start: Start,
        majorant: Callable[[Metric], Composition] | None = None,
    ) -> None:
        assert start.point is not None
        self.algorithm, self.problem, self.start = algorithm, problem, start
        self.sizes, self._majorant = Sizes.of(problem), majorant
        self._rng = np.random.default_rng(0)
        self._surveyors = {k: self._surveyor(problem.sums[k]) for k in large_terms(problem)}
        first = self._surveyors.get(HINGES)
        is_fused = isinstance(first, KinkSurveyor) and first.term is problem.hinges
        self._hinges = cast(KinkSurveyor, first) if is_fused else None
        self.sampler = self._hinges.sampler if self._hinges else None
        self._screens = bool(self.sampler) and not algorithm.is_second_order
        self.stride, self._growth, self.failures = start.stride, 1.0, 0
        self.widths = dict.fromkeys(self._surveyors, min(max(2 * start.stride, NARROWEST), 2.0))
        self._best_bound, self._least = -math.inf, math.inf
        self._last = Proposal(None, start.multipliers if start.state else None, state=start.state)
        self._move_to(start.point)
        # A sample's solution can lie outside a loss's domain for some entry that it lacks.
        for multiple in _RESCALINGS:
            if self.here.objective < math.inf:
                break
            self._move_to(problem.repair(start.point.times(multiple)))

    def _surveyor(self, term: Sum) -> Surveyor | None:
        if term.loss._kink is not None:
            return KinkSurveyor(term, self._rng)
        if isinstance(term, SweptSum) and term.has_dual:
            return CurvatureSurveyor(term, self._rng)
        return None

    def _move_to(self, point: Metric) -> None:
        if self._majorant and self._hinges:
            self.problem = self._majorant(point)
            self._hinges.replace_hinges(self.problem.hinges)
        stand_ins = {number: self._stand_in(number, point) for number in self._surveyors}
        # Too fine a margin is lost in rounding, and then proves far less than a wider one.
        tol = max(self.start.tol, 1e-9 * 10**self.failures if self.failures else 0.0)
        self.here = Subproblem(self.problem, point, stand_ins, tol)

    def _stand_in(self, number: int, point: Metric) -> StandIn:
        term, surveyor, sizes = self.problem.sums[number], self._surveyors[number], self.sizes
        if surveyor is None:
            return Sampled(term, point, self._rng)
        if self._screens and self.sampler and number == HINGES:
            return Screened(self.sampler, point, self.size, self.stride)
        # A step's error falls with the root of the sample's size. A dear sweep earns a large one.
        least = 2 * max(sizes.sample, min(math.isqrt(term.size), sizes.largest // 8))
        size = min(self._growth * least, sizes.largest)
        return Smoothed(surveyor, point, self.widths[number], size, self.stride)

    @property
    def size(self) -> float:
        return min(self._growth * self.sizes.model, self.sizes.largest)

    def proposal(self) -> Proposal:
        """Offer the point, with the multipliers that its sweeps give."""
        here = self.here
        # A wild point can take far more than a sweep to evaluate.
        self._least = min(self._least, here.objective)
        point = here.anchor if here.objective == self._least else None
        if here.screened and here.screened.warm is None:
            return Proposal(point)
        return Proposal(point, here.for_problem(here.warm(self._last.multipliers), here.anchor))

    def advance(self, length: float = 1.0) -> Iterator[Proposal]:
        """Solve the model, and move towards its solution: at this `length`, or a better one."""
        old, algorithm, stride = self.here, self.algorithm, self.stride
        kinked = {k: each for k, each in old.smoothed.items() if each.width}
        expected = stride if old.screened or not kinked else min(self.widths[k] for k in kinked) / 2
        point, promised, self._last, multipliers, bound = old.solve(
            algorithm, self._last, expected, self.start.deadline
        )
        # With no active set, a first-order solver's bound is no better than the last round's.
        is_news = old.screened and (len(old.screened.active) or algorithm.is_second_order)
        if is_news and multipliers is not None and bound > self._best_bound:
            # Beside sampled terms, the model's bound is no guide to the problem's.
            self._best_bound = bound if len(old.stand_ins) == 1 else -math.inf
            # The point waits for the next sweep, unless restoring needs it now.
            early = point if algorithm.is_rough else None
            yield Proposal(early, old.for_problem(multipliers, point))
        point = point if length == 1 else old.stretched(point, length)
        if moved := self._change(old.anchor, point):
            self.stride = max(moved / 2, stride / 30, _SMALLEST_STRIDE)
        self.widths |= {k: s.next_width(point, promised, old.allowed) for k, s in kinked.items()}
        is_narrower = any(self.widths[k] < each.width for k, each in kinked.items())
        is_slow = self.stride > 0.7 * stride and not is_narrower
        is_stuck = is_slow and promised <= old.blur + 0.1 * old.slack
        if old.screened:
            self._growth *= 1.15
        elif self.sampler and (is_stuck or self._is_listable(kinked[HINGES])):
            self.stride = self.stride if is_stuck else self.widths[HINGES] / 2
            self._screens, self._growth, is_stuck = True, 1.0, False
        self._step_to(point, promised, is_stuck)
        if old.screened and self.here.screened and not algorithm.is_second_order:
            # Restoring dual feasibility needs the hinges at their kink: the new active set.
            given = self._last.multipliers or Multipliers()
            self.here.screened.inherit(old.screened, given.of(HINGES))

    def _change(self, before: Metric, after: Metric) -> float:
        """Return the distances' relative change, which counts for less if they are nearly 0."""
        rows = self.problem.rows
        mean = max(abs(rows.mean_distance(point)) for point in (before, after))
        return rows.relative_change(before, after) * min(10 * mean, 1.0)

    def _is_listable(self, hinges: Smoothed) -> bool:
        """Tell whether so few hinges will be active, or are on, that a list of them does better.

        With no ‖A‖² to hold it, a working set wanders unless it starts near the optimum.
        """
        assert self.sampler is not None
        is_held = self.problem.absorbed.quadratic or self.problem.domain.has_coefficients
        share = self.widths[HINGES] / hinges.width
        is_thin = share <= 1 and share * hinges.n_active < self.sizes.model / 2
        return is_thin or bool(is_held and self.sampler.n_on <= self.sizes.sparse)

    def _step_to(self, point: Metric, promised: float, is_stuck: bool) -> None:
        """Shorten the step while it gains far less than `promised`. The samples then grow."""
        old = self.here
        for trial in range(_MOST_BACKTRACKS):
            self._move_to(point)
            gain, doubt = old.gain_at(self.here)
            is_poor = not gain + doubt >= (0.3 if old.screened else 0.1) * promised
            if trial == 0 and (is_stuck or is_poor):
                self.failures += self.size == self.sizes.largest or (is_stuck and not old.screened)
                self._growth *= 2
            if not is_poor:
                return
            # The lowest point of the parabola that has the model's slope and both true values.
            share = float(np.fmin(np.fmax(promised / (2 * promised - gain), 0.05), 0.7))
            point, promised = self.problem.repair(old.anchor.toward(point, share)), share * promised
        self._move_to(old.anchor)
