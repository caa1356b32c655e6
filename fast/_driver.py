"""The one loop that runs every solver. It owns the limits, the history and the stopping rule."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from certmetric._model import Ledger, Problem, Status
from certmetric._numerics import Array
from certmetric._operators import Metric, Multipliers
from certmetric.fast._needs import ONE_MATRIX, Need

# No other solver is likely to narrow a gap below this.
_ROUNDING_GAP = 1e-9
# A relative change of the objective below this may be rounding.
ROUNDING = 1e-13


class Start(NamedTuple):
    """What a solver is told: a feasible warm start if there is one, and when it may stop.

    Warm multipliers come from a similar problem, so they may not fit this one.
    `deadline` is on the clock of `time.perf_counter`. `stride` is the relative change that is
    expected of the point.

    The rest is for subproblems. Each listed hinge stands for `multiplicity` others, and `state` is
    from the solver's last proposal for the same unknowns. With a `forcing` term, no bound is
    wanted: the solver ends once that share of its gain is left.
    """

    point: Metric | None = None
    multipliers: Multipliers | None = None
    tol: float = 1e-6
    deadline: float = math.inf
    stride: float = 0.1
    multiplicity: Array | None = None
    state: Any = None
    forcing: float = 0.0


class Proposal(NamedTuple):
    """A solver's offer. `step_multipliers` are for the convex step of a non-convex problem.

    `state` is whatever else helps the same solver with a similar problem.
    """

    point: Metric | None
    multipliers: Multipliers | None = None
    step_multipliers: Multipliers | None = None
    state: Any = None


# A solver is a generator that yields once per iteration, and returns when it can do no more.
# To skip the cost of an evaluation it yields a function, which is called only at a limit.
Step = Proposal | Callable[[], Proposal]
Solver = Callable[[Any, Start], Iterator[Step]]


def evaluated(step: Step) -> Proposal:
    return step if isinstance(step, Proposal) else step()


def translated(translate: Callable[[Proposal], Proposal], step: Step) -> Step:
    """Apply `translate` to a step's proposal, without evaluating one that was put off."""
    return translate(step) if isinstance(step, Proposal) else lambda: translate(step())


class Throttle:
    """Skips evaluations that cannot close the gap, as on a small problem they rival a step."""

    def __init__(self, tol: float) -> None:
        self._tol, self._reported = tol, 1.0

    def __call__(self, proposal: Proposal, gap: float) -> Step:
        """Offer `proposal` if the solver's own estimate of its gap is near tol, or fell far."""
        if self._tol and max(100 * self._tol, self._reported / 30) < gap < self._reported:
            return lambda: proposal
        self._reported = gap
        return proposal


class Algorithm(NamedTuple):
    """A solver, with its default limit on iterations.

    `budget` may lower that default, from the problem's size and the gap so far. It is read
    whenever the gap is evaluated. The multipliers of a solver that `is_rough` are worth restoring.
    One that `is_second_order` reaches any accuracy in few steps, and takes smoothed hinges.
    It takes a problem that meets its `needs`; `auto` passes over one that it does not suit.
    """

    iterate: Solver
    max_iter: int
    budget: Callable[[Ledger], float] | None = None
    is_rough: bool = False
    is_second_order: bool = False
    suits: Callable[[Any], bool] = lambda problem: True
    needs: tuple[Need, ...] = ()

    def missing(self, problem: Any) -> str | None:
        """Say what it needs that `problem` lacks. Only one with no needs takes several unknowns."""
        needs = (ONE_MATRIX, *self.needs) if self.needs else ()
        return next(filter(None, (need(problem) for need in needs)), None)


