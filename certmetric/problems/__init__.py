"""The optimisation problems: one function per method, and what solving one returns."""

from certmetric.problems._base import Problem
from certmetric.problems._cdml import cdml
from certmetric.problems._lmnn import lmnn
from certmetric.problems._rlmm import rdml, rlmm
from certmetric.problems._solution import Progress, Solution, Status
from certmetric.problems._srlmm import srlmm

__all__ = [
    "Problem",
    "Progress",
    "Solution",
    "Status",
    "cdml",
    "lmnn",
    "rdml",
    "rlmm",
    "srlmm",
]
