"""The papers' own formulations of the methods that learn from pairs and triplets."""

import cvxpy as cp
import numpy as np

from certmetric._model import Composition
from certmetric._numerics import positive_factor
from certmetric._operators import Multipliers
from certmetric._parts import Frobenius, Inner
from certmetric.reference._distances import distance_differences, hinge_loss, list_hinges
from certmetric.reference._formulation import DualReader, Formulation


def hinge_form(problem: Composition) -> Formulation:
    """Minimise λ‖A − A₀‖²_F + ⟨C, A⟩ + Σ w[a + d_ij − d_il]₊ over A ⪰ 0 with tr A ≤ η."""
    hinges = list_hinges(problem.hinges)
    A = cp.Variable((problem.n_features,) * 2, PSD=True, name="A")
    values, constraints = distance_differences(problem.X, hinges.index, A)
    loss, margins = hinge_loss(hinges, values)
    (square,) = problem.block.of_kind(Frobenius)
    shift = A if square.prior is None else A - square.prior
    objective = square.weight * cp.sum_squares(shift) + loss
    for linear in problem.block.of_kind(Inner):
        objective += cp.sum(cp.multiply(linear.matrix, A))
    if problem.domain.max_trace is not None:
        constraints.append(cp.trace(A) <= problem.domain.max_trace)
    return Formulation(
        objective, [margins, *constraints], A, lambda dual: Multipliers((dual(margins),))
    )


def cdml(problem: Composition) -> Formulation:
    """Minimise Σ w[a + yhᵀc]₊ + λ‖c‖₁ with Σc = 1 and hᵢ = (uᵢᵀδ)²."""
    X, U, hinges = problem.X, problem.bases, list_hinges(problem.hinges)
    cone, reg = problem.cone, problem.absorbed.price
    anchor, near, far = hinges.index.T
    c = cp.Variable(len(U), name="coef")
    signed_h = ((X[anchor] - X[near]) @ U.T) ** 2 - ((X[anchor] - X[far]) @ U.T) ** 2
    loss, margins = hinge_loss(hinges, signed_h @ c)
    constraints = [margins, cp.sum(c) == 1]
    if cone == "simplex":
        # There ‖c‖₁ = 1.
        return Formulation(
            loss + reg, [*constraints, c >= 0], c, lambda dual: Multipliers((dual(margins),))
        )
    if cone == "psd":
        outer_products = np.einsum("ip,iq->pqi", U, U).reshape(-1, len(U))
        constraints.append(cp.reshape(outer_products @ c, (X.shape[1],) * 2, order="C") >> 0)

    def multipliers(dual: DualReader) -> Multipliers:
        factor = positive_factor(dual(constraints[-1])) if cone == "psd" else None
        return Multipliers((dual(margins),), factor)

    # With Σc = 1, ‖c‖₁ = 1 + 2Σ[−c]₊. As a constant, a large λ does not blunt the backend's gap.
    objective = loss + reg * (1 + 2 * cp.sum(cp.neg(c)))
    # The bound needs max v − min v ≤ 2λ, so the duals must be accurate relative to a small λ.
    return Formulation(objective, constraints, c, multipliers, divisor=min(reg, 1.0))


def lmnn(problem: Composition) -> Formulation:
    """Minimise (1 − μ) Σ d_ij + μ Σ [1 + d_ij − d_il]₊ over A ⪰ 0."""
    X, hinges = problem.X, list_hinges(problem.hinges)
    A = cp.Variable((problem.n_features,) * 2, PSD=True, name="A")
    assert problem.whitening is not None
    targets, groups = problem.whitening.pairs, problem.whitening.groups
    to_target = X[targets[:, 0]] - X[targets[:, 1]]
    pull = cp.sum(cp.multiply((to_target.T * problem.whitening.weight) @ to_target, A))
    if len(hinges) == 0:
        return Formulation(pull, [], A)
    values, constraints = distance_differences(X, hinges.index, A)
    push, margins = hinge_loss(hinges, values)
    # The other impostors can be cleared at no cost, so their multipliers are 0 and are not kept.
    in_core = groups[hinges.index[:, 0]] == groups[hinges.index[:, 2]]
    return Formulation(
        pull + push, [margins, *constraints], A, lambda dual: Multipliers((dual(margins)[in_core],))
    )


def itml(problem: Composition) -> Formulation:
    """Minimise tr(A₀⁻¹A) − logdet(A₀⁻¹A) − dim + Σ γ(t − log t − 1) with y(d/ξ⁰ − t) ≤ 0.

    Here t = ξ/ξ⁰. The variable is B in A = LWBWᵀLᵀ, where A₀ = LLᵀ and W whitens the pull of the
    prior and the similar pairs. Without W, the backends' duals are too rough to prove much.
    """
    X, dim, y = problem.X, problem.n_features, problem.pair_labels
    weights = problem.facts["pair_weights"]
    L = np.linalg.cholesky(np.asarray(problem.prior))
    targets = np.where(y > 0, *problem.facts["bounds"])
    Z = (X[problem.pairs[:, 0]] - X[problem.pairs[:, 1]]) @ L / np.sqrt(targets)[:, None]
    pulls = np.vstack([np.eye(dim), (Z * np.sqrt(weights)[:, None])[y > 0]])
    W = np.linalg.inv(np.linalg.qr(pulls, mode="r")) * np.sqrt(1 + weights.sum() / dim)
    B = cp.Variable((dim, dim), symmetric=True, name="B")
    A = (L @ W) @ B @ (L @ W).T
    log_det = cp.log_det(B) + 2 * np.linalg.slogdet(W)[1]
    divergence = cp.sum(cp.multiply(W.T @ W, B)) - log_det - dim
    if len(y) == 0:
        return Formulation(divergence, [], A)
    Z, (p, q) = Z @ W, np.triu_indices(dim)
    ratios = (Z[:, p] * Z[:, q] * np.where(p == q, 1, 2)) @ B[p, q]
    # Each t is measured in units of its pair's ratio at B = I, if that violates the bound.
    unit = np.sum(Z**2, axis=1)
    unit = np.where(y * (unit - 1) > 0, unit, 1.0)
    t = cp.Variable(len(y), name="t")
    met = cp.multiply(y, ratios / unit - t) <= 0
    slack = weights @ (cp.multiply(unit, t) - cp.log(t) - np.log(unit) - 1)
    return Formulation(
        divergence + slack, [met], A, lambda dual: Multipliers((dual(met) / (unit * targets),))
    )
