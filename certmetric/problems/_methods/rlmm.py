"""RLMM, its semi-supervised form, and RDML: pair hinges under a Frobenius penalty."""

import numpy as np
from numpy.typing import ArrayLike

from certmetric import _parts as t
from certmetric._model import Composition, Params, Part, SemiSupervisedProblem, assemble
from certmetric._numerics import checks, frozen
from certmetric._supervision import given_pairs, hardest_triplets, pair_families


def rlmm(
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    reg: float = 1.0,
    triplet_weight: float = 1.0,
    margin: float = 0.5,
    n_neighbors: int | None = None,
    pairs: ArrayLike | None = None,
    pair_labels: ArrayLike | None = None,
    pair_weights: ArrayLike | None = None,
    triplets: ArrayLike | None = None,
) -> Composition:
    """Build regularised large-margin metric learning (Li, Tian and Tao, 2016).

    Minimise λ‖A‖²_F + Σ_pairs [b − y(1 − d)]₊ + γ Σ_triplets [1 + d_ij − d_il]₊ over A ⪰ 0.

    Parameters
    ----------
    X : array of shape (n_rows, n_features)
        The rows, used as given.
    y : array of shape (n_rows,), optional
        Class labels. They give every pair of rows, and one triplet per row.
    reg, triplet_weight, margin : float
        λ, γ and b.
    n_neighbors : int, optional
        A row's triplet holds the farthest row of its class and the nearest of another. With
        `n_neighbors`, the farthest is taken among that many nearest rows of the class.
    pairs : array of shape (n_pairs, 2), optional
        Row numbers of further pairs.
    pair_labels, pair_weights : arrays of shape (n_pairs,), optional
        Whether each is similar (±1, 0/1 or booleans), and its weight (by default 1).
    triplets : array of shape (n_triplets, 3), optional
        Row numbers (i, j, l), with i to be nearer to j than to l, in place of those from `y`.
    """
    data = checks.data_matrix(X)
    codes = None if y is None else checks.class_codes(y, len(data))
    given = given_pairs(pairs, pair_labels, pair_weights, len(data))
    params = Params(
        reg=checks.positive("reg", reg),
        triplet_weight=checks.nonnegative("triplet_weight", triplet_weight),
        margin=checks.nonnegative("margin", margin),
        n_neighbors=None if n_neighbors is None else checks.count("n_neighbors", n_neighbors),
    )
    index, gamma = np.empty((0, 3), dtype=np.int64), params["triplet_weight"]
    if triplets is not None:
        index = checks.row_indices("triplets", triplets, width=3, n_rows=len(data))
    elif codes is not None and gamma > 0:
        index = hardest_triplets(data, codes, params["n_neighbors"])
    pair_hinges = pair_families(codes, given, params["margin"])
    if not (pair_hinges or (len(index) and gamma > 0)):
        raise ValueError("y is None, and no pairs or triplets of positive weight were given")
    near, far = t.distance(index[:, :2]), t.distance(index[:, ::2])
    terms: list[Part] = [t.frobenius(params["reg"]), *pair_hinges, t.hinge(1 + near - far, gamma)]
    return assemble(data, terms, t.psd(), method="rlmm", params=params)


def srlmm(
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    reg: float = 1.0,
    triplet_weight: float = 1.0,
    unlabeled_weight: float = 0.01,
    margin: float = 0.5,
    n_neighbors: int | None = None,
    pairs: ArrayLike | None = None,
    pair_labels: ArrayLike | None = None,
    pair_weights: ArrayLike | None = None,
    triplets: ArrayLike | None = None,
) -> SemiSupervisedProblem:
    """Build semi-supervised RLMM (Li, Tian and Tao, 2016). It is not convex.

    Minimise RLMM's objective + β Σ [b − |1 − d|]₊ over the pairs with an unlabelled end.

    Parameters
    ----------
    y : array of shape (n_rows,), optional
        Class labels, with -1, None or NaN for an unlabelled row. Without `y`, the unlabelled
        rows are those in no pair or triplet.
    unlabeled_weight : float
        β.
    X, reg, triplet_weight, margin, n_neighbors, pairs, pair_labels, pair_weights, triplets
        As for `rlmm`.
    """
    data = checks.data_matrix(X)
    beta = checks.nonnegative("unlabeled_weight", unlabeled_weight)
    codes = None if y is None else checks.class_codes(y, len(data), allow_unlabeled=True)
    supervised = rlmm(
        data,
        None if codes is None else checks.PartlyLabeled(codes),
        reg=reg,
        triplet_weight=triplet_weight,
        margin=margin,
        n_neighbors=n_neighbors,
        pairs=pairs,
        pair_labels=pair_labels,
        pair_weights=pair_weights,
        triplets=triplets,
    )
    if codes is None:
        unlabeled = np.setdiff1d(np.arange(len(data)), supervised.hinges.listed.index)
    else:
        unlabeled = np.flatnonzero(codes == checks.UNLABELED)
    return SemiSupervisedProblem(
        method="srlmm",
        params=Params(**supervised.params, unlabeled_weight=beta),
        rows=supervised.rows,
        supervised=supervised,
        unlabeled=frozen(unlabeled),
    )


def rdml(
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    loss_weight: float = 100.0,
    margin: float = 0.5,
    max_trace: float | None = None,
    pairs: ArrayLike | None = None,
    pair_labels: ArrayLike | None = None,
    pair_weights: ArrayLike | None = None,
) -> Composition:
    """Build regularised distance metric learning (Jin, Wang and Zhou, 2009), in its batch form.

    Minimise ½‖A‖²_F + C · mean over pairs of [b − y(1 − d)]₊, over A ⪰ 0 with tr A ≤ η.

    Parameters
    ----------
    X, y, pairs, pair_labels, pair_weights
        As for `rlmm`.
    loss_weight, margin : float
        C and b.
    max_trace : float, optional
        η. By default the trace is free.
    """
    data = checks.data_matrix(X)
    params = Params(
        loss_weight=checks.positive("loss_weight", loss_weight),
        margin=checks.nonnegative("margin", margin),
        max_trace=None if max_trace is None else checks.positive("max_trace", max_trace),
    )
    pair_hinges = pair_families(
        None if y is None else checks.class_codes(y, len(data)),
        given_pairs(pairs, pair_labels, pair_weights, len(data)),
        params["margin"],
        total_weight=params["loss_weight"],
    )
    if not pair_hinges:
        raise ValueError("y is None, and no pairs of positive weight were given")
    terms: list[Part] = [t.frobenius(0.5), *pair_hinges]
    domain = t.psd(params["max_trace"])
    return assemble(data, terms, domain, method="rdml", params=params)
