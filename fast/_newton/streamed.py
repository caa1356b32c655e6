"""Newton's method for the matrix problems with no state per hinge.

Each step takes one sweep of the `Smoothed` loss, at a feasible point. The half width h shrinks with
the steps. With very many hinges this closes the gap by itself. Otherwise ever fewer hinges are
active, |r| < h, and the method ends where a list of them can take over.
"""

from collections.abc import Callable, Generator

import numpy as np

from certmetric._model import Composition, HingeSum, SemiSupervisedProblem
from certmetric._numerics import Array
from certmetric._operators import Hinges, Metric, pack, unpack
from certmetric._proximal import KinkPiece, Ramps
from certmetric.fast._driver import Proposal, Start, Step
from certmetric.fast._general import Splitting
from certmetric.fast._large import NARROWEST, Sampler, Sizes, Smoothed
from certmetric.fast._newton.augmented import least_curvature
from certmetric.fast._newton.lagrangian import Lagrangian

_MAX_STEPS = 100
_MAX_MODEL_STEPS = 12
_MAX_BACKTRACKS = 10
_RAMP_HEIGHT = 1e4
_EXTENSIONS = (1.5, 2.2, 3.3, 5.0)
# A majorant bends more than the objective, and any length below 2 still descends on it.
_MAJORANT_LENGTH = 1.5


def streamed(problem: Composition, start: Start) -> Generator[Step, None, Start]:
    """Yield after each sweep, and return the start for a solver that lists hinges."""
    run, least = _Run(problem, start), np.inf
    for _ in range(_MAX_STEPS):
        # A wild point can take far more than a sweep to evaluate.
        least = min(least, run.objective)
        yield Proposal(run.loss.point if run.objective == least else None, run.loss.multipliers)
        if run.is_listable or not run.step(start.tol):
            break
    return start._replace(point=run.loss.point, multipliers=None, stride=run.loss.half_width)


def streamed_signs(problem: SemiSupervisedProblem, start: Start) -> Generator[Step, None, Start]:
    """Descend with the signs renewed in every sweep, until the gains fade. Return the best point.

    That takes one sweep for each convex step, and proves nothing.
    """
    assert start.point is not None
    step = problem.convex_step(start.point)
    if step.hinges.size <= Sizes.of(step).whole or step.hinges.copies.distinct is not None:
        return start
    run = _Run(step, start, majorant=lambda point: problem.convex_step(point).hinges)
    least = problem.value(start.point)
    for _ in range(_MAX_STEPS):
        if run.is_listable or not run.step(start.tol, _MAJORANT_LENGTH):
            break
        point, value = run.loss.point, problem.value(run.loss.point)
        yield Proposal(point)
        if not value < least:
            break
        start = start._replace(point=point, stride=run.loss.half_width)
        if problem.gap(least, value) <= start.tol and run.loss.slack <= start.tol * value:
            break
        least = value
    return start


