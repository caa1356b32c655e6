"""The linear map from a metric to the distances between rows, listed or swept."""

from certmetric._distances.choices import Choices, ClassChoices, PairChoices
from certmetric._distances.families import Family, Listed, Request, Sampling, Sweep
from certmetric._distances.feasible import BasesCone, summing_to, with_unit_volume, within_trace
from certmetric._distances.hinges import Hinges
from certmetric._distances.logdet import (
    enclose_log_det,
    enclose_logdet_divergence,
    full_rank,
    slack_range,
    triangular,
)
from certmetric._distances.loss import LIST_LIMIT, Loss
from certmetric._distances.packing import congruence, hinge_table, n_entries, pack, triangle, unpack
from certmetric._distances.penalties import (
    enclose_frobenius,
    enclose_inner,
    enclose_l1,
    enclose_trace,
)
from certmetric._distances.points import ActiveRule, Metric, Multipliers
from certmetric._distances.residuals import (
    TermRange,
    enclose,
    enclose_sum,
    hinge_range,
    linear_range,
)
from certmetric._distances.rows import Rows
from certmetric._distances.rules import Impostors, LabeledPairs, PairRule, UnlabeledPairs
from certmetric._distances.scatter import (
    Scatter,
    Spectrum,
    group_means,
    require_square_memory,
    with_ridge,
)
from certmetric._distances.softmax import Softmax
from certmetric._distances.whitening import overlooks_a_feature, split_span

__all__ = [
    "LIST_LIMIT",
    "ActiveRule",
    "BasesCone",
    "Choices",
    "ClassChoices",
    "Family",
    "Hinges",
    "Impostors",
    "LabeledPairs",
    "Listed",
    "Loss",
    "Metric",
    "Multipliers",
    "PairChoices",
    "PairRule",
    "Request",
    "Rows",
    "Sampling",
    "Scatter",
    "Softmax",
    "Spectrum",
    "Sweep",
    "TermRange",
    "UnlabeledPairs",
    "congruence",
    "enclose",
    "enclose_frobenius",
    "enclose_inner",
    "enclose_l1",
    "enclose_log_det",
    "enclose_logdet_divergence",
    "enclose_sum",
    "enclose_trace",
    "full_rank",
    "group_means",
    "hinge_range",
    "hinge_table",
    "linear_range",
    "n_entries",
    "overlooks_a_feature",
    "pack",
    "require_square_memory",
    "slack_range",
    "split_span",
    "summing_to",
    "triangle",
    "triangular",
    "unpack",
    "with_ridge",
    "with_unit_volume",
    "within_trace",
]
