"""The optimisation problems: one function per method, and what solving one returns."""

from certmetric.problems._base import Problem
from certmetric.problems._cdml import cdml
from certmetric.problems._dca import dca
from certmetric.problems._itml import itml
from certmetric.problems._lmnn import lmnn
from certmetric.problems._localrlmm import localrlmm
from certmetric.problems._rca import rca
from certmetric.problems._rlmm import rdml, rlmm
from certmetric.problems._scdml import scdml
from certmetric.problems._solution import Progress, Solution, Status
from certmetric.problems._sources import bases_from_metrics
from certmetric.problems._srlmm import srlmm
from certmetric.problems._ssmetric import ssmetric

__all__ = [
    "Problem",
    "Progress",
    "Solution",
    "Status",
    "bases_from_metrics",
    "cdml",
    "dca",
    "itml",
    "lmnn",
    "localrlmm",
    "rca",
    "rdml",
    "rlmm",
    "scdml",
    "srlmm",
    "ssmetric",
]
