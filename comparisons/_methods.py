"""The methods that transform rows for k-NN, each with its grid."""

from dataclasses import replace
from functools import cache
from pkgutil import resolve_name

from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from sklearn.preprocessing import FunctionTransformer

from certmetric._catalog import CATALOG, RANKS
from certmetric.comparisons._engine import Recipe
from certmetric.estimators import ESTIMATORS


@cache
def _ours(name: str) -> Recipe:
    """Return the recipe for a method of the catalog. The protocol scales, and draws the seed."""
    spec, tuning = CATALOG[name], CATALOG[name].tuning
    cls = resolve_name(tuning.estimator) if tuning.estimator else ESTIMATORS[name]
    estimator = cls(scale=None, **tuning.start)
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=None)
    return Recipe(
        name,
        spec.title,
        estimator,
        tuning.grid,
        semi_supervised=estimator.semi_supervised,
        rank=tuning.rank,
        pilot=_ours(tuning.pilot) if tuning.pilot else None,
        is_pilot=any(other.tuning.pilot == name for other in CATALOG.values()),
    )


_RECIPES = (
    Recipe("euclidean", "Euclidean", FunctionTransformer()),
    Recipe(
        "pca",
        "PCA",
        PCA(svd_solver="full"),
        {"n_components": RANKS, "whiten": (False, True)},
        semi_supervised=True,
        rank="features",
    ),
    Recipe(
        "lda",
        "LDA",
        LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.1),
        {"shrinkage": (0.0, 0.001, 0.01, 0.1, 0.3, 0.6, 0.9, 0.99), "n_components": RANKS},
        rank="classes",
    ),
    Recipe(
        "nca",
        "NCA",
        NeighborhoodComponentsAnalysis(max_iter=10),
        # Stopping early is NCA's only regulariser.
        {"max_iter": (1, 2, 5, 10, 20, 50, 100), "n_components": RANKS},
        rank="features",
    ),
    *(_ours(name) for name, spec in CATALOG.items() if not spec.takes_tables),
)

METHODS = {recipe.name: recipe for recipe in _RECIPES}


def _cdml_by(solver: str, title: str) -> Recipe:
    name, cdml = f"cdml-{solver}", METHODS["cdml"]
    return replace(cdml, name=name, title=title, pilot=cdml, is_pilot=False, solver=solver)


# The same tuned problem, given to DTDML's solver and to the CDML paper's.
CDML_SOLVERS = {
    recipe.name: recipe
    for recipe in (_cdml_by("smoothed", "CDML by smoothing"), _cdml_by("admm", "CDML by ADMM"))
}
