"""S-RLMM by alternation: fix the unlabelled pairs' signs, solve that convex problem, repeat."""

from collections.abc import Iterator

from certmetric.fast._driver import Algorithm, Proposal, Start, drive
from certmetric.problems._base import Problem
from certmetric.problems._ledger import Ledger
from certmetric.problems._srlmm import SemiSupervisedProblem


def alternate(
    convex: Algorithm, problem: SemiSupervisedProblem, start: Start
) -> Iterator[Proposal]:
    """Descend from RLMM's solution, or from the warm start. One iteration is one convex solve."""
    supervised = _solve(convex, problem.supervised, start._replace(multipliers=None))
    point = start.point or supervised.point
    yield Proposal(supervised.point if problem.is_convex else point, supervised.multipliers)
    multipliers = start.multipliers
    while point is not None and not problem.is_convex:
        step = problem.convex_step(point)
        solved = _solve(
            convex, step, start._replace(point=point, multipliers=multipliers, tol=start.tol / 2)
        )
        yield Proposal(solved.point, step_multipliers=solved.multipliers)
        if solved.point is point:
            return
        point, multipliers = solved.point, solved.multipliers


def _solve(convex: Algorithm, problem: Problem, start: Start) -> Ledger:
    ledger = Ledger(problem, tol=start.tol)
    ledger.offer(start.point)
    drive(ledger, convex.iterate(problem, start), convex.max_iter, start.deadline)
    return ledger
