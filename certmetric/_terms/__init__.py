"""The parts of an objective: distances, losses, regularisers and domains."""

from certmetric._terms.checks import check_parts
from certmetric._terms.combinations import CONES, Bases, bases
from certmetric._terms.cross_entropy import CrossEntropy, softmax, softmax_of
from certmetric._terms.distances import Distances, distance, other_class, same_class
from certmetric._terms.divergence import LogDet, logdet
from certmetric._terms.domains import Diagonal, Domain, Least, Psd, diagonal, psd
from certmetric._terms.losses import (
    Hinge,
    Linear,
    Logistic,
    Loss,
    SlackDivergence,
    Squared,
    SquaredHinge,
    barrier_root,
)
from certmetric._terms.penalty import Penalty
from certmetric._terms.regularisers import (
    L1,
    Frobenius,
    Inner,
    Regulariser,
    Trace,
    frobenius,
    inner,
    l1,
    trace,
)
from certmetric._terms.roots import NegativeRoot, RootHinge
from certmetric._terms.weighted import (
    Term,
    hinge,
    linear,
    logistic,
    negative_root,
    root_hinge,
    slack_divergence,
    squared,
    squared_hinge,
    stacked_root_hinge,
    term,
)

__all__ = [
    "CONES",
    "L1",
    "Bases",
    "CrossEntropy",
    "Diagonal",
    "Distances",
    "Domain",
    "Frobenius",
    "Hinge",
    "Inner",
    "Least",
    "Linear",
    "LogDet",
    "Logistic",
    "Loss",
    "NegativeRoot",
    "Penalty",
    "Psd",
    "Regulariser",
    "RootHinge",
    "SlackDivergence",
    "Squared",
    "SquaredHinge",
    "Term",
    "Trace",
    "barrier_root",
    "bases",
    "check_parts",
    "diagonal",
    "distance",
    "frobenius",
    "hinge",
    "inner",
    "l1",
    "linear",
    "logdet",
    "logistic",
    "negative_root",
    "other_class",
    "psd",
    "root_hinge",
    "same_class",
    "slack_divergence",
    "softmax",
    "softmax_of",
    "squared",
    "squared_hinge",
    "stacked_root_hinge",
    "term",
    "trace",
]
