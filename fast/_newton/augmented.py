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
from certmetric._proximal import Envelope, Piece, Ramps, RowHessian, envelope_of
from certmetric.fast._driver import Proposal, Start, Step, Throttle
from certmetric.fast._general import Splitting
from certmetric.fast._newton.lagrangian import Lagrangian

# Chosen for the fewest Newton steps over the papers' data sets; none is critical.
_GROWTH, _SMOOTH_GROWTH = 2.5, 15.0
_HEADROOM = 10.0
_INEXACTNESS = 0.2
_KINK_FLOOR = 8.0
_MAX_ROUNDS = 60
_MAX_STEPS = 30
_MAX_SIGMA = 1e9
_ROUNDING = 1e-13
# Steps may overshoot until a round has taken so many, after which they could cycle.
_BOLD_STEPS = 15
# With weights this many times their multipliers, the rounding at a kink can hold the gap open.
_HEAVY = 1e4


def augmented(
    problem: Composition, start: Start, *, whiten: bool = False, patience: float = math.inf
) -> Generator[Step, None, bool]:
    """Yield a proposal after each round. Return whether only rounding error is left.

    It gives up after `patience` rounds in a row that use all steps and do not halve the error.
    """
    rounds = _Rounds(Splitting(problem, whiten=whiten), start)
    throttle = Throttle(start.tol)
    idle, least = 0, math.inf
    # A high penalty is hard for Newton's method at a kink, and a log-sum-exp is nearly one.
    is_smooth = all(term.loss.smooth and term.loss.elementwise for term in problem.sums)
    growth = _SMOOTH_GROWTH if is_smooth else _GROWTH
    for _ in range(_MAX_ROUNDS):
        n_steps = rounds.minimise(start.tol, start.deadline)
        yield throttle(rounds.finish(), rounds.gap)
        if rounds.error < _ROUNDING:
            return True
        if n_steps < _MAX_STEPS or rounds.error < least / 2:
            idle, least = 0, rounds.error
        elif (idle := idle + 1) >= patience:
            break
        # The easier the round was, the larger the next one's penalty can be.
        ease = 1.5 if n_steps <= 2 else 1.0 if n_steps <= 6 else 0.5 if n_steps < 15 else 0.0
        rounds.sigma = min(rounds.sigma * growth**ease, _MAX_SIGMA)
    return False


def least_curvature(piece: Piece) -> Array:
    """Return the diagonal, shape (p,), that a few typical rows give at a penalty of 1.

    With few rows active, the cone's penalty must not vanish with theirs.
    """
    count, size = piece.map.shape
    return piece.map.diagonal(np.full(count, np.sqrt(size / 2) / count), 200)


class _Loss:
    """Chooses a loss's penalties: σ/`unit` times its weight, or a few times its likely multiplier.

    `level` is the size of a typical multiplier. With a small λ, it can lie far below the weights.
    """

    def __init__(
        self, envelope: Envelope, unit: float, multiplicity: Array | None, most: float
    ) -> None:
        self.envelope, self.unit, self.room = envelope, unit, 0.0
        piece = envelope.piece
        self.multiplicity = 1.0 if multiplicity is None else multiplicity
        self.weight = float(np.mean(piece.relative_rho / self.multiplicity))
        self._least, self._most = least_curvature(piece), _HEADROOM * piece.relative_rho
        rows = np.sum(self._least) / np.sqrt(len(self._least) / 2)
        self.level = min(self.weight, most / rows if rows else np.inf)

    def begin_round(self, sigma: float) -> Array:
        """Centre the envelope on its last slopes. Return its curvature's diagonal, shape (p,)."""
        envelope, piece = self.envelope, self.envelope.piece
        sizes = np.abs(envelope.trial)
        each = sizes / self.multiplicity
        if piece.map.as_hinges is not None:
            each = each[: len(piece.map.as_hinges[0].index)]
        if each.any():
            # Where the optimum is 0 the multipliers vanish, and must not take the penalty along.
            least = 0.0 if isinstance(envelope, Ramps) else self.level / _GROWTH
            self.level = max(float(each @ each / each.sum()), least)
        scale, weights, share = sigma / self.unit, np.zeros(len(sizes)), 1.0
        floor = scale * self.level
        if isinstance(envelope, Ramps):
            floor *= _KINK_FLOOR
            likely = _HEADROOM * np.maximum(sizes, self.level * self.multiplicity)
            most = piece.relative_rho
            if envelope.piece.is_constraint:
                # Multipliers and penalties that follow each other freely both explode.
                most = self._most = np.maximum(most, np.minimum(likely, _GROWTH * self._most))
                # The cone's penalty follows what is returned. Were it as high as that of a few
                # constraints, it would hold x still in all the directions that they leave free.
                rank = min(1.0, len(sizes) / len(self._least))
                share = rank * float(np.min(piece.relative_rho / most))
            envelope.centre_on(envelope.trial, scale * np.minimum(most, likely))
        else:
            # A group's slopes have a fixed sum, which about one entry for each unknown shares.
            cap = 1.0 if piece.groups is None else max(2 * len(sizes) / len(self._least), 1.0)
            share_of_weight = min(cap, _HEADROOM * self.level / self.weight)
            envelope.centre_on(envelope.trial, scale * share_of_weight)
        if isinstance(hessian := envelope.hessian(), RowHessian):
            weights[hessian.active] = hessian.weights
        return share * (piece.map.diagonal(weights, 500) + floor * self._least)

    def leave_room(self, allowed: float, tol: float) -> None:
        """Widen every margin by ε, so that heavy hinges end strictly off. That costs only ε·Σα."""
        ramps, room = self.envelope, 0.0
        if isinstance(ramps, Ramps) and ramps.piece.low == 0:
            total = float(ramps.trial.sum())
            if total and _HEAVY * total < ramps.piece.high * (
                ramps.piece.weight @ (ramps.trial > 0)
            ):
                room = min(allowed / total, tol)
            ramps.z += room - self.room
            self.room = room


