"""The methods as scikit-learn estimators. Import them from `certmetric`."""

from certmetric._catalog import CATALOG
from certmetric.estimators._base import MetricLearner
from certmetric.estimators._baselines import DCA, ITML, LFDA, RCA, SSMetric
from certmetric.estimators._coefficients import CDML, SCDML, SCML
from certmetric.estimators._custom import CustomMetric
from certmetric.estimators._large_margin import LMNN, RDML, RLMM, SRLMM
from certmetric.estimators._local import LocalRLMM
from certmetric.estimators._sampled import LSML, MMC, SDML
from certmetric.estimators._softmax import MCML
from certmetric.estimators._tables import TableLearner, TableMetric, TableMetricRegressor

__all__ = [
    "CDML",
    "DCA",
    "ESTIMATORS",
    "ITML",
    "LFDA",
    "LMNN",
    "LSML",
    "MCML",
    "MMC",
    "RCA",
    "RDML",
    "RLMM",
    "SCDML",
    "SCML",
    "SDML",
    "SRLMM",
    "CustomMetric",
    "LocalRLMM",
    "MetricLearner",
    "SSMetric",
    "TableMetric",
    "TableMetricRegressor",
]

# Those that learn a linear map of the rows.
ESTIMATORS: dict[str, type[MetricLearner]] = {
    name: globals()[spec.estimator] for name, spec in CATALOG.items() if not spec.takes_tables
}
_TABLE_ESTIMATORS: dict[str, type[TableLearner]] = {
    name: globals()[spec.estimator] for name, spec in CATALOG.items() if spec.takes_tables
}
