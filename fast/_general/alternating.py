"""S-RLMM by alternation: fix the unlabelled pairs' signs, solve that convex problem, repeat."""

from collections.abc import Iterator
from functools import partial

from certmetric._core import Ledger, Problem, SemiSupervisedProblem
from certmetric.fast._driver import Algorithm, Proposal, Start, proposals, solve_within

# With more hinges than this, the signs are renewed as soon as a step has gained something.
_EXACT_UP_TO = 2000


def alternating(convex: Algorithm) -> Algorithm:
    """Return the algorithm that gives each convex step to `convex`."""
    return Algorithm(partial(_alternate, convex), max_iter=1000)


def _alternate(
    convex: Algorithm, problem: SemiSupervisedProblem, start: Start
) -> Iterator[Proposal]:
    """Descend from RLMM's solution, or from the warm start. One iteration is one convex step."""
    supervised = solve_within(convex, problem.supervised, start._replace(multipliers=None))
    point = supervised.point if start.point is None or problem.is_convex else start.point
    yield Proposal(point, supervised.multipliers)
    start = start._replace(point=point)
    while start.point is not None and not problem.is_convex:
        step = problem.convex_step(start.point)
        solved, latest = _descend(convex, step, start, is_exact=step.loss.size <= _EXACT_UP_TO)
        yield Proposal(solved.point, step_multipliers=solved.multipliers)
        if solved.point is start.point or solved.point is None:
            return
        stride = max(problem.rows.relative_change(start.point, solved.point), start.stride / 4)
        start = start._replace(point=solved.point, multipliers=latest.multipliers, stride=stride)


def _descend(
    convex: Algorithm, step: Problem, start: Start, *, is_exact: bool
) -> tuple[Ledger, Proposal]:
    """Solve one convex step, and return its ledger and the solver's last proposal."""
    ledger, latest = Ledger(step, tol=start.tol / 2), Proposal(start.point)
    ledger.offer(start.point)
    before = ledger.objective
    for latest in proposals(convex, step, start._replace(tol=ledger.tol)):
        ledger.offer(latest.point)
        if not is_exact and step.gap(before, ledger.objective) > start.tol:
            break
        ledger.offer(multipliers=latest.multipliers)
        if ledger.verdict or step.gap(before, ledger.lower_bound) <= start.tol:
            break
    return ledger, latest
