"""The algorithms behind each solver's name. A problem gets the first whose needs it meets."""

from functools import partial

from certmetric._model import Composition, Problem, SemiSupervisedProblem
from certmetric._numerics import checks
from certmetric.fast._driver import Algorithm, handing_over
from certmetric.fast._general import (
    GENERAL_ADMM,
    GENERAL_SUBGRADIENT,
    alternating,
    on_core,
)
from certmetric.fast._large import at_any_size, renewing_signs
from certmetric.fast._lbfgs import LBFGS, WITHIN_RANK
from certmetric.fast._newton import (
    AUGMENTED,
    BARRIER,
    COEFFICIENT_NEWTON,
    NEWTON,
)
from certmetric.fast._papers import (
    ADMM,
    BREGMAN,
    EIGEN,
    ONLINE,
    SEMI_SUPERVISED_SUBGRADIENT,
    SMOOTHED,
    SUBGRADIENT,
)


def _general(algorithm: Algorithm) -> Algorithm:
    """Extend a solver that lists every entry to any composition."""
    return on_core(at_any_size(algorithm))


_NEWTON = _general(AUGMENTED)
# 500 steps of L-BFGS cost about as much as Newton's method, unless that must sample a wide softmax.
_NARROW_NEWTON = _NEWTON._replace(
    suits=lambda p: p.block.n_unknowns <= 1000 or all(term.loss.elementwise for term in p.sums)
)
_LBFGS = handing_over(on_core(LBFGS), BARRIER, _NARROW_NEWTON, after=500)

# `auto` tries the names in this order.
ALGORITHMS: dict[str, tuple[Algorithm, ...]] = {
    "lbfgs": (_LBFGS, WITHIN_RANK),
    "newton": (
        _general(NEWTON),
        at_any_size(COEFFICIENT_NEWTON),
        handing_over(BARRIER, _NEWTON),
        _NEWTON,
    ),
    "admm": (at_any_size(ADMM), _general(GENERAL_ADMM)),
    "subgradient": (SUBGRADIENT, _general(GENERAL_SUBGRADIENT)),
    "smoothed": (at_any_size(SMOOTHED),),
    "online": (ONLINE,),
    "bregman": (BREGMAN,),
}

# S-RLMM is not convex, and the closed forms are no sums of terms.
_ALTERNATING: dict[str, tuple[Algorithm, ...]] = {
    "newton": (alternating(at_any_size(NEWTON), partial(renewing_signs, NEWTON)),),
    "admm": (alternating(_general(GENERAL_ADMM)),),
    "subgradient": (SEMI_SUPERVISED_SUBGRADIENT,),
}
_CLOSED_FORM: dict[str, tuple[Algorithm, ...]] = {"eigen": (EIGEN,)}


def choose(problem: Problem, solver: str) -> tuple[str, Algorithm]:
    """Return the name and the algorithm that `solver` stands for on this problem."""
    table = _CLOSED_FORM
    if isinstance(problem, Composition | SemiSupervisedProblem):
        table = ALGORITHMS if isinstance(problem, Composition) else _ALTERNATING
    if problem.is_opaque:
        raise ValueError(
            "the fast solvers need each term's proximal point, which from_cvxpy() lacks. Use "
            "certmetric.reference.solve, or write the term as a Loss or a Regulariser"
        )
    checks.one_of(f"solver for {problem.method}", solver, ("auto", *table))
    for name in table if solver == "auto" else [solver]:
        algorithm = next((each for each in table[name] if not each.missing(problem)), None)
        if algorithm is not None and (name == solver or algorithm.suits(problem)):
            return name, algorithm
    raise ValueError(
        f"solver {solver!r} cannot take this {problem.method} problem: it needs "
        f'{table[solver][0].missing(problem)}. Use solver="auto"'
    )
