"""The one `fit`: read, scale, build the problem, solve it, and keep the result."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self, TypeVar, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike

from certmetric._docstrings import document_estimator
from certmetric._numerics import Array, Mask, checks
from certmetric.estimators import _path
from certmetric.estimators._arguments import read_arguments
from certmetric.estimators._collapse import (
    COLLAPSED,
    euclidean_factor,
    has_collapsed,
    warn_of_collapse,
)
from certmetric.estimators._components import principal_components
from certmetric.estimators._coordinates import Coordinates
from certmetric.estimators._fitted import FittedMetric
from certmetric.estimators._scaling import Scaling
from certmetric.estimators._settled import settled_votes
from certmetric.estimators._shared_docs import SHARED_DOCS
from certmetric.estimators._solving import Runner, warn_if_short
from certmetric.estimators._training import Training
from certmetric.estimators._voting import DEFAULT_VOTERS
from certmetric.problems import Problem, Progress, Solution

# A number, the numbers to choose from by cross-validation, or "cv" for the method's own.
Strength = float | Sequence[float] | str

_ALTERNATIVES = {
    "pairs": "RLMM, ITML and MCML",
    "triplets": "LocalRLMM, RLMM and LMNN",
    "quadruplets": "LSML",
    "chunks": "RCA and DCA",
}

_Estimator = TypeVar("_Estimator", bound=type)


class Learned(NamedTuple):
    """A solution, and its factor for the rows that were given to learn from.

    If the problem has coordinates of its own, differences of those rows times `axes` are its own.
    """

    solution: Solution
    factor: Array
    axes: Array | None = None


@dataclass_transform(kw_only_default=True, eq_default=False)
def estimator(cls: _Estimator) -> _Estimator:
    """Make the class's fields its keyword arguments, and add its `_shared_docs`."""
    document_estimator(cls, cls._shared_docs)  # type: ignore[attr-defined]
    return dataclass(kw_only=True, eq=False, repr=False)(cls)  # type: ignore[return-value]


