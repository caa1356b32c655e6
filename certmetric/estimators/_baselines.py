"""The estimators whose objectives hold a log-determinant, or are solved by eigenvectors."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from certmetric import problems
from certmetric._model import DiscriminantProblem, Problem
from certmetric._numerics import UNLABELED, checks, positive_factor, symmetric
from certmetric.estimators._base import Learned, MetricLearner, Strength, estimator
from certmetric.estimators._solving import Runner
from certmetric.estimators._training import Training
from certmetric.problems import Solution

_RIDGES = (1e1, 1.0, 1e-1, 1e-2, 1e-3, 1e-4)


@estimator
class ITML(MetricLearner):
    """Information-theoretic metric learning, from labels or pairs.

    The objective is that of `certmetric.problems.itml`.

    Parameters
    ----------
    slack_weight : float, list of float or "cv"
        γ, the price of moving a pair's bound.
    n_pairs : int, optional
        How many pairs of each kind to draw from the labels. By default 20·classes².
    bounds : (float, float), optional
        The squared distances, in scaled units, that similar pairs should stay below and
        dissimilar ones above. By default the 5th and 95th percentiles.
    prior : array of shape (n_features, n_features), optional
        A₀, in scaled units. By default the identity.
    random_state : int or None
        The seed for drawing the pairs.
    """

    _builder = problems.itml
    strength = "slack_weight"
    _grid = (1e-3, 1e-2, 1e-1, 1.0, 1e1, 1e2, 1e3)

    slack_weight: Strength = 1.0
    n_pairs: int | None = None
    bounds: ArrayLike | None = None
    prior: ArrayLike | None = None
    random_state: int | None = 0


@estimator
class SSMetric(MetricLearner):
    """Semi-supervised metric learning on a neighbour graph, from labels or pairs.

    The objective is that of `certmetric.problems.ssmetric`.

    Parameters
    ----------
    similar_weight, dissimilar_weight : float
        γ_s and γ_d.
    n_neighbors : int
        The graph joins every row, labelled or not, to this many nearest rows.
    ridge : float, list of float or "cv"
        What is added to the cost matrix's eigenvalues, as a share of their mean size.
    """

    _builder = problems.ssmetric
    semi_supervised = True
    strength = "ridge"
    _grid = _RIDGES

    similar_weight: float = 1.0
    dissimilar_weight: float = 0.01
    n_neighbors: int = 6
    ridge: Strength = 0.1


class _ChunkletLearner(MetricLearner):
    """Learns from chunklets: given, or the classes, or the groups that similar pairs join."""

    strength = "ridge"
    _grid = _RIDGES
    _takes_chunks = True
    _contrasts_chunklets = False

    def _supervision(self, training: Training) -> dict[str, Any]:
        if training.pairs is None or training.pair_labels is None:
            return training.supervision()
        if training.supervision().keys() & {"y", "chunks", "pair_weights"}:
            raise ValueError(
                f"{type(self).__name__} makes chunklets from pairs, so they cannot go with y, "
                "chunks or pair_weights"
            )
        first, second = training.pairs[training.pair_labels > 0].T
        if len(first) == 0:
            raise ValueError("pairs has no similar pair to make a chunklet from")
        links = coo_array((np.ones(len(first)), (first, second)), shape=(len(training.X),) * 2)
        groups = connected_components(links, directed=False)[1]
        if self._contrasts_chunklets and np.all(groups[first] == groups[first[0]]):
            raise ValueError(
                f"the similar pairs join their rows into one group, and {type(self).__name__} "
                "needs two groups to tell apart; RCA can learn from one"
            )
        chunks = np.where(np.isin(groups, groups[first]), groups, UNLABELED)
        return replace(training, pairs=None, pair_labels=None, chunks=chunks).supervision()


class _Discriminant(_ChunkletLearner):
    """Finds the directions that part the chunklets. Their number is part of the objective."""

    _contrasts_chunklets = True
    # Outside the span the classes do not differ, so no direction there gains anything.
    _stays_in_span = True
    _cuts_solution = False

    def _build(self, training: Training, strength: float, **more: Any) -> Problem:
        """In a span, the ridge stays a share of the mean eigenvalue over all features."""
        dim = training.X.shape[1]
        ridge = checks.nonnegative("ridge", strength) * (dim / self.n_features_in_)
        rank = self.n_components and min(self.n_components, dim)
        return super()._build(training, ridge, n_components=rank)

    def _default_size(self) -> int:
        return int(self.problem_.params["n_components"])


@estimator
class RCA(_ChunkletLearner):
    """Relevant component analysis, from labels, chunklets or similar pairs.

    The objective is that of `certmetric.problems.rca`.

    Parameters
    ----------
    chunk_size : int, optional
        Deals every class into random chunklets of this size. By default each class is one.
    ridge : float, list of float or "cv"
        What is added to the covariance's eigenvalues, as a share of their mean.
    random_state : int or None
        The seed for `chunk_size`.
    """

    _builder = problems.rca

    chunk_size: int | None = None
    ridge: Strength = 0.1
    random_state: int | None = 0


@estimator
class DCA(_Discriminant):
    """Discriminative component analysis, from labels, chunklets or similar pairs.

    The objective is that of `certmetric.problems.dca`. `n_components` is its rank r, by default
    one less than the number of chunklets, so nothing is cut from the solution.

    With more features than rows, the directions lie in the rows' span, and `problem_` and
    `solution_` are in orthonormal coordinates of that.

    Parameters
    ----------
    ridge : float, list of float or "cv"
        As for `RCA`.
    """

    _builder = problems.dca

    ridge: Strength = 0.1


@estimator
class LFDA(_Discriminant):
    """Local Fisher discriminant analysis, from labels, chunklets or similar pairs.

    The objective is that of `certmetric.problems.lfda`, and `n_components` is its rank r. The
    certificate is for the directions, before `embedding` gives them their lengths. Wide rows are
    treated as in `DCA`.

    Parameters
    ----------
    n_neighbors : int
        A row's distance from this nearest row of its class is the scale of its affinities.
    ridge : float, list of float or "cv"
        As for `RCA`.
    embedding : {"weighted", "plain", "orthonormalized"}
        Stretch each direction by the root of its eigenvalue; leave the local spread within
        classes at 1; or project on the directions' span, in scaled units.
    """

    _builder = problems.lfda

    n_neighbors: int = 7
    ridge: Strength = 0.1
    embedding: str = "weighted"

    def _solve(
        self, training: Training, strength: float, runner: Runner, start: Solution | None
    ) -> Learned:
        kind = checks.one_of("embedding", self.embedding, ("weighted", "plain", "orthonormalized"))
        solution, factor, _ = super()._solve(training, strength, runner, start)
        problem = solution.problem
        assert isinstance(problem, DiscriminantProblem)
        if kind == "weighted":
            factor = positive_factor(symmetric(factor @ problem.between.matrix @ factor.T)) @ factor
        elif kind == "orthonormalized":
            factor = np.asarray(
                np.linalg.svd(factor, full_matrices=False)[2][: problem.n_components]
            )
        return Learned(solution, factor)
