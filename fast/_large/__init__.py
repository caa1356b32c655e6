"""Runs a solver that lists its hinges on problems with too many to list."""

from certmetric.fast._large.merging import merging
from certmetric.fast._large.sampling import Sampler
from certmetric.fast._large.screening import at_any_size, screened, solve_sample
from certmetric.fast._large.sizes import Sizes
from certmetric.fast._large.smoothing import NARROWEST, Smoothed

__all__ = [
    "NARROWEST",
    "Sampler",
    "Sizes",
    "Smoothed",
    "at_any_size",
    "merging",
    "screened",
    "solve_sample",
]
