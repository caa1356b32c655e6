"""CDML and its semi-supervised form: the metric as a combination of fixed rank-one bases."""

import warnings
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from certmetric import _parts as t
from certmetric._model import Composition, Params, Part, assemble
from certmetric._numerics import EPS, Array, Indices, checks, symmetric
from certmetric._operators import Hinges, Listed
from certmetric._supervision import NONE, farthest_in_class, given_pairs, mine, pair_families


def cdml(
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    bases: ArrayLike | int | None = None,
    reg: float = 1e-3,
    margin: float = 0.5,
    cone: str = "free",
    random_state: int | None = 0,
    pairs: ArrayLike | None = None,
    pair_labels: ArrayLike | None = None,
    pair_weights: ArrayLike | None = None,
) -> Composition:
    """Build coefficient-based distance metric learning (Wang, Li and Tian, 2017).

    Minimise the mean over pairs of [b − y(1 − d)]₊, plus λ‖c‖₁, with A = Σ cᵢuᵢuᵢᵀ and Σc = 1.

    Parameters
    ----------
    X, y, pairs, pair_labels, pair_weights
        As for `rlmm`.
    bases : array of shape (n_bases, n_features) or int, optional
        The uᵢ, or how many to draw from N(0, I). By default 10 per feature, from 50 to 500.
    reg, margin : float
        λ and b.
    cone : {"free", "simplex", "psd"}
        No further constraint (as published; A may be indefinite), c ≥ 0, or A ⪰ 0.
    random_state : int or None
        The seed for drawing the bases.
    """
    data = checks.data_matrix(X)
    codes = None if y is None else checks.class_codes(y, len(data))
    given = given_pairs(pairs, pair_labels, pair_weights, len(data))
    vectors = _base_vectors(bases, data.shape[1], random_state)
    params = Params(
        n_bases=len(vectors),
        reg=checks.positive("reg", reg),
        margin=checks.nonnegative("margin", margin),
        cone=checks.one_of("cone", cone, t.CONES),
    )
    pair_hinges = pair_families(codes, given, params["margin"], total_weight=1.0)
    if not pair_hinges:
        raise ValueError("y is None, and no pairs of positive weight were given")
    terms: list[Part] = [*pair_hinges, t.l1(params["reg"])]
    domain = t.bases(vectors, cone, total=1.0)
    return assemble(data, terms, domain, method="cdml", params=params)


def _base_vectors(bases: ArrayLike | int | None, n_features: int, seed: int | None) -> Array:
    if bases is None:
        bases = min(max(10 * n_features, 50), 500)
    if isinstance(bases, Integral):
        shape = (checks.count("bases", bases), n_features)
        return checks.generator(seed).standard_normal(shape)
    vectors = checks.data_matrix(bases, "bases", min_rows=1)
    if vectors.shape[1] != n_features:
        raise ValueError(f"bases has {vectors.shape[1]} columns, but X has {n_features}")
    return vectors


