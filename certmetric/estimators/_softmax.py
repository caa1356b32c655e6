"""MCML: whiten the rows, set the softmax's temperature, and solve."""

import math
from dataclasses import replace
from numbers import Real

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import minimize_scalar

from certmetric import problems
from certmetric._model import Composition, SoftmaxSum
from certmetric._numerics import Array
from certmetric._operators import Choices, ClassChoices, Metric, require_square_memory
from certmetric.estimators._base import Learned, MetricLearner, Strength, estimator
from certmetric.estimators._components import principal_components
from certmetric.estimators._scaling import Scaling
from certmetric.estimators._solving import Runner
from certmetric.estimators._training import Training
from certmetric.problems import Solution, Status

# The prior, as a share of the whitened metric's best multiple.
_PRIOR_SHARE = 0.5
_SAMPLE_ENTRIES = 1 << 22


@estimator
class MCML(MetricLearner):
    """A linear metric from labels, or from pairs of a query and its document.

    It can search classes without labels worse than cosine does. `EmbeddingMetric` avoids that.

    The objective is that of `certmetric.problems.mcml`, with A₀ = I, on rows that are whitened
    within classes and scaled to suit the softmax. `problem_` and `solution_` are in those units.
    Pairs need no `pair_labels`. `scale` is "auto" by default: "global" if the rows have length 1,
    as most embeddings do, and else "minmax". After a fit on such rows `normalizes_` is true, and
    the model brings every row that it is given to length 1, unless `scale` is None.

    `n_components` is a rank to learn at, and `objective_` and `gap_` are then those of that map,
    against the bound for every rank. The status ``"rank_limit"`` says that a higher one is better.

    Parameters
    ----------
    reg : "auto", float, list of float or "cv"
        λ. "auto" is 0.04·n/d for n labelled rows of d features, or 3√(n/d) for n pairs alone.
        `n_components` = k multiplies it by (d/k)^⅓.
    shrinkage : float
        The identity's share in the covariance that is whitened, above 0 and at most 1. Without
        labels nothing is whitened.
    """

    _builder = problems.mcml
    _takes_bare_pairs = True
    strength = "reg"
    _grid = (100.0, 10.0, 1.0, 0.1, 0.01)

    reg: Strength = "auto"
    shrinkage: float = 0.5
    scale: str | None = "auto"

    def _scaling(self, training: Training) -> tuple[Training, Scaling]:
        is_unit = np.all(np.abs(np.linalg.norm(training.X, axis=1) - 1) < 0.01)
        # Such rows say nothing about length, so a query's own must not count.
        self.normalizes_ = bool(is_unit) and self.scale is not None
        scale, rows = self.scale, self._normalized(training.X)
        if isinstance(scale, str) and scale == "auto":
            scale = "global" if is_unit else "minmax"
        return replace(training, X=rows), Scaling.fit(rows, scale)

    def _strength(self, training: Training) -> Strength:
        if not (isinstance(self.reg, str) and self.reg == "auto"):
            return self.reg
        d, weights = training.X.shape[1], self._choices(training).weights
        ratio = (float(weights.sum()) or 1.0) / d
        # A pair says far less than a class does, and is easily overfitted.
        reg = 3 * math.sqrt(ratio) if training.y is None else 0.04 * ratio
        return float(reg * math.cbrt(d / (self.n_components or d)))

    def _solve(
        self, training: Training, strength: float, runner: Runner, start: Solution | None
    ) -> Learned:
        if not (isinstance(self.shrinkage, Real) and 0 < float(self.shrinkage) <= 1):
            raise ValueError(f"shrinkage must be above 0 and at most 1, not {self.shrinkage!r}")
        rows, choices = training.X - training.X.mean(axis=0), self._choices(training)
        n, d = rows.shape
        # Outside the rows' span the optimum is the prior, so that part needs no solver.
        span = np.linalg.qr(rows.T)[0] if d > n else None
        rows = rows if span is None else rows @ span
        shrinkage = 1.0 if training.y is None else self.shrinkage
        whitener = _whitener(rows, choices, shrinkage, d)
        rows = rows @ whitener
        unit = np.sqrt(_PRIOR_SHARE * _temperature(rows, choices))
        rows *= unit
        solution = runner.solve(self._build(replace(training, X=rows), strength), start)
        if self.n_components is not None and self.n_components < len(solution.factor):
            solution = _at_rank(solution, self.n_components, runner)
        axes = whitener if span is None else span @ whitener
        factor = solution.factor @ axes.T
        if span is not None and self.n_components is None:
            factor = np.vstack([factor, null_space(span.T).T / np.sqrt(shrinkage)])
        return Learned(solution, unit * factor, unit * axes)

    def _choices(self, training: Training) -> Choices:
        """Return the softmax that sets the units: that of the labels, or else that of the pairs."""
        require_square_memory("mcml", training.X.shape[1])
        # Who chooses among whom does not depend on the features.
        problem = self._build(replace(training, X=training.X[:, :1]), 1.0)
        assert isinstance(problem, Composition)
        # Where every class has one row, nobody chooses.
        choices = (term.choices for term in problem.sums if isinstance(term, SoftmaxSum))
        return next(choices, ClassChoices(np.arange(len(training.X))))

    def _default_size(self) -> int:
        return int(self.n_features_in_)


