"""The fit that both estimators for tables share."""

import warnings
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import validate_data

from certmetric._model import Composition
from certmetric._numerics import Array, checks, require_memory, serial_blas
from certmetric._operators import Floats, soft_votes, step_bytes
from certmetric.estimators._base import estimator
from certmetric.estimators._solving import Runner
from certmetric.estimators._tables.cases import Cases, draw_cases
from certmetric.estimators._tables.cells import Cells, as_frame, learn_columns
from certmetric.estimators._tables.descent import VoteObjective, take_steps
from certmetric.estimators._tables.directions import ridge_directions
from certmetric.estimators._tables.docs import SHARED_DOCS
from certmetric.estimators._tables.effects import lifted_with_effects
from certmetric.estimators._tables.lifting import (
    are_effects,
    fit_lifts,
    lifted_bytes,
    owners,
    width_of,
)
from certmetric.estimators._tables.model import TableModel
from certmetric.estimators._tables.tails import tempered
from certmetric.files import IGNORED
from certmetric.problems import Progress, Status

# The summed variance at which the lifted features start, and that of the directions.
_FEATURES_SPREAD, _DIRECTIONS_SPREAD = 4.0, 6.0
# λ_G as a share of λ: for a column's weight, and for the mix of the columns and the directions.
_COLUMN_SHARE, _MIX_SHARE = 0.25, 0.1
# More columns than this share the pull of this many, or a few good ones could not stand out.
_PULLED_COLUMNS = 60
# Many weights can make each row's one nearest neighbour right, at a huge distance, by chance alone.
# Healthy votes come from within a squared distance of about 10.
_REACH = 15.0
# The first weights only guide the second fit.
_GUIDE_TOL = 3e-4
_SHARPNESS = tuple(2 ** (power / 2) for power in range(7))
_MOST_JUDGES = 1000


