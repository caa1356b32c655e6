"""`solver="subgradient"` for RLMM's (11), and RDML: Algorithm 1 of Li, Tian and Tao (2016).

A ← Π(A − G/(2λ(t + 1))), with the step sizes of `_general.steps`. The running mean of each hinge's
part in G is its multiplier.

Any weight above a hinge's optimal multiplier gives the same optimum, and a lower one gives shorter
jumps at its kink. So while the hinges are listed, each weight is capped; the cap rises while the
hinge is on and falls while it is off. Each move is also mixed with the last, which evens out the
jumps. Problems too large to list have no caps, and S-RLMM, which is not convex, has neither device.
Without caps, moves are held to a length that falls as 1/√t.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from certmetric._model import Composition, HingeSum, Ledger, Problem, SemiSupervisedProblem
from certmetric._numerics import Array, positive_factor
from certmetric._operators import LIST_LIMIT, Metric, Multipliers, Request, Slopes
from certmetric.fast import _needs as needs
from certmetric.fast._driver import Algorithm, Proposal, Start, Step
from certmetric.fast._general import affordable, batched, spacing, step_sizes, steps_in
from certmetric.fast._papers import descent_kernels

_ROUNDS = 7
_CAP_RATE = 0.01
_MOMENTUM = 0.98

# Without caps, the first move is at most this many times the size of a typical A.
_REACH = 10.0


class _Objective(NamedTuple):
    """A `problem`, its `convex` part, and its `loss` with the signs that pairs have at a point."""

    problem: Problem
    convex: Composition
    loss: Callable[[Metric], HingeSum]

    def step_cost(self, point: Metric) -> float:
        order = self.convex.rows.dim
        return 4 * self.loss(point).size * order + 20 * order**3


def _supervised(problem: Composition) -> _Objective:
    return _Objective(problem, problem, lambda _: problem.hinges)


def _semi_supervised(problem: SemiSupervisedProblem) -> _Objective:
    if problem.is_convex:
        return _supervised(problem.supervised)
    return _Objective(problem, problem.supervised, lambda point: problem.convex_step(point).hinges)


def cone(problem: Composition) -> tuple[float, float]:
    """Return the least eigenvalue and the largest trace that the projection allows."""
    return 0.0, problem.domain.max_trace or np.inf


def ramp(point: Metric, width: float) -> Multipliers:
    """Return multipliers that rise from 0 to w over `width` around each hinge's kink at `point`."""
    return Multipliers((Slopes(point, width, -width / 2),))


def subgradient(objective: _Objective, start: Start) -> Iterator[Step]:
    point = start.point or _first_point(objective)
    is_listed = objective.loss(point).size <= LIST_LIMIT
    descent = (_Listed if is_listed else _Streamed)(objective, point)
    least = spacing(descent.convex) * (4 if is_listed else 0.4)
    return batched(descent.advance, descent.proposal, objective.step_cost(point), least)


def _first_point(objective: _Objective) -> Metric:
    """Return a multiple of I: of unit distances, or less if its penalty would outweigh the loss."""
    point, size = objective.problem.initial_point(), objective.problem.natural_size
    penalty = objective.convex.penalty(point).upper
    return point if penalty <= size else Metric(point.vectors * (size / penalty) ** 0.25)


def _algorithm(read: Callable[[Any], _Objective]) -> Algorithm:
    def budget(ledger: Ledger) -> float:
        """Leave out the last round, with three quarters of the steps, if the gap is small."""
        gap = ledger.gap if ledger.step_gap is None else ledger.step_gap
        cost = read(ledger.problem).step_cost(ledger.point or ledger.problem.initial_point())
        return min(affordable(cost), 0.9 * steps_in(_ROUNDS - 1) if gap <= 1e-3 else np.inf)

    def steps(problem: Problem, start: Start) -> Iterator[Step]:
        return subgradient(read(problem), start)

    return Algorithm(steps, max_iter=steps_in(_ROUNDS), budget=budget, is_rough=True)


