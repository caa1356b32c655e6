"""Lets pickle find classes under the module names that release 0.1.0 wrote into estimators."""

import sys
from types import ModuleType

from certmetric import _core, _distances, _supervision

_CLASSES: dict[str, tuple[type, ...]] = {
    "_base": (_core.Params,),
    "_cdml": (_core.CoefficientProblem,),
    "_dca": (_core.DiscriminantProblem,),
    "_families": (_distances.Listed,),
    "_hinge_form": (_core.HingeProblem,),
    "_hinges": (_distances.Hinges,),
    "_itml": (_core.DivergenceProblem,),
    "_lmnn": (_core.NeighborProblem,),
    "_loss": (_distances.Loss,),
    "_mining": (_supervision.MinedPairs,),
    "_points": (_distances.ActiveRule, _distances.Metric, _distances.Multipliers),
    "_rca": (_core.ChunkletProblem,),
    "_rows": (_distances.Rows,),
    "_rules": (_distances.Impostors, _distances.LabeledPairs, _distances.UnlabeledPairs),
    "_scatter": (_distances.Scatter, _distances.Spectrum),
    "_scdml": (_core.MinedProblem,),
    "_solution": (_core.Progress, _core.Solution, _core.Status),
    "_srlmm": (_core.SemiSupervisedProblem,),
    "_ssmetric": (_core.GraphProblem,),
}


def register_old_modules() -> None:
    """Pickle imports `certmetric.problems` first, and then finds these in `sys.modules`."""
    for name, classes in _CLASSES.items():
        module = ModuleType(f"certmetric.problems.{name}")
        vars(module).update({cls.__name__: cls for cls in classes})
        sys.modules[module.__name__] = module
