"""Restores dual feasibility, at little cost to the bound.

Nearly optimal multipliers leave a small gradient. That makes them infeasible, or costs the bound
far more than it costs the objective. Only multipliers leave this module, and never a point.
"""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import brentq

from certmetric._model.bound import Bound
from certmetric._model.dual_step import DualStep
from certmetric._model.summand import Summand
from certmetric._numerics import Array
from certmetric._operators import (
    Dual,
    Metric,
    Minorant,
    Multipliers,
    Slopes,
)

_MAX_TRIES = 2


def restored(bound: Bound, multipliers: Multipliers, point: Metric) -> Iterator[Multipliers]:
    """Yield feasible multipliers near the given ones, the cheapest first.

    A proximal step that fails is tried again, shorter.
    """
    if mixed := _mixed_into_domain(bound, multipliers):
        yield mixed
    for shortening in range(_MAX_TRIES):
        step = DualStep(bound, multipliers, point, shortening)
        if not step.is_worthwhile:
            return
        found, is_solved = step.take()
        yield _mixed_into_domain(bound, found) or found
        if is_solved:
            return


def _mixed_into_domain(bound: Bound, given: Multipliers) -> Multipliers | None:
    """Move listed multipliers towards strictly feasible ones, until they are feasible themselves.

    `Bound` mixes only with the default's value. That proves nothing if the default is on the edge
    of the dual's domain, as for group_l1(), or has a huge conjugate, as for −√z.
    """
    if given.cone is not None or not bound.can_be_infeasible or bound.has_equality:
        return None
    if bound.floor > -np.inf and bound.has_interior_default:
        return None
    has_rule = any(isinstance(dual, Slopes) for dual in given.terms)
    if has_rule and not any(term.is_constraint for term in bound.summands):
        return None
    inner = tuple(map(_raised_dual if has_rule else _inner_dual, bound.summands, given.terms))
    near, far = bound.minorant(Multipliers(inner)), bound.minorant(given)

    def violation(share: float) -> float:
        parts = [near.times(1 - share), far.times(share)]
        return bound.minimum(Minorant.total(parts)).violation

    if not violation(0.0) < 0 < violation(1.0):
        return None
    share = brentq(violation, 0.0, 1.0, xtol=1e-300, rtol=1e-10, disp=False) * (1 - 1e-9)
    moved = {
        k: a + share * (b - a)
        for k, (a, b) in enumerate(zip(inner, given.terms, strict=True))
        if isinstance(a, np.ndarray) and isinstance(b, np.ndarray)
    }
    return given.replaced(moved)


def _inner_dual(term: Summand, dual: Dual | None) -> Dual | None:
    """Return multipliers whose slope in A is PSD: the given ones, a norm's at I, or else 0."""
    if not (isinstance(dual, np.ndarray) and term.has_dual):
        return dual
    if term.dualised is not None:
        return term.dualised.subgradient(np.eye(len(dual)))
    return dual if _has_psd_slope(term, dual) else 0 * dual


def _raised_dual(term: Summand, dual: Dual | None) -> Dual | None:
    """A rule's multipliers cannot shrink, so double those of a constraint whose slope is PSD."""
    if isinstance(dual, np.ndarray) and term.is_constraint and _has_psd_slope(term, dual):
        return 2 * dual
    return dual


def _has_psd_slope(term: Summand, dual: Array) -> bool:
    values = np.linalg.eigvalsh(term.minorant(dual).scatter)
    return bool(values[0] >= -1e-10 * values[-1])
