"""The estimators that learn a full matrix from hinges."""

from typing import Any

from certmetric import problems
from certmetric.estimators._base import MetricLearner, Strength, estimator
from certmetric.estimators._training import Training


@estimator
class RLMM(MetricLearner):
    """Regularised large-margin metric learning, from labels, pairs or triplets.

    The objective is that of `certmetric.problems.rlmm`.

    Parameters
    ----------
    reg : float, list of float or "cv"
        λ, the weight of ‖A‖²_F.
    triplet_weight : float
        γ, the weight of the triplets' hinges against the pairs'.
    margin : float
        b: similar pairs should lie below 1 − b, and dissimilar ones above 1 + b.
    n_neighbors : int, optional
        A row's triplet takes the farthest of this many nearest rows of its class, not of all.
    """

    _builder = problems.rlmm
    strength = "reg"
    _grid = (1e3, 1e2, 1e1, 1.0, 1e-1, 1e-2, 1e-3)

    reg: Strength = 1.0
    triplet_weight: float = 1.0
    margin: float = 0.5
    n_neighbors: int | None = None


@estimator
class SRLMM(RLMM):
    """Semi-supervised RLMM, which also pushes unlabelled pairs away from distance 1.

    The objective is that of `certmetric.problems.srlmm`. It is not convex: `tol` applies to
    `step_gap_`, and the status is "stationary" unless the global bound closes the gap. A
    stationary point may lie on a plateau, far above where a lower `tol` would end.

    Parameters
    ----------
    unlabeled_weight : float
        β, the weight of each pair with an unlabelled end.
    reg, triplet_weight, margin, n_neighbors
        As for `RLMM`.
    """

    _builder = problems.srlmm  # type: ignore[assignment]
    semi_supervised = True

    unlabeled_weight: float = 0.01


@estimator
class RDML(MetricLearner):
    """Regularised distance metric learning, from labels or pairs.

    The objective is that of `certmetric.problems.rdml`.

    Parameters
    ----------
    loss_weight : float, list of float or "cv"
        C, the weight of the mean hinge against ½‖A‖²_F.
    margin : float
        b: similar pairs should lie below 1 − b, and dissimilar ones above 1 + b.
    max_trace : float, optional
        η, a cap on the trace of A.
    """

    _builder = problems.rdml
    strength = "loss_weight"
    _grid = (1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6)

    loss_weight: Strength = 100.0
    margin: float = 0.5
    max_trace: float | None = None


@estimator
class LMNN(MetricLearner):
    """Large-margin nearest neighbours, from labels or triplets, with every impostor counted.

    The objective is that of `certmetric.problems.lmnn`.

    Parameters
    ----------
    n_neighbors : int
        The number of target neighbours of each row.
    push_weight : float, list of float or "cv"
        μ, the weight of the impostors' hinges, between 0 and 1.
    """

    _builder = problems.lmnn
    strength = "push_weight"
    _grid = (0.1, 0.3, 0.5, 0.7, 0.9)

    n_neighbors: int = 3
    push_weight: Strength = 0.5

    def _supervision(self, training: Training) -> dict[str, Any]:
        if training.y is not None and training.pairs is None and training.y.min() < 0:
            raise ValueError("with y, LMNN needs each point in triplets to be a row of X")
        return training.supervision()