@estimator
class TableLearner(TableModel):
    """Lift the columns, weigh them, add a linear model's directions, and weigh again."""

    _builder: ClassVar[Callable[..., Composition]]
    _similarities: ClassVar[Callable[..., Floats]]
    _shared_docs = SHARED_DOCS

    date_order: str | None = None
    decimal: str | None = None
    on_drift: str = "error"
    reg: float = 20.0
    max_rows: int = 2000
    tol: float = 1e-6
    max_iter: int | None = None
    time_limit: float | None = None
    random_state: int | None = 0
    verbose: bool = False

    @abstractmethod
    def _keep_targets(self, y: ArrayLike, n_rows: int) -> NDArray[Any]:
        """Check and keep the labels, and return them as numbers."""

    @abstractmethod
    def _ballots(self, targets: NDArray[Any]) -> Any:
        """Return what each row votes for, as a sparse array of shape (n, m)."""

    @abstractmethod
    def _errors(self, votes: Array, targets: NDArray[Any]) -> Array:
        """Return each vote's error, shape (n,)."""

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        callback: Callable[[Progress], object] | None = None,
    ) -> Self:
        """Learn the metric.

        Parameters
        ----------
        X : data frame or array of shape (n_rows, n_features)
            Numbers, text, categories, booleans and dates, with any cells missing.
        y : array of shape (n_rows,)
        sample_weight : array of shape (n_rows,), optional
            How much each row counts beside the others. Only their ratios matter.
        callback : callable, optional
            Receives a `Progress` each time that the objective is evaluated.

        Returns
        -------
        self
        """
        checks.positive("reg", self.reg)
        most = checks.count("max_rows", self.max_rows, minimum=2)
        if self.max_iter is not None:
            checks.count("max_iter", self.max_iter)
        runner = Runner.of(self, callback)
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None")
        with self._replacing_fit(), serial_blas():
            frame = as_frame(X)
            validate_data(self, frame, skip_check_array=True)
            if len(frame) < 2:
                raise ValueError("X has 1 sample, and a distance needs two rows or more")
            self.neighbor_weights_ = checks.row_weights(sample_weight, len(frame))
            targets = self._keep_targets(y, len(frame))
            self._fit(frame, targets, most, runner)
        if self.status_ != Status.STATIONARY:
            limit = "reg" if self.status_ == Status.STALLED else self.status_
            warnings.warn(
                f"{type(self).__name__} stopped with a step gap of {self.step_gap_:.2e}, above "
                f"tol={self.tol:g}. Raise {limit} or tol.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def _fit(self, frame: Any, targets: NDArray[Any], most: int, runner: Runner) -> None:
        rng = checks.generator(self.random_state)
        columns, cases = self._lift(frame, targets, most, rng)
        self._require_room(len(frame), cases)
        # Their sum is how many rows a vote counts for, so it must not depend on their unit.
        shares = self.neighbor_weights_ / self.neighbor_weights_.max()
        self.neighbor_weights_ = shares * (len(cases.rows) / shares.sum())
        labels = tempered(targets[cases.rows]) if is_regressor(self) else targets[cases.rows]
        own = [cells[cases.rows] for cells in columns]
        ballots = self._ballots(labels)
        Z = lifted_with_effects(self.lifting_, self.schema_, own, ballots, cases.masses, rng)
        sample = Z[cases.drawn]
        self._learn(Z, labels, cases, runner)
        # The images are as large again.
        del Z
        self.neighbors_ = self._images(columns)
        if len(cases.drawn) < len(cases.rows):
            self._sharpen(sample, labels, cases)

    def _lift(
        self, frame: Any, targets: NDArray[Any], most: int, rng: np.random.Generator
    ) -> tuple[list[Cells], Cases]:
        """Choose `lifting_`. Return the columns' cells, and the cases to learn from."""
        schema, columns = learn_columns(frame, self.neighbor_weights_ > 0, **self._reading)
        draw = partial(draw_cases, y=targets, weights=self.neighbor_weights_, most=most, rng=rng)
        cases = draw(columns)
        distinct = [cells[cases.rows] for cells in columns]
        self.lifting_ = fit_lifts(frame, schema, distinct)
        both = zip(schema, self.lifting_, strict=True)
        self.schema_ = [field if width_of(lift) else {"kind": IGNORED} for field, lift in both]
        used = [cells for cells, lift in zip(columns, self.lifting_, strict=True) if width_of(lift)]
        if not used:
            raise ValueError("no column of X tells rows apart: each is constant, empty, or ids")
        # Rows that only an id told apart are equal now.
        return columns, cases if len(used) == len(columns) else draw(used)

    def _require_room(self, n_rows: int, cases: Cases) -> None:
        n_features, n_columns = len(owners(self.lifting_)), self.n_features_in_
        held = lifted_bytes(n_rows, n_features + n_columns)
        # By then the stages hold about ten copies of the sample.
        step = step_bytes(len(cases.drawn), n_features) + 80 * len(cases.drawn) * n_features
        require_memory(
            held + step,
            f"a fit on {n_rows:,} rows, whose {n_columns:,} columns make {n_features:,} features,",
            "use fewer rows or columns" if held > step else "use fewer columns, or lower max_rows",
        )

    def _learn(self, Z: Array, targets: NDArray[Any], cases: Cases, runner: Runner) -> None:
        owner = owners(self.lifting_)
        Z -= cases.masses @ Z / cases.masses.sum()
        rows, labels = Z[cases.drawn], targets[cases.drawn]
        objective = partial(
            VoteObjective,
            similarities=type(self)._similarities(labels),
            row_weights=cases.weights,
            reg=self.reg,
        )
        unit = _unit(rows, _FEATURES_SPREAD)
        # A column's effects are unlike its other features, so they form a group of their own.
        groups = np.unique(2 * owner + are_effects(self.lifting_), return_inverse=True)[1]
        pull = _COLUMN_SHARE * self.reg * min(1, _PULLED_COLUMNS / (groups.max() + 1))
        first = objective(X=rows * unit, groups=groups, group_reg=pull, reach=_REACH)
        runner.say(f"weighing the columns' {len(owner):,} features on {len(rows):,} rows")
        guide = first.descend(_GUIDE_TOL, runner)

        relative = np.sqrt(guide / guide.mean())
        directions, scores = ridge_directions(Z, relative, self._ballots(targets), cases)
        scale, stretch = unit * np.sqrt(guide), _unit(scores, _DIRECTIONS_SPREAD)
        second = objective(
            X=np.hstack([rows * scale, (scores - scores.mean(axis=0)) * stretch]),
            groups=np.repeat([0, 1], directions.shape),
            group_reg=_MIX_SHARE * self.reg,
        )
        given = {"y": labels, "reg": self.reg, "sample_weight": cases.weights}

        def pose(X: Array, guide: Array) -> Composition:
            # A pickle holds these in place of the step's targets, of which there are n².
            self._step_arguments = given | {"guide": guide}
            return type(self)._builder(X, **self._step_arguments)

        runner.say("weighing them again beside a linear model's scores, with proof")
        weights, self.objective_, step = take_steps(second, pose, runner)

        self.lifted_weights_ = scale**2 * weights[: len(owner)]
        self.directions_ = directions * (stretch * np.sqrt(weights[len(owner) :]))
        # No term of the objective is negative. That is all that is known of its optimum.
        self.lower_bound_, self.gap_ = 0.0, 1.0
        self.problem_, self.solution_ = step.problem, step
        self.step_gap_, self.n_iter_, self.n_cases_ = step.gap, step.n_iter, len(rows)
        self.status_ = str(Status.STATIONARY if step.converged else step.status)
        self._keep_importances(rows, cases.weights)

    def _keep_importances(self, rows: Array, weights: Array) -> None:
        """Find how far a row moves, squared and on average, if one cell is another row's."""
        owner, moves = owners(self.lifting_), np.zeros(self.n_features_in_)
        rows = rows - np.average(rows, axis=0, weights=weights)
        for column in np.unique(owner):
            own = owner == column
            scores = rows[:, own] @ self.directions_[own]
            squares = rows[:, own] ** 2 @ self.lifted_weights_[own] + np.sum(scores**2, axis=1)
            moves[column] = weights @ squares
        self.feature_importances_ = moves / (moves.sum() or 1.0)

    def _sharpen(self, sample: Array, targets: NDArray[Any], cases: Cases) -> None:
        """Scale the metric, since all the rows lie closer together than the sample of them did."""
        judges = slice(None, None, -(-len(cases.drawn) // _MOST_JUDGES))
        chosen, known = cases.drawn[judges], self.neighbors_
        # Rows that are no cases get no mass, since a copy of the others might not fit in memory.
        own, labels = cases.rows[chosen], np.zeros(len(known), targets.dtype)
        labels[cases.rows] = targets
        masses = np.bincount(cases.rows, cases.masses, len(known)).astype(float)
        rows, ballots = sample[judges], self._ballots(labels)
        queries = np.hstack([rows * np.sqrt(self.lifted_weights_), rows @ self.directions_])
        votes = soft_votes(known, masses, ballots, queries, sharpness=_SHARPNESS, own=own)
        errors = [cases.weights[judges] @ self._errors(vote, targets[chosen]) for vote in votes]
        factor = _SHARPNESS[int(np.argmin(errors))]
        self.lifted_weights_ *= factor
        self.directions_ *= np.sqrt(factor)
        self.neighbors_ *= np.sqrt(factor)


def _unit(rows: Array, spread: float) -> float:
    """Return the factor that gives the rows a summed variance of `spread`, or else 0."""
    variance = float(rows.var(axis=0).sum())
    return float(np.sqrt(spread / variance)) if variance > 1e-20 else 0.0
