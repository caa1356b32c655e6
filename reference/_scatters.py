"""RCA, SSmetric, DCA and LFDA, with their matrices summed afresh from the rows.

Their bounds need no multipliers. Only the size of the ridge is taken from the problem.
"""

import cvxpy as cp
import numpy as np
from scipy.spatial.distance import cdist

from certmetric._model import ChunkletProblem, DiscriminantProblem, GraphProblem
from certmetric._numerics import Array, Indices, require_memory
from certmetric.reference._formulation import Formulation


def rca(problem: ChunkletProblem) -> Formulation:
    """Minimise ⟨C, A⟩ with logdet A ≥ 0, for C the covariance within chunklets."""
    chunks = _chunklets(problem.X, problem.chunks)
    deviations = np.vstack([chunk - chunk.mean(axis=0) for chunk in chunks])
    return _at_unit_volume(deviations.T @ deviations / len(deviations), problem.shift)


def ssmetric(problem: GraphProblem) -> Formulation:
    """As RCA, with C = mean_graph M + γ_s mean_S M − γ_d mean_D M."""
    X, labeled = problem.X, np.flatnonzero(problem.codes >= 0)
    n_pairs = len(labeled) * (len(labeled) - 1) // 2
    require_memory(
        24 * n_pairs * (problem.n_features + 2),
        f"listing {n_pairs:,} pairs",
        "use certmetric.fast.solve, which needs no list",
    )
    own = labeled[np.column_stack(np.triu_indices(len(labeled), 1))]
    given, signs, weights = problem.given
    pairs, weights = np.vstack([own, given]), np.append(np.ones(len(own)), weights)
    similar = np.append(problem.codes[own[:, 0]] == problem.codes[own[:, 1]], signs > 0)
    C = (
        _mean_outer(X, problem.edges, np.ones(len(problem.edges)))
        + problem.params["similar_weight"] * _mean_outer(X, pairs[similar], weights[similar])
        - problem.params["dissimilar_weight"] * _mean_outer(X, pairs[~similar], weights[~similar])
    )
    return _at_unit_volume(C, problem.shift)


def discriminant(problem: DiscriminantProblem) -> Formulation:
    """Minimise −⟨C_b, A⟩ with 0 ⪯ A ⪯ C_w⁻¹ and ⟨C_w, A⟩ = r, in B for A = WᵀBW, WᵀW = C_w⁻¹."""
    chunks, identity = _chunklets(problem.X, problem.chunks), np.eye(problem.n_features)
    if problem.method == "lfda":
        C_b, C_w = _local_scatters(chunks, problem.params["n_neighbors"])
    else:
        C_b, C_w = _scatters_of_means(chunks)
    W = np.linalg.inv(np.linalg.cholesky(C_w + problem.shift * identity))
    B = cp.Variable(identity.shape, PSD=True, name="B")
    limits = [B << identity, cp.trace(B) == problem.n_components]
    return Formulation(
        -cp.sum(cp.multiply(W @ C_b @ W.T, B)),
        # At full rank the limits leave only I, and a conic solver is inexact without an interior.
        limits if problem.n_components < problem.n_features else [B - identity == 0],
        W.T @ B @ W,
        divisor=float(np.trace(W @ C_b @ W.T)) or 1.0,
    )


def _scatters_of_means(chunks: list[Array]) -> tuple[Array, Array]:
    means = np.array([chunk.mean(axis=0) for chunk in chunks])
    pairs = np.column_stack(np.triu_indices(len(means), 1))
    C_b = _mean_outer(means, pairs, np.ones(len(pairs)))
    C_w = np.mean([np.atleast_2d(np.cov(chunk.T, bias=True)) for chunk in chunks], axis=0)
    return C_b, C_w


def _local_scatters(chunks: list[Array], k: int) -> tuple[Array, Array]:
    """Return Σ W·δδᵀ/n over all pairs, for LFDA's weights between classes and within them."""
    X = np.vstack(chunks)
    n = len(X)
    require_memory(40 * n**2, f"weighing {n:,} rows' pairs", "use certmetric.fast.solve")
    between, within, first = np.full((n, n), 1 / n), np.zeros((n, n)), 0
    for chunk in chunks:
        lengths, size, own = cdist(chunk, chunk), len(chunk), slice(first, first + len(chunk))
        sigma = np.sort(lengths, axis=1)[:, min(k, size - 1)]
        with np.errstate(all="ignore"):
            affinity = np.nan_to_num(np.exp(-(lengths**2) / np.outer(sigma, sigma)))
        between[own, own], within[own, own] = affinity * (1 / n - 1 / size), affinity / size
        first += size
    C_b, C_w = (X.T @ (np.diag(W.sum(axis=1)) - W) @ X / n for W in (between, within))
    return C_b, C_w


def _at_unit_volume(C: Array, shift: float) -> Formulation:
    """The variable is B = SAS, for the diagonal S of determinant 1 that evens out C's diagonal."""
    C = C + shift * np.eye(len(C))
    size = float(np.exp(np.mean(np.log(C.diagonal()))))
    scale = np.sqrt(np.outer(C.diagonal(), C.diagonal())) / size
    B = cp.Variable(C.shape, symmetric=True, name="B")
    A = cp.multiply(1 / scale, B)
    cost = cp.sum(cp.multiply(C, A))
    divisor = float(np.linalg.eigvalsh(C / scale)[0] * size) ** 0.5
    return Formulation(cost, [cp.log_det(B) >= 0], A, divisor=divisor)


def _chunklets(X: Array, chunks: Indices) -> list[Array]:
    centred = X - X[0]
    return [centred[chunks == number] for number in range(chunks.max() + 1)]


def _mean_outer(X: Array, pairs: Indices, weights: Array) -> Array:
    """Return the weighted mean of δδᵀ over `pairs`, or 0 without any."""
    differences = X[pairs[:, 0]] - X[pairs[:, 1]]
    return np.asarray((differences.T * weights) @ differences / (weights.sum() or 1.0))
