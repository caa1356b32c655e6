"""Which solvers each method has. `solver="auto"` takes the first."""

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

SOLVERS: dict[str, dict[str, Algorithm]] = {
    "rlmm": {
        "newton": NEWTON,
        "subgradient": SUBGRADIENT,
    },
    "srlmm": {
        "newton": ALTERNATING_NEWTON,
        "subgradient": SUBGRADIENT,
    },
    "cdml": {
        "newton": NEWTON,
        "admm": at_any_size(ADMM),
        "subgradient": COEFFICIENT_SUBGRADIENT,
        "smoothed": at_any_size(SMOOTHED),
    },
    "scdml": {
        "newton": NEWTON,
        "admm": at_any_size(ADMM),
        "subgradient": COEFFICIENT_SUBGRADIENT,
        "smoothed": at_any_size(SMOOTHED),
    },
    "lmnn": {
        "newton": NEWTON,
    },
    "rdml": {
        "newton": NEWTON,
        "subgradient": SUBGRADIENT,
        "online": ONLINE,
    },
    "itml": {
        "newton": LOGDET_NEWTON,
        "bregman": BREGMAN,
    },
    "rca": {"eigen": EIGEN},
    "ssmetric": {"eigen": EIGEN},
    "dca": {"eigen": EIGEN},
    "localrlmm": {"newton": NEWTON},
}
