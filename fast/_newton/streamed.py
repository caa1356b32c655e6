"""Newton's method for the matrix problems with no state per hinge.

Each hinge is smoothed over |r| < h, so that α = w·clip(½ + r/2h, 0, 1) follows from the point. One
sweep gives the exact gradient, and a sample near the band that models how the gradient changes.
h shrinks with the steps. With very many hinges this closes the gap by itself. Otherwise the band
thins out, and the method ends where a list of the hinges near their kink can take over.
"""

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from certmetric._distances import ActiveRule, Metric, Multipliers, Request
from certmetric._numerics import Array
from certmetric.fast._driver import Proposal, Start, Step
from certmetric.fast._large import Sampler, Sizes
from certmetric.fast._newton.lagrangian import Lagrangian
from certmetric.fast._newton.matrix_form import MatrixProblem, squared_weight
from certmetric.fast._newton.ramps import Ramps

_MAX_STEPS = 100
_MAX_MODEL_STEPS = 12
_MAX_BACKTRACKS = 10
_NARROWEST = 1e-8
_FAR = 10.0
_RAMP_HEIGHT = 1e4


def streamed(problem: MatrixProblem, start: Start) -> Generator[Step, None, Start]:
    """Yield after each step, and return the start for a solver that lists hinges."""
    sizes = Sizes.of(problem)
    run, reported = _Run(problem, start, sizes.sample), np.inf
    for _ in range(_MAX_STEPS):
        is_thin = run.sweep.n_on <= sizes.sparse or run.band_count < sizes.model / 4
        if is_thin or not run.step(start.tol):
            break
        # An evaluation costs a sweep, so it waits for real progress.
        gap = run.estimated_gap
        if gap <= max(start.tol, min(reported / 30, 1.0)):
            reported = gap
            yield run.proposal()
        else:
            yield run.proposal
    return start._replace(point=run.state.feasible_point(), multipliers=None, stride=run.half_width)


class _Run:
    """The point, the half width h, and the last sweep with its sample of the band."""

    def __init__(self, problem: MatrixProblem, start: Start, sample_size: int) -> None:
        self.rows, self.sampler, self.sample_size = problem.rows, Sampler(problem.loss), sample_size
        A = self.rows.restrict(start.point or problem.initial_point())
        self.state = Lagrangian(self.rows, squared_weight(problem), problem.slope, A)
        self.half_width = (
            1.0 if start.point is None else float(np.clip(start.stride, _NARROWEST, 1))
        )
        self._sweep()
        if start.point is not None:
            self.state.guess_multiplier(self.sweep.scatter)
        self._begin_round()

    def _sweep(self) -> None:
        """Sweep at A, and smooth the sample as the sweep smoothed all hinges."""
        h = self.half_width
        values, vectors = np.linalg.eigh(self.state.A)
        self.anchor = Metric(self.rows.lift(vectors.T).vectors, values)
        sampling = self.sampler.plan(self.anchor, 2 * self.sample_size, core=h)
        request = Request(self.anchor, -h, 2 * h, sampling)
        self.sweep, hinges, residuals, multiplicity = self.sampler.draw(request)
        w = multiplicity * hinges.weight
        self.band = np.flatnonzero(np.abs(residuals) < h)
        self.band_count, self.stiffness = (
            float(multiplicity[self.band].sum()),
            w[self.band] / (2 * h),
        )
        # Σ w[r]₊ − αᵀr: what the smoothing alone leaves of the gap.
        depth = np.abs(residuals[self.band])
        self.slack = float(self.stiffness @ (depth * (h - depth)))
        # Once in the band, a sampled hinge keeps its curvature. Ramps that levelled off again
        # would let the sample's noise carry the step arbitrarily far.
        tall = _RAMP_HEIGHT * w
        centre = np.select([residuals <= -h, residuals >= h], [w / 2, tall - w / 2], tall / 2)
        trial = np.clip(centre + w * residuals / (2 * h), 0, tall)
        sample = replace(hinges, weight=tall)
        self.ramps = Ramps(self.state, sample, residuals, trial, self.sweep.scatter)
        self.ramps.centre_on(centre, w / (2 * h))

    def _begin_round(self) -> None:
        sigma = 1 / (2 * self.half_width)
        self.state.begin_round(
            self.ramps.hinges.subset(self.band), self.stiffness, sigma, self.sampler.unit_weight
        )

    @property
    def objective(self) -> float:
        return abs(self.sweep.loss + self.state.penalty) or 1e-300

    @property
    def estimated_gap(self) -> float:
        state, objective = self.state, self.objective
        infeasible = abs(float(np.vdot(state.next_Y, state.A)))
        unsolved = state.bound_loss(state.gradient(self.sweep.scatter), objective)
        return (self.slack + infeasible + unsolved) / objective

    def proposal(self) -> Proposal:
        rule = ActiveRule(self.anchor, -self.half_width, np.empty(0, np.int64), 2 * self.half_width)
        return Proposal(self.state.feasible_point(), Multipliers(rule=rule))

    def step(self, tol: float) -> bool:
        """Take one Newton step. Return whether there was one to take."""
        state, width, before, slack = self.state, self.half_width, self.objective, self.slack
        origin, gradient = state.A, state.gradient(self.sweep.scatter)
        shifts = self._minimise_sample()
        direction = state.A - origin
        descent = float(np.vdot(gradient, direction))
        if not descent < 0:
            return False
        spread = np.sqrt(self.stiffness @ shifts**2 / self.stiffness.sum())
        if -descent > _FAR * slack and not spread < width / 4:
            # Far from the optimum, a wide band sees more of what lies ahead.
            self.half_width = min(2 * width, 1.0)
        elif spread < width and slack > 0.3 * tol * before:
            # A step that stays inside the band is safe, so its sweep can use a narrower one.
            enough = width * np.sqrt(0.25 * tol * before / slack)
            self.half_width = float(max(spread, width / 4, enough, _NARROWEST))
        self._sweep()
        if self.half_width == width or self.objective > before + slack:
            self._backtrack(origin, direction, descent, before)
        if self.half_width != width or -descent < state.cone_change:
            state.end_round()
            self._begin_round()
        return True

    def _minimise_sample(self) -> Array:
        """Take Newton steps with the sample's changes of gradient, and return the band's shifts.

        The cone and the kinks can cut several steps short, and none of them costs a sweep.
        """
        ramps, before, total = self.ramps, self.ramps.residual[self.band], 0.0
        for _ in range(_MAX_MODEL_STEPS):
            decrement = ramps.newton_step(self.state.gradient(ramps.scatter))
            total = max(total, decrement)
            if not decrement > 0.03 * total:
                break
        return np.asarray(ramps.residual[self.band] - before)

    def _backtrack(self, origin: Array, direction: Array, descent: float, before: float) -> None:
        """Shorten the step while it gains little and ends steeply uphill."""
        length = 1.0
        for _ in range(_MAX_BACKTRACKS):
            slope = float(np.vdot(self.state.gradient(self.sweep.scatter), direction))
            if slope <= -0.5 * descent or self.objective <= before + 0.1 * length * descent:
                return
            length *= max(descent / (descent - slope), 0.1)
            self.state.move_to(origin + length * direction)
            self._sweep()
