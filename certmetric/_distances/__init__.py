"""The linear map from a metric to the distances between rows, listed or swept."""

from certmetric._distances.families import Family, Listed, Request, Sampling, Sweep
from certmetric._distances.hinges import Hinges
from certmetric._distances.loss import LIST_LIMIT, Loss
from certmetric._distances.packing import congruence, hinge_table, n_entries, pack, triangle, unpack
from certmetric._distances.points import ActiveRule, Metric, Multipliers
from certmetric._distances.residuals import careful_residuals
from certmetric._distances.rows import Rows
from certmetric._distances.rules import Impostors, LabeledPairs, PairRule, UnlabeledPairs
from certmetric._distances.scatter import (
    Scatter,
    Spectrum,
    group_means,
    require_square_memory,
    with_ridge,
)
from certmetric._distances.whitening import overlooks_a_feature, split_span

__all__ = [
    "LIST_LIMIT",
    "ActiveRule",
    "Family",
    "Hinges",
    "Impostors",
    "LabeledPairs",
    "Listed",
    "Loss",
    "Metric",
    "Multipliers",
    "PairRule",
    "Request",
    "Rows",
    "Sampling",
    "Scatter",
    "Spectrum",
    "Sweep",
    "UnlabeledPairs",
    "careful_residuals",
    "congruence",
    "group_means",
    "hinge_table",
    "n_entries",
    "overlooks_a_feature",
    "pack",
    "require_square_memory",
    "split_span",
    "triangle",
    "unpack",
    "with_ridge",
]
