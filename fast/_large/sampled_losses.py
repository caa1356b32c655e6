"""Runs a solver that lists its entries on a composition with sums that are too large to list.

Each round sweeps those sums once for their exact gradient. A weighted sample then stands in for
each, with a linear term that gives the sample that gradient, and the solver minimises this model.
The steps shrink geometrically. A loss with kinks is smoothed over a width that shrinks with the
gap. The sweep's slopes are the multipliers, so the bound covers every pair.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from certmetric._model import HINGES, Composition, Ledger, Sum, slopes_at
from certmetric._numerics import Array
from certmetric._operators import LIST_LIMIT, Metric, Multipliers, Slopes
from certmetric._parts import Inner, Loss
from certmetric.fast._driver import Algorithm, Proposal, Start, Step, proposals, solve_within

_MAX_ROUNDS = 200
_MAX_FAILURES = 5
_MAX_BACKTRACKS = 8
_MAX_MODEL_PROPOSALS = 40
_NARROWEST = 1e-6
_MOST_DRAWN = 1_500_000


def sampled_losses(algorithm: Algorithm, problem: Composition, start: Start) -> Iterator[Step]:
    """Run `algorithm` on the problem itself if its losses are listed, and else on models of it."""
    if not any(term.is_swept for term in problem.sums):
        yield from algorithm.iterate(problem, start)
        return
    rounds = _Rounds(algorithm, problem, start)
    for _ in range(_MAX_ROUNDS):
        yield rounds.proposal()
        if rounds.failures > _MAX_FAILURES:
            return
        rounds.advance()


@dataclass(frozen=True, eq=False)
class _Smoothed(Loss):
    """The Moreau envelope of a `loss`, which adds width·u²/2 to its conjugate."""

    loss: Loss
    width: float

    def value(self, z: Array) -> Array:
        inner = self.loss.prox(z, np.full_like(z, self.width))
        return self.loss.value(inner) + (z - inner) ** 2 / (2 * self.width)

    def subgradient(self, z: Array) -> Array:
        return slopes_at(self.loss, z, self.width)

    def prox(self, z: Array, step: Array) -> Array:
        return z + step / (step + self.width) * (self.loss.prox(z, step + self.width) - z)

    def bend(self, z: Array, step: Array) -> Array:
        return step / (step + self.width) * self.loss.bend(z, step + self.width)

    def admit(self, slope: Array) -> Array:
        return self.loss.admit(slope)

    def conjugate(self, slope: Array) -> Array:
        return self.loss.conjugate(slope) + self.width * slope**2 / 2


def _bound(problem: Composition, point: Metric, multipliers: Multipliers) -> float:
    """Return the multipliers' bound. Where that is −∞, as under constraints, restore them first."""
    ledger = Ledger(problem, tol=0.0)
    ledger.offer(multipliers=multipliers)
    if ledger.lower_bound == -np.inf:
        ledger.offer(point)
        ledger.restore(multipliers, enough=1.0)
    return ledger.lower_bound


