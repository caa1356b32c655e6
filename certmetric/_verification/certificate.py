"""`certify`: how far from optimal anyone's point is."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import certmetric
from certmetric import fast
from certmetric._formats import write_proof
from certmetric._model import Ledger, bases_of
from certmetric._numerics import Array
from certmetric._verification import feasibility
from certmetric.problems import Problem, Progress, Solution, Status


class Verdict(StrEnum):
    """What is proven of a point. Members compare equal to their strings."""

    OPTIMAL = "optimal"
    STATIONARY = "stationary"
    SUBOPTIMAL = "suboptimal"
    UNDECIDED = "undecided"
    UNPROVEN = "unproven"
    INFEASIBLE = "infeasible"


_MESSAGES = {
    Verdict.OPTIMAL: "The point is feasible, and its gap is within the tolerance.",
    Verdict.STATIONARY: (
        "The point is feasible and solves its own convex step. The problem is not convex, so it "
        "may lie on a plateau, and a far better point may exist."
    ),
    Verdict.SUBOPTIMAL: "The point is feasible, but another is better by more than the tolerance.",
    Verdict.UNDECIDED: (
        "The point is feasible. Its gap exceeds the tolerance, but no point that much better was "
        "found, so the bound may be what falls short."
    ),
    Verdict.UNPROVEN: (
        "The point is feasible, and the reference found none that is better by more than the "
        "tolerance. from_cvxpy() has no conjugate, so nothing proves that there is none."
    ),
    Verdict.INFEASIBLE: "The point is {faults}. It was judged at a feasible point nearby.",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Certificate:
    """What `certify` proves of a point.

    Attributes
    ----------
    status : str
        ``"optimal"``, ``"stationary"``, ``"suboptimal"``, ``"undecided"``, ``"unproven"`` or
        ``"infeasible"``. `message` explains it.
    objective, lower_bound, absolute_gap, gap, step_gap, matrix, factor, coef, values, history
        As for a `Solution`, at the given point or, if that is infeasible, at a feasible one nearby.
        No gap is negative.
    given_objective : float
        The objective's formula at the point as given. If that is infeasible, it may lie below
        the optimum.
    violations : dict of str to float
        The relative violation of each constraint. `infeasibility` is the largest.
    best : Solution
        certmetric's own solution, which supplies the bound; or the point itself, if `duals` did.
    distance : float
        ‖A − A_best‖_F over the larger of their norms. An optimum need not be unique.
    """

    problem: Problem
    status: Verdict
    message: str
    coef: Array | None
    values: dict[str, Any]
    objective: float
    lower_bound: float
    absolute_gap: float
    gap: float
    step_gap: float | None
    given_objective: float
    violations: dict[str, float]
    infeasibility: float
    best: Solution
    history: tuple[Progress, ...]
    distance: float
    _judged: Solution

    @property
    def matrix(self) -> Array:
        return self._judged.matrix

    @property
    def factor(self) -> Array:
        return self._judged.factor

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a proof file for the judged point, for ``certmetric check``."""
        write_proof(path, self._judged, status=self.status)

    def __repr__(self) -> str:
        return (
            f"<{self.problem.method} certificate: {self.status}, objective {self.objective:.9g}, "
            f"lower bound {self.lower_bound:.9g}, gap {self.gap:.1e}, "
            f"infeasibility {self.infeasibility:.1e}>"
        )


