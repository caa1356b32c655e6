"""What a problem is, how it proves a bound, and the ledger that judges solvers."""

from certmetric._core.assemble import Part, assemble
from certmetric._core.base import (
    DIVISOR_FLOOR,
    Params,
    Problem,
    has_floor,
    proven_gap,
    relative_gap,
)
from certmetric._core.composition import Composition, bases_of
from certmetric._core.discriminant import DiscriminantProblem
from certmetric._core.forms import (
    CoefficientProblem,
    DivergenceProblem,
    HingeProblem,
    SoftmaxProblem,
    WeightsProblem,
)
from certmetric._core.ledger import Ledger
from certmetric._core.reductions import NeighborProblem, pulled_pairs
from certmetric._core.root_form import RootProblem
from certmetric._core.semi_supervised import SemiSupervisedProblem
from certmetric._core.softmax_sum import SoftmaxSum
from certmetric._core.solution import Progress, Solution, Status
from certmetric._core.sums import ListedSum, Sum, slopes_at
from certmetric._core.swept_sum import SweptSum
from certmetric._core.volume import (
    ChunkletProblem,
    GraphProblem,
    VolumeProblem,
)

__all__ = [
    "DIVISOR_FLOOR",
    "ChunkletProblem",
    "CoefficientProblem",
    "Composition",
    "DiscriminantProblem",
    "DivergenceProblem",
    "GraphProblem",
    "HingeProblem",
    "Ledger",
    "ListedSum",
    "NeighborProblem",
    "Params",
    "Part",
    "Problem",
    "Progress",
    "RootProblem",
    "SemiSupervisedProblem",
    "SoftmaxProblem",
    "SoftmaxSum",
    "Solution",
    "Status",
    "Sum",
    "SweptSum",
    "VolumeProblem",
    "WeightsProblem",
    "assemble",
    "bases_of",
    "has_floor",
    "proven_gap",
    "pulled_pairs",
    "relative_gap",
    "slopes_at",
]
