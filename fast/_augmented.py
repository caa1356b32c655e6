"""An augmented Lagrangian method for the matrix problems, on a list of hinges.

Each round minimises the function of `_lagrangian` with α̂ = clip(α + σₖrₖ(A), 0, w), and then takes
α̂ as the new α. Only the band with 0 < α̂ < w has curvature, so a step is cheap in high dimensions,
and a warm start saves most of the steps.
"""

import time
from collections.abc import Generator
from functools import partial

import numpy as np

from certmetric.fast._driver import Proposal, Start
from certmetric.fast._lagrangian import Lagrangian
from certmetric.fast._matrix_form import MatrixForm, MatrixProblem
from certmetric.problems._arrays import Array, Indices
from certmetric.problems._compiled import compiled
from certmetric.problems._points import Multipliers

# Chosen for the fewest Newton steps over the papers' data sets; none is critical.
_GROWTH = 5.0
_HEADROOM = 10.0
_INEXACTNESS = 0.1
_MAX_ROUNDS = 40
_MAX_STEPS = 30
_MAX_SIGMA = 1e9
_ROUNDING = 1e-13


def augmented(problem: MatrixProblem, start: Start) -> Generator[Proposal, None, bool]:
    """Yield a proposal after each round. Return whether only rounding error is left."""
    rounds = _Rounds(problem, start)
    for _ in range(_MAX_ROUNDS):
        n_steps = rounds.minimise(start.tol, start.deadline)
        yield rounds.finish()
        if rounds.error < _ROUNDING:
            return True
        # The easier the round was, the sharper the next can be.
        ease = 1.5 if n_steps <= 2 else 1.0 if n_steps <= 6 else 0.5 if n_steps < 15 else 0.0
        rounds.sigma = min(rounds.sigma * _GROWTH**ease, _MAX_SIGMA)
    return False


class _Rounds:
    """The hinges' state: residuals at A, multipliers α, trial multipliers α̂, and Σ α̂G."""

    def __init__(self, problem: MatrixProblem, start: Start) -> None:
        form = MatrixForm.of(problem)
        self.form, self.hinges, self.coords = form, form.hinges, form.rows.coords
        A = form.rows.restrict(start.point or problem.initial_point())
        self.state = Lagrangian(form.rows, form.reg, form.slope, A)
        self.residual = self.hinges.offset + self.hinges.apply(self.coords, A)
        w = self.hinges.weight
        self.multiplicity = np.ones(len(w))
        if start.multiplicity is not None:
            self.multiplicity[: form.n_own] = start.multiplicity
        # The size of a typical multiplier. With a small λ, it can lie far below the weights.
        self.level = float(np.mean(w / self.multiplicity))
        if form.reg:
            self.level = min(self.level, 100 * form.reg / self.state.squared_length)
        self.alpha, self.sigma = np.zeros(len(w)), 1.0
        if start.point is not None:
            self.alpha = self._warm_multipliers(start.multipliers)
            self.sigma = max(0.4 / max(start.stride, 1e-7), 1.0)
        self.trial, self.error = self.alpha.copy(), np.inf
        self.scatter = self.hinges.adjoint(self.coords, self.trial)
        if start.point is not None:
            self.state.guess_multiplier(self.scatter)

    def _warm_multipliers(self, warm: Multipliers | None) -> Array:
        """Take the given multipliers if they fit, and else follow the residuals' signs."""
        w, own = self.hinges.weight, slice(self.form.n_own)
        alpha = w * (self.residual > 0)
        if warm is not None and warm.rule is None and len(warm.alpha) == self.form.n_own:
            alpha[own] = np.clip(warm.alpha, 0, w[own])
        return alpha

    def _begin(self) -> None:
        """Set each hinge's stiffness σₖ = σ·min(w, a few times its likely multiplier)."""
        w, n_indexed = self.hinges.weight, len(self.hinges.index)
        each = (self.alpha / self.multiplicity)[:n_indexed]
        if each.any():
            self.level = float(each @ each / each.sum())
        likely = np.maximum(self.alpha, self.level * self.multiplicity)
        self.stiffness = self.sigma * np.minimum(w, _HEADROOM * likely)
        argument = self.alpha + self.stiffness * self.residual
        band = np.flatnonzero(((argument > 0) & (argument < w))[:n_indexed])
        self.state.begin_round(
            self.hinges.subset(band), self.stiffness[band], self.sigma, self.level
        )

    def minimise(self, tol: float, deadline: float) -> int:
        """Take Newton steps until their error is small beside the multipliers' change."""
        self._begin()
        state, hinges, decrement = self.state, self.hinges, np.inf
        arrays = (self.alpha, self.stiffness, hinges.weight, self.residual, self.trial)
        for n_steps in range(_MAX_STEPS + 1):
            increase, band, loss, slack, change = _update_trial(*arrays)
            self.scatter += hinges.adjoint(self.coords, increase)
            gradient, size = state.gradient(self.scatter), abs(loss + state.penalty)
            allowed = _INEXACTNESS * (change + state.cone_change)
            unsolved = state.bound_loss(gradient, size)
            self.error = (unsolved + slack + change + state.cone_change) / (size or 1.0)
            is_solved = unsolved <= max(allowed, 0.1 * tol * size)
            # While the gap is wide for another reason, a true gradient is not worth waiting for.
            is_enough = decrement <= allowed and slack > 3 * tol * size
            is_late = n_steps == _MAX_STEPS or time.perf_counter() > deadline
            if n_steps and (is_solved or is_enough or is_late):
                break
            direction = state.direction(gradient, hinges.subset(band), self.stiffness[band])
            decrement = -float(np.vdot(gradient, direction))
            if not decrement > 0:
                break
            rate = hinges.apply(self.coords, direction)
            line = partial(_solve_line, _moving_hinges(*arrays, rate))
            self.residual += state.search(direction, -decrement, line) * rate
        return n_steps

    def finish(self) -> Proposal:
        self.alpha = self.trial.copy()
        return Proposal(self.state.end_round(), Multipliers(self.alpha[: self.form.n_own]))


