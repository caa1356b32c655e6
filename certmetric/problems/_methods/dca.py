"""DCA and LFDA: the directions that part chunklets most, for their spread within chunklets."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import pdist

from certmetric._model import DiscriminantProblem, Params, SpanScatter, WideDiscriminantProblem
from certmetric._numerics import UNLABELED, Array, Indices, checks, frozen
from certmetric._operators import (
    Rows,
    Scatter,
    affinity_scatters,
    require_square_memory,
    with_ridge,
)
from certmetric._supervision import chunklets

# Up to this many features, d × d matrices are cheap, and their bound suits columns in any units.
_MOST_FEATURES = 1000
# A relative error ρ in distances moves exp(−t) by about 4tρ of itself. Beyond t = 50, what that
# adds to a scatter is less than what the rows' own rounding does.
_AFFINITY_CONDITION = 256
_WITHIN = {"dca": "the covariance within chunklets", "lfda": "the local scatter within classes"}


def dca(
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    chunks: ArrayLike | None = None,
    n_components: int | None = None,
    ridge: float = 0.1,
) -> DiscriminantProblem:
    """Build discriminative component analysis (Hoi, Liu, Lyu and Ma, 2006).

    Maximise the mean distance between the chunklets' means, over metrics of r directions in each
    of which the variance within chunklets is 1. Every chunklet counts equally, and any two are
    taken to be dissimilar.

    With over 1,000 features, and more features than rows, it is solved in the span of the rows.

    Parameters
    ----------
    y : array of shape (n_rows,), optional
        Class labels. Each class is one chunklet.
    n_components : int, optional
        r, at most `n_features`. By default, one less than the number of chunklets.
    X, chunks, ridge
        As for `rca`.
    """
    data = checks.data_matrix(X)
    numbers = _contrasted(y, chunks, len(data))
    rank = min(int(numbers.max()), data.shape[1]) if n_components is None else n_components
    params = Params(
        n_components=checks.count("n_components", rank), ridge=checks.nonnegative("ridge", ridge)
    )
    return _build("dca", data, numbers, params, _scatters_of_means)


def lfda(
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    chunks: ArrayLike | None = None,
    n_components: int | None = None,
    n_neighbors: int = 7,
    ridge: float = 0.1,
) -> DiscriminantProblem:
    """Build local Fisher discriminant analysis (Sugiyama, 2007).

    It is DCA's problem, with scatters in which two rows of one class count as alike only as far as
    they are near: by the affinity exp(−‖δ‖²/σᵢσⱼ).

    Parameters
    ----------
    n_components : int, optional
        r, at most `n_features`. That is the default; in the span of the rows, their number is.
    n_neighbors : int
        σ is a row's distance from this nearest row of its class, or from the last one there is.
    X, y, chunks, ridge
        As for `dca`.
    """
    data = checks.data_matrix(X)
    numbers = _contrasted(y, chunks, len(data))
    rank = _dimension(data) if n_components is None else n_components
    params = Params(
        n_components=checks.count("n_components", rank),
        n_neighbors=checks.count("n_neighbors", n_neighbors),
        ridge=checks.nonnegative("ridge", ridge),
    )
    return _build("lfda", data, numbers, params, partial(_local_scatters, params["n_neighbors"]))


def _contrasted(y: ArrayLike | None, chunks: ArrayLike | None, n_rows: int) -> Indices:
    numbers = chunklets(y, chunks, n_rows)
    if numbers.max() < 1:
        raise ValueError("chunks has only one chunklet; at least two are needed")
    return numbers


def _dimension(X: Array) -> int:
    """Return the dimension of the space in which the problem is solved."""
    return int(min(X.shape) if X.shape[1] > _MOST_FEATURES else X.shape[1])


def _scatters_of_means(points: Array, groups: Indices) -> tuple[Scatter, Scatter]:
    sizes = np.bincount(groups)
    # This is the mean of (m_a − m_b)(m_a − m_b)ᵀ over the pairs of chunklets.
    between = Scatter.between(points, groups, np.full(len(sizes), 2 / (len(sizes) - 1)))
    return between, Scatter.within(points, groups, 1 / (len(sizes) * sizes))


def _local_scatters(n_neighbors: int, points: Array, groups: Indices) -> tuple[Scatter, Scatter]:
    (n, dim), sizes = points.shape, np.bincount(groups)
    # As the classes' scatter plus the far pairs within them, the paper's S_b has no negative term.
    between = Scatter.between(points, groups, sizes / n)
    within = Scatter(np.zeros((dim, dim)), np.zeros(dim))
    for group, size in enumerate(sizes.tolist()):
        near, far = affinity_scatters(points[groups == group], n_neighbors)
        within += near * (1 / (n * size))
        between += far * ((n - size) / (n * n * size))
    return between, within


def _build(
    method: str,
    X: Array,
    numbers: Indices,
    params: Params,
    scatters: Callable[[Array, Indices], tuple[Scatter, Scatter]],
) -> DiscriminantProblem:
    """`scatters` gives C_b and C_w, without its ridge, for the rows of the chunklets."""
    dim, rank, rows, member = X.shape[1], params["n_components"], Rows.of(X), numbers != UNLABELED
    if rank > dim:
        raise ValueError(f"n_components is {rank}, but X has only {dim} features")
    name = _WITHIN[method]
    common = {"method": method, "params": params, "rows": rows, "n_components": rank}
    common["chunks"] = frozen(numbers)
    if rank <= _dimension(X) < dim and params["ridge"] > 0:
        span = rows.in_span()
        assert span.basis is not None
        # Copies of a row must stay copies, which a matrix product does not promise.
        first: dict[bytes, int] = {}
        coords = span.coords[[first.setdefault(row.tobytes(), i) for i, row in enumerate(X)]]
        between, within = scatters(coords[member], numbers[member])
        # The ridge stays a share of the mean eigenvalue over all features.
        within, shift = with_ridge(within, params["ridge"] * span.dim / dim, coords, name)
        # The weights of C_w's rows sum to at most 1, and those of C_b's to at most 4.
        drift = span.rounding * float(np.sqrt(span.squared_norms.max()))
        error = _affinity_error(span, coords, numbers) if method == "lfda" else 0.0
        cost = SpanScatter(within, span.basis, shift, drift, error)
        if error < 1e-4 and cost.spectrum.is_definite:
            gain = SpanScatter(between, span.basis, 0.0, 2 * drift, error)
            return WideDiscriminantProblem(between=gain, within=cost, shift=shift, **common)
    require_square_memory(method, dim)
    between, within = scatters(X[member], numbers[member])
    within, shift = with_ridge(within, params["ridge"], X, name)
    return DiscriminantProblem(between=between, within=within, shift=shift, **common)


def _affinity_error(rows: Rows, coords: Array, numbers: Indices) -> float:
    """Bound the relative error of LFDA's weights, if they come from `coords` and not the rows."""
    groups = [numbers == number for number in range(numbers.max() + 1)]
    exact, seen = (np.concatenate([pdist(Z[own]) for own in groups]) for Z in (rows.X, coords))
    errors = np.abs(seen - exact) / np.maximum(exact, 1e-150)
    return _AFFINITY_CONDITION * (rows.rounding + float(errors.max(initial=0.0)))
