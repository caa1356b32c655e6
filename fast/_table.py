"""Which solvers each method has. `solver="auto"` takes the first."""

from certmetric.fast import (
    _admm,
    _bregman,
    _coefficient_subgradient,
    _eigen,
    _logdet_newton,
    _newton,
    _online,
    _screening,
    _smoothed,
    _subgradient,
)
from certmetric.fast._driver import Algorithm

SOLVERS: dict[str, dict[str, Algorithm]] = {
    "rlmm": {
        "newton": _newton.NEWTON,
        "subgradient": _subgradient.SUBGRADIENT,
    },
    "srlmm": {
        "newton": _newton.ALTERNATING_NEWTON,
        "subgradient": _subgradient.SUBGRADIENT,
    },
    "cdml": {
        "newton": _newton.NEWTON,
        "admm": _screening.at_any_size(_admm.ADMM),
        "subgradient": _coefficient_subgradient.COEFFICIENT_SUBGRADIENT,
        "smoothed": _screening.at_any_size(_smoothed.SMOOTHED),
    },
    "scdml": {
        "newton": _newton.NEWTON,
        "admm": _screening.at_any_size(_admm.ADMM),
        "subgradient": _coefficient_subgradient.COEFFICIENT_SUBGRADIENT,
        "smoothed": _screening.at_any_size(_smoothed.SMOOTHED),
    },
    "lmnn": {
        "newton": _newton.NEWTON,
    },
    "rdml": {
        "newton": _newton.NEWTON,
        "subgradient": _subgradient.SUBGRADIENT,
        "online": _online.ONLINE,
    },
    "itml": {
        "newton": _logdet_newton.LOGDET_NEWTON,
        "bregman": _bregman.BREGMAN,
    },
    "rca": {"eigen": _eigen.EIGEN},
    "ssmetric": {"eigen": _eigen.EIGEN},
    "dca": {"eigen": _eigen.EIGEN},
    "localrlmm": {"newton": _newton.NEWTON},
}
