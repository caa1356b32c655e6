"""EmbeddingMetric: MCML's answer, tempered so that classes without labels lose nothing."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.preprocessing import normalize
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from certmetric._numerics import Array, checks
from certmetric.estimators import _directions, _inputs
from certmetric.estimators._arguments import read_arguments
from certmetric.estimators._fitted import FittedMetric
from certmetric.estimators._labels import Labels
from certmetric.estimators._solving import Runner, warn_if_short
from certmetric.estimators._training import Training
from certmetric.estimators._weighted_softmax import WeightedMCML, merged
from certmetric.problems import Progress

# The class coordinates are softer than the classifier's probabilities, so that two rows of an
# unknown class seldom fall on different sides of a border.
_SOFTENING = 0.7
# Below this left-out accuracy the class coordinates mislead, and fade with its cube.
_RELIABLE = 0.75


@dataclass(kw_only=True, eq=False, repr=False)
class EmbeddingMetric(FittedMetric):
    """A metric for searching embeddings, and a classifier, from labels or from pairs.

    Rows are brought to length 1. `MCML` is solved on them, and its matrix is blended with the
    identity. A row is centred, mapped by that blend and normalised. With labels it then gets one
    coordinate for each class, and one for none of them. Every output has length 1, so cosine,
    dot-product and L2 indexes rank alike. docs/search.md has the formulas.

    The gap covers the MCML solve alone. The steps after it optimise nothing.

    Parameters
    ----------
    blend : float
        The identity's share of the metric, above 0 and at most 1. Less favours the known classes.
    class_scale : float
        The greatest length of the class coordinates, beside 1 for the others. 0 leaves them out.
    n_components : int, optional
        Project the output on this many principal axes of the training rows. That drops the
        directions which only other classes need.
    reg : "auto" or float
    solver, tol, max_iter, time_limit, verbose
        As for `MCML`.

    Attributes
    ----------
    components_, centre_ : ndarrays of shape (n_features, n_features) and (n_features,)
        The linear step, which applies to a row of length 1 less the centre.
    anchors_ : ndarray of shape (n_classes, n_features)
        The classes' mean directions after that step.
    objective_, lower_bound_, gap_, status_, n_iter_, problem_, solution_, reg_
        Those of the MCML solve.
    classes_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from certmetric import EmbeddingMetric
    >>> X, y = load_digits(return_X_y=True)
    >>> model = EmbeddingMetric().fit(X[:100], y[:100])
    >>> distances, rows = model.kneighbors(X[100:103], n_neighbors=5)
    >>> print(model.status_, rows.shape)
    optimal (3, 5)
    """

    _takes_bare_pairs = True

    blend: float = 0.6
    class_scale: float = 0.75
    n_components: int | None = None
    reg: float | str = "auto"
    solver: str = "auto"
    tol: float = 1e-6
    max_iter: int | None = None
    time_limit: float | None = None
    verbose: bool = False

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        pairs: ArrayLike | None = None,
        pair_labels: ArrayLike | None = None,
        pair_weights: ArrayLike | None = None,
        callback: Callable[[Progress], object] | None = None,
    ) -> Self:
        """Learn the metric.

        Parameters
        ----------
        X, y, pairs, pair_labels, pair_weights, callback
            As for `MCML`. Pairs without labels are a query and a relevant document.
        sample_weight : array of shape (n_rows,), optional
            Goes with `y`. A weight of 2 counts as the row twice, and only ratios matter.

        Returns
        -------
        self
        """
        if checks.positive("blend", self.blend) > 1:
            raise ValueError(f"blend must be at most 1, not {self.blend!r}")
        checks.nonnegative("class_scale", self.class_scale)
        if not (isinstance(self.reg, str) and self.reg == "auto"):
            checks.positive("reg", self.reg)
        runner = Runner.of(self, callback)
        with self._replacing_fit():
            training = read_arguments(
                self, X, y=y, pairs=pairs, pair_labels=pair_labels, pair_weights=pair_weights
            )
            self.normalizes_, training = True, replace(training, X=normalize(training.X))
            weights = _read_weights(sample_weight, training)
            self._learn(*merged(training, weights), runner)
            images = self._images(training.X)
            self._keep_rows(training, images)
            self._keep_threshold(training, images)
            if training.y is not None:
                self.neighbor_weights_ = weights[: len(self.neighbors_)]
        warn_if_short(type(self).__name__, self.solution_)
        return self

    def _learn(self, training: Training, weights: Array, runner: Runner) -> None:
        mcml = WeightedMCML(reg=self.reg)
        mcml.weights = weights
        solution, factor, *_ = mcml._learn(training, runner, None)
        self._keep_solution(solution)
        self.reg_ = vars(mcml)["reg_"]
        self.centre_ = np.average(training.X, axis=0, weights=weights)
        centred = training.X - self.centre_
        covariance = (centred.T * weights) @ centred / weights.sum()
        self.feature_spread_ = np.sqrt(np.diag(covariance))
        # (1 − t)·A/s_A + t·I/s_I, times s_I, where s is the rows' variance under each.
        learned = factor.T @ factor
        learned *= np.trace(covariance) / (np.vdot(learned, covariance) or np.inf)
        blended = (1 - self.blend) * learned + self.blend * np.eye(len(learned))
        self.components_ = np.asarray(np.linalg.cholesky(blended).T, dtype=np.float64)
        self.temperature_, self.class_scale_ = _directions.USUAL_TEMPERATURE, 0.0
        if training.y is not None:
            known = training.labeled
            rows, codes, counts = centred[known], training.y[known], weights[known]
            # The learned map flatters its own training rows, so the unlearned one sets these.
            found = _directions.calibrate(normalize(rows), codes, counts)
            self.temperature_, self.none_cosine_ = found.temperature, found.low_cosine
            self.class_scale_ = self.class_scale * min(1.0, found.accuracy / _RELIABLE) ** 3
            if self.class_scale:
                mapped = normalize(rows @ self.components_.T)
                self.anchors_ = normalize(_directions.members(codes, counts).T @ mapped)
        if self.n_components is not None:
            images = self._images(training.X)
            axes = np.linalg.eigh((images.T * weights) @ images)[1]
            self.projection_ = axes.T[::-1][: self.n_components].copy()

    @property
    def _n_features_out(self) -> int:
        if hasattr(self, "projection_"):
            return len(self.projection_)
        return len(self.components_) + (len(self.anchors_) + 1 if hasattr(self, "anchors_") else 0)

    def _images(self, rows: Any) -> Array:
        images = normalize(normalize(rows) @ self.components_.T - self.components_ @ self.centre_)
        if hasattr(self, "anchors_"):
            cosines = np.column_stack([images @ self.anchors_.T, [self.none_cosine_] * len(images)])
            # Roots of probabilities have length 1, so no row's other coordinates shrink more.
            roots = np.sqrt(softmax(_SOFTENING * self.temperature_ * cosines, axis=1))
            images = np.hstack([images, self.class_scale_ * roots])
        if hasattr(self, "projection_"):
            images = images @ self.projection_.T
        return np.asarray(normalize(images))

    def _point_differences(self, pairs: Any) -> Array:
        points = _inputs.read_points("pairs", pairs, width=2, n_features=self.n_features_in_)
        return self._images(points[:, 0]) - self._images(points[:, 1])

    def _in_problem_units(self, *point: ArrayLike | None, values: Any) -> tuple[Any, ...]:
        if any(given is not None for given in (*point, values)):
            raise ValueError("EmbeddingMetric is not linear; certify a matrix against an MCML")
        return self.problem_, None, None, self.solution_.factor, None

    def get_mahalanobis_matrix(self) -> NoReturn:
        """Raise ValueError: this distance has no matrix."""
        check_is_fitted(self)
        raise ValueError("EmbeddingMetric is not linear, so it has no matrix; MCML has one")

    def get_metric(self) -> Callable[..., float]:
        """Return ``metric(u, v, squared=False)``. It can be pickled, and outlives a refit."""
        check_is_fitted(self)
        frozen = type(self)()
        frozen.__dict__.update(vars(self))
        return partial(_distance, frozen)

    def _compared(self, X: ArrayLike) -> _directions.Compared:
        queries = self._embed(X)
        if not hasattr(self, "neighbors_"):
            raise ValueError("the model was fitted without labels, or saved without its rows")
        # The class coordinates are left out: they know nothing of a class that was added later.
        own = slice(len(self.components_))
        known = normalize(self.neighbors_[:, own])
        members = _directions.members(
            self.neighbor_codes_, self.neighbor_weights_, len(self.classes_)
        )
        return _directions.compare(normalize(queries[:, own]), known, members, self.temperature_)

    def predict(self, X: ArrayLike, *, n_neighbors: int | None = None) -> Labels:
        """Return each row's most probable class, or judge pairs or triplets as `MCML` does.

        With `n_neighbors`, so many nearest rows vote instead.
        """
        if _inputs.holds_points(X):
            return super().predict(X)
        best = self._probabilities(X, n_neighbors).argmax(axis=1)
        return np.asarray(self.classes_[best])

    @available_if(lambda self: hasattr(self, "neighbors_") or not hasattr(self, "components_"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: ArrayLike, *, n_neighbors: int | None = None) -> Array:
        """Return probabilities, shape (n_rows, n_classes), from each class's mean and its rows.

        With `n_neighbors`, they are the shares of so many nearest rows instead.
        """
        return self._probabilities(X, n_neighbors)

    def _probabilities(self, X: ArrayLike, n_neighbors: int | None) -> Array:
        if n_neighbors is None or not hasattr(self, "neighbors_"):
            return self._compared(X).probabilities
        return np.asarray(super().predict_proba(X, n_neighbors=n_neighbors))

    def novelty(self, X: ArrayLike) -> Array:
        """Score each row for "none of the known classes": the higher, the less like any.

        It is the mean of the cosine distances to the nearest class mean and to the nearest
        labelled row, after the linear step. Choose a threshold on rows that did not train.

        Returns
        -------
        ndarray of shape (n_rows,), from 0 to 2
        """
        return self._compared(X).novelty


def _distance(model: EmbeddingMetric, u: ArrayLike, v: ArrayLike, squared: bool = False) -> float:
    return float(model.pair_distance(np.array([[u, v]]))[0] ** (2 if squared else 1))


def _read_weights(given: ArrayLike | None, training: Training) -> Array:
    """Return a weight for each row, at most 1. Appended points of pairs get the mean."""
    if given is None:
        return np.ones(len(training.X))
    if training.y is None:
        raise ValueError("sample_weight goes with y; give pairs their pair_weights")
    n = len(training.X) - training.n_appended
    weights = checks.row_weights(given, n)
    if len(np.unique(training.y[:n][weights > 0])) < 2:
        raise ValueError("sample_weight is zero for all but one class; two are needed")
    weights = weights / weights.max()
    return np.append(weights, np.full(training.n_appended, weights.mean()))