class _Run:
    """The smoothed loss at the present point, and the cone's multiplier.

    `majorant` gives the hinges to sweep at each point, if they are not the problem's own.
    """

    def __init__(
        self,
        problem: Composition,
        start: Start,
        majorant: Callable[[Metric], HingeSum] | None = None,
    ) -> None:
        self.rows, self.sampler, self.sizes = (
            problem.rows,
            Sampler(problem.hinges),
            Sizes.of(problem),
        )
        self.majorant, point = majorant, start.point or problem.initial_point()
        # The sweeps stand in for the hinges.
        self.form = Splitting(problem.with_families(), whiten=False)
        self.state, self.space = (
            Lagrangian(self.form, self.form.spaces[0].locate(point)),
            self.form.spaces[0],
        )
        pilot = self.sampler.pilot
        self._least = least_curvature(self._piece(pilot, pilot.weight))
        self._sweep(point, 1.0 if start.point is None else min(max(start.stride, NARROWEST), 1.0))
        if start.point is not None:
            self.state.guess_multiplier(pack(self.loss.sweep.scatter))

    def _piece(self, hinges: Hinges, weight: Array) -> KinkPiece:
        return KinkPiece(self.space.of_hinges(hinges), hinges.offset, weight, weight, 0.0, 1.0)

    def _sweep(self, point: Metric, half_width: float) -> None:
        if self.majorant is not None:
            self.sampler.loss = self.majorant(point)
        self.x = self.space.locate(point)
        self.loss = Smoothed(self.sampler, self.sizes, point, half_width)

    def _penalty(self, x: Array) -> float:
        return float((self.form.curvature * x / 2 + self.form.slope) @ x)

    def _gradient(self) -> Array:
        """Return the gradient at the last sweep's point."""
        self.state.move_to(self.x)
        for envelope in self.state.others:
            envelope.centre_on(envelope.y, envelope.rho)
        return self.state.gradient(self.state.others) + pack(self.loss.sweep.scatter)

    @property
    def objective(self) -> float:
        return abs(self.loss.sweep.loss + self._penalty(self.x)) or 1e-300

    @property
    def is_listable(self) -> bool:
        """With no ‖A‖² to hold it, a working set wanders unless it starts near the optimum."""
        return self.loss.is_thin or (self.loss.is_sparse and self.state.is_strongly_convex)

    def step(self, tol: float, length: float = 1.0) -> bool:
        """Take Newton's step at this length or a better one. Return whether there was one."""
        state, loss, before = self.state, self.loss, self.objective
        sigma, active = 1 / (2 * loss.half_width), self.space.of_hinges(loss.active)
        curvature = active.diagonal(loss.curvature, 2000)
        state.move_to(self.x)
        state.begin_round(curvature + sigma * self.sampler.unit_weight * self._least, sigma)
        origin, gradient = self.x, state.gradient(state.others) + pack(loss.sweep.scatter)
        point = self._extended(origin, self._minimise_sample())
        if length != 1:
            point = self._stretched(origin, point, length)
        direction = self.space.locate(point) - origin
        descent = float(np.vdot(gradient, direction))
        if not descent < 0:
            return False
        self._sweep(
            point, loss.next_half_width(loss.spread(self._matrix(direction)), descent, tol * before)
        )
        if self.loss.half_width == loss.half_width or self.objective > before + loss.slack:
            self._backtrack(loss, direction, descent, before)
        return True

    def _minimise_sample(self) -> Metric:
        """Take Newton steps with the sample's changes of gradient, and return a feasible point.

        The cone and the kinks can cut several steps short, and none of them costs a sweep.
        """
        state, total = self.state, 0.0
        state.losses, (cone,) = [self._tall_ramps()], state.others
        for _ in range(_MAX_MODEL_STEPS):
            decrement = state.step(state.gradient())
            total = max(total, decrement)
            if not decrement > 0.03 * total:
                if not cone.change > 0.003 * total:
                    break
                cone.centre_on(cone.trial, cone.rho)
        (point,), cone.y = state.candidates(), cone.trial
        assert isinstance(point, Metric)
        return point

    def _tall_ramps(self) -> Ramps:
        """Once active, a sampled hinge keeps its curvature.

        Ramps that levelled off again would let the sample's noise carry the step arbitrarily far.
        """
        loss = self.loss
        w, r, h = loss.weights, loss.residuals, loss.half_width
        tall = _RAMP_HEIGHT * w
        centre = np.select([r <= -h, r >= h], [w / 2, tall - w / 2], tall / 2)
        trial = np.clip(centre + w * r / (2 * h), 0, tall)
        ramps = Ramps(self._piece(loss.hinges, tall), r, trial, pack(loss.sweep.scatter))
        ramps.centre_on(centre, w / (2 * h))
        return ramps

    def _extended(self, origin: Array, end: Metric) -> Metric:
        """Lengthen the step while the sample, with ramps that level off, promises a gain.

        Tall ramps overstate the curvature, and along one line the sample has little noise.
        """
        point, least = end, self._change(origin, end)
        for length in _EXTENSIONS:
            further = self._stretched(origin, end, length)
            change = self._change(origin, further)
            if not change < least - 0.03 * abs(least):
                break
            point, least = further, change
        return point

    def _stretched(self, origin: Array, end: Metric, length: float) -> Metric:
        return self.space.point(origin + length * (self.space.locate(end) - origin))

    def _matrix(self, x: Array) -> Array:
        return unpack(x, self.rows.dim)

    def _change(self, origin: Array, point: Metric) -> float:
        form, x = self.form, self.space.locate(point)
        penalty = float((form.curvature * (x + origin) / 2 + form.slope) @ (x - origin))
        return penalty + self.loss.change(self._matrix(x - origin))

    def _backtrack(self, origin: Smoothed, direction: Array, descent: float, before: float) -> None:
        """Shorten the step while it gains little, and loses much or ends steeply uphill."""
        length, end = 1.0, self.loss.point
        for _ in range(_MAX_BACKTRACKS):
            slope = float(self._gradient() @ direction)
            rise, blur = self.objective - before, origin.slack + self.loss.slack
            if rise <= 0.1 * length * descent or (slope <= -0.5 * descent and rise <= 2 * blur):
                return
            length *= min(max(descent / (descent - slope), 0.1), 0.7) if slope > 0 else 0.5
            self._sweep(origin.point.toward(end, length), self.loss.half_width)