def drive(
    ledger: Ledger,
    steps: Iterator[Step],
    max_iter: float,
    deadline: float,
    budget: Callable[[Ledger], float] | None = None,
    *,
    is_rough: bool = False,
) -> tuple[Status, int]:
    """Run `steps` until the gap closes or a limit is met. Return why it ended, and the count."""
    if ledger.verdict is not None:
        return ledger.verdict, 0
    iteration, wait = 0, 0.0
    for iteration, proposal, limit in _due(steps, max_iter, deadline):
        before = ledger.objective
        _offer(ledger, proposal)
        enough = ledger.tol if limit is not None or not is_rough else _unsettled(ledger, before)
        if is_rough and (limit is not None or iteration >= wait) and ledger.gap >= enough:
            ledger.restore(proposal.multipliers, enough)
            # Restoring costs several steps, so it is put off while it proves nothing at all.
            wait = 1.5 * iteration if ledger.gap > 1 else 0.0
        ledger.record(iteration)
        if limit is None and budget is not None and iteration >= budget(ledger):
            limit = Status.MAX_ITER
        ending = ledger.verdict or limit
        if ending is not None:
            return ending, iteration
    return (Status.TIME_LIMIT if time.perf_counter() >= deadline else Status.STALLED), iteration


def _unsettled(ledger: Ledger, before: float) -> float:
    """Return the gap below which restoring cannot pay, as the objective fell from `before`."""
    gain = ledger.problem.gap(before, ledger.objective)
    return ledger.tol if gain <= 10 * ledger.tol else 100 * gain


def solve_within(algorithm: Algorithm, problem: Problem, start: Start) -> Ledger:
    """Solve a subproblem for another solver, to `start.tol`."""
    ledger = Ledger(problem, tol=start.tol)
    ledger.offer(start.point)
    steps = algorithm.iterate(problem, start)
    drive(ledger, steps, algorithm.max_iter, start.deadline, is_rough=algorithm.is_rough)
    return ledger


def handing_over(first: Algorithm, *others: Algorithm, after: int | None = None) -> Algorithm:
    """Where `first` stalls, or `after` so many steps, go on with the first other one that suits."""

    def steps(problem: Problem, start: Start) -> Iterator[Step]:
        latest: Step = Proposal(None)
        suitable = (each for each in others if not each.missing(problem) and each.suits(problem))
        second = None
        with suppress(np.linalg.LinAlgError):
            for number, latest in enumerate(first.iterate(problem, start), 1):
                yield latest
                if number == after and (second := next(suitable, None)):
                    break
        if not isinstance(latest, Proposal):
            yield (latest := latest())
        point, multipliers = latest[:2]
        gap = problem.gap(problem.value(point), problem.lower_bound(multipliers)) if point else 1.0
        if not gap <= _ROUNDING_GAP and (second := second or next(suitable, None)):
            yield from second.iterate(problem, start._replace(point=point))

    return first._replace(iterate=steps)


def proposals(algorithm: Algorithm, problem: Problem, start: Start) -> Iterator[Proposal]:
    """Yield the proposals that are due, and the one at which a limit is met."""
    steps = algorithm.iterate(problem, start)
    for _, proposal, _ in _due(steps, algorithm.max_iter, start.deadline):
        yield proposal


def _due(
    steps: Iterator[Step], max_iter: float, deadline: float
) -> Iterator[tuple[int, Proposal, Status | None]]:
    """Yield each iteration, its proposal and any limit met. A failed factorisation ends it."""
    limit, iteration = None, 0
    while limit is None:
        try:
            with np.errstate(all="ignore"):
                step = next(steps)
                iteration += 1
                if iteration >= max_iter:
                    limit = Status.MAX_ITER
                elif time.perf_counter() >= deadline:
                    limit = Status.TIME_LIMIT
                if limit is not None:
                    step = evaluated(step)
        except (StopIteration, np.linalg.LinAlgError):
            return
        if isinstance(step, Proposal):
            yield iteration, step, limit


def _offer(ledger: Ledger, proposal: Proposal) -> None:
    point, multipliers, step_multipliers, _ = proposal
    if step_multipliers is None:
        ledger.offer(point, multipliers)
        return
    ledger.offer(multipliers=multipliers)
    # They may prove that the present point is stationary, which a newer one need not be.
    ledger.offer_step(step_multipliers)
    if ledger.verdict is None:
        ledger.offer(point)
        if point is not None and step_multipliers.is_portable:
            ledger.offer_step(step_multipliers)