class _Rounds:
    """The Lagrangian, and the factor σ on all penalties."""

    def __init__(self, form: Splitting, start: Start) -> None:
        x, is_warm = form.first_point(start), start.point is not None
        self.form, self.state = form, Lagrangian(form, x)
        self.sigma = max(0.4 / max(start.stride, 1e-7), 1.0) if is_warm else 1.0
        self.error = self.gap = self._size = math.inf
        self.losses: list[_Loss] = []
        held = 50 * float(form.curvature.mean()) + 100 * self.state.linear_curvature
        held = held if self.state.is_strongly_convex else np.inf
        given = zip(form.pieces, form.entry_sizes(x), form.warm_multipliers(start), strict=False)
        for number, (piece, size, y) in enumerate(given):
            z = piece.at(x)
            y = piece.subgradient(z) if y is None and is_warm else y
            envelope = envelope_of(piece, z, 0 * z if y is None else y)
            multiplicity = None if number else start.multiplicity
            self.losses.append(_Loss(envelope, size / 2, multiplicity, held))
            self.state.losses.append(envelope)
        if is_warm:
            gradients = (e.piece.map.adjoint(e.trial) for e in self.state.losses)
            self.state.guess_multiplier(sum(gradients, 0 * x))
        self._least_slope = form.least_slope()

    def minimise(self, tol: float, deadline: float) -> int:
        """Take Newton steps until their error is small beside the multipliers' change."""
        state, decrement = self.state, np.inf
        # The first round's multipliers are a guess.
        for loss in self.losses if self.error < np.inf else ():
            loss.leave_room(0.2 * tol * self._size, tol)
        curvature = sum((loss.begin_round(self.sigma) for loss in self.losses), 0 * state.x)
        state.begin_round(curvature, self.sigma)
        for n_steps in range(_MAX_STEPS + 1):
            gradient = state.gradient()
            self._size = size = abs(sum(e.value for e in state.losses) + state.penalty)
            change = sum([envelope.change for envelope in state.envelopes])
            slack = sum([envelope.slack for envelope in state.envelopes])
            unsolved = self._bound_loss(gradient, size)
            self.error = (unsolved + slack + change) / (size or 1.0)
            self.gap = (unsolved + slack) / (size or 1.0)
            is_solved = unsolved <= max(_INEXACTNESS * change, 0.1 * tol * size)
            # While the slack alone keeps the gap open, a true gradient is not worth waiting for.
            is_enough = decrement <= _INEXACTNESS * change and slack > tol * size
            is_late = n_steps == _MAX_STEPS or time.perf_counter() > deadline
            if n_steps and (is_solved or is_enough or is_late):
                break
            decrement = state.step(gradient, is_strict=n_steps >= _BOLD_STEPS)
            if not decrement > 0:
                break
        return n_steps

    def _bound_loss(self, gradient: Array, objective: float) -> float:
        """Estimate how much this gradient takes off the lower bound."""
        q, x, by_square = self.form.curvature, self.state.x, math.inf
        if self.state.is_strongly_convex:
            by_square = float(gradient @ (gradient / q)) / 2
        if self._least_slope > 0:
            return min(by_square, math.sqrt(gradient @ gradient) * objective / self._least_slope)
        return by_square if by_square < math.inf else 3 * math.sqrt((gradient @ gradient) * (x @ x))

    def finish(self) -> Proposal:
        state = self.state
        return self.form.proposal(state.candidates(), [e.trial for e in state.envelopes])