@compiled()
def _update_trial(
    alpha: Array, stiffness: Array, weight: Array, residual: Array, trial: Array
) -> tuple[Array, Indices, float, float, float]:
    """Set α̂ in place. Return its increase, the band, Σ w[r]₊, that less α̂ᵀr, and Σ (α̂ − α)²/σₖ."""
    increase, band, n_band = np.empty(len(alpha)), np.empty(len(alpha), np.int64), 0
    loss, slack, change = 0.0, 0.0, 0.0
    for k in range(len(alpha)):
        value = min(max(alpha[k] + stiffness[k] * residual[k], 0.0), weight[k])
        increase[k], trial[k] = value - trial[k], value
        band[n_band] = k
        n_band += (value > 0.0) & (value < weight[k])
        hinge = weight[k] * max(residual[k], 0.0)
        loss += hinge
        slack += hinge - value * residual[k]
        if value != alpha[k]:
            change += (value - alpha[k]) ** 2 / stiffness[k]
    return increase, band[:n_band], loss, slack, change


@compiled()
def _moving_hinges(
    alpha: Array, stiffness: Array, weight: Array, residual: Array, trial: Array, rate: Array
) -> Array:
    """For each hinge whose α̂ changes within a full step: its argument, speed, w, α̂ and rate."""
    moving, count = np.empty((len(alpha), 5)), 0
    for k in range(len(alpha)):
        argument, speed = alpha[k] + stiffness[k] * residual[k], stiffness[k] * rate[k]
        if min(max(argument + speed, 0.0), weight[k]) != trial[k]:
            row = moving[count]
            row[0], row[1], row[2], row[3], row[4] = argument, speed, weight[k], trial[k], rate[k]
            count += 1
    return moving[:count]


@compiled()
def _solve_line(
    moving: Array, intercept: float, rise: float, low: float, high: float
) -> tuple[float, float]:
    """A `LineSolver`, by Newton's method inside a shrinking bracket."""
    t, loss_slope = high, 0.0
    for trial in range(60):
        loss_slope, loss_rise = 0.0, 0.0
        for k in range(len(moving)):
            argument, weight = moving[k, 0] + t * moving[k, 1], moving[k, 2]
            loss_slope += (min(max(argument, 0.0), weight) - moving[k, 3]) * moving[k, 4]
            loss_rise += moving[k, 1] * moving[k, 4] * ((argument > 0.0) & (argument < weight))
        slope = loss_slope + intercept + t * rise
        if abs(slope) <= 0.02 * abs(intercept) or high - low <= 1e-3 * high or trial == 59:
            break
        low, high = (t, high) if slope < 0 else (low, t)
        if low == high:
            break
        t -= slope / (loss_rise + rise)
        if not low < t < high:
            t = 0.5 * (low + high)
    return t, loss_slope
