"""The optimisation problems: one function per method, and what solving one returns."""

from certmetric import _catalog, _docstrings
from certmetric._model import InfeasibleError, Problem, Progress, Solution, Status, TermData
from certmetric.problems._compose import compose
from certmetric.problems._methods.cdml import bases_from_metrics, cdml, scdml
from certmetric.problems._methods.dca import dca, lfda
from certmetric.problems._methods.itml import itml
from certmetric.problems._methods.lmnn import lmnn
from certmetric.problems._methods.localrlmm import localrlmm
from certmetric.problems._methods.lsml import lsml
from certmetric.problems._methods.mcml import mcml
from certmetric.problems._methods.mmc import mmc
from certmetric.problems._methods.rca import rca
from certmetric.problems._methods.rlmm import rdml, rlmm, srlmm
from certmetric.problems._methods.scml import scml
from certmetric.problems._methods.sdml import sdml
from certmetric.problems._methods.ssmetric import ssmetric
from certmetric.problems._methods.tablemetric import tablemetric, tablemetricregressor

__all__ = [
    "InfeasibleError",
    "Problem",
    "Progress",
    "Solution",
    "Status",
    "TermData",
    "bases_from_metrics",
    "cdml",
    "compose",
    "dca",
    "itml",
    "lfda",
    "lmnn",
    "localrlmm",
    "lsml",
    "mcml",
    "mmc",
    "rca",
    "rdml",
    "rlmm",
    "scdml",
    "scml",
    "sdml",
    "srlmm",
    "ssmetric",
    "tablemetric",
    "tablemetricregressor",
]

for _spec in _catalog.CATALOG.values():
    _docstrings.document_builder(globals()[_spec.name], _spec)
