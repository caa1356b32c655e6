"""Newton's method for the matrix problems with no state per hinge.

Each hinge is smoothed over |r| < h, so that α = w·clip(½ + r/2h, 0, 1) follows from the point. One
sweep gives the exact gradient and a sample of the band for the Hessian. h shrinks with the steps.
With very many hinges this closes the gap by itself. Otherwise the band thins out, and the method
ends where a list of the hinges near their kink can take over.
"""

import time
from collections.abc import Generator
from functools import partial

import numpy as np

from certmetric.fast._driver import Proposal, Start, Step
from certmetric.fast._lagrangian import Lagrangian
from certmetric.fast._matrix_form import MatrixProblem
from certmetric.fast._sampling import Sampler
from certmetric.fast._sizes import Sizes
from certmetric.fast._working_set import is_sparse
from certmetric.problems._arrays import Array
from certmetric.problems._families import Request
from certmetric.problems._points import ActiveRule, Metric, Multipliers

P = dict(log=0, per=30, shrink=4.0, follow=1.0, end=10, h0=1.0, over=0.5, inner=12, rest=0.03)
STAT = dict(sweeps=0)
_MAX_STEPS = 300


def streamed(problem: MatrixProblem, start: Start) -> Generator[Step, None, Start]:
    """Yield after each step, and return the start for a solver that lists hinges."""
    sizes = Sizes.of(problem)
    run, reported = _Run(problem, start, sizes.sample), np.inf
    for _ in range(_MAX_STEPS):
        if is_sparse(run.sweep.loss, run.sampler, sizes) or run.band_count < sizes.model / 4:
            break
        if not run.step(start.tol):
            break
        # An evaluation costs a sweep, so it waits for real progress.
        if run.estimated_gap <= max(start.tol, min(reported / 30, 1.0)):
            reported = run.estimated_gap
            yield run.proposal()
        else:
            yield run.proposal
    return start._replace(point=run.state.feasible_point(), multipliers=None, stride=run.half_width)


class _Run:
    """The point, the half width h, and the last sweep with its sample of the band."""

    def __init__(self, problem: MatrixProblem, start: Start, sample_size: int) -> None:
        self.rows, self.sampler, self.sample_size = problem.rows, Sampler(problem.loss), sample_size
        A = self.rows.restrict(start.point or self.rows.euclidean())
        self.state = Lagrangian(self.rows, getattr(problem, "reg", 0.0), problem.slope, A)
        self.half_width = P["h0"] if start.point is None else min(start.stride, 1.0)
        self._sweep()
        if start.point is not None:
            self.state.guess_multiplier(self.sweep.scatter)
        self._begin_round()

    def _sweep(self) -> None:
        """Sweep at A, and list the sample's part of the band."""
        h = self.half_width
        values, vectors = np.linalg.eigh(self.state.A)
        self.anchor = Metric(self.rows.lift(vectors.T).vectors, values)
        STAT["sweeps"] += 1
        sampling = self.sampler.plan(self.anchor, 2 * self.sample_size, core=h)
        self.sweep, hinges, residuals, multiplicity = self.sampler.draw(
            Request(self.anchor, -h, 2 * h, sampling)
        )
        inside = np.flatnonzero(np.abs(residuals) < h)
        self.band, self.band_count = hinges.subset(inside), float(multiplicity[inside].sum())
        self.stiffness = multiplicity[inside] * self.band.weight / (2 * h)
        # Σ w[r]₊ − αᵀr: what the smoothing alone leaves of the gap.
        depth = np.abs(residuals[inside])
        self.slack = float(self.stiffness @ (depth * (h - depth)))

    def _begin_round(self) -> None:
        sigma = 1 / (2 * self.half_width)
        self.state.begin_round(self.band, self.stiffness, sigma, self.sampler.unit_weight)

    @property
    def size(self) -> float:
        return abs(self.sweep.loss + self.state.penalty) or 1e-300

    @property
    def estimated_gap(self) -> float:
        gradient = self.state.gradient(self.sweep.scatter)
        infeasible = abs(float(np.vdot(self.state.next_Y, self.state.A)))
        return (self.slack + infeasible + self.state.bound_loss(gradient, self.size)) / self.size

    def proposal(self) -> Proposal:
        rule = ActiveRule(self.anchor, -self.half_width, np.empty(0, np.int64), 2 * self.half_width)
        return Proposal(self.state.feasible_point(), Multipliers(rule=rule))

    def step(self, tol: float) -> bool:
        """Take one Newton step. Return whether there was one to take."""
        state, scatter = self.state, self.sweep.scatter
        origin, gradient, coords = state.A, state.gradient(scatter), self.rows.coords
        rates = np.zeros(len(self.band))
        # Steps that the cone cuts short are repeated on the loss's quadratic model, with no sweep.
        for _ in range(P["inner"]):
            modelled = state.gradient(scatter + self.band.adjoint(coords, self.stiffness * rates))
            direction = state.direction(modelled, self.band, self.stiffness)
            descent = float(np.vdot(modelled, direction))
            if not descent < 0:
                break
            change = self.band.apply(coords, direction)
            t = state.search(
                direction, descent, partial(_solve_line, float(self.stiffness @ change**2))
            )
            rates += t * change
            if -descent <= P["rest"] * float(self.stiffness @ rates**2):
                break
        direction, t = state.A - origin, 1.0
        descent = float(np.vdot(gradient, direction))
        if not descent < 0:
            return False
        spread = np.sqrt(self.stiffness @ rates**2 / self.stiffness.sum()) if len(rates) else np.inf
        width = self.half_width
        # A step that is short beside the band is safe, so its sweep can already use a narrower one.
        if spread < width / P["follow"] and self.slack > 0.3 * tol * self.size:
            needed = width * np.sqrt(0.25 * tol * self.size / self.slack)
            self.half_width = max(P["follow"] * spread, width / P["shrink"], needed)
        self._sweep()
        for _ in range(10 if self.half_width == width else 0):
            slope = float(np.vdot(state.gradient(self.sweep.scatter), direction))
            if slope <= -P["over"] * descent:
                break
            t *= max(descent / (descent - slope), 0.1)
            state.move_to(origin + t * direction)
            self._sweep()
        self.stride = spread
        if P["log"]:
            print(
                f"  h {width:.1e} band {self.band_count:.0f} K {len(self.band)} spread {spread:.1e} t {t:.2f} obj {self.size:.9g} slack {self.slack / self.size:.1e} rho {state.rho:.1e} |A| {np.linalg.norm(state.A):.1e} gap {self.estimated_gap:.1e} sweeps {STAT['sweeps']} time {time.process_time():.2f}"
            )
        if self.half_width < width or -descent < state.cone_change:
            state.end_round()
            self._begin_round()
        return True


def _solve_line(
    curvature: float, intercept: float, rise: float, low: float, high: float
) -> tuple[float, float]:
    """A `LineSolver` for a loss with constant curvature."""
    t = min(max(-intercept / (curvature + rise), low), high)
    return t, curvature * t
