"""The tuned second-order solvers."""

from certmetric.fast._newton.logdet_newton import LOGDET_NEWTON
from certmetric.fast._newton.newton import ALTERNATING_NEWTON, NEWTON

__all__ = ["ALTERNATING_NEWTON", "LOGDET_NEWTON", "NEWTON"]
