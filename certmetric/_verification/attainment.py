"""Tells whether a feasible composition has a minimiser, without solving it.

It has none if along some direction D of the domain the objective's slope
at infinity is below 0, or is 0 while a term keeps falling. One conic program seeks such a D.
"""

import warnings
from typing import Any

import cvxpy as cp
import numpy as np

from certmetric import _parts as t
from certmetric._model import Composition, UnboundedError, require_bounded
from certmetric._numerics import symmetric
from certmetric._operators import Frame
from certmetric.reference._twins import loss_twin

# D's entries are at most 1, so a fall that is no rounding is far above this.
_FALL = 1e-4
# A slope that tends to 0, and is not 0 this far out, never gets there. e⁻⁷⁰⁰ is still a float.
_FAR = 700.0


def has_minimiser(problem: Composition) -> bool:
    domain = problem.domain
    if problem.block.of_kind(t.Frobenius) or domain.max_trace or domain.trace:
        return True
    try:
        # On badly scaled rows, this exact certificate sees what the program below cannot.
        require_bounded(problem)
    except UnboundedError:
        return False
    if domain.total and not domain.is_signed:
        return True
    if any(part.term.z.mapped for part in problem.sums if part.size):
        # A floor, and a price on A's size, are enough.
        is_priced = {piece.name for piece in problem.regularisers} - {"inner"}
        return bool(is_priced and domain.is_psd and problem.bound.floor == 0)
    return _steepest_fall(problem) < _FALL


def _steepest_fall(problem: Composition) -> float:
    domain, order = problem.domain, problem.n_features
    frame = Frame.of_congruence(np.eye(order))
    if domain.has_coefficients or domain.is_diagonal:
        frame = Frame(*[problem.bases if domain.has_coefficients else np.eye(order)] * 2)
    x = cp.Variable(len(frame.left), nonneg=domain.name != "psd" and not domain.is_signed)
    D = sum(x[j] * symmetric(np.outer(*sides)) for j, sides in enumerate(zip(*frame, strict=True)))
    limits = [cp.abs(x) <= 1] + [cp.sum(x) == 0] * bool(domain.total)
    limits += [D >> 0] * bool(problem.logdets or (domain.is_psd and not x.is_nonneg()))
    slopes, falls = [], [cp.Variable(nonneg=True)]
    for piece in problem.regularisers:
        if isinstance(piece, t.L1):
            slopes.append(piece.weight * cp.sum(cp.abs(x if domain.has_coefficients else D)))
        elif isinstance(piece, t.GroupL1):
            slopes.append(piece.weight * cp.sum(cp.norm(D, axis=1)))
        else:
            slopes.append(cp.trace(piece.subgradient(1e50 * np.eye(order)) @ D))
    for term in (part.term for part in problem.sums if part.size):
        z = term.z.listed().table(problem.rows.centred, frame) @ x
        slope, fall, needed = _at_infinity(term.loss, z)
        slopes.append(cp.sum(cp.multiply(term.weight, slope)))
        falls, limits = [*falls, cp.sum(fall)], limits + needed
    program = cp.Problem(cp.Maximize(sum(falls)), [sum(slopes) + falls[0] <= 0, *limits])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        try:
            return float(program.solve(solver="CLARABEL", accept_unknown=True))
        except cp.SolverError:
            return 0.0


def _at_infinity(loss: t.Loss, z: Any) -> tuple[Any, Any, list[Any]]:
    """Return the loss's slopes along z, how it keeps falling, and where those are finite."""
    if isinstance(loss, t.CrossEntropy):
        anchor, counted = np.nonzero(loss.choices.counted)[0], loss.choices.counted
        excess = z - cp.Variable(len(counted))[anchor]
        return cp.multiply(loss.targets[counted], excess), excess, [excess >= 0]
    if isinstance(loss, t.RootHinge):
        # It is positively homogeneous, and so its own slope at infinity.
        slope, needed = loss_twin(loss, z)
        return slope, 0, needed
    if not loss.elementwise:
        # Entries below the largest keep lowering a log-sum-exp.
        k = getattr(loss, "k", 1)
        top = cp.Variable()
        fall = top - z if loss.smooth else 0
        return cp.hstack([top / z.size] * z.size), fall, [cp.sum_largest(z, k) <= k * top]
    up, down = cp.Variable(z.size, nonneg=True), cp.Variable(z.size, nonneg=True)
    low, high = loss._slope_limits(z.size)
    needed = [
        z == up - down,
        cp.multiply(np.isinf(low), down) + cp.multiply(np.isinf(high), up) == 0,
    ]
    left, right = (loss.subgradient(np.full(z.size, end)) for end in (-_FAR, _FAR))
    fall = cp.multiply(1.0 * ((high == 0) & (right < 0)) - ((low == 0) & (left > 0)), z)
    low, high = (np.nan_to_num(limit, posinf=0.0, neginf=0.0) for limit in (low, high))
    return cp.multiply(high, up) - cp.multiply(low, down), fall, needed
