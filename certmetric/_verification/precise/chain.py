"""The chain lower_bound ≤ exact optimum ≤ exact value of the point ≤ objective."""

from collections.abc import Iterator
from itertools import islice, pairwise

import numpy as np

from certmetric import fast
from certmetric._verification.cases import Case, hostile_cases
from certmetric._verification.precise import hinge_sums, matrix_costs
from certmetric._verification.precise.compositions import Composed
from certmetric._verification.precise.digits import NOISE, Definition, mp
from certmetric.problems import Solution

DEFINITIONS: dict[str, type[Definition]] = {
    "rlmm": hinge_sums.RLMM,
    "srlmm": hinge_sums.SRLMM,
    "rdml": hinge_sums.RDML,
    "localrlmm": hinge_sums.LocalRLMM,
    "cdml": hinge_sums.CDML,
    "scdml": hinge_sums.CDML,
    "lmnn": hinge_sums.LMNN,
    "itml": matrix_costs.ITML,
    "rca": matrix_costs.RCA,
    "ssmetric": matrix_costs.SSmetric,
    "dca": matrix_costs.DCA,
    "lfda": matrix_costs.LFDA,
}


def definition_of(case: Case) -> Definition:
    """A paper's method is written out again. Any other is a composition of parts."""
    return DEFINITIONS.get(case.method, Composed)(case)


def broken_link(case: Case, solution: Solution) -> str:
    """Say which link of the chain fails, or return "" if all hold.

    The optimum lies between the dual value of the multipliers and the value of a feasible point.
    """
    definition = definition_of(case)
    if not definition.is_feasible(solution.point):
        return "the point is not exactly feasible"
    chain = {
        "lower bound": mp.mpf(solution.lower_bound),
        "exact dual value": mp.mpf(definition.dual(solution.multipliers)),
        "exact value of the point": definition.value(solution.point),
        "objective": mp.mpf(solution.objective),
    }
    for (name, low), (other, high) in pairwise(chain.items()):
        if not low <= high + NOISE * (1 + abs(high)):
            return f"the {name}, {mp.nstr(low, 20)}, is above the {other}, {mp.nstr(high, 20)}"
    return ""


def hostile_solutions(method: str, count: int, seed: int) -> Iterator[tuple[Case, Solution]]:
    """Solve badly scaled problems: most with `auto` to the end, and some only briefly."""
    rng, solvers = np.random.default_rng(seed), fast.solvers(method)
    for case in islice(hostile_cases(method, seed), count):
        if rng.random() < 0.75:
            # An iteration of S-RLMM is a whole convex solve.
            limit = 3 if method == "srlmm" else 40
            yield case, fast.solve(case.problem, tol=rng.choice([1e-6, 1e-13]), max_iter=limit)
        else:
            solver = solvers[rng.integers(len(solvers))]
            yield case, fast.solve(case.problem, solver, max_iter=int(rng.integers(1, 20)))
