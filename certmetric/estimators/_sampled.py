"""The estimators that learn from a sample of the labels' pairs, or from given ones."""

from numpy.typing import ArrayLike

from certmetric import problems
from certmetric.estimators._base import MetricLearner, Strength, estimator


@estimator
class MMC(MetricLearner):
    """The Mahalanobis metric for clustering, from labels or pairs.

    The objective is that of `certmetric.problems.mmc`. Its optimum has a low rank, often 1.

    Parameters
    ----------
    ridge : float, list of float or "cv"
        The price of tr A, as a share of the similar pairs' mean squared difference in a feature.
    diagonal : bool
        Learn only a weight for each feature.
    n_pairs, random_state
        As for `ITML`.
    """

    _builder = problems.mmc
    strength = "ridge"
    _grid = (1e1, 1.0, 1e-1, 1e-2, 1e-3)

    ridge: Strength = 0.01
    diagonal: bool = False
    n_pairs: int | None = None
    random_state: int | None = 0


@estimator
class LSML(MetricLearner):
    """Least-squares metric learning, from labels or quadruplets.

    The objective is that of `certmetric.problems.lsml`.

    Parameters
    ----------
    reg : float, list of float or "cv"
        λ, the weight of the divergence from the prior.
    n_pairs, prior, random_state
        As for `ITML`.
    """

    _builder = problems.lsml
    strength = "reg"
    _grid = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6)

    reg: Strength = 1e-4
    n_pairs: int | None = None
    prior: ArrayLike | None = None
    random_state: int | None = 0


@estimator
class SDML(MetricLearner):
    """Sparse determinant metric learning, from labels or pairs.

    The objective is that of `certmetric.problems.sdml`.

    Parameters
    ----------
    balance : float, list of float or "cv"
        The pairs' weight, as a share of one that is safe on any data. Keep it below 1.
    loss_weight : float, optional
        That weight η itself, in scaled units, in place of `balance`.
    reg : float
        λ, the price of the entries off the diagonal.
    n_pairs, prior, random_state
        As for `ITML`.
    """

    _builder = problems.sdml
    strength = "balance"
    _grid = (0.1, 0.5, 0.8, 0.9, 0.97, 0.99)

    balance: Strength = 0.9
    loss_weight: float | None = None
    reg: float = 0.01
    n_pairs: int | None = None
    prior: ArrayLike | None = None
    random_state: int | None = 0
