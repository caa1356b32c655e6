"""Each method's formulation."""

from certmetric.reference import _cdml, _hinge_form, _itml, _lmnn, _scatters
from certmetric.reference._formulation import Recipe

RECIPES: dict[str, Recipe] = {
    "rlmm": _hinge_form.HINGE_FORM,
    "srlmm": _hinge_form.HINGE_FORM,  # its convex steps
    "cdml": _cdml.CDML,
    "scdml": _cdml.CDML,
    "lmnn": _lmnn.LMNN,
    "rdml": _hinge_form.HINGE_FORM,
    "itml": _itml.ITML,
    "rca": _scatters.RCA,
    "ssmetric": _scatters.SSMETRIC,
    "dca": _scatters.DCA,
    "localrlmm": _hinge_form.HINGE_FORM,
}
