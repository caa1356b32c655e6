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