def _at_rank(full: Solution, rank: int, runner: Runner) -> Solution:
    """Cut the `full` solution to its leading directions, and descend from there under its bound."""
    problem = full.problem
    assert isinstance(problem, Composition)
    cut = replace(full, point=Metric(principal_components(full.factor, problem.X, rank)[0]))
    found = replace(runner, solver="lbfgs").solve(replace(problem, keeps_rank=True), cut)
    status = found.status
    if status is Status.STALLED:
        status = Status.RANK_LIMIT if full.converged else full.status
    return replace(found, problem=problem, status=status)


def _whitener(rows: Array, choices: Choices, shrinkage: float, n_features: int) -> Array:
    """Return ((1 − s)·C + s·I)^−½, for the within-class covariance C at a mean eigenvalue of 1."""
    variances, axes = np.linalg.eigh(rows.T @ choices.laplacian_times(rows))
    # Where classmates are equal but for rounding, there is nothing to whiten.
    if not variances.sum() > 1e-12 * np.vdot(rows, rows):
        return np.eye(len(axes))
    shares = np.maximum(variances, 0.0) * (n_features / variances.sum())
    return np.asarray((axes / np.sqrt((1 - shrinkage) * shares + shrinkage)) @ axes.T)


def _temperature(rows: Array, choices: Choices) -> float:
    """Return the multiple of the Euclidean metric with the least loss, on a sample of anchors."""
    spread, n_anchors = 2 * float(rows.var(axis=0).sum()), len(choices.anchors)
    if not (n_anchors and spread > 1e-200):
        return 1.0
    count = min(max(_SAMPLE_ENTRIES // len(choices.candidates), 32), 1024)
    chosen = np.random.default_rng(0).permutation(n_anchors)[:count]
    anchors, others = choices.anchors[chosen], rows[choices.candidates]
    # An anchor's own length cancels from its loss, and so does its least distance.
    distances = (np.sum(others**2, axis=1) - 2 * rows[anchors] @ others.T) / spread
    is_own = anchors[:, None] == choices.candidates
    distances -= np.where(is_own, np.inf, distances).min(axis=1, keepdims=True)
    pulled = float(np.vdot(choices.target_table(chosen), distances))
    distances[is_own] = np.inf

    def loss(log_multiple: float) -> float:
        multiple = np.exp(log_multiple)
        totals = np.exp(np.maximum(-multiple * distances, -60.0)).sum(axis=1)
        return float(multiple * pulled + choices.weights[chosen] @ np.log(totals))

    # Labels that are noise ask for 0, and ones that are never confused for infinity.
    best = minimize_scalar(loss, bounds=(0.0, np.log(1e3)), options={"xatol": 0.02})
    return float(np.exp(best.x)) / spread
