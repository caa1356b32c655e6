"""Recomputes a proof file's interval, and holds the file's claims against it."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from certmetric._formats.exact import exact_interval
from certmetric._formats.proof import Proof
from certmetric._model import Ledger, Problem, has_floor, relative_gap
from certmetric._numerics import EPS
from certmetric._operators import Metric
from certmetric.problems import Status

# Rounding excuses no more gap than this, even where CDML's λ swamps its loss.
_MOST_EXCUSED = 2e-6

# On badly scaled rows, rounding may excuse this share of a version 1 objective, and no more.
_OLD_DRIFT = 1e-4

# Moving the stored numbers by these shares shows what other rounding could have made of them.
_NUDGES = (1 - 16 * EPS, 1 + 16 * EPS)


class Finding(NamedTuple):
    """lower_bound ≤ optimum ≤ objective, whatever the file claims; and the claims that fail.

    `judged_gap` is `gap` by the rule of the file's version. In version 1 every gap had a floor.
    """

    lower_bound: Fraction
    objective: Fraction
    gap: float
    judged_gap: float
    step_gap: float | None
    faults: list[str]


def allowance(problem: Problem, objective: float, *, floored: bool = False) -> float:
    """Return how far two evaluations of one objective may differ by rounding alone.

    That is 1e-9 of it without CDML's constant λ, and with a floor 1e-12 of the natural size.
    """
    size = problem.natural_size if floored or problem._has_offset else 0.0
    return 1e-9 * abs(objective - problem.constant) + 1e-12 * size + 16 * EPS * problem.constant


def check_proof(proof: Proof, *, exact: bool = False) -> Finding:
    """Evaluate the stored point, made feasible, and the bound that the stored multipliers give."""
    with np.errstate(all="ignore"):
        try:
            return _finding(proof, exact=exact)
        except OverflowError:
            raise ValueError("the stored numbers are too large to give an interval") from None


def _finding(proof: Proof, *, exact: bool) -> Finding:
    problem, ledger = proof.problem, Ledger(proof.problem, tol=proof.claims.tol)
    ledger.offer(proof.point, proof.multipliers)
    if ledger.point is None or not math.isfinite(ledger.lower_bound):
        raise ValueError("the stored numbers give no finite interval")
    if proof.step_multipliers is not None:
        ledger.offer_step(proof.step_multipliers)
    lower, upper = Fraction(ledger.lower_bound), Fraction(ledger.objective)
    if exact:
        lower, upper = exact_interval(problem, ledger.point, proof.multipliers)
    floored = has_floor(problem, ledger.value, ledger.lower_bound)
    old_floor = floored or proof.version == 1
    # Rounded with CDML's constant still in them, the two ends could coincide.
    sizes = float(upper - lower), float(upper - Fraction(problem.constant))
    gap, judged_gap = (relative_gap(problem, *sizes, floored=has) for has in (floored, old_floor))
    faults = [
        *_objective_faults(proof, ledger, float(upper) if exact else None),
        *_bound_faults(proof, float(lower), float(upper)),
        *_status_faults(proof, ledger, judged_gap, floored=old_floor),
    ]
    return Finding(lower, upper, gap, judged_gap, ledger.step_gap, faults)


def _objective_faults(proof: Proof, ledger: Ledger, exact: float | None) -> list[str]:
    """The claim must lie in the enclosure of the point's value, or little above it."""
    problem, claim, value, point = proof.problem, proof.claims.objective, ledger.value, ledger.point
    assert point is not None
    found = value.upper if exact is None else exact
    slack = allowance(problem, found)
    width, is_old = value.upper - value.lower, proof.version == 1
    excused = width if is_old else min(width, _MOST_EXCUSED * abs(found - problem.constant))
    least = (value.upper - excused if exact is None else exact) - slack
    # Another machine's allowance differs a little, and a stored matrix needs less than a sum does.
    most = value.upper + slack + 8 * width
    if is_old and not least <= claim <= most:
        # It was evaluated in plain floating point, and at a point that was only nearly feasible.
        nudged = [problem.enclose(Metric(nudge * point.vectors, point.coef)) for nudge in _NUDGES]
        noise = max(v.rough_upper for v in nudged) - min(v.rough_lower for v in nudged)
        drift = _OLD_DRIFT * abs(found - problem.constant) if exact is None else 0.0
        noise = min(noise, allowance(problem, found, floored=True) + drift)
        least, most = least - noise, most + noise
    if least <= claim <= most:
        return []
    return [f"it claims the objective {claim!r}; its point gives {found!r}"]


def _bound_faults(proof: Proof, lower: float, upper: float) -> list[str]:
    problem, claim, multipliers = proof.problem, proof.claims.lower_bound, proof.multipliers
    faults, most = [], lower + allowance(problem, lower)
    if claim > most and multipliers is not None:
        nudged = [problem.lower_bound(multipliers.scaled(nudge)) for nudge in _NUDGES]
        most += min(max(nudged) - min(nudged), allowance(problem, lower, floored=True))
    if not claim <= most:
        faults.append(f"it claims the bound {claim!r}; its multipliers give {lower!r}")
    if not lower <= upper + allowance(problem, upper):
        faults.append("its bound lies above its objective, so rounding has swamped one of them")
    return faults


def _status_faults(proof: Proof, ledger: Ledger, gap: float, *, floored: bool) -> list[str]:
    problem, claims, upper = proof.problem, proof.claims, ledger.objective

    def relative(difference: float) -> float:
        return relative_gap(problem, difference, upper - problem.constant, floored=floored)

    slack = allowance(problem, upper, floored=floored) + (upper - ledger.value.lower)
    allowed = claims.tol + min(relative(slack), _MOST_EXCUSED)
    if claims.status == Status.OPTIMAL and not gap <= allowed:
        return [f"it claims to be optimal, but its gap exceeds its tol of {claims.tol:g}"]
    bound = ledger.step_bound
    if claims.status == Status.STATIONARY and (bound is None or relative(upper - bound) > allowed):
        return [f"it claims to be stationary, but proves no step gap of {claims.tol:g}"]
    return []