def certify(
    problem: Any,
    matrix: ArrayLike | None = None,
    *,
    coef: ArrayLike | None = None,
    factor: ArrayLike | None = None,
    values: Mapping[str, ArrayLike] | None = None,
    duals: Sequence[Any] | None = None,
    tol: float = 1e-6,
    feasibility_tol: float | None = None,
    time_limit: float | None = None,
) -> Certificate:
    """Prove how far a point is from the optimum of `problem`.

    The bound comes from solving the problem with `certmetric.fast`, at any size that it reaches.
    With a term from `terms.from_cvxpy` the reference solves it, and there is no bound.

    Parameters
    ----------
    problem : Problem or fitted estimator
        From `certmetric.problems`. An estimator stands for the problem that it solved. Then the
        point is in the units of the rows given to ``fit``, and by default the estimator's own.
    matrix : array of shape (n_features, n_features), optional
        The point A.
    coef : array of shape (n_bases,), optional
        The point, for CDML and S-CDML.
    factor : array of shape (rank, n_features), optional
        The point as L with A = LᵀL.
    values : dict, optional
        Each further unknown under its name, as in ``solution.values``, or an estimator's `values_`.
    duals : list, optional
        Your multipliers, in the form of ``solution.duals``. If they prove `tol`, nothing is solved.
    tol : float
        The largest gap that counts as optimal.
    feasibility_tol : float, optional
        The relative violation that still counts as feasible. By default it is `tol`, up to 0.01,
        or what the point's precision explains. The gap is always that of an exactly feasible point.
    time_limit : float, optional
        Seconds for each solve. One that is cut short gives a weaker bound, but a true one.

    Returns
    -------
    Certificate
    """
    given = next((point for point in (matrix, coef, factor) if point is not None), None)
    if hasattr(problem, "_in_problem_units"):
        problem, matrix, coef, factor, values = problem._in_problem_units(
            matrix, coef, factor, values=values
        )
    ledger = Ledger(problem, tol=tol)
    allowed = feasibility.allowed_violation(given, ledger.tol, feasibility_tol)
    inspection = _inspect(problem, matrix, coef, factor, values)
    ledger.offer(feasibility.within_constraints(problem, inspection.feasible))
    if ledger.point is None:
        raise ValueError("the objective is not finite at or near this point")
    if duals is not None:
        ledger.offer(multipliers=problem.multipliers_of(duals))
    if duals is not None and ledger.verdict is not None:
        best = ledger.solution("certify", Status.STALLED, n_iter=0)
    else:
        solve = certmetric.reference.solve if problem.is_opaque else fast.solve
        best = solve(problem, tol=min(ledger.tol, 1e-6) / 10, time_limit=time_limit)
    ledger.offer(multipliers=best.multipliers)
    better = best.objective
    step = problem.convex_step(ledger.point)
    if step is not None and ledger.verdict is None:
        descent = fast.solve(step, tol=best.tol, time_limit=time_limit)
        better = min(better, descent.objective)
        if descent.multipliers is not None:
            ledger.offer_step(descent.multipliers)
    status = _verdict(ledger, better, is_feasible=not inspection.faults(allowed))
    message = _MESSAGES[status].format(faults=inspection.faults(allowed))
    if status is not Verdict.INFEASIBLE and inspection.faults():
        message += f" As given it is {inspection.faults()}, so a feasible point nearby was judged."
    with np.errstate(all="ignore"):
        given_objective = problem.objective(inspection.given)
    judged = ledger.solution("certify", Status.STALLED, n_iter=0)
    return Certificate(
        problem=problem,
        status=status,
        message=message,
        coef=judged.coef,
        values=judged.values,
        objective=judged.objective,
        lower_bound=judged.lower_bound,
        absolute_gap=max(judged.absolute_gap, 0.0),
        gap=max(judged.gap, 0.0),
        step_gap=None if judged.step_gap is None else max(judged.step_gap, 0.0),
        given_objective=given_objective,
        violations=inspection.violations,
        infeasibility=max(inspection.violations.values(), default=0.0),
        best=best,
        history=best.history,
        distance=feasibility.distance(ledger.point, best.point),
        _judged=judged,
    )


def _inspect(
    problem: Problem,
    matrix: ArrayLike | None,
    coef: ArrayLike | None,
    factor: ArrayLike | None,
    values: Mapping[str, ArrayLike] | None,
) -> feasibility.Inspection:
    if sum(given is not None for given in (matrix, coef, factor)) != 1:
        raise ValueError("give exactly one of matrix, coef and factor")
    if bases_of(problem) is not None:
        if coef is None:
            raise ValueError(
                f"{problem.method} is judged by its coefficients, as its objective holds ‖c‖₁: "
                "pass coef="
            )
        return feasibility.inspect(problem, coef, values)
    if factor is not None:
        return feasibility.inspect(problem, factor, values, is_factor=True)
    if matrix is None:
        raise ValueError(f"coef is for cdml and scdml; {problem.method} takes matrix or factor")
    return feasibility.inspect(problem, matrix, values)


def _verdict(ledger: Ledger, better: float, *, is_feasible: bool) -> Verdict:
    if not is_feasible:
        return Verdict.INFEASIBLE
    if ledger.verdict is not None:
        return Verdict(ledger.verdict.value)
    if ledger.problem.gap(ledger.objective, better) > ledger.tol:
        return Verdict.SUBOPTIMAL
    return Verdict.UNPROVEN if ledger.problem.is_opaque else Verdict.UNDECIDED
