"""The tuned second-order solvers."""

from certmetric.fast._newton.barrier import BARRIER
from certmetric.fast._newton.newton import AUGMENTED, COEFFICIENT_NEWTON, NEWTON
