"""The chain lower_bound ≤ exact optimum ≤ exact value of the point ≤ objective."""

from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any

import numpy as np

from certmetric import fast
from certmetric._formats import convex_part, write_multipliers, write_statement
from certmetric._model import HINGES
from certmetric._operators import Multipliers, Slopes, softmax_odds
from certmetric._verification.cases import Case, hostile_cases
from certmetric._verification.precise.composition import Composition
from certmetric._verification.precise.digits import NOISE, Number, distances, matrix_of, mp, precise
from certmetric._verification.precise.matrix_costs import DCA, LFDA, RCA, SSmetric
from certmetric._verification.precise.papers import PAPERS
from certmetric.problems import Solution


class Stored(Composition):
    """A composition as its proof file states it. The problem itself only proposes multipliers."""

    def __init__(self, case: Case) -> None:
        super().__init__(write_statement(case.problem))
        self.problem = case.problem

    def dual(self, multipliers: Multipliers | None) -> Number:
        convex = convex_part(self.problem)
        assert convex is not None
        default = convex.bound.default
        return self.best_bound(_listed(convex, multipliers or default), _listed(convex, default))


def _listed(problem: Any, multipliers: Multipliers) -> dict[str, Any]:
    """Return the very floats that the bound uses, where a rule or a projection gives them."""
    hinges = problem.core.hinges
    duals: list[Any] = [multipliers.of(number) for number in range(len(problem.summands))]
    alpha = hinges.explicit(multipliers.of(HINGES) if hinges.families else None)
    stored = write_multipliers(problem, Multipliers((alpha,) if hinges.families else ()))
    losses: list[Any] = [dict(zip(stored["alpha_numbers"], stored["alpha"], strict=True))]
    slopes: list[list[Any]] = [[] for _ in problem.blocks]
    for number, (term, dual) in enumerate(zip(problem.summands, duals, strict=True)):
        if number >= len(problem.sums):
            slopes[term.block].append(term.admitted(dual) if term.has_dual else None)
        elif term.name == "softmax" and isinstance(dual, Slopes):
            losses.append(softmax_odds(term.choices, term.rows, dual.anchor))
        elif term.name == "softmax":
            is_listed = isinstance(dual, np.ndarray)
            losses.append(term.loss.probabilities(np.nan_to_num(dual)) if is_listed else None)
        elif term is not problem.hinges:
            losses.append(term.admitted(dual))
    return {"cone": multipliers.cone, "losses": losses, "slopes": slopes}


def definition_of(case: Case) -> Stored | RCA:
    """Return the case's problem in 120 digits, with its `value`, `dual` and `is_feasible`."""
    closed = {"rca": RCA, "ssmetric": SSmetric, "dca": DCA, "lfda": LFDA}.get(case.problem.method)
    return closed(case) if closed else Stored(case)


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
        if not (low <= high or low <= high + NOISE * (1 + abs(high))):
            return f"the {name}, {mp.nstr(low, 20)}, is above the {other}, {mp.nstr(high, 20)}"
    if case.method in PAPERS:
        A, value = matrix_of(solution.point), chain["exact value of the point"]
        d = distances(precise(case.X) - precise(case.X[0]), A)
        published = PAPERS[case.method](case, A, solution.coef, d)
        # The terms' weights and offsets are the floats nearest to the paper's.
        if not abs(published - value) <= 1e-15 * (abs(value) + case.problem.natural_size):
            return f"the paper gives {mp.nstr(published, 20)}, and the terms {mp.nstr(value, 20)}"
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
