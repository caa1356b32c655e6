"""The estimators for tables: one for classes, and one for a numeric target."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import ClassifierMixin, RegressorMixin

from certmetric import problems
from certmetric._numerics import Array, Indices, checks
from certmetric._operators import class_similarities, number_similarities
from certmetric.estimators import _labels
from certmetric.estimators._base import estimator
from certmetric.estimators._labels import Labels
from certmetric.estimators._tables.fitting import TableLearner
from certmetric.estimators._tables.intervals import intervals
from certmetric.estimators._tables.tails import without_wild

# The classes' frequencies count as this many rows in every vote, so that no probability is 0.
_PRIOR_ROWS = 4.0


@estimator
class TableMetric(ClassifierMixin, TableLearner):  # type: ignore[misc]
    """A metric and a classifier for a table with text, dates and missing cells.

    Each column is lifted to a few bounded features. Their weights, and those of a linear model's
    scores, are learned so that each row's neighbours vote for its class. The fit ends where they
    solve `certmetric.problems.tablemetric`. The classes are in `classes_`.
    """

    _builder = problems.tablemetric
    _similarities = class_similarities

    def _keep_targets(self, y: ArrayLike, n_rows: int) -> Indices:
        self.classes_, self.neighbor_codes_ = _labels.encode(y, n_rows, semi_supervised=False)
        return self.neighbor_codes_

    def _ballots(self, targets: NDArray[Any]) -> Any:
        return sparse.eye_array(len(self.classes_), format="csr")[targets]

    def _errors(self, votes: Array, targets: NDArray[Any]) -> Array:
        return np.asarray(-np.log(votes[np.arange(len(votes)), targets] + 1e-3))

    def predict_proba(self, X: Any) -> Array:
        """Return each class's share of the vote, in which a training row counts exp(−distance²).

        Parameters
        ----------
        X : data frame or array of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of `classes_`.
        """
        self._training_rows()
        votes = self._vote(self._embed(X), self._ballots(self.neighbor_codes_))
        sizes = np.bincount(self.neighbor_codes_, self.neighbor_weights_, len(self.classes_))
        share = _PRIOR_ROWS / (_PRIOR_ROWS + max(sizes.sum(), self.n_cases_))
        return np.asarray((1 - share) * votes + share * sizes / sizes.sum())

    def predict(self, X: Any) -> Labels:
        """Return each row's most probable class, shape (n_rows,)."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])


@estimator
class TableMetricRegressor(RegressorMixin, TableLearner):  # type: ignore[misc]
    """A metric and a regressor for a table with text, dates and missing cells.

    As `TableMetric`, but a row's neighbours should have targets near its own. The fit ends where
    the weights solve `certmetric.problems.tablemetricregressor`.
    """

    _builder = problems.tablemetricregressor
    _similarities = number_similarities

    def _keep_targets(self, y: ArrayLike, n_rows: int) -> Array:
        if len(shape := np.shape(np.asarray(y, dtype=object))) == 2 and shape[1] > 1:
            raise ValueError(
                f"y has {shape[1]} targets a row, and a metric is learned for one. For several, "
                "take sklearn.multioutput.MultiOutputRegressor(TableMetricRegressor())"
            )
        self.neighbor_targets_ = checks.numeric_targets(_labels.label_array(y, n_rows), n_rows)
        self.neighbor_weights_ = without_wild(self.neighbor_targets_, self.neighbor_weights_)
        return self.neighbor_targets_

    def _ballots(self, targets: NDArray[Any]) -> Any:
        return sparse.csr_array(targets[:, None])

    def _errors(self, votes: Array, targets: NDArray[Any]) -> Array:
        return np.asarray((votes - self._ballots(targets).toarray())[:, 0] ** 2)

    def predict(self, X: Any) -> Array:
        """Return the mean of the training rows' targets, each of which counts exp(−distance²).

        Parameters
        ----------
        X : data frame or array of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        low, extent, targets = self._unit_targets()
        return np.asarray(low + extent * self._vote(self._embed(X), self._ballots(targets))[:, 0])

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """Return intervals that hold about the share `coverage` of new rows' targets.

        Each is the wider, the more its neighbours' targets differ. They are calibrated by leaving
        training rows out of their own vote. Those rows still shaped the metric, so it is no proof.

        Parameters
        ----------
        X : data frame or array of shape (n_rows, n_features)
        coverage : float
            Above 0 and below 1.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The lower and the upper end.
        """
        if checks.positive("coverage", coverage) >= 1:
            raise ValueError(f"coverage must be below 1, not {coverage!r}")
        low, extent, targets = self._unit_targets()
        ends = intervals(self.neighbors_, self.neighbor_weights_, targets, self._embed(X), coverage)
        return np.asarray(low + extent * ends)

    def _unit_targets(self) -> tuple[float, float, Array]:
        """On a scale from 0 to 1 nothing overflows or cancels."""
        self._training_rows()
        has_vote = self.neighbor_weights_ > 0
        counted = self.neighbor_targets_[has_vote]
        low, extent = counted.min(), np.ptp(counted) or 1.0
        return low, extent, (np.where(has_vote, self.neighbor_targets_, low) - low) / extent
