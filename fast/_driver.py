"""The one loop that runs every solver. It owns the limits, the history and the stopping rule."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from certmetric.problems._ledger import Ledger
from certmetric.problems._points import Metric, Multipliers
from certmetric.problems._solution import Status


class Start(NamedTuple):
    """What a solver is told: a feasible warm start if there is one, and when it may stop.

    Warm multipliers come from a similar problem, so they may not fit this one.
    `deadline` is on the clock of `time.perf_counter`.
    """

    point: Metric | None = None
    multipliers: Multipliers | None = None
    tol: float = 1e-6
    deadline: float = math.inf


class Proposal(NamedTuple):
    """A solver's offer. `step_multipliers` are for the convex step of a non-convex problem."""

    point: Metric | None
    multipliers: Multipliers | None = None
    step_multipliers: Multipliers | None = None


# A solver is a generator that yields once per iteration, and returns when it can do no more.
# To skip the cost of an evaluation it yields a function, which is called only at a limit.
Step = Proposal | Callable[[], Proposal]
Iterate = Callable[[Any, Start], Iterator[Step]]


class Algorithm(NamedTuple):
    """A solver, with its default limit on iterations."""

    iterate: Iterate
    max_iter: int


def drive(
    ledger: Ledger, steps: Iterator[Step], max_iter: int, deadline: float
) -> tuple[Status, int]:
    """Run `steps` until the gap closes or a limit is met. Return why it ended, and the count."""
    if ledger.verdict is not None:
        return ledger.verdict, 0
    iteration = 0
    for iteration, step in enumerate(guarded(steps), start=1):
        limit = None
        if iteration >= max_iter:
            limit = Status.MAX_ITER
        elif time.perf_counter() >= deadline:
            limit = Status.TIME_LIMIT
        if isinstance(step, Proposal):
            _offer(ledger, step)
        elif limit is None:
            continue
        else:
            for proposal in guarded(deferred() for deferred in [step]):
                assert isinstance(proposal, Proposal)
                _offer(ledger, proposal)
        ledger.record(iteration)
        ending = ledger.verdict or limit
        if ending is not None:
            return ending, iteration
    return (Status.TIME_LIMIT if time.perf_counter() >= deadline else Status.STALLED), iteration


def guarded(steps: Iterator[Step]) -> Iterator[Step]:
    """Pass on `steps` without floating-point warnings, and end where a factorisation fails."""
    while True:
        try:
            with np.errstate(all="ignore"):
                step = next(steps)
        except (StopIteration, np.linalg.LinAlgError):
            return
        yield step


def _offer(ledger: Ledger, proposal: Proposal) -> None:
    point, multipliers, step_multipliers = proposal
    ledger.offer(multipliers=multipliers)
    if step_multipliers is not None:
        # They may prove that the present point is stationary, which a newer one need not be.
        ledger.offer_step(step_multipliers)
        if ledger.verdict is not None:
            return
    ledger.offer(point)
    if step_multipliers is not None and point is not None and step_multipliers.rule is None:
        ledger.offer_step(step_multipliers)
