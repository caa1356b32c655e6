"""Which solvers each method has. `solver="auto"` takes the first."""

from certmetric.fast import _newton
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
    "lmnn": {
        "newton": _newton.NEWTON,
    },
    "rdml": {
        "newton": _newton.NEWTON,
    },
}
