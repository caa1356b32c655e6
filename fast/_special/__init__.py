"""The papers' own algorithms."""

from certmetric.fast._special.admm import ADMM
from certmetric.fast._special.bregman import BREGMAN
from certmetric.fast._special.coefficient_subgradient import COEFFICIENT_SUBGRADIENT
from certmetric.fast._special.eigen import EIGEN
from certmetric.fast._special.online import ONLINE
from certmetric.fast._special.smoothed import SMOOTHED
from certmetric.fast._special.softmax_descent import LBFGS
from certmetric.fast._special.subgradient import SUBGRADIENT
from certmetric.fast._special.weight_descent import WEIGHT_DESCENT

__all__ = [
    "ADMM",
    "BREGMAN",
    "COEFFICIENT_SUBGRADIENT",
    "EIGEN",
    "LBFGS",
    "ONLINE",
    "SMOOTHED",
    "SUBGRADIENT",
    "WEIGHT_DESCENT",
]
