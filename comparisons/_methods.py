"""Every built-in method with its grid. A new method is one more entry here."""

from dataclasses import replace
from typing import Any

from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from sklearn.preprocessing import FunctionTransformer

from certmetric.comparisons._engine import Grid, PrincipalLMNN, Recipe
from certmetric.estimators import ESTIMATORS


def _decades(lowest: int, highest: int) -> tuple[float, ...]:
    return tuple(float(f"1e{power}") for power in range(lowest, highest + 1))


_WEIGHTS = _decades(-4, 4)
_RIDGES = _decades(-8, 2)
# None is the most that the data allow.
_RANKS = (1, 2, 3, 5, 8, 12, 20, 30, 50, 100, None)
_RLMM: Grid = {"reg": _WEIGHTS, "triplet_weight": _WEIGHTS}
_CDML: Grid = {"reg": _WEIGHTS, "bases": (10, 30, 100, 300)}


def _ours(name: str, title: str, grid: Grid, start: dict[str, Any], **more: Any) -> Recipe:
    """Return the recipe for an estimator of certmetric. The protocol scales, and draws the seed."""
    estimator = ESTIMATORS[name](scale=None, **start)
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=None)
    return Recipe(name, title, estimator, grid, semi_supervised=estimator.semi_supervised, **more)


_rlmm = _ours("rlmm", "RLMM", _RLMM, {"reg": 1.0, "triplet_weight": 1.0}, is_pilot=True)
_cdml = _ours("cdml", "CDML", _CDML, {"reg": 0.01, "bases": 100}, is_pilot=True)

_RECIPES = (
    Recipe("euclidean", "Euclidean", FunctionTransformer()),
    Recipe(
        "pca",
        "PCA",
        PCA(svd_solver="full"),
        {"n_components": _RANKS, "whiten": (False, True)},
        semi_supervised=True,
        rank="features",
    ),
    Recipe(
        "lda",
        "LDA",
        LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.1),
        {"shrinkage": (0.0, 0.001, 0.01, 0.1, 0.3, 0.6, 0.9, 0.99), "n_components": _RANKS},
        rank="classes",
    ),
    Recipe(
        "nca",
        "NCA",
        NeighborhoodComponentsAnalysis(max_iter=10),
        # Stopping early is NCA's only regulariser.
        {"max_iter": (1, 2, 5, 10, 20, 50, 100), "n_components": _RANKS},
        rank="features",
    ),
    _ours("rca", "RCA", {"ridge": _RIDGES}, {"ridge": 0.01}),
    _ours(
        "dca", "DCA", {"ridge": _RIDGES, "n_components": _RANKS}, {"ridge": 0.01}, rank="classes"
    ),
    _ours("itml", "ITML", {"slack_weight": _WEIGHTS}, {"slack_weight": 1.0}),
    Recipe(
        "lmnn",
        "LMNN",
        PrincipalLMNN(scale=None, n_neighbors=3, push_weight=0.5),
        {
            "n_components": _RANKS,
            "n_neighbors": (1, 3, 5, 10),
            "push_weight": (0.01, 0.1, 0.5, 0.9, 0.99),
        },
        rank="features",
    ),
    # RDML averages its losses, so its C plays the part of (number of pairs) / 2λ.
    _ours("rdml", "RDML", {"loss_weight": _decades(-3, 7)}, {"loss_weight": 1000.0}),
    _ours(
        "ssmetric",
        "SSmetric",
        {
            "ridge": _RIDGES,
            "dissimilar_weight": _WEIGHTS,
            "similar_weight": _WEIGHTS,
            "n_neighbors": (1, 3, 6, 12, 24),
        },
        {"ridge": 0.01, "dissimilar_weight": 0.01, "similar_weight": 1.0, "n_neighbors": 6},
    ),
    _rlmm,
    _ours(
        "srlmm",
        "S-RLMM",
        {**_RLMM, "unlabeled_weight": _WEIGHTS},
        {"unlabeled_weight": 0.01},
        pilot=_rlmm,
    ),
    _cdml,
    _ours(
        "scdml",
        "S-CDML",
        {**_CDML, "unlabeled_weight": _WEIGHTS, "negative_margin": (0.0, 0.1, 0.3)},
        {"unlabeled_weight": 0.01, "negative_margin": 0.1},
        pilot=_cdml,
    ),
    _ours("localrlmm", "LocalRLMM", {"reg": (0.03, 0.3, 3.0, 30.0, 300.0)}, {"reg": 3.0}),
)

METHODS = {recipe.name: recipe for recipe in _RECIPES}


def _cdml_by(solver: str, title: str) -> Recipe:
    name = f"cdml-{solver}"
    return replace(_cdml, name=name, title=title, pilot=_cdml, is_pilot=False, solver=solver)


# The same tuned problem, given to DTDML's solver and to the CDML paper's.
CDML_SOLVERS = {
    recipe.name: recipe
    for recipe in (_cdml_by("smoothed", "CDML by smoothing"), _cdml_by("admm", "CDML by ADMM"))
}
