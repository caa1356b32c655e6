"""The formulation for each structure of problem."""

from certmetric import _core
from certmetric.reference import _cdml, _hinge_form, _itml, _lmnn, _scatters
from certmetric.reference._formulation import Recipe
from certmetric.reference._twins import COMPOSITION

RECIPES: dict[type, Recipe] = {
    _core.HingeProblem: _hinge_form.HINGE_FORM,
    _core.CoefficientProblem: _cdml.CDML,
    _core.NeighborProblem: _lmnn.LMNN,
    _core.DivergenceProblem: _itml.ITML,
    _core.Composition: COMPOSITION,
    _core.ChunkletProblem: _scatters.RCA,
    _core.GraphProblem: _scatters.SSMETRIC,
    _core.DiscriminantProblem: _scatters.DISCRIMINANT,
}


def recipe_for(problem: _core.Problem) -> Recipe:
    """Return the most particular formulation of a convex problem."""
    for structure in type(problem).__mro__:
        if structure in RECIPES:
            return RECIPES[structure]
    raise ValueError(f"{problem!r} was read from a file that lacks what the reference needs")
