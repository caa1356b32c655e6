"""What a problem is, how it proves a bound, and the ledger that judges solvers."""

from certmetric._core.base import Params, Problem, has_floor, proven_gap, relative_gap
from certmetric._core.coefficient_form import CONES, CoefficientProblem, MinedProblem
from certmetric._core.discriminant import DiscriminantProblem
from certmetric._core.divergence_form import DivergenceProblem
from certmetric._core.hinge_form import HingeProblem, LossProblem
from certmetric._core.ledger import Ledger
from certmetric._core.neighbor_form import NeighborProblem
from certmetric._core.semi_supervised import SemiSupervisedProblem
from certmetric._core.solution import Progress, Solution, Status
from certmetric._core.volume import (
    ChunkletProblem,
    GraphProblem,
    VolumeProblem,
)

__all__ = [
    "CONES",
    "ChunkletProblem",
    "CoefficientProblem",
    "DiscriminantProblem",
    "DivergenceProblem",
    "GraphProblem",
    "HingeProblem",
    "Ledger",
    "LossProblem",
    "MinedProblem",
    "NeighborProblem",
    "Params",
    "Problem",
    "Progress",
    "SemiSupervisedProblem",
    "Solution",
    "Status",
    "VolumeProblem",
    "has_floor",
    "proven_gap",
    "relative_gap",
]
