"""The augmented Lagrangian method, for any composition whose entries are listed.

Each round minimises the function of `lagrangian` by semismooth Newton steps, and takes the
envelopes' slopes as the next multipliers. It needs of each term only its proximal point. Of the
hinges only the active set, those near their kink, has curvature. So a step is cheap in high
dimensions, and a warm start saves most of the steps.
"""

import math
import time
from collections.abc import Generator

import numpy as np

from certmetric._model import Composition
from certmetric._numerics import Array
from certmetric._proximal import envelope_of
from certmetric.fast._driver import ROUNDING, Proposal, Start, Step, Throttle
from certmetric.fast._general import Splitting
from certmetric.fast._newton.lagrangian import Lagrangian
from certmetric.fast._newton.penalties import GROWTH, Penalty

# Chosen for the fewest Newton steps over the papers' data sets; none is critical.
_SMOOTH_GROWTH = 15.0
_INEXACTNESS = 0.2
_MAX_ROUNDS = 60
_MAX_STEPS = 30
_MAX_SIGMA = 1e9
# Steps may overshoot until a round has taken so many, after which they could cycle.
_BOLD_STEPS = 15


def augmented(
    problem: Composition, start: Start, *, whiten: bool = False, patience: float = math.inf
) -> Generator[Step, None, bool]:
    """Yield a proposal after each round. Return whether it is as exact as it can or need be.

    It gives up after `patience` rounds in a row that use all steps and do not halve the error.
    """
    method = _Method(Splitting(problem, start.state, whiten=whiten), start)
    throttle = Throttle(0.0 if start.forcing else start.tol)
    idle, least = 0, math.inf
    # A high penalty is hard for Newton's method at a kink, and a log-sum-exp is nearly one.
    is_smooth = all(term.loss.smooth and term.loss.elementwise for term in problem.sums)
    growth = _SMOOTH_GROWTH if is_smooth and not start.forcing else GROWTH
    for _ in range(_MAX_ROUNDS):
        n_steps = method.minimise()
        yield throttle(proposal := method.proposal(), method.gap)
        if method.error < ROUNDING or (start.forcing and method.has_gained_enough(proposal)):
            return True
        if n_steps < _MAX_STEPS or method.error < least / 2:
            idle, least = 0, method.error
        elif (idle := idle + 1) >= patience:
            break
        # The easier the round was, the larger the next one's penalty can be.
        ease = 1.5 if n_steps <= 2 else 1.0 if n_steps <= 6 else 0.5 if n_steps < 15 else 0.0
        method.sigma = min(method.sigma * growth**ease, _MAX_SIGMA)
    return False


class _Method:
    """The Lagrangian, the factor σ on all penalties, and estimates of the relative `gap`.

    The `error` counts the multipliers' change as well.
    """

    def __init__(self, form: Splitting, start: Start) -> None:
        x, is_warm = form.first_point(start), start.point is not None
        self.form, self.start, self.lagrangian = form, start, Lagrangian(form, x)
        self.sigma = max(0.4 / max(start.stride, 1e-7), 1.0) if is_warm else 1.0
        self.error = self.gap = self._size = math.inf
        self._decrement = self._left = 0.0
        if start.forcing and start.point is not None:
            self._first_value = form.problem.value(start.point)
            self._size = abs(self._first_value)
        self.penalties: list[Penalty] = []
        held = 50 * float(form.curvature.mean()) + 100 * self.lagrangian.linear_curvature
        held = held if self.lagrangian.is_strongly_convex else np.inf
        given = zip(form.pieces, form.entry_sizes(x), form.warm_multipliers(start), strict=False)
        for number, (piece, size, y) in enumerate(given):
            z = piece.at(x)
            y = piece.subgradient(z) if y is None and is_warm else y
            envelope = envelope_of(piece, z, 0 * z if y is None else y)
            multiplicity = None if number else start.multiplicity
            self.penalties.append(Penalty.of(envelope, size / 2, multiplicity, held))
            self.lagrangian.losses.append(envelope)
        if is_warm and not form.state.ys:
            gradients = (e.piece.map.adjoint(e.trial) for e in self.lagrangian.losses)
            self.lagrangian.guess_multiplier(sum(gradients, 0 * x))
        self._least_slope = form.least_slope()

    def minimise(self) -> int:
        """Take Newton steps until their error is small beside the multipliers' change."""
        lagrangian, tol, decrement = self.lagrangian, self.start.tol, np.inf
        is_first = self.error == np.inf
        # The first round's multipliers are a guess, unless a like subproblem has given them.
        for penalty in self.penalties if self._size < np.inf else ():
            penalty.leave_room(0.2 * tol * self._size, tol)
        curvatures = (penalty.begin_round(self.sigma) for penalty in self.penalties)
        lagrangian.begin_round(sum(curvatures, 0 * lagrangian.x), self.sigma)
        for n_steps in range(_MAX_STEPS + 1):
            gradient, envelopes = lagrangian.gradient(), lagrangian.envelopes
            self._size = size = abs(lagrangian.value)
            change, slack = sum([e.change for e in envelopes]), sum([e.slack for e in envelopes])
            unsolved = self._bound_loss(gradient, size)
            self.error = (unsolved + slack + change) / (size or 1.0)
            self.gap, self._left = (unsolved + slack) / (size or 1.0), max(slack, 3 * change)
            is_solved = unsolved <= max(_INEXACTNESS * change, 0.1 * tol * size)
            # While the slack alone keeps the gap open, a true gradient is not worth waiting for.
            is_enough = decrement <= _INEXACTNESS * change and slack > tol * size
            is_forced = decrement <= self.start.forcing * self._decrement
            is_late = n_steps == _MAX_STEPS or time.perf_counter() > self.start.deadline
            if n_steps and (is_solved or is_enough or is_forced or is_late):
                self._left = max(self._left, decrement)
                break
            decrement = lagrangian.step(gradient, is_strict=n_steps >= _BOLD_STEPS)
            if not decrement > 0:
                break
            self._decrement = max(self._decrement, decrement) if is_first else self._decrement
        return n_steps

    def has_gained_enough(self, proposal: Proposal) -> bool:
        """Compare what is left with the whole decrement: twice what the feasible point gains."""
        value = np.inf if proposal.point is None else self.form.problem.value(proposal.point)
        noise = self._size * (ROUNDING + self.start.tol / 4)
        self._decrement = 2 * max(self._first_value - value, 0.0) + noise
        return self._left <= self.start.forcing * self._decrement

    def _bound_loss(self, gradient: Array, objective: float) -> float:
        """Estimate how much this gradient takes off the lower bound."""
        q, x, by_square = self.form.curvature, self.lagrangian.x, math.inf
        if self.lagrangian.is_strongly_convex:
            by_square = float(gradient @ (gradient / q)) / 2
        if self._least_slope > 0:
            return min(by_square, math.sqrt(gradient @ gradient) * objective / self._least_slope)
        return by_square if by_square < math.inf else 3 * math.sqrt((gradient @ gradient) * (x @ x))

    def proposal(self) -> Proposal:
        lagrangian = self.lagrangian
        return self.form.proposal(lagrangian.candidates(), [e.trial for e in lagrangian.envelopes])