@estimator
class MetricLearner(FittedMetric):
    """The parameters, attributes and methods that the estimators share.

    For an objective of your own, take `CustomMetric`.

    Parameters
    ----------
    """

    # A subclass names its `_builder`, has that function's parameters as fields, and says which of
    # them is the `strength` of its regularisation, with a `_grid` from strongest to weakest.
    _builder: ClassVar[Callable[..., Problem]]
    strength: ClassVar[str]
    _grid: ClassVar[tuple[float, ...]]
    # Whether, with more features than rows, the problem is stated in the rows' span.
    _stays_in_span: ClassVar[bool] = False
    # Whether `n_components` cuts the solution short, and is not a part of the objective.
    _cuts_solution: ClassVar[bool] = True
    _shared_docs = SHARED_DOCS

    n_components: int | None = None
    scale: str | None = "minmax"
    solver: str = "auto"
    tol: float = 1e-6
    max_iter: int | None = None
    time_limit: float | None = None
    warm_start: bool = False
    verbose: bool = False
    cv: Any = 5

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        *,
        pairs: ArrayLike | None = None,
        pair_labels: ArrayLike | None = None,
        pair_weights: ArrayLike | None = None,
        triplets: ArrayLike | None = None,
        quadruplets: ArrayLike | None = None,
        quadruplet_weights: ArrayLike | None = None,
        chunks: ArrayLike | None = None,
        X_unlabeled: ArrayLike | None = None,
        callback: Callable[[Progress], object] | None = None,
        client: Any = None,
    ) -> Self:
        """Learn the metric. A kind of supervision that the method cannot use is refused.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_features)
            The rows, in any units. Or pairs of points, shape (n_pairs, 2, n_features), with their
            labels in `y`; or triplets or quadruplets of points, with 3 or 4 in place of the 2.
        y : array of shape (n_rows,), optional
            Class labels. For SRLMM, SCDML and SSMetric, -1, None and NaN mark unlabelled rows.
        pairs : array of shape (n_pairs, 2) or (n_pairs, 2, n_features), optional
            Numbers of rows in `X`, or points.
        pair_labels, pair_weights : arrays of shape (n_pairs,), optional
            Whether each pair is similar (±1, 0/1 or booleans), and its weight. MCML takes pairs
            without labels as similar.
        triplets : array of shape (n_triplets, 3) or (n_triplets, 3, n_features), optional
            (a, b, c), with a to be nearer to b than to c, as row numbers or points.
        quadruplets : array of shape (n, 4) or (n, 4, n_features), optional
            For LSML: (a, b, c, d), with a to be nearer to b than c is to d.
        quadruplet_weights : array of shape (n,), optional
        chunks : array of shape (n_rows,), optional
            For RCA, DCA and LFDA: each row's chunklet, or -1 for none.
        X_unlabeled : array of shape (n_unlabeled, n_features), optional
            For SRLMM, SCDML and SSMetric: further rows without labels.
        callback : callable, optional
            Receives a `Progress` each time that a fast solver evaluates the gap.
        client : dask.distributed.Client, optional
            Runs the sweeps over all pairs on a cluster.

        Returns
        -------
        self
        """
        runner = Runner.of(self, callback, client)
        start = getattr(self, "solution_", None) if self.warm_start else None
        with self._replacing_fit():
            training = read_arguments(
                self,
                X,
                y=y,
                pairs=pairs,
                pair_labels=pair_labels,
                pair_weights=pair_weights,
                triplets=triplets,
                quadruplets=quadruplets,
                quadruplet_weights=quadruplet_weights,
                chunks=chunks,
                X_unlabeled=X_unlabeled,
            )
            training, scaling = self._scaling(training)
            scaled = scaling.apply(training.X)
            span = self._span(scaled)
            rows = scaled if span is None else (scaled - scaled[0]) @ span
            solution, factor, axes = self._learn(replace(training, X=rows), runner, start)
            self._coordinates = {"origin": scaled[0].copy(), "axes": axes if span is None else span}
            self._keep_solution(solution)
            if has_collapsed(solution, factor, rows):
                self.status_, factor = COLLAPSED, euclidean_factor(rows)
            self._keep_map(training, scaling, factor if span is None else factor @ span.T)
        runner.say(repr(solution))
        warn_if_short(type(self).__name__, solution)
        if self.status_ == COLLAPSED:
            warn_of_collapse(type(self).__name__, solution, self.strength)
        return self

    def settled(self, X: ArrayLike, *, n_neighbors: int = DEFAULT_VOTERS) -> Mask:
        """Tell for each row whether `predict` provably gives the exact optimum's class.

        The optimum lies within ``solution_.radius`` of the learned metric. A row is settled if no
        metric that near can change its vote. None is where the radius is infinite, or where
        `n_components` cuts the map short. A lower `tol` settles more.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_features)
        n_neighbors : int
            How many neighbours vote, as for `predict`.

        Returns
        -------
        ndarray of bool, of shape (n_rows,)
        """
        coordinates, predicted = Coordinates(self), self.predict(X, n_neighbors=n_neighbors)
        solution = coordinates.solution
        if solution.radius == np.inf or coordinates.is_cut or self.status_ == COLLAPSED:
            return np.zeros(len(predicted), dtype=bool)
        codes = settled_votes(
            solution, coordinates.voters(), self.neighbor_codes_, coordinates.rows(X), n_neighbors
        )
        return np.asarray((codes >= 0) & (self.classes_[codes] == predicted))

    def _in_problem_units(self, *point: ArrayLike | None, values: Any) -> tuple[Any, ...]:
        """Return the problem, and the point and further values that `certify` is to judge."""
        coordinates = Coordinates(self)
        return self.problem_, *coordinates.point(*point), coordinates.values(values)

    def _learn(self, training: Training, runner: Runner, start: Solution | None) -> Learned:
        """Solve the problem on scaled rows."""
        value = self._strength(training)
        if not isinstance(value, Real):
            values = self._candidates(value)
            self.cv_results_ = _path.cross_validate(
                self._solve, training, values, self.cv, runner.rough(_path.FOLD_TOL)
            )
            # Of equal scores the first wins, which is the most regularised.
            value = values[int(np.argmax(np.round(self.cv_results_["mean_score"], 12)))]
        setattr(self, f"{self.strength}_", float(value))
        return self._solve(training, float(value), runner, start)

    def _scaling(self, training: Training) -> tuple[Training, Scaling]:
        """Return the rows that the linear map is to apply to, and how to scale them."""
        return training, Scaling.fit(training.X, self.scale)

    def _strength(self, training: Training) -> Any:
        """Return the regularisation, or the values to choose it from."""
        return getattr(self, self.strength)

    def _solve(
        self, training: Training, strength: float, runner: Runner, start: Solution | None
    ) -> Learned:
        """A method that learns its problem's coordinates does so here, and so within each fold."""
        solution = runner.solve(self._build(training, strength), start)
        return Learned(solution, solution.factor)

    def _span(self, X: Array) -> Array | None:
        """Return orthonormal columns, shape (d, k), to state the problem in, or None for all."""
        return euclidean_factor(X).T if self._stays_in_span and X.shape[1] > len(X) else None

    def _candidates(self, given: Any) -> list[float]:
        """Return the strengths to try, the most regularised first."""
        if isinstance(given, str) and given == "cv":
            return list(self._grid)
        if np.asarray(given, dtype=object).ndim != 1 or len(given) == 0:
            raise ValueError(
                f'{self.strength} must be a number, a list of numbers or "cv", not {given!r}'
            )
        values = {checks.nonnegative(self.strength, value) for value in given}
        return sorted(values, reverse=self._grid[0] > self._grid[-1])

    def _build(self, training: Training, strength: float, **more: Any) -> Problem:
        """Call the builder with the supervision, and with the fields that it has a name for."""
        builder = type(self)._builder
        accepted = inspect.signature(builder).parameters
        supervision = self._supervision(training)
        for name in supervision:
            if name not in accepted:
                raise ValueError(
                    f"{type(self).__name__} cannot learn from {name}; {_ALTERNATIVES[name]} can"
                )
        params = {k: v for k, v in self.get_params(deep=False).items() if k in accepted}
        return builder(training.X, **supervision, **{**params, **more, self.strength: strength})

    def _supervision(self, training: Training) -> dict[str, Any]:
        """Return the builder's arguments that say what to learn."""
        if training.y is not None and not self.semi_supervised and training.y.min() < 0:
            return {**training.supervision(), "y": checks.PartlyLabeled(training.y)}
        return training.supervision()

    def _default_size(self) -> int:
        """Return the number of components: one per feature, but no d × d array for wide data."""
        n_rows, n_features = len(self.problem_.X), self.n_features_in_
        return int(min(n_features, max(n_rows, len(self.solution_.factor))))

    def _keep_map(self, training: Training, scaling: Scaling, factor: Array) -> None:
        """Keep the metric in the user's units, and what predictions need."""
        size = self.n_components or self._default_size()
        scaled = scaling.apply(training.X)
        components, self.kept_share_ = principal_components(factor, scaled, size)
        self.components_ = components * scaling.factor
        self.scale_offset_, self.scale_factor_ = scaling.offset, scaling.factor
        self.feature_spread_ = training.X.std(axis=0)
        self._keep_rows(training, training.X @ self.components_.T)
        # The scaled rows lie near the origin, where differences keep their digits.
        self._keep_threshold(training, scaled @ components.T)
