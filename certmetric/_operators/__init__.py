"""The linear map from a metric to the distances between rows, listed or swept."""

from certmetric._operators.choices import Choices, ClassChoices, PairChoices
from certmetric._operators.class_pairs import ClassPairs, PairBlock
from certmetric._operators.duplicates import MergedFamilies
from certmetric._operators.embedding import UNDERFLOW, Embedding
from certmetric._operators.entries import Entries
from certmetric._operators.families import (
    LIST_LIMIT,
    Family,
    Listed,
    Request,
    Sampling,
    Sweep,
)
from certmetric._operators.feasible import (
    BasesCone,
    summing_to,
    with_trace,
    with_unit_volume,
    within_trace,
)
from certmetric._operators.hinges import Hinges
from certmetric._operators.logdet import (
    divergence_range,
    enclose_logdet_divergence,
    full_rank,
    triangular,
)
from certmetric._operators.loss_kernels import (
    KERNEL_ACCURACY,
    KERNEL_LOSSES,
    enclose_block,
    tangent_block,
)
from certmetric._operators.minorant import Minorant
from certmetric._operators.packing import (
    Frame,
    hinge_table,
    n_entries,
    pack,
    pair_gram,
    triangle,
    unpack,
)
from certmetric._operators.penalties import (
    enclose_frobenius,
    enclose_inner,
    enclose_l1,
    enclose_trace,
)
from certmetric._operators.points import Dual, Metric, Multipliers, Slopes, explicit, with_explicit
from certmetric._operators.residuals import (
    TIGHT_ENOUGH,
    enclose,
    enclose_sum,
    weighted_sum,
)
from certmetric._operators.rows import Rows
from certmetric._operators.rules import ABSENT, Impostors, LabeledPairs, PairRule, UnlabeledPairs
from certmetric._operators.scatter import (
    Scatter,
    Spectrum,
    affinity_scatters,
    group_means,
    require_square_memory,
    with_ridge,
)
from certmetric._operators.soft_votes import (
    class_similarities,
    number_similarities,
    posterior,
    soft_votes,
    step_bytes,
    vote_loss,
)
from certmetric._operators.softmax import Floats, Softmax, softmax_odds, softmax_rounding
from certmetric._operators.subspace import Subspace, overlooks_a_feature, split_span
