"""The formulation for each problem: its paper's own, or else the sum of its terms' twins."""

from certmetric import _model
from certmetric.reference import _papers, _scatters, _twins
from certmetric.reference._formulation import Formulation

_PAPERS = {
    **dict.fromkeys(("rlmm", "rdml", "localrlmm"), _papers.hinge_form),
    **dict.fromkeys(("cdml", "scdml"), _papers.cdml),
    "lmnn": _papers.lmnn,
    "itml": _papers.itml,
}


def formulation_of(problem: _model.Problem) -> Formulation:
    """Return the most particular formulation of a convex problem."""
    match problem:
        case _model.Composition():
            return _PAPERS.get(problem.method, _twins.formulate)(problem)
        case _model.ChunkletProblem():
            return _scatters.rca(problem)
        case _model.GraphProblem():
            return _scatters.ssmetric(problem)
        case _model.DiscriminantProblem():
            return _scatters.discriminant(problem)
        case _model.SemiSupervisedProblem():
            raise ValueError("problem is S-RLMM, which is not convex, so CVXPY cannot express it")
    raise ValueError(f"{problem!r} was read from a file that lacks what the reference needs")