class _Rounds:
    """The point, the smoothing's width, the samples' size, and the last model's multipliers."""

    def __init__(self, algorithm: Algorithm, problem: Composition, start: Start) -> None:
        self.algorithm, self.problem, self.start = algorithm, problem, start
        self.swept = {k: term for k, term in enumerate(problem.sums) if term.is_swept}
        if problem.hinges.size > LIST_LIMIT:
            self.swept[HINGES] = problem.hinges
        self.rng, self.size = np.random.default_rng(0), 2000 + 60 * problem.block.n_unknowns
        self.point, self.stride = start.point or problem.initial_point(), start.stride
        self.width, self.failures, self.least_unsolved = 0.3, 0, np.inf
        self.multipliers = Multipliers()
        if start.point is None:
            self._start_from_sample()

    def _start_from_sample(self) -> None:
        """Far from the optimum, a plain sample of smooth losses leads as well as sweeps do."""
        sums, count = list(self.problem.sums), 3 * self.size
        if sum(term.size for term in self.swept.values()) < 100 * count:
            return
        for number, term in self.swept.items():
            if not (term.loss.elementwise and term.loss.smooth and term.is_finite_inside):
                return
            sums[number] = term.draw(count, self.rng)
        sample = self.problem.with_terms(sums)
        rough = self.algorithm._replace(max_iter=_MAX_MODEL_PROPOSALS)
        found = solve_within(rough, sample, self.start._replace(tol=1e-3))
        if found.point is not None and found.gap < 0.1:
            self.point = found.point

    def proposal(self) -> Proposal:
        self.slopes = {
            number: Slopes(self.point, 0.0 if term.loss.smooth else self.width)
            for number, term in self.swept.items()
        }
        return Proposal(self.point, self._for_problem())

    def _for_problem(self) -> Multipliers:
        """Leave out the model's last term, its linear correction."""
        own = self.multipliers.terms[: len(self.problem.summands)]
        return replace(self.multipliers, terms=own).replaced(self.slopes)

    def advance(self) -> None:
        """Solve a model at the point, and move as far towards its solution as pays."""
        problem, anchor = self.problem, self.point
        before, slack = problem.enclose(anchor), self._slack()
        enough = self.start.tol * abs(before.upper - problem.constant) / 4
        unsolved = before.upper - slack - _bound(problem, anchor, self._for_problem())
        point, promised = self._solve(self._model(), enough, unsolved)
        for trial in range(_MAX_BACKTRACKS):
            gain = before.upper + slack - problem.enclose(point).lower
            if gain >= 0.1 * promised:
                break
            self.size = int(self.size * (1.5 if trial == 0 else 1))
            # The lowest point of the parabola that has the model's slope and both true values.
            share = max(promised / (2 * promised - gain), 0.1)
            point, promised = problem.repair(anchor.toward(point, share)), share * promised
        self.point, self.stride = point, max(problem.rows.relative_change(anchor, point), 1e-8)
        is_gaining = promised > enough or unsolved < 0.7 * self.least_unsolved
        self.failures, self.least_unsolved = (
            (0, unsolved) if is_gaining else (self.failures + 1, self.least_unsolved)
        )
        if slack > max(promised, 2 * enough) and self.width > _NARROWEST:
            self.width *= max(np.sqrt(enough / slack), 0.25)
            self.least_unsolved = np.inf

    def _slack(self) -> float:
        """Return how far the sums lie above their minorants: what smoothing leaves of the gap."""
        matrix, slack = self.problem.rows.restrict(self.point), 0.0
        for number, term in self.swept.items():
            if not term.loss.smooth:
                offset, scatter = term.minorant(self.slopes[number])[:2]
                slack += term.enclose(self.point).upper - offset - float(np.vdot(scatter, matrix))
        return max(slack, 0.0)

    def _model(self) -> Composition:
        problem, sums = self.problem, list(self.problem.sums)
        missing_slope = np.zeros((problem.rows.dim,) * 2)
        for number, term in self.swept.items():
            slopes = self.slopes[number]
            sample = self._sample(term, slopes)
            missing_slope += term.minorant(slopes).scatter - sample.minorant(slopes).scatter
            smoothed = _Smoothed(term.loss, slopes.width) if slopes.width else sample.loss
            sums[number] = replace(sample, loss=smoothed)
        return problem.with_terms(sums, Inner(problem.rows.extend(missing_slope)))

    def _sample(self, term: Sum, slopes: Slopes) -> Sum:
        """Draw many pairs, and keep mostly those whose slope the next step may change."""
        if not term.has_dual:
            return term.draw(1, self.rng)
        reach = max(slopes.width, min(self.stride, 1.0), 1e-3)
        pool = term.draw(int(min(self.size * max(10, 3 / reach), _MOST_DRAWN)), self.rng)
        return pool.thinned(self.size, slopes, reach, self.rng)

    def _solve(self, model: Composition, enough: float, unsolved: float) -> tuple[Metric, float]:
        """Return the model's solution, and what it gains there.

        The next sweep's multipliers are the slopes at that point. Once the value gains too little
        to tell, the point is judged by the bound that such slopes give the model.
        """
        ledger, point = Ledger(model, tol=0.0, restores=True), self.point
        ledger.offer(point)
        before = ledger.objective
        warm = {k: model.sums[k].explicit(Slopes(point)) for k in self.swept}
        start = self.start._replace(
            point=point, multipliers=self.multipliers.replaced(warm), stride=self.stride
        )
        if model.limits:
            # A solver stays inside constraints by a share of its tol, which would hide small gains.
            start = start._replace(tol=start.tol / 100)
        offers = proposals(self.algorithm, model, start)
        for latest, multipliers, _ in islice(offers, _MAX_MODEL_PROPOSALS):
            ledger.offer(latest, multipliers)
            point, gained = ledger.point or point, before - ledger.objective
            self.multipliers = ledger.multipliers or multipliers or self.multipliers
            if gained > enough:
                # Beyond this, the sample's error outweighs what is left to gain.
                if ledger.objective - ledger.lower_bound <= 0.003 * gained:
                    break
            elif latest is not None:
                latest = model.repair(latest)
                if not model.value(latest) <= ledger.objective + 0.01 * enough:
                    continue
                point, self.multipliers = latest, multipliers or self.multipliers
                slopes = self.multipliers.replaced(dict.fromkeys(self.swept, Slopes(point)))
                bound = _bound(model, point, slopes)
                if ledger.objective - bound <= max(0.01 * unsolved, 0.1 * enough):
                    break
        return point, before - ledger.objective
