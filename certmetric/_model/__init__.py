"""What a problem is, how it proves a bound, and the ledger that judges solvers."""

from certmetric._model.assemble import Part, assemble
from certmetric._model.base import (
    DIVISOR_FLOOR,
    Params,
    Problem,
    has_floor,
    proven_gap,
    relative_gap,
)
from certmetric._model.block import Block, Regularisation
from certmetric._model.composition import Composition, bases_of
from certmetric._model.conflicts import InfeasibleError, constraint_numbers
from certmetric._model.discriminant import DiscriminantProblem, SpanScatter, WideDiscriminantProblem
from certmetric._model.fusion import fused
from certmetric._model.hinge_sum import HINGES, HingeSum
from certmetric._model.interior import find_interior
from certmetric._model.ledger import Ledger
from certmetric._model.mapped import MappedSum, Total
from certmetric._model.reductions import pulled_pairs
from certmetric._model.semi_supervised import SemiSupervisedProblem
from certmetric._model.softmax_sum import SoftmaxSum
from certmetric._model.solution import Progress, Solution, Status
from certmetric._model.statement import TermData
from certmetric._model.summand import Summand
from certmetric._model.sums import EntrySum, ListedSum, Sum, slopes_at
from certmetric._model.swept_sum import SweptSum
from certmetric._model.unbounded import UnboundedError, require_bounded
from certmetric._model.volume import (
    ChunkletProblem,
    GraphProblem,
    VolumeProblem,
)
