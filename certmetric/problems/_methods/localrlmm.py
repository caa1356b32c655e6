"""LocalRLMM: triplet hinges from each row's neighbourhood, around a whitening prior."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from certmetric import _parts as t
from certmetric._model import Composition, Params, Part, assemble
from certmetric._numerics import Array, Indices, checks, frozen, positive_factor, symmetric
from certmetric._operators import Hinges, Rows, group_means, require_square_memory
from certmetric._supervision import local_triplets, nearest_in_class, neighbor_distance

# The identity's share in the covariance that the prior whitens.
_SHRINKAGE = 0.6
# The mean squared distance to near rows of the same class under the prior, in margins.
_NEIGHBOR_DISTANCE = 6.0
_PULL = 0.05
# At A = 0, the most that may pull A inward, as a share of what pushes it outward.
_INWARD_SHARE = 0.5


def localrlmm(
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    reg: float = 3.0,
    n_neighbors: int = 10,
    random_state: int | None = 0,
    guide: ArrayLike | None = None,
    triplets: ArrayLike | None = None,
) -> Composition:
    """Build one round of LocalRLMM, a variant of RLMM for nearest neighbours.

    Minimise λ‖A − A₀‖²_F / σ² + Σ w(0.05·d_ij + [1 + d_ij − d_il]₊) over A ⪰ 0. A₀ whitens a
    shrunken within-class covariance, and σ is its mean eigenvalue, so X's overall scale does not
    matter. The triplets are a weighted sample of those in each row's neighbourhood, and their
    weights never make A = 0 the optimum.

    Parameters
    ----------
    X : array of shape (n_rows, n_features)
        The rows, used as given.
    y : array of shape (n_rows,), optional
        Class labels. Without them, A₀ is a multiple of the identity.
    reg : float
        λ.
    n_neighbors : int
        A neighbourhood has this many rows of the same class, and 1.5 times as many of others.
    random_state : int or None
        The seed for sampling the triplets.
    guide : array of shape (n_features, n_features), optional
        The metric under which neighbours are found, such as the last round's. By default, or if
        it is 0, A₀.
    triplets : array of shape (n_triplets, 3), optional
        Row numbers (i, j, l) of further triplets, each with w = 1.
    """
    data = checks.data_matrix(X)
    params = Params(
        reg=checks.positive("reg", reg), n_neighbors=checks.count("n_neighbors", n_neighbors)
    )
    rng = checks.generator(random_state)
    require_square_memory("localrlmm", data.shape[1])
    rows = Rows.of(data)
    given = checks.row_indices(
        "triplets", [] if triplets is None else triplets, width=3, n_rows=len(data)
    )
    hinges = Hinges.of_triplets(given, 1.0)
    if y is not None:
        codes = checks.class_codes(y, len(data))
        members = np.flatnonzero(codes != checks.UNLABELED)
        points, codes = rows.centred[members], codes[members]
        root = _prior_root(points, codes)
        view = root if guide is None else _guide_factor(guide, root)
        seen = points @ view.T
        # 2λ⟨A₀, guide⟩/σ²: how fast the regulariser falls from 0 along the guide.
        push = 2 * params["reg"] * np.sum((view @ root.T) ** 2) / np.mean(np.sum(root**2, 0)) ** 2
        mined = _against_collapse(local_triplets(seen, codes, n_neighbors, rng), seen, push)
        hinges = Hinges.join([replace(mined, index=members[mined.index]), hinges])
    elif len(given):
        lengths = np.sum((data[given[:, 0]] - data[given[:, 1]]) ** 2, axis=1)
        unit = neighbor_distance(rows.centred, lengths)
        root = np.sqrt(_NEIGHBOR_DISTANCE / unit) * np.eye(data.shape[1])
    else:
        raise ValueError("y is None, and no triplets were given")
    prior = symmetric(root.T @ root)
    to_target = data.take(hinges.index[:, 0], axis=0) - data.take(hinges.index[:, 1], axis=0)
    near, far = t.distance(hinges.index[:, :2]), t.distance(hinges.index[:, ::2])
    terms: list[Part] = [
        t.Frobenius(params["reg"] / float(prior.diagonal().mean()) ** 2, frozen(prior)),
        t.Inner(frozen(symmetric((to_target.T * (_PULL * hinges.weight)) @ to_target))),
        t.hinge(1 + near - far, hinges.weight),
    ]
    return assemble(data, terms, t.psd(), method="localrlmm", params=params)


def _prior_root(X: Array, codes: Indices) -> Array:
    """Return R, shape (d, d), with RᵀR = A₀."""
    residuals = X - group_means(X, codes)[codes]
    variances, axes = np.linalg.eigh(residuals.T @ residuals)
    shares = variances / variances.mean() if variances.mean() > 1e-100 else np.ones(len(axes))
    root = (axes / np.sqrt(_SHRINKAGE + (1 - _SHRINKAGE) * shares)).T
    whitened = X @ root.T
    unit = neighbor_distance(whitened, nearest_in_class(whitened, codes))
    return np.asarray(root * np.sqrt(_NEIGHBOR_DISTANCE / unit))


def _guide_factor(guide: ArrayLike, default: Array) -> Array:
    matrix = checks.square_matrix("guide", guide, len(default))
    factor = positive_factor(matrix / (np.abs(matrix).max() or 1.0))
    return factor if len(factor) else default


def _against_collapse(triplets: Hinges, Z: Array, push: float) -> Hinges:
    """Lighten the triplets that gain from a smaller metric, until the objective falls from A = 0.

    There every hinge is on, so a triplet's slope along the metric of Z is w(1.05·d_ij − d_il).
    """
    anchor, *ends = triplets.index.T
    near, far = (np.sum((Z.take(anchor, 0) - Z.take(end, 0)) ** 2, axis=1) for end in ends)
    slopes = triplets.weight * ((1 + _PULL) * near - far)
    inward, allowed = slopes[slopes > 0].sum(), _INWARD_SHARE * (push - slopes[slopes < 0].sum())
    if inward <= allowed:
        return triplets
    return replace(triplets, weight=triplets.weight * np.where(slopes > 0, allowed / inward, 1.0))
