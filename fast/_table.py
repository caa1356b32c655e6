"""Which solvers each method has. `solver="auto"` takes the first."""

from certmetric.fast import _bregman, _eigen, _logdet_newton, _newton
from certmetric.fast._driver import Algorithm

SOLVERS: dict[str, dict[str, Algorithm]] = {
    "rlmm": {
        "newton": _newton.NEWTON,
    },
    "srlmm": {
        "newton": _newton.ALTERNATING_NEWTON,
    },
    "cdml": {
        "newton": _newton.NEWTON,
    },
    "scdml": {
        "newton": _newton.NEWTON,
    },
    "lmnn": {
        "newton": _newton.NEWTON,
    },
    "rdml": {
        "newton": _newton.NEWTON,
    },
    "itml": {
        "newton": _logdet_newton.LOGDET_NEWTON,
        "bregman": _bregman.BREGMAN,
    },
    "rca": {"eigen": _eigen.EIGEN},
    "ssmetric": {"eigen": _eigen.EIGEN},
    "dca": {"eigen": _eigen.EIGEN},
}
