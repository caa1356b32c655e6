"""ITML, with its slack variables."""

import cvxpy as cp
import numpy as np

from certmetric.problems._itml import DivergenceProblem
from certmetric.problems._points import Multipliers
from certmetric.reference._formulation import Formulation, Recipe


def formulate(problem: DivergenceProblem) -> Formulation:
    """Minimise tr B − logdet B − dim + Σ γ(t − log t − 1) with y(d/ξ⁰ − t) ≤ 0.

    Here t = ξ/ξ⁰ and A = LBLᵀ for A₀ = LLᵀ, so that no variable depends on the data's units.
    """
    X, dim, y = problem.X, problem.n_features, problem.pair_labels
    L = np.linalg.cholesky(problem.prior)
    B = cp.Variable((dim, dim), symmetric=True, name="B")
    divergence = cp.trace(B) - cp.log_det(B) - dim
    if len(y) == 0:
        return Formulation(divergence, [], L @ B @ L.T, lambda dual: Multipliers())
    Z = (X[problem.pairs[:, 0]] - X[problem.pairs[:, 1]]) @ L
    targets = np.where(y > 0, *problem.bounds)
    p, q = np.triu_indices(dim)
    ratios = (Z[:, p] * Z[:, q] * np.where(p == q, 1, 2) / targets[:, None]) @ B[p, q]
    t = cp.Variable(len(y), name="t")
    met = cp.multiply(y, ratios - t) <= 0
    return Formulation(
        divergence + problem.weights @ (t - cp.log(t) - 1),
        [met],
        L @ B @ L.T,
        lambda dual: Multipliers(dual(met) / targets),
    )


ITML = Recipe(formulate, lambda problem: len(problem.pairs))
