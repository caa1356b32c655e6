"""Keeps the best point and the best bound of a solve. Every solution is issued here."""

import math
import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from certmetric._model.base import Problem, proven_gap
from certmetric._model.composition import Composition
from certmetric._model.conflicts import require_feasible
from certmetric._model.solution import Progress, Solution, Status
from certmetric._model.unbounded import require_bounded
from certmetric._numerics import Enclosure, checks
from certmetric._operators import Metric, Multipliers

# A bound this far above the objective is not rounding. One of them is wrong, so nothing is proven.
_CONTRADICTION = 1e-6


class Ledger:
    """Takes proposals from any solver, and believes only what the problem computes from them.

    With `restores`, all multipliers are also tried with their feasibility restored, which costs
    more than a solver whose own are nearly feasible would gain. If the problem `is_final`, and no
    solver's model of another, a proof that it has no optimum ends the solve.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        tol: float,
        callback: Callable[[Progress], object] | None = None,
        restores: bool = False,
        is_final: bool = False,
    ) -> None:
        if not isinstance(problem, Problem):
            raise TypeError(
                f"problem must come from certmetric.problems, not be a {type(problem).__name__}"
            )
        self.problem, self.restores, self.is_final = problem, restores, is_final
        self.tol = checks.nonnegative("tol", tol)
        self.point: Metric | None = None
        self.value = Enclosure.around(math.inf)
        self.multipliers: Multipliers | None = None
        self._step: Ledger | None = None
        self._started = time.perf_counter()
        self._bound = problem.lower_bound(None)
        self._callback = callback
        self._history: list[Progress] = []
        self._diagnosed: set[object] = set()

    def offer(self, point: Metric | None = None, multipliers: Multipliers | None = None) -> None:
        """Keep the point, made feasible, and the multipliers, each if it is the best so far."""
        # A diverged solver's overflow yields a value that no comparison below accepts.
        with np.errstate(all="ignore"):
            try:
                self._offer_multipliers(multipliers)
                if point is not None and point.is_finite():
                    point = self.problem.repair(point)
                    value = self.problem.enclose(point)
                    if -math.inf < value.upper < self.objective:
                        self.value, self.point, self._step = value, point, None
            except (np.linalg.LinAlgError, OverflowError):
                return
        if self.restores:
            self.restore(multipliers)

    def restore(self, multipliers: Multipliers | None, enough: float | None = None) -> None:
        """Offer `multipliers` with feasibility restored, until the gap is `enough`, or else tol."""
        enough = self.tol if enough is None else enough
        if multipliers is not None and self.point is not None and self.gap > enough:
            with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError, OverflowError):
                for corrected in self.problem._restored(multipliers, self.point):
                    self._offer_multipliers(corrected)
                    if self.gap <= enough:
                        return

    def _offer_multipliers(self, multipliers: Multipliers | None) -> None:
        if multipliers is not None:
            bound = self.problem.lower_bound(multipliers)
            if self._bound < bound < math.inf:
                self._bound, self.multipliers = float(bound), multipliers

    def diagnose(self) -> None:
        """Once, if an end of the interval is infinite, seek a certificate that it must be."""
        problem = self.problem
        is_closed = self._bound > -math.inf and (self.point is not None or not self._history)
        if is_closed or not isinstance(problem, Composition):
            return
        with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError, OverflowError):
            is_feasible = (
                self.point is not None or problem.value(problem.initial_point()) < math.inf
            )
            require = require_bounded if is_feasible else require_feasible
            if require not in self._diagnosed and not (is_feasible and self._bound > -math.inf):
                self._diagnosed.add(require)
                require(problem)

    def offer_zero(self) -> None:
        """Offer A = 0 if the objective vanishes there: no iterate comes relatively near to 0."""
        problem, point = self.problem, self.point
        may_vanish = self._bound <= problem.constant and not problem._has_offset
        if may_vanish and point is not None and point.coef is None:
            zero = Metric(point.vectors[:0], further=point.further)
            if problem.enclose(zero).rough_lower <= problem.constant:
                self.offer(zero)

    def offer_step(self, multipliers: Multipliers) -> None:
        """Offer multipliers for the convex step at the best point of a non-convex problem."""
        if self._step_ledger is not None:
            self._step_ledger.offer(multipliers=multipliers)

    @property
    def _step_ledger(self) -> "Ledger | None":
        if self._step is None and self.point is not None:
            step = self.problem.convex_step(self.point)
            self._step = None if step is None else Ledger(step, tol=self.tol)
        return self._step

    @property
    def objective(self) -> float:
        """An upper bound on the best point's value, so no lucky rounding can win."""
        return self.value.upper

    @property
    def lower_bound(self) -> float:
        """The best bound. It is never cut down to the objective, which would hide a false one."""
        return self._bound

    @property
    def gap(self) -> float:
        return proven_gap(self.problem, self.value, self.lower_bound)

    @property
    def step_bound(self) -> float | None:
        """A bound on the best point's own convex step, which the global bound bounds too."""
        step = self._step_ledger
        return None if step is None else max(step.lower_bound, self.lower_bound)

    @property
    def step_gap(self) -> float | None:
        bound = self.step_bound
        return None if bound is None else proven_gap(self.problem, self.value, bound)

    @property
    def verdict(self) -> Status | None:
        """The status that the gaps prove, if they prove one."""
        if self.gap < -_CONTRADICTION:
            return None
        if self.gap <= self.tol:
            return Status.OPTIMAL
        step_gap = self.step_gap
        return Status.STATIONARY if step_gap is not None and step_gap <= self.tol else None

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    @property
    def is_recorded(self) -> bool:
        """Whether the history ends with the present objective and bound."""
        return bool(self._history) and self._history[-1][2:4] == (self.objective, self._bound)

    def record(self, iteration: int) -> None:
        """Add the present state to the history, and report it."""
        if self.is_final:
            self.diagnose()
        progress = Progress(
            iteration, self.seconds, self.objective, self.lower_bound, self.gap, self.step_gap
        )
        self._history.append(progress)
        if self._callback is not None:
            self._callback(progress)

    def solution(self, solver: str, otherwise: Status, *, n_iter: int) -> Solution:
        """Issue the solution. Its status is `otherwise` unless a gap proves a better one.

        If no point had a finite objective, it holds the initial point and an infinite objective.
        """
        if self.point is None:
            self.offer(self.problem.initial_point())
        self.diagnose()
        step = self._step_ledger
        return Solution(
            problem=self.problem,
            point=self.point or self.problem.initial_point(),
            multipliers=self.multipliers,
            objective=self.objective,
            lower_bound=self.lower_bound,
            status=self.verdict or otherwise,
            tol=self.tol,
            solver=solver,
            n_iter=n_iter,
            seconds=self.seconds,
            history=tuple(self._history),
            step_gap=self.step_gap,
            step_multipliers=None if step is None else step.multipliers,
        )