def scdml(
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    bases: ArrayLike | int | None = None,
    reg: float = 1e-3,
    unlabeled_weight: float = 0.1,
    negative_margin: float = 0.1,
    margin: float = 0.5,
    cone: str = "free",
    random_state: int | None = 0,
    pairs: ArrayLike | None = None,
    pair_labels: ArrayLike | None = None,
    pair_weights: ArrayLike | None = None,
) -> Composition:
    """Build semi-supervised CDML (Wang, Li and Tian, 2017).

    Minimise CDML's objective + β Σ wₖ[b − yₖ(1 − dₖ)]₊ over pairs of distinct unlabelled rows.
    Mutual nearest neighbours are similar. For each of those, ten dissimilar pairs are drawn from
    the ones farther apart than maxdist + ε, where maxdist is the largest distance within a
    labelled class. The problem's `mined` holds them. With nothing to mine, it warns and is CDML.

    Parameters
    ----------
    y : array of shape (n_rows,), optional
        Class labels, with -1, None or NaN for an unlabelled row. Without `y`, the unlabelled
        rows are those in no pair.
    unlabeled_weight : float
        β. The wₖ are proportional to 1 / distance, and sum to 1.
    negative_margin : float
        ε, as a share of maxdist.
    random_state : int or None
        The seed for the bases, for ties between neighbours, and for the dissimilar pairs.
    X, bases, reg, margin, cone, pairs, pair_labels, pair_weights
        As for `cdml`.
    """
    data = checks.data_matrix(X)
    beta = checks.nonnegative("unlabeled_weight", unlabeled_weight)
    epsilon = checks.nonnegative("negative_margin", negative_margin)
    codes = None if y is None else checks.class_codes(y, len(data), allow_unlabeled=True)
    index, signs, weights = given_pairs(pairs, pair_labels, pair_weights, len(data))
    base = cdml(
        data,
        None if codes is None else checks.PartlyLabeled(codes),
        bases=bases,
        reg=reg,
        margin=margin,
        cone=cone,
        random_state=random_state,
        pairs=index,
        pair_labels=signs,
        pair_weights=weights,
    )
    similar = index[signs > 0]
    if codes is None:
        unlabeled = np.setdiff1d(np.arange(len(data)), index)
    else:
        unlabeled = np.flatnonzero(codes == checks.UNLABELED)
        similar = np.vstack([similar, _widest_pairs(data, codes)])
    mined = mine(data, unlabeled, similar, epsilon, checks.generator(random_state))
    families = base.hinges.families
    if beta > 0 and len(mined.pairs):
        signs, weights = mined.labels.astype(np.float64), beta * mined.weights
        families += (Listed(Hinges.of_pairs(mined.pairs, signs, base.params["margin"], weights)),)
    elif beta > 0:
        warnings.warn(
            "S-CDML has no pairs to mine, as there are fewer than two distinct unlabelled rows; "
            "the problem equals CDML",
            stacklevel=2,
        )
    params = Params(**base.params, unlabeled_weight=beta, negative_margin=epsilon)
    terms: list[Part] = [*families, *base.regularisers]
    return assemble(data, terms, base.domain, method="scdml", params=params, mined=mined)


def _widest_pairs(X: Array, codes: Indices) -> Indices:
    """Join each labelled row to the farthest row of its class."""
    members = np.flatnonzero(codes != checks.UNLABELED)
    farthest = farthest_in_class(X[members], codes[members])
    return np.column_stack([members[farthest != NONE], members[farthest[farthest != NONE]]])


def bases_from_metrics(metrics: ArrayLike) -> Array:
    """Turn source metrics into bases for `cdml`, as DTDML does.

    The bases are each source's eigenvectors of positive eigenvalue, with the square root of the
    source's trace as their length. So every source, and every average of sources, is
    Σ cᵢuᵢuᵢᵀ for some c ≥ 0 with Σc = 1. An indefinite source stands for its PSD part.

    Parameters
    ----------
    metrics : array of shape (n_sources, n_features, n_features)
        The source matrices, in the units of the rows that `cdml` will get.

    Returns
    -------
    ndarray of shape (n_bases, n_features)
        Source by source, in order of falling eigenvalue.

    References
    ----------
    Luo, Liu, Tao and Xu. Decomposition-based transfer distance metric learning for image
    classification. IEEE TIP 23, 2014.

    Examples
    --------
    >>> from certmetric import problems
    >>> abs(problems.bases_from_metrics([[[1, 0], [0, 3]]])).tolist()
    [[0.0, 2.0], [2.0, 0.0]]
    """
    stack = checks.finite_array("metrics", metrics, ndim=3)
    if stack.size == 0 or stack.shape[1] != stack.shape[2]:
        raise ValueError(f"metrics must be a list of square matrices, but has shape {stack.shape}")
    bases = []
    for number, matrix in enumerate(stack):
        values, vectors = np.linalg.eigh(symmetric(matrix))
        kept = values > 4 * len(values) * EPS * np.abs(values).max()
        if not kept.any():
            raise ValueError(f"metrics[{number}] has no positive eigenvalue")
        bases.append(np.sqrt(values[kept].sum()) * vectors[:, kept].T[::-1])
    return np.vstack(bases)
