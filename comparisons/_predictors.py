"""The methods that predict for themselves, without k-NN: the metric for tables, and yardsticks."""

from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from certmetric.comparisons._engine import Grid, Recipe
from certmetric.estimators import TableMetric, TableMetricRegressor

_STRENGTHS = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)


def _recipes(
    table: object, forest: object, boosting: object, linear: object, grid: Grid
) -> dict[str, Recipe]:
    standardised = Pipeline([("scale", StandardScaler()), ("linear", linear)])
    recipes = (
        Recipe("tablemetric", "TableMetric", table, predicts=True, takes_tables=True),
        Recipe("forest", "Random forest", forest, predicts=True),
        Recipe("boosting", "Gradient boosting", boosting, predicts=True),
        Recipe("linear", "Linear model", standardised, grid, predicts=True),
    )
    return {recipe.name: recipe for recipe in recipes}


CLASSIFIERS = _recipes(
    TableMetric(random_state=None),
    RandomForestClassifier(),
    HistGradientBoostingClassifier(),
    LogisticRegression(max_iter=1000),
    {"linear__C": _STRENGTHS},
)
REGRESSORS = _recipes(
    TableMetricRegressor(random_state=None),
    RandomForestRegressor(),
    HistGradientBoostingRegressor(),
    Ridge(),
    {"linear__alpha": _STRENGTHS},
)
