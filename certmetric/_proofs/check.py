"""Recomputes a proof file's interval, and holds the file's claims against it."""

from fractions import Fraction
from typing import NamedTuple

from certmetric._core import Ledger, relative_gap
from certmetric._proofs.exact import exact_interval
from certmetric._proofs.multipliers import read_multipliers
from certmetric._proofs.proof import Proof
from certmetric._proofs.rounding import allowance
from certmetric.problems import Status

# Rounding excuses no more gap than this, even where CDML's λ swamps its loss.
_MOST_EXCUSED = 2e-6


class Finding(NamedTuple):
    """lower_bound ≤ optimum ≤ objective, whatever the file claims; and the claims that fail."""

    lower_bound: Fraction
    objective: Fraction
    gap: float
    step_gap: float | None
    faults: list[str]


def check_proof(proof: Proof, *, exact: bool = False) -> Finding:
    """Evaluate the stored point, made feasible, and the bound that the stored multipliers give."""
    problem, ledger = proof.problem, Ledger(proof.problem, tol=proof.claims.tol)
    ledger.offer(proof.point, proof.multipliers)
    if ledger.point is None or not abs(ledger.lower_bound) < float("inf"):
        raise ValueError("the stored numbers give no finite interval")
    step = problem.convex_step(ledger.point)
    if step is not None and (multipliers := read_multipliers(step, proof.fields, "step_")):
        ledger.offer_step(multipliers)
    lower, upper = Fraction(ledger.lower_bound), Fraction(ledger.objective)
    if exact:
        lower, upper = exact_interval(problem, ledger.point, proof.multipliers)
    # Rounded with CDML's constant still in them, the two ends could coincide.
    constant = Fraction(problem.constant)
    gap = relative_gap(problem, float(upper - lower), float(upper - constant))
    faults = _faults(proof, float(lower), float(upper), gap, ledger.step_gap)
    return Finding(lower, upper, gap, ledger.step_gap, faults)


def _faults(
    proof: Proof, lower: float, upper: float, gap: float, step_gap: float | None
) -> list[str]:
    claims, slack = proof.claims, allowance(proof.problem, upper)
    faults = []
    if not abs(claims.objective - upper) <= slack:
        faults.append(f"it claims the objective {claims.objective!r}; its point gives {upper!r}")
    if not claims.lower_bound <= lower + slack:
        faults.append(f"it claims the bound {claims.lower_bound!r}; its multipliers give {lower!r}")
    if not lower <= upper + slack:
        faults.append("its bound lies above its objective, so rounding has swamped one of them")
    allowed = claims.tol + min(proof.problem.gap(upper, upper - slack), _MOST_EXCUSED)
    if claims.status == Status.OPTIMAL and not gap <= allowed:
        faults.append(f"it claims to be optimal, but its gap exceeds its tol of {claims.tol:g}")
    if claims.status == Status.STATIONARY and (step_gap is None or not step_gap <= allowed):
        faults.append(f"it claims to be stationary, but proves no step gap of {claims.tol:g}")
    return faults
