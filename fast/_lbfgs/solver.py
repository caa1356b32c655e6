"""`solver="lbfgs"`: smooth losses, listed or swept, by descent on a factor of A.

A large problem is swept in single precision for as long as that helps. The gap is estimated from
those sweeps, so that the proof in double precision is seldom paid for twice.
"""

import math
from collections.abc import Generator, Iterator
from functools import partial

import numpy as np

from certmetric._model import Composition
from certmetric._operators import LIST_LIMIT, Floats
from certmetric.fast._driver import Algorithm, Start, Step
from certmetric.fast._lbfgs.descent import Position, descend
from certmetric.fast._lbfgs.factored import Factored
from certmetric.fast._needs import need
from certmetric.fast._smooth import smooth_terms

# Up to this many operations in a sweep, double precision is free.
_SMALL_SWEEP = 1e6
_PROOF_INTERVAL = 30
_MOST_IDLE_RESTARTS = 3
# Up to this many operations in its Hessian, Newton's method is the faster.
_SMALL_HESSIAN = 1e8
# So it is from this many swept pairs for each unknown on, as it needs a tenth of the sweeps.
_MANY_PAIRS = 4e4


def lbfgs(problem: Composition, start: Start) -> Iterator[Step]:
    first, factor = start.point or problem.initial_point(), None
    for kind in _precisions(problem):
        objective, least, idle = Factored(problem, kind), math.inf, 0
        factor = objective.factor_of(first) if factor is None else factor.astype(kind)
        if factor.shape[1] < factor.shape[2] or start.point is not None:
            factor = objective.revived(objective(factor))
        while idle < (_MOST_IDLE_RESTARTS if kind is np.float64 else 1):
            here, excess = yield from _run(objective, factor, start.tol)
            if not math.isfinite(excess):
                break
            least, idle = (excess, 0) if excess < least / 2 else (least, idle + 1)
            factor = objective.revived(here)


def _run(
    objective: Factored, factor: Floats, tol: float
) -> Generator[Step, None, tuple[Position, float]]:
    """Descend until the gap stops shrinking. Return the last position, and its excess."""
    before, mark, next_proof = math.inf, math.inf, _PROOF_INTERVAL
    for iteration, here in enumerate(descend(objective, factor, objective.precondition), 1):
        enough, is_due = tol * abs(here.value), iteration >= next_proof
        # The gap exceeds the last step's gain, and its estimate takes an eigendecomposition.
        is_near = before - here.value <= enough + here.noise
        before = here.value
        if is_due or (is_near and objective.excess(here) <= 0.9 * enough):
            yield objective.proposal(here)
        else:
            yield partial(objective.proposal, here)
        if is_due:
            if (excess := objective.excess(here)) > 0.9 * mark:
                return here, excess
            mark, next_proof = excess, 2 * iteration
    yield objective.proposal(here)
    return here, objective.excess(here)


def _within_rank(problem: Composition, start: Start) -> Iterator[Step]:
    """Descend from the start without raising its rank, until a step gains `tol`/10 of the value."""
    assert start.point is not None
    objective, before = Factored(problem, _precisions(problem)[0]), math.inf
    for here in descend(objective, objective.factor_of(start.point), objective.precondition):
        if before - here.value <= start.tol * abs(here.value) / 10:
            break
        before = here.value
        yield partial(objective.proposal, here)
    yield objective.proposal(here)


def _precisions(problem: Composition) -> tuple[type, ...]:
    losses = [term for term in problem.sums if term.has_dual]
    is_large = sum(term.size for term in losses) * problem.rows.dim > _SMALL_SWEEP
    can = all(term.has_single_precision for term in losses) and not problem.rows.skew
    return (np.float32, np.float64) if is_large and can else (np.float64,)


def _suits(problem: Composition) -> bool:
    """The bound needs an accurate gradient, unless the objective is curved in every direction.

    A light LogDet divergence is too little for that, except on a diagonal.
    """
    is_curved = problem.domain.is_diagonal if problem.logdets else problem.absorbed.quadratic > 0
    losses = [term for term in problem.sums if term.has_dual]
    most = min(_SMALL_HESSIAN / max(problem.block.n_unknowns, 1) ** 2, LIST_LIMIT)
    is_large = any(term.size > most or not term.loss.elementwise for term in losses)
    swept = sum(term.size for term in losses if term.is_swept and term.loss.elementwise)
    return is_curved and is_large and swept < _MANY_PAIRS * max(problem.block.n_unknowns, 100)


_NEEDS = (
    *smooth_terms("smooth losses", lambda term: term.loss.smooth),
    need("the domain psd() or diagonal()", lambda p: not p.domain.has_coefficients),
)
_FREE_RANK = need("a free rank", lambda p: not p.keeps_rank)
LBFGS = Algorithm(lbfgs, max_iter=5000, suits=_suits, needs=(*_NEEDS, _FREE_RANK))
WITHIN_RANK = Algorithm(_within_rank, max_iter=5000, needs=_NEEDS)
