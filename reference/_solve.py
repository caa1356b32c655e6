"""The entry points of the reference."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import cvxpy as cp

from certmetric._model import (
    Composition,
    Ledger,
    Problem,
    SemiSupervisedProblem,
    Solution,
    Status,
    bases_of,
    find_interior,
)
from certmetric._numerics import checks
from certmetric._operators import Metric
from certmetric.reference import _backends, _srlmm, _twins
from certmetric.reference._table import formulation_of

# An RLMM problem of 156 rows and 50 features has a size of about 19 million.
MAX_SIZE = 25_000_000


def solve(
    problem: Problem,
    backend: str = "auto",
    *,
    tol: float = 1e-6,
    max_iter: int | None = None,
    time_limit: float | None = None,
    max_size: float = MAX_SIZE,
    exhaustive: bool = False,
) -> Solution:
    """Solve `problem` with CVXPY.

    The backend's point is made feasible and evaluated afresh, the bound comes from its duals, and
    the status from the gap between the two.

    Parameters
    ----------
    problem : Problem
        From `certmetric.problems`.
    backend : {"auto", "SCS", "CLARABEL"}
        ``"auto"`` gives SCS a bounded try, and turns to Clarabel if the gap is still open.
    tol : float
        The gap to reach; for a method that is not convex, the gap of its last convex step.
    max_iter : int, optional
        A limit on each of the backend's runs.
    time_limit : float, optional
        Seconds. CVXPY's compilation and the backend's set-up cannot be interrupted.
    max_size : float
        A larger problem is refused. Size is (terms + unknowns) × (unknowns + 100).
    exhaustive : bool
        For a tiny S-RLMM problem, find the global optimum over all sign patterns. The bound and
        the status remain those that the solution's own multipliers prove.

    Returns
    -------
    Solution
        Its `solver` is the last backend that ran.
    """
    ledger = Ledger(problem, tol=tol, restores=True)
    attempts = _backends.ATTEMPTS[checks.one_of("backend", backend, _backends.ATTEMPTS)]
    if max_iter is not None:
        attempts = dict.fromkeys(attempts, checks.count("max_iter", max_iter))
    seconds = math.inf if time_limit is None else checks.nonnegative("time_limit", time_limit)
    _refuse_if_large(problem, max_size)
    run = _Run(attempts, ledger.tol, time.perf_counter() + seconds, next(iter(attempts)))
    if isinstance(problem, Composition):
        find_interior(problem, _search)
    if isinstance(problem, SemiSupervisedProblem):
        if exhaustive:
            _srlmm.search_signs(ledger, problem, run.step)
        n_iter = _srlmm.alternate(ledger, problem, run.step)
    else:
        n_iter = run.convex(ledger)
    if ledger.verdict is None:
        ledger.offer(problem.initial_point())
    ledger.offer_zero()
    if not ledger.is_recorded:
        ledger.record(n_iter)
    is_unproven = problem.is_opaque and run.ending is Status.STALLED and ledger.point is not None
    return ledger.solution(
        run.backend, Status.UNPROVEN if is_unproven else run.ending, n_iter=n_iter
    )


def _search(
    problem: Composition, point: Metric, is_found: Callable[[Metric], bool]
) -> Metric | None:
    ledger = Ledger(problem, tol=1e-3)
    _backends.run(ledger, _twins.formulate(problem), "CLARABEL", max_iter=500, deadline=math.inf)
    return ledger.point


def formulate(problem: Problem, *, max_size: float = MAX_SIZE) -> tuple[cp.Problem, cp.Expression]:
    """Write a convex `problem` out in CVXPY, to be solved or extended by hand.

    Parameters
    ----------
    problem, max_size
        As for `solve`.

    Returns
    -------
    program : cvxpy.Problem
        Its objective is the problem's own.
    variable : cvxpy.Expression
        The matrix A or, for CDML and S-CDML, the coefficients.

    Examples
    --------
    >>> program, A = reference.formulate(problem)
    >>> diagonal = cp.Problem(program.objective, [*program.constraints, cp.upper_tri(A) == 0])
    >>> diagonal.solve(solver="CLARABEL")
    """
    if not isinstance(problem, Problem):
        kind = type(problem).__name__
        raise TypeError(f"problem must come from certmetric.problems, not be a {kind}")
    _refuse_if_large(problem, max_size)
    formulation = formulation_of(problem)
    program = cp.Problem(cp.Minimize(formulation.objective), formulation.constraints)
    return program, formulation.variable


@dataclass
class _Run:
    """The limits of one call of `solve`, the backend that ran last, and why that ended."""

    attempts: dict[str, int]
    tol: float
    deadline: float
    backend: str
    ending: Status = Status.STALLED

    def convex(self, ledger: Ledger) -> int:
        """Try the backends in turn until the gap closes. Return their count of iterations."""
        formulation = formulation_of(ledger.problem)
        total = 0
        for backend, max_iter in self.attempts.items():
            self.backend = backend
            n_iter = _backends.run(ledger, formulation, backend, max_iter, self.deadline)
            total += n_iter
            ledger.record(total)
            self.ending = Status.MAX_ITER if n_iter >= max_iter else Status.STALLED
            if ledger.verdict is not None or self._is_late():
                break
        return total

    def step(self, problem: Problem) -> Ledger | None:
        """Solve one convex problem of a sequence, unless the time is up."""
        if self._is_late():
            return None
        ledger = Ledger(problem, tol=self.tol / 2)
        self.convex(ledger)
        return ledger

    def _is_late(self) -> bool:
        if time.perf_counter() >= self.deadline:
            self.ending = Status.TIME_LIMIT
        return self.ending is Status.TIME_LIMIT


def _refuse_if_large(problem: Problem, max_size: float) -> None:
    if max_size != math.inf:
        checks.positive("max_size", max_size)
    # A convex step is equally large at every point, so take it at A = 0.
    sums = getattr(problem.convex_step(Metric(problem.X[:0])) or problem, "sums", ())
    # LMNN's formulation has its pull as one matrix.
    terms = sum(s.size for s in sums if problem.method != "lmnn" or s.has_dual)
    unknowns = problem.n_features * (problem.n_features + 1) // 2
    if (bases := bases_of(problem)) is not None:
        terms += unknowns if bases.cone == "psd" else 0
        unknowns = max(len(bases.vectors), unknowns if bases.cone == "psd" else 0)
    unknowns += sum(block.n_unknowns for block in getattr(problem, "further", ()))
    size = (terms + unknowns) * (unknowns + 100)
    if size > max_size:
        raise ValueError(
            f"this {problem.method} problem is too large for the reference: {terms:,} terms and "
            f"{unknowns:,} unknowns give a size of {size:,}, and max_size is {max_size:,.0f}. "
            "Use certmetric.fast.solve, which proves its gap too, or raise max_size"
        )
