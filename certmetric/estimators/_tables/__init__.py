"""Metrics for tables as they come: with text, dates and missing cells."""

from certmetric.estimators._tables.cells import as_frame
from certmetric.estimators._tables.fitting import TableLearner
from certmetric.estimators._tables.learners import TableMetric, TableMetricRegressor
from certmetric.estimators._tables.lifting import width_of
