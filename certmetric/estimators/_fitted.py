"""What a learned linear map can do. All of it rests on plain arrays, so a loaded model can too."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from certmetric._numerics import Array, Indices, Mask, checks, require_memory, symmetric
from certmetric._supervision import pair_lengths
from certmetric.estimators import _inputs, _labels, _plots
from certmetric.estimators._components import clipped_share
from certmetric.estimators._labels import Labels
from certmetric.estimators._learned import LearnedDistance
from certmetric.estimators._threshold import best_threshold
from certmetric.estimators._training import Training
from certmetric.estimators._voting import DEFAULT_VOTERS, vote, vote_shares
from certmetric.problems import Solution

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class _OnceFitted:
    """A method that raises NotFittedError before a fit, which `hasattr` takes for its absence."""

    def __init__(self, method: Any) -> None:
        self._method = method

    def __get__(self, model: Any, owner: type) -> Any:
        if model is not None:
            check_is_fitted(model)
        return self._method.__get__(model, owner)


class FittedMetric(LearnedDistance):
    """The distance ‖L(a − b)‖, with L in `components_`.

    With `normalizes_`, a and b are first brought to length 1.
    """

    # Whether pairs without labels count as similar.
    _takes_bare_pairs: ClassVar[bool] = False
    _takes_chunks: ClassVar[bool] = False

    n_components: int | None
    components_: Array
    normalizes_: bool
    feature_spread_: Array
    classes_: Labels
    neighbors_: Array
    neighbor_codes_: Indices
    is_labeled_: Mask
    unlabeled_rows_: Array

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    @property
    def _feature_weights(self) -> Array:
        return np.asarray(np.linalg.norm(self.components_ * self.feature_spread_, axis=0))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        tags.classifier_tags = ClassifierTags()
        # A classifier must learn -1 as a class, which a semi-supervised method does not.
        if not self.semi_supervised:
            tags.estimator_type = "classifier"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def _normalized(self, rows: Any) -> Any:
        return normalize(rows) if getattr(self, "normalizes_", False) else rows

    def _images(self, rows: Any) -> Array:
        return np.asarray(self._normalized(rows) @ self.components_.T)

    def _embed(self, X: Any) -> Array:
        check_is_fitted(self)
        return self._images(_inputs.read_rows(self, X))

    def _point_differences(self, pairs: Any) -> Array:
        points = _inputs.read_points("pairs", pairs, width=2, n_features=self.n_features_in_)
        first, second = self._normalized(points[:, 0]), self._normalized(points[:, 1])
        return np.asarray((first - second) @ self.components_.T)

    def get_mahalanobis_matrix(self) -> Array:
        """Return LᵀL, shape (n_features, n_features), in the units of the rows given to `fit`."""
        check_is_fitted(self)
        size = self.components_.shape[1]
        require_memory(24 * size**2, f"a {size:,} × {size:,} matrix", "use `components_` instead")
        return symmetric(self.components_.T @ self.components_)

    def get_metric(self) -> Callable[..., float]:
        """Return ``metric(u, v, squared=False)``. It can be pickled, and outlives a refit."""
        check_is_fitted(self)
        return partial(_distance, self.components_.copy(), unit=getattr(self, "normalizes_", False))

    @_OnceFitted
    @available_if(lambda self: hasattr(self, "threshold_") and not hasattr(self, "neighbors_"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: ArrayLike) -> Array:
        """Return `threshold_` minus the distance, for pairs of points, after a fit on pairs."""
        return self.threshold_ - self.pair_distance(X)

    def predict(self, X: ArrayLike, *, n_neighbors: int = DEFAULT_VOTERS) -> Labels:
        """Classify rows by their nearest labelled training rows, or judge pairs or triplets.

        Parameters
        ----------
        X : array of shape (n, n_features), or (n, m, n_features) for m of 2, 3 or 4
            Rows get a class. Pairs of points go to `predict_pairs`. A triplet (a, b, c) gets +1
            if a is nearer to b than to c, and a quadruplet (a, b, c, d) if a is nearer to b than c
            is to d; else they get −1.
        n_neighbors : int
            How many neighbours vote. A tie goes to the nearest of the tied.

        Returns
        -------
        ndarray of shape (n,)
        """
        check_is_fitted(self)
        if _inputs.holds_points(X):
            return self._order(X) if _inputs.holds_orders(X) else self.predict_pairs(X)
        embedded = self._embed(X)
        if not hasattr(self, "neighbors_"):
            raise ValueError(
                "the model was fitted without class labels, or saved without its training rows, "
                "so it has none to predict"
            )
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

    def _training_rows(self) -> Array:
        check_is_fitted(self)
        if hasattr(self, "unlabeled_rows_"):
            rows = np.empty((len(self.is_labeled_), self._n_features_out))
            rows[~self.is_labeled_] = self.unlabeled_rows_
            rows[self.is_labeled_] = getattr(self, "neighbors_", 0.0)
            return rows
        # Release 0.1.0 kept the labelled rows alone, and not their places among the others.
        if hasattr(self, "neighbors_") and (
            hasattr(self, "is_labeled_") or not self.semi_supervised
        ):
            return self.neighbors_
        raise ValueError(
            "the model holds no numbered training rows: it was saved without them, or fitted on "
            "pairs or triplets of points, or by certmetric 0.1.0 with rows that may lack a class. "
            "Fit it again on rows, or search the output of transform"
        )

    def _keep_solution(self, solution: Solution) -> None:
        self.problem_, self.solution_ = solution.problem, solution
        self.objective_, self.lower_bound_ = solution.objective, solution.lower_bound
        self.gap_, self.step_gap_ = solution.gap, solution.step_gap
        self.status_, self.n_iter_ = str(solution.status), solution.n_iter
        if solution.coef is not None:
            self.clipped_share_ = clipped_share(solution.point)

    def _keep_rows(self, training: Training, images: Array) -> None:
        """Keep the images of the rows of the user's `X`, with their classes, to vote and search."""
        n = len(training.X) - training.n_appended
        rows, codes = images[:n], None if training.y is None else training.y[:n]
        labeled = np.zeros(len(rows), bool) if codes is None else codes != checks.UNLABELED
        if len(rows):
            self.is_labeled_ = labeled
        if codes is not None:
            self.neighbors_, self.neighbor_codes_ = rows[labeled], codes[labeled]
        if not labeled.all():
            self.unlabeled_rows_ = rows[~labeled]

    def _keep_threshold(self, training: Training, images: Array) -> None:
        """After a fit on pairs, keep the distance that best tells the similar from the others."""
        if training.pairs is None or training.pair_labels is None:
            return
        if training.y is None:
            self.classes_ = self.pair_classes_
        if len(np.unique(training.pair_labels)) == 2:
            found = pair_lengths(images, training.pairs)
            self.threshold_ = best_threshold(found, training.pair_labels, training.pair_weights)

    def _order(self, X: ArrayLike) -> Labels:
        width = np.shape(X)[1]
        points = _inputs.read_points("X", X, width=width, n_features=self.n_features_in_)
        near = self.pair_distance(points[:, :2])
        far = self.pair_distance(points[:, ::2] if width == 3 else points[:, 2:])
        return np.where(near < far, 1, -1)

    def score(self, X: ArrayLike, y: ArrayLike | None = None) -> float:
        """Return the accuracy on labelled rows, ROC AUC on pairs, or the share of right triplets.

        Parameters
        ----------
        X
            As for `predict`.
        y : array of shape (n,), optional
            The rows' classes or the pairs' labels. Triplets and quadruplets need none.
        """
        check_is_fitted(self)
        if _inputs.holds_orders(X):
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
        weights, unit = self._feature_weights, "learned distance per standard deviation"
        return _plots.feature_weights(weights, self._column_names, unit, max_features, ax)


def _distance(
    components: Array, u: ArrayLike, v: ArrayLike, squared: bool = False, *, unit: bool = False
) -> float:
    first, second = np.asarray(u, dtype=np.float64), np.asarray(v, dtype=np.float64)
    if not first.shape == second.shape == components.shape[1:]:
        raise ValueError(
            f"u and v must have shape {components.shape[1:]}, not {first.shape} and {second.shape}"
        )
    if unit:
        first, second = (row / (np.linalg.norm(row) or 1.0) for row in (first, second))
    image = components @ (first - second)
    return float(image @ image if squared else np.sqrt(image @ image))
