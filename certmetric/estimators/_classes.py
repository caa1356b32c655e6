"""The estimator class of each method in the catalog."""

from certmetric._catalog import CATALOG
from certmetric.estimators import (
    _baselines,
    _coefficients,
    _large_margin,
    _local,
    _sampled,
    _softmax,
    _tables,
)
from certmetric.estimators._base import MetricLearner

_HOMES = (_baselines, _coefficients, _large_margin, _local, _sampled, _softmax)
_DEFINED = {name: value for home in _HOMES for name, value in vars(home).items()}

# Those that learn a linear map of the rows.
ESTIMATORS: dict[str, type[MetricLearner]] = {
    name: _DEFINED[spec.estimator] for name, spec in CATALOG.items() if not spec.takes_tables
}
TABLE_ESTIMATORS: dict[str, type[_tables.TableLearner]] = {
    name: getattr(_tables, spec.estimator) for name, spec in CATALOG.items() if spec.takes_tables
}
