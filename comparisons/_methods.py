"""The built-in methods, each with its grid."""

from dataclasses import replace
from functools import cache
from pkgutil import resolve_name
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler, normalize

from certmetric._catalog import CATALOG, RANKS
from certmetric._numerics import Array, Indices
from certmetric.comparisons._engine import Grid, Recipe
from certmetric.estimators import ESTIMATORS, EmbeddingMetric, TableMetric, TableMetricRegressor

_STRENGTHS = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)


def _by_name(*recipes: Recipe) -> dict[str, Recipe]:
    return {recipe.name: recipe for recipe in recipes}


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


# These transform rows for k-NN.
METHODS = _by_name(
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


def _cdml_by(solver: str, title: str) -> Recipe:
    name, cdml = f"cdml-{solver}", METHODS["cdml"]
    return replace(cdml, name=name, title=title, pilot=cdml, is_pilot=False, solver=solver)


# The same tuned problem, given to DTDML's solver and to the CDML paper's.
CDML_SOLVERS = _by_name(_cdml_by("smoothed", "CDML by smoothing"), _cdml_by("admm", "CDML by ADMM"))


def _predictors(
    table: object, forest: object, boosting: object, linear: object, grid: Grid
) -> dict[str, Recipe]:
    """Return the metric for tables and its yardsticks, which predict without k-NN."""
    standardised = Pipeline([("scale", StandardScaler()), ("linear", linear)])
    return _by_name(
        Recipe("tablemetric", "TableMetric", table, predicts=True, takes_tables=True),
        Recipe("forest", "Random forest", forest, predicts=True),
        Recipe("boosting", "Gradient boosting", boosting, predicts=True),
        Recipe("linear", "Linear model", standardised, grid, predicts=True),
    )


CLASSIFIERS = _predictors(
    TableMetric(random_state=None),
    RandomForestClassifier(),
    HistGradientBoostingClassifier(),
    LogisticRegression(max_iter=1000),
    {"linear__C": _STRENGTHS},
)
REGRESSORS = _predictors(
    TableMetricRegressor(random_state=None),
    RandomForestRegressor(),
    HistGradientBoostingRegressor(),
    Ridge(),
    {"linear__alpha": _STRENGTHS},
)


class LogisticSearch(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A row of length 1, beside half of a logistic regression's probabilities, at C = 100."""

    def fit(self, X: Array, y: Indices) -> Self:
        self.model_ = LogisticRegression(C=100, max_iter=1000).fit(normalize(X), y)
        return self

    def predict(self, X: Array) -> Indices:
        return np.asarray(self.model_.predict(normalize(X)))

    def transform(self, X: Array) -> Array:
        return np.hstack([normalize(X), self.model_.predict_proba(normalize(X)) / 2])


FOR_EMBEDDINGS = {
    name: Recipe(name, title, model, predicts=name != "cosine", takes_embeddings=True)
    for name, title, model in (
        ("cosine", "Cosine", Normalizer()),
        ("logistic", "Logistic regression", LogisticSearch()),
        ("embeddingmetric", "EmbeddingMetric", EmbeddingMetric()),
    )
}
