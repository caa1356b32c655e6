"""How far two evaluations of one objective may differ by rounding alone."""

from certmetric._core import Problem
from certmetric._numerics import EPS


def allowance(problem: Problem, objective: float) -> float:
    """Return 1e-9 of the objective, plus 1e-12 of the natural size for objectives near 0.

    CDML's constant λ is left out of the objective, apart from its last few bits.
    """
    variable = abs(objective - problem.constant)
    return 1e-9 * variable + 1e-12 * problem.natural_size + 16 * EPS * abs(problem.constant)
