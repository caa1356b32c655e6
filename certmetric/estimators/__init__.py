"""The methods as scikit-learn estimators. Import them from `certmetric`."""

from certmetric._catalog import CATALOG
from certmetric.estimators._base import MetricLearner
from certmetric.estimators._baselines import DCA, ITML, RCA, SSMetric
from certmetric.estimators._coefficients import CDML, SCDML
from certmetric.estimators._custom import CustomMetric
from certmetric.estimators._large_margin import LMNN, RDML, RLMM, SRLMM
from certmetric.estimators._local import LocalRLMM
from certmetric.estimators._softmax import MCML

__all__ = [
    "CDML",
    "DCA",
    "ESTIMATORS",
    "ITML",
    "LMNN",
    "MCML",
    "RCA",
    "RDML",
    "RLMM",
    "SCDML",
    "SRLMM",
    "CustomMetric",
    "LocalRLMM",
    "MetricLearner",
    "SSMetric",
]

ESTIMATORS: dict[str, type[MetricLearner]] = {
    name: globals()[spec.estimator] for name, spec in CATALOG.items()
}
