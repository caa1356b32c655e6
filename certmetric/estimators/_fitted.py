"""What a learned metric can do. All of it rests on plain arrays, so a loaded model can too."""

import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.metrics import roc_auc_score
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from certmetric._numerics import Array, Indices, Mask, checks, require_memory, symmetric
from certmetric.estimators import _inputs, _labels, _plots
from certmetric.estimators._labels import Labels
from certmetric.estimators._threshold import best_threshold
from certmetric.estimators._voting import DEFAULT_VOTERS, nearest, vote, vote_shares
from certmetric.problems import Solution

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class FittedMetric(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """The distance ‖L(a − b)‖, with L in `components_`."""

    semi_supervised: ClassVar[bool] = False

    components_: Array
    feature_spread_: Array
    classes_: Labels
    neighbors_: Array
    neighbor_codes_: Indices
    is_labeled_: Mask
    unlabeled_rows_: Array
    pair_classes_: Labels
    threshold_: float
    solution_: Solution

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def _embed(self, X: Any) -> Array:
        check_is_fitted(self)
        return np.asarray(_inputs.read_rows(self, X) @ self.components_.T)

    def transform(self, X: ArrayLike) -> Array:
        """Map rows, in their own units, to where the learned distance is the Euclidean one.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_components)
            ``X @ components_.T``.
        """
        return self._embed(X)

    def get_mahalanobis_matrix(self) -> Array:
        """Return LᵀL, shape (n_features, n_features), in the units of the rows given to `fit`."""
        check_is_fitted(self)
        size = self.components_.shape[1]
        require_memory(24 * size**2, f"a {size:,} × {size:,} matrix", "use `components_` instead")
        return symmetric(self.components_.T @ self.components_)

    def get_metric(self) -> Callable[..., float]:
        """Return ``metric(u, v, squared=False)``. It can be pickled, and outlives a refit."""
        check_is_fitted(self)
        return partial(_distance, self.components_.copy())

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
        check_is_fitted(self)
        if _inputs.holds_points(pairs):
            points = _inputs.read_points("pairs", pairs, width=2, n_features=self.n_features_in_)
            differences = (points[:, 0] - points[:, 1]) @ self.components_.T
        elif X is None:
            raise ValueError(
                "pairs must be points of shape (n_pairs, 2, n_features), or row numbers with X="
            )
        else:
            embedded = self._embed(X)
            first, second = checks.row_indices("pairs", pairs, width=2, n_rows=len(embedded)).T
            differences = embedded[first] - embedded[second]
        return np.asarray(np.linalg.norm(differences, axis=1))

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

    @available_if(lambda self: hasattr(self, "threshold_") and not hasattr(self, "neighbors_"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: ArrayLike) -> Array:
        """Return `threshold_` minus the distance, for pairs of points, after a fit on pairs."""
        return self.threshold_ - self.pair_distance(X)

    def predict(self, X: ArrayLike, *, n_neighbors: int = DEFAULT_VOTERS) -> Labels:
        """Classify rows by their nearest labelled training rows, or judge pairs or triplets.

        Parameters
        ----------
        X : array of shape (n, n_features), (n, 2, n_features) or (n, 3, n_features)
            Rows get a class. Pairs of points go to `predict_pairs`. A triplet (a, b, c) gets +1
            if a is nearer to b than to c, and else −1.
        n_neighbors : int
            How many neighbours vote. A tie goes to the nearest of the tied.

        Returns
        -------
        ndarray of shape (n,)
        """
        check_is_fitted(self)
        if _inputs.holds_points(X):
            return self._order(X) if np.shape(X)[1] == 3 else self.predict_pairs(X)
        embedded = self._embed(X)
        if not hasattr(self, "neighbors_"):
            raise ValueError("the model was fitted without class labels, so it has none to predict")
        voters = checks.count("n_neighbors", n_neighbors)
        return self.classes_[vote(self.neighbors_, self.neighbor_codes_, embedded, voters)]

    @available_if(lambda self: hasattr(self, "neighbors_") or not hasattr(self, "components_"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: ArrayLike, *, n_neighbors: int = DEFAULT_VOTERS) -> Array:
        """Return each class's share of the votes behind `predict`, after a fit on class labels.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_features)
        n_neighbors : int
            How many neighbours vote. More give finer shares.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of `classes_`. The largest share is always the class that `predict`
            gives, since the winner of a tie gets a millionth of a vote more.
        """
        embedded, voters = self._embed(X), checks.count("n_neighbors", n_neighbors)
        n_classes = len(self.classes_)
        return vote_shares(self.neighbors_, self.neighbor_codes_, embedded, voters, n_classes)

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

    def _training_rows(self) -> Array:
        """Return the rows of the `X` that `fit` was given, transformed and in their order."""
        check_is_fitted(self)
        if hasattr(self, "unlabeled_rows_"):
            rows = np.empty((len(self.is_labeled_), len(self.components_)))
            rows[~self.is_labeled_] = self.unlabeled_rows_
            rows[self.is_labeled_] = getattr(self, "neighbors_", 0.0)
            return rows
        # Release 0.1.0 kept the labelled rows alone, and not their places among the others.
        if hasattr(self, "neighbors_") and (
            hasattr(self, "is_labeled_") or not self.semi_supervised
        ):
            return self.neighbors_
        raise ValueError(
            "the model holds no numbered training rows: it was fitted on pairs or triplets of "
            "points, or by certmetric 0.1.0 with rows that may lack a class. Fit it again on rows, "
            "or search the output of transform"
        )

    def _keep_rows(self, rows: Array, codes: Indices | None) -> None:
        """Keep the transformed rows of `X`, with their class codes, to predict and search by."""
        labeled = np.zeros(len(rows), bool) if codes is None else codes != checks.UNLABELED
        if len(rows):
            self.is_labeled_ = labeled
        if codes is not None:
            self.neighbors_, self.neighbor_codes_ = rows[labeled], codes[labeled]
        if not labeled.all():
            self.unlabeled_rows_ = rows[~labeled]

    def _order(self, triplets: ArrayLike) -> Labels:
        points = _inputs.read_points("X", triplets, width=3, n_features=self.n_features_in_)
        near, far = self.pair_distance(points[:, :2]), self.pair_distance(points[:, ::2])
        return np.where(near < far, 1, -1)

    def score(self, X: ArrayLike, y: ArrayLike | None = None) -> float:
        """Return the accuracy on labelled rows, ROC AUC on pairs, or the share of right triplets.

        Parameters
        ----------
        X
            As for `predict`.
        y : array of shape (n,), optional
            The rows' classes or the pairs' labels. Triplets need none.
        """
        if _inputs.holds_points(X) and np.shape(X)[1] == 3:
            return float(np.mean(self.predict(X) == 1))
        if y is None:
            raise ValueError("y is None, but rows and pairs are scored against their labels")
        if _inputs.holds_points(X):
            scores = self.pair_score(X)
            return float(roc_auc_score(_inputs.read_pair_labels(y, len(scores))[0], scores))
        predicted = self.predict(X).astype(object)
        labels = _labels.label_array(y, len(predicted))
        known = _labels.has_label(labels, semi_supervised=self.semi_supervised)
        if not known.any():
            raise ValueError("y has no labelled row to score")
        return float(np.mean(predicted[known] == labels[known].astype(object)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file that `certmetric.load` reads. It holds no pickle."""
        from certmetric.estimators._storage import save_model

        check_is_fitted(self)
        save_model(self, path)

    def plot_convergence(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the proven gap against the iteration, on `ax` or on new axes, and return them."""
        check_is_fitted(self)
        if not hasattr(self, "solution_"):
            raise ValueError("a loaded model has no history to plot; fit it again")
        return _plots.convergence(self.solution_, ax)

    def plot_embedding(
        self, X: ArrayLike | None = None, y: ArrayLike | None = None, *, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw rows on the first two components, by class, and return the axes.

        Without `X`, these are the labelled training rows.
        """
        check_is_fitted(self)
        if X is None:
            if y is not None or not hasattr(self, "neighbors_"):
                raise ValueError("X is needed with y, and after a fit without class labels")
            return _plots.embedding(self.neighbors_, self.classes_[self.neighbor_codes_], ax)
        points = self._embed(X)
        if y is None:
            return _plots.embedding(points, None, ax)
        labels = _labels.label_array(y, len(points))
        known = _labels.has_label(labels, semi_supervised=self.semi_supervised)
        return _plots.embedding(points, np.where(known, labels.astype(object), None), ax)  # type: ignore[call-overload]

    def plot_feature_weights(self, *, max_features: int = 20, ax: "Axes | None" = None) -> "Axes":
        """Draw how far one standard deviation of each feature moves a row, and return the axes."""
        check_is_fitted(self)
        weights = np.linalg.norm(self.components_ * self.feature_spread_, axis=0)
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(len(weights))])
        shown = checks.count("max_features", max_features)
        return _plots.feature_weights(weights, list(names), shown, ax)


def _distance(components: Array, u: ArrayLike, v: ArrayLike, squared: bool = False) -> float:
    first, second = np.asarray(u, dtype=np.float64), np.asarray(v, dtype=np.float64)
    if not first.shape == second.shape == components.shape[1:]:
        raise ValueError(
            f"u and v must have shape {components.shape[1:]}, not {first.shape} and {second.shape}"
        )
    image = components @ (first - second)
    return float(image @ image if squared else np.sqrt(image @ image))