class _Descent:
    """The iterate, its running mean and the best so far, in the rows' coordinates."""

    def __init__(self, objective: _Objective, point: Metric) -> None:
        self.problem, self.convex, self.loss = objective
        self.rows = self.problem.rows
        self.A, self.reg = self.rows.restrict(point), self.convex.absorbed.quadratic
        self.mean, self.best, self.lowest = self.A.copy(), self.A.copy(), np.inf
        self.last, self.done = self.A.copy(), 0
        # A's entries are about this large when distances are about 1.
        self.unit = 1 / max(self.rows.mean_squared_distance, 1e-100)

    def schedule(self, count: int, reach: float, delay: float) -> Array:
        """Return the next rows of (step, longest move, share in the means, momentum).

        The first move is at most `reach` long, and the momentum is ½ after `delay` steps.
        """
        clock, damping, share = step_sizes(self.done, count)
        self.done += count
        step = damping / (2 * self.reg * (clock + 1))
        momentum = np.minimum(_MOMENTUM, clock / (clock + delay))
        return np.column_stack([step, reach * damping / np.sqrt(clock), share, momentum])

    def lift(self, matrix: Array) -> Metric:
        return self.rows.lift(positive_factor(matrix))


class _Listed(_Descent):
    def __init__(self, objective: _Objective, point: Metric) -> None:
        super().__init__(objective, point)
        # At A = 0 every unlabelled pair is listed as similar.
        zero = self.rows.lift(np.empty((0, self.rows.dim)))
        hinges = self.loss(zero).listed
        used, index = np.unique(hinges.index, return_inverse=True)
        self.coords, self.n_signed = self.rows.coords[used], self.convex.hinges.size
        self.hinges = index.reshape(-1, 3), hinges.offset, hinges.weight, self.n_signed
        least = 2 * self.reg * self.unit**2
        self.cap_rule = (_CAP_RATE, least) if self.problem is self.convex else (0.0, np.inf)
        self.alpha, self.caps = np.zeros(len(hinges)), np.minimum(hinges.weight, self.cap_rule[1])

    def advance(self, count: int) -> None:
        reach, delay = (np.inf, 50) if self.problem is self.convex else (_REACH * self.unit, np.inf)
        self.lowest = descent_kernels.descend(
            self.hinges,
            self.coords,
            (self.reg, self.convex.slope),
            cone(self.convex),
            self.schedule(count, reach, delay),
            self.cap_rule,
            (self.A, self.last, self.mean, self.best, self.alpha, self.caps),
            self.lowest,
        )

    def proposal(self) -> Proposal:
        point = min(map(self.lift, (self.best, self.mean)), key=self.problem.value)
        of_step = None if self.problem is self.convex else Multipliers((self.alpha.copy(),))
        return Proposal(point, Multipliers((self.alpha[: self.n_signed].copy(),)), of_step)


class _Streamed(_Descent):
    """One sweep for each step, and no state for any hinge."""

    def advance(self, count: int) -> None:
        reg, slope = self.reg, self.convex.slope
        for _ in range(count):
            reach, delay = _REACH * self.unit, np.inf
            if self.problem is self.convex:
                reach, delay = max(reach, 2 * float(np.linalg.norm(self.mean))), 5
            step, longest, share, momentum = self.schedule(1, reach, delay)[0]
            point = self.lift(self.A)
            sweep = self.loss(point).sweep(Request(point))
            value = sweep.loss + self.convex.penalty(point).upper
            if value < self.lowest:
                self.best, self.lowest = self.A.copy(), value
            self.mean += share * (self.A - self.mean)
            gradient = sweep.scatter + 2 * reg * self.A + slope
            move = -min(step, longest / np.linalg.norm(gradient)) * gradient
            move += momentum * (self.A - self.last - move)
            self.last, self.A = self.A, self.A + move
            descent_kernels.project(self.A, *cone(self.convex))

    def proposal(self) -> Proposal:
        best, mean = self.lift(self.best), self.lift(self.mean)
        point = mean if self.problem.value(mean) < self.lowest else best
        multipliers = ramp(point, self.rows.relative_change(best, mean))
        return Proposal(point, multipliers, None if self.problem is self.convex else multipliers)


HINGE_FORM = (needs.MATRIX, needs.STRONGLY_CONVEX, needs.HINGES_ALONE)
SUBGRADIENT = _algorithm(_supervised)._replace(needs=HINGE_FORM)
SEMI_SUPERVISED_SUBGRADIENT = _algorithm(_semi_supervised)
