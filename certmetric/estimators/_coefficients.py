"""The estimators that learn the coefficients of fixed rank-one bases."""

from numpy.typing import ArrayLike

from certmetric import problems
from certmetric.estimators._base import MetricLearner, Strength, estimator


@estimator
class CDML(MetricLearner):
    """Coefficient-based distance metric learning, from labels or pairs.

    The objective is that of `certmetric.problems.cdml`. With ``cone="free"`` the optimum may be
    indefinite: `transform` then uses its PSD part, and `clipped_share_` says how much that drops.

    Parameters
    ----------
    bases : array of shape (n_bases, n_features) or int, optional
        The bases, in scaled units, or how many to draw. By default 10 per feature, from 50 to 500.
    reg : float, list of float or "cv"
        λ, the weight of ‖c‖₁.
    margin : float
        b: similar pairs should lie below 1 − b, and dissimilar ones above 1 + b.
    cone : {"free", "simplex", "psd"}
        No further constraint, c ≥ 0, or A ⪰ 0.
    random_state : int or None
        The seed for drawing the bases.
    """

    _builder = problems.cdml
    strength = "reg"
    _grid = (1.0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5)

    bases: ArrayLike | int | None = None
    reg: Strength = 1e-3
    margin: float = 0.5
    cone: str = "free"
    random_state: int | None = 0


@estimator
class SCDML(CDML):
    """Semi-supervised CDML, which mines further pairs from the unlabelled rows.

    The objective is that of `certmetric.problems.scdml`, and `problem_.mined` holds the pairs.

    Parameters
    ----------
    unlabeled_weight : float
        β, the total weight of the mined pairs.
    negative_margin : float
        ε: how much farther apart than any labelled class's rows a dissimilar pair must be.
    bases, reg, margin, cone, random_state
        As for `CDML`.
    """

    _builder = problems.scdml
    semi_supervised = True

    unlabeled_weight: float = 0.1
    negative_margin: float = 0.1


@estimator
class SCML(MetricLearner):
    """Sparse compositional metric learning, from labels or triplets.

    The objective is that of `certmetric.problems.scml`, and `solution_.coef` holds the weights.

    Parameters
    ----------
    bases : array of shape (n_bases, n_features) or int, optional
        The bases, in scaled units, or how many local discriminant directions to find. By default
        20 per feature, and at most 400.
    reg : float, list of float or "cv"
        λ, the price of the bases' weights.
    n_neighbors, n_impostors : int
        How many nearest rows of its own class, and of the others, make a row's triplets.
    random_state : int or None
        The seed for finding the bases.
    """

    _builder = problems.scml
    strength = "reg"
    _grid = (1e-2, 1e-3, 1e-4, 1e-5)

    bases: ArrayLike | int | None = None
    reg: Strength = 1e-4
    n_neighbors: int = 3
    n_impostors: int = 10
    random_state: int | None = 0
