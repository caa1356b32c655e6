"""The tuned second-order solvers."""

from certmetric.fast._newton.logdet_newton import LOGDET_NEWTON
from certmetric.fast._newton.newton import NEWTON
from certmetric.fast._newton.root_newton import ROOT_NEWTON

__all__ = ["LOGDET_NEWTON", "NEWTON", "ROOT_NEWTON"]
