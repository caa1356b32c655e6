"""The algorithms behind each solver's name. A problem gets the first that fits its structure."""

from types import UnionType

from certmetric._core import (
    CoefficientProblem,
    DiscriminantProblem,
    DivergenceProblem,
    HingeProblem,
    NeighborProblem,
    Problem,
    SemiSupervisedProblem,
    VolumeProblem,
)
from certmetric.fast._driver import Algorithm
from certmetric.fast._large import at_any_size
from certmetric.fast._newton import ALTERNATING_NEWTON, LOGDET_NEWTON, NEWTON
from certmetric.fast._special import (
    ADMM,
    BREGMAN,
    COEFFICIENT_SUBGRADIENT,
    EIGEN,
    ONLINE,
    SMOOTHED,
    SUBGRADIENT,
)

ALGORITHMS: dict[str, dict[type | UnionType, Algorithm]] = {
    "newton": {
        HingeProblem | NeighborProblem | CoefficientProblem: NEWTON,
        SemiSupervisedProblem: ALTERNATING_NEWTON,
        DivergenceProblem: LOGDET_NEWTON,
    },
    "admm": {CoefficientProblem: at_any_size(ADMM)},
    "subgradient": {
        HingeProblem | SemiSupervisedProblem: SUBGRADIENT,
        CoefficientProblem: COEFFICIENT_SUBGRADIENT,
    },
    "smoothed": {CoefficientProblem: at_any_size(SMOOTHED)},
    "online": {HingeProblem: ONLINE},
    "bregman": {DivergenceProblem: BREGMAN},
    "eigen": {VolumeProblem | DiscriminantProblem: EIGEN},
}


def algorithm_for(problem: Problem, solver: str) -> Algorithm:
    """Return the algorithm that `solver` stands for on a problem of this structure."""
    for structure, algorithm in ALGORITHMS[solver].items():
        if isinstance(problem, structure):
            return algorithm
    raise ValueError(f"solver {solver!r} cannot take {problem!r}")
