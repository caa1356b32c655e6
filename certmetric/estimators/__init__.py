"""The methods as scikit-learn estimators. Import them from `certmetric`."""

from certmetric._catalog import CATALOG
from certmetric.estimators._base import MetricLearner
from certmetric.estimators._baselines import DCA, ITML, LFDA, RCA, SSMetric
from certmetric.estimators._coefficients import CDML, SCDML, SCML
from certmetric.estimators._custom import CustomMetric
from certmetric.estimators._embeddings import EmbeddingMetric
from certmetric.estimators._large_margin import LMNN, RDML, RLMM, SRLMM
from certmetric.estimators._learned import LearnedDistance
from certmetric.estimators._local import LocalRLMM
from certmetric.estimators._sampled import LSML, MMC, SDML
from certmetric.estimators._scaling import Scaling
from certmetric.estimators._softmax import MCML
from certmetric.estimators._storage import load, method_name
from certmetric.estimators._tables import TableLearner, TableMetric, TableMetricRegressor
from certmetric.estimators._voting import nearest, vote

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
    "EmbeddingMetric",
    "LearnedDistance",
    "LocalRLMM",
    "MetricLearner",
    "SSMetric",
    "Scaling",
    "TableLearner",
    "TableMetric",
    "TableMetricRegressor",
    "load",
    "method_name",
    "nearest",
    "vote",
]

# The class of each method that learns a linear map of the rows.
ESTIMATORS: dict[str, type[MetricLearner]] = {
    name: globals()[spec.estimator] for name, spec in CATALOG.items() if not spec.takes_tables
}
