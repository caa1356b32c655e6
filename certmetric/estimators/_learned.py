"""What any learned distance can do, given the map to where it is the Euclidean one."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    is_regressor,
)
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from certmetric._numerics import Array, Indices, checks
from certmetric.estimators import _inputs, _labels
from certmetric.estimators._kept import FromSolution
from certmetric.estimators._labels import Labels
from certmetric.estimators._threshold import best_threshold
from certmetric.estimators._voting import DEFAULT_VOTERS, nearest


class LearnedDistance(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """The distance between the images of two rows."""

    semi_supervised: ClassVar[bool] = False

    pair_classes_: Labels
    threshold_: float
    problem_, solution_ = FromSolution(), FromSolution()

    @abstractmethod
    def _embed(self, X: Any) -> Array:
        """Check the rows, and return their images."""

    @abstractmethod
    def _point_differences(self, pairs: Any) -> Array:
        """Check pairs of points, and return the difference of each pair's images."""

    @abstractmethod
    def _training_rows(self) -> Array:
        """Return the images of the rows of the `X` that `fit` was given, in their order."""

    @property
    def _column_names(self) -> list[str]:
        numbered = [f"x{i}" for i in range(self.n_features_in_)]
        return list(getattr(self, "feature_names_in_", numbered))

    @contextmanager
    def _replacing_fit(self) -> Iterator[None]:
        """Forget the last fit, and bring it back if the new one fails or is interrupted."""
        before = dict(vars(self))
        for name in before:
            if name.endswith("_") and not name.startswith("_"):
                delattr(self, name)
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def transform(self, X: ArrayLike) -> Array:
        """Map rows, in their own units, to where the learned distance is the Euclidean one.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_components)
            For a linear map, ``X @ components_.T``; with `normalizes_`, of the rows at length 1.
        """
        return self._embed(X)

    def pair_distance(self, pairs: ArrayLike, *, X: ArrayLike | None = None) -> Array:
        """Return the learned distance, not squared, within each pair.

        Parameters
        ----------
        pairs : array of shape (n_pairs, 2, n_features), or (n_pairs, 2)
            Points, or numbers of rows in `X`.
        X : array of shape (n_rows, n_features), optional

        Returns
        -------
        ndarray of shape (n_pairs,)
        """
        return np.asarray(np.linalg.norm(self._differences(pairs, X), axis=1))

    def _differences(self, pairs: Any, X: Any) -> Array:
        check_is_fitted(self)
        if _inputs.holds_points(pairs):
            return self._point_differences(pairs)
        if X is None:
            raise ValueError(
                "pairs must be points of shape (n_pairs, 2, n_features), or row numbers with X="
            )
        embedded = self._embed(X)
        first, second = checks.row_indices("pairs", pairs, width=2, n_rows=len(embedded)).T
        return np.asarray(embedded[first] - embedded[second])

    def pair_score(self, pairs: ArrayLike, *, X: ArrayLike | None = None) -> Array:
        """Return minus `pair_distance`, so that a higher score means more alike."""
        return -self.pair_distance(pairs, X=X)

    def calibrate_threshold(
        self,
        pairs: ArrayLike,
        pair_labels: ArrayLike,
        *,
        X: ArrayLike | None = None,
        strategy: str = "accuracy",
        min_rate: float | None = None,
        beta: float = 1.0,
    ) -> Self:
        """Set `threshold_`, the largest distance of a match. Held-out pairs serve best.

        Parameters
        ----------
        pairs, X
            As for `pair_distance`.
        pair_labels : array of shape (n_pairs,)
            ±1, 0/1 or booleans. `predict_pairs` answers in the same way.
        strategy : {"accuracy", "f_beta", "max_tpr", "max_tnr"}
            What to maximise: the accuracy, the F-score with weight `beta`, or the true positive
            or negative rate while the other is at least `min_rate`.
        min_rate, beta : float
            See `strategy`.
        """
        distances = self.pair_distance(pairs, X=X)
        signs, names = _inputs.read_pair_labels(pair_labels, len(distances))
        self.threshold_ = best_threshold(
            distances, signs, strategy=strategy, min_rate=min_rate, beta=beta
        )
        self.pair_classes_ = names
        return self

    def set_threshold(self, threshold: float) -> Self:
        """Set `threshold_`, the largest distance of a match, by hand."""
        check_is_fitted(self)
        self.threshold_ = checks.nonnegative("threshold", threshold)
        self.pair_classes_ = getattr(self, "pair_classes_", np.array([-1, 1]))
        return self

    def predict_pairs(self, pairs: ArrayLike, *, X: ArrayLike | None = None) -> Labels:
        """Tell whether each pair matches, in the labels that the threshold was calibrated with.

        `pairs` and `X` are as for `pair_distance`.
        """
        distances = self.pair_distance(pairs, X=X)
        if not hasattr(self, "threshold_"):
            raise ValueError(
                "there is no threshold: fit on similar and dissimilar pairs, or call "
                "calibrate_threshold or set_threshold"
            )
        return self.pair_classes_[(distances <= self.threshold_).astype(np.int64)]

    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int = DEFAULT_VOTERS,
        return_distance: bool = True,
    ) -> tuple[Array, Indices] | Indices:
        """Find each row's nearest training rows under the learned distance, labelled or not.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_queries, n_features), optional
            By default the training rows, none of which is then its own neighbour.
        n_neighbors : int
        return_distance : bool

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            Not squared, and rising along each row. Only with `return_distance`.
        rows : ndarray of shape (n_queries, n_neighbors)
            Positions, from 0, in the `X` that `fit` was given.
        """
        known, k = self._training_rows(), checks.count("n_neighbors", n_neighbors)
        if k > (most := len(known) - (X is None)):
            raise ValueError(f"n_neighbors is {k}, but there are only {most} rows to choose from")
        if X is not None:
            distances, rows = nearest(known, self._embed(X), k)
        else:
            distances, rows = nearest(known, known, k + 1)
            others = rows != np.arange(len(known))[:, None]
            # Among many copies of itself, a row may not have been found.
            others[others.all(axis=1), -1] = False
            distances, rows = distances[others].reshape(-1, k), rows[others].reshape(-1, k)
        return (distances, rows) if return_distance else rows

    def add_rows(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Add labelled rows to those that vote and are searched, without learning again.

        `transform` stays as it is, and so does any index of its output. The new rows are numbered
        after the others, and each has the others' mean weight.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_features)
        y : array of shape (n_rows,)
            Their classes, which may be new ones, or their numeric targets.
        """
        images = self._embed(X)
        old, n = vars(self), len(images)
        labels, has_rows = _labels.label_array(y, n), "neighbors_" in old
        if not (present := _labels.has_label(labels, semi_supervised=self.semi_supervised)).all():
            raise ValueError(
                f"y has no label at row {np.argmin(present)}; every added row needs one"
            )
        new: dict[str, Any] = {"neighbors_": images}
        changed: dict[str, Any] = {}
        if is_regressor(self):
            new["neighbor_targets_"] = checks.numeric_targets(labels, n)
        else:
            known = old["classes_"] if has_rows else labels[:0]
            both = np.concatenate([known.astype(object), labels.astype(object)])
            classes, codes = _labels.encode(both, len(both), semi_supervised=self.semi_supervised)
            kept = codes[old["neighbor_codes_"]] if has_rows else codes[:0]
            changed = {"classes_": classes, "neighbor_codes_": np.append(kept, codes[len(known) :])}
        if has_fit_parameter(self, "sample_weight"):
            weights = old.get("neighbor_weights_", np.ones(1))
            new["neighbor_weights_"] = np.full(n, weights[weights > 0].mean())
        if "is_labeled_" in old or (not has_rows and "components_" in old):
            new["is_labeled_"] = np.ones(n, dtype=bool)
        if "row_numbers_" in old:
            new["row_numbers_"] = old["row_numbers_"].max() + np.arange(1, n + 1)
        changed |= {k: np.concatenate([old.get(k, v[:0]), v]) for k, v in new.items()}
        # Nothing changes unless all of it can.
        self.__dict__.update(changed)
        return self

    def save(self, path: str | os.PathLike[str], *, training_rows: bool = True) -> None:
        """Write the model to a file that `certmetric.load` reads. It holds no pickle.

        Parameters
        ----------
        path : str or path-like
        training_rows : bool
            Whether to include the transformed training rows and their labels. Without them the
            model transforms rows and judges pairs, but predicts no labels and finds no neighbours.
        """
        check_is_fitted(self)
        # The writer knows every estimator, so importing it here would be a circle.
        resolve_name("certmetric.estimators._storage:save_model")(self, path, training_rows)

    def __getstate__(self) -> Any:
        return resolve_name("certmetric.estimators._storage:pickled")(self, super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(resolve_name("certmetric.estimators._storage:unpickled")(state))
