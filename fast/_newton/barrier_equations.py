"""The barrier method's Newton equations, for a symmetric Δ of order k:

    D∘Δ + Σₙ ⟨Gₙ, Δ⟩Gₙ = −gradient,   Gₙ = Σᵣ sym(uᵣₙvᵣₙᵀ),

with U and V of shape (R, N, k), and D of shape (k, k), or None for all ones.
"""

import math
from functools import partial

import numpy as np

from certmetric._numerics import Array, positive_solver, symmetric
from certmetric._operators import n_entries, pack, triangle, unpack
from certmetric.fast._newton.krylov import Budget, conjugate_gradients

# The equations are factorised up to this order, where conjugate gradients would cost more.
_LARGEST_FACTORED = 4000
_MAX_CG_STEPS = 1000
# In units of the barrier, a larger residual would lose the central path.
_LARGEST_RESIDUAL = 0.3


class BarrierEquations:
    def __init__(self) -> None:
        self._budget = Budget(_MAX_CG_STEPS)

    def solve(self, U: Array, V: Array, D: Array | None, gradient: Array) -> Array:
        (rank, count, dim), unknowns = U.shape, n_entries(len(gradient))
        order = min(count, unknowns)
        width = max(count, unknowns) if count > order or D is not None else dim + 100
        is_large = order > _LARGEST_FACTORED or order * min(width, unknowns) > _LARGEST_FACTORED**2
        products = (order**3 / 3 + order**2 * width) / (4 * rank * count * dim**2 + 1e6)
        scale = 1.0 if D is None else D

        def times(X: Array) -> Array:
            return scale * X + _adjoint(U, V, _apply(U, V, X))

        change = self._budget.solve(
            partial(conjugate_gradients, times, lambda r: r / scale, -gradient, goal=_goal),
            lambda: _factorised(U, V, D, gradient),
            None if is_large or count == 0 else products,
        )
        return symmetric(change)


def _goal(first: float) -> float:
    """Return a squared residual that is small enough for a quadratic rate."""
    return min(min(0.01, math.sqrt(max(first, 0.0))) * first, _LARGEST_RESIDUAL**2)


def _apply(U: Array, V: Array, matrix: Array) -> Array:
    """Return each ⟨Gₙ, matrix⟩."""
    return np.asarray(np.einsum("rnk,rnk->n", U @ matrix, V))


def _adjoint(U: Array, V: Array, shares: Array) -> Array:
    """Return Σ sharesₙ·Gₙ."""
    dim = U.shape[2]
    return symmetric((U * shares[:, None]).reshape(-1, dim).T @ V.reshape(-1, dim))


def _table(U: Array, V: Array, is_square: bool) -> Array:
    """Return each Gₙ, packed, as a row."""
    rows, columns, factor = triangle(U.shape[2])
    table = np.einsum("rnk,rnk->nk", U[..., rows], V[..., columns])
    if not is_square:
        table += np.einsum("rnk,rnk->nk", V[..., rows], U[..., columns])
    table *= factor if is_square else factor / 2
    return np.asarray(table)


def _factorised(U: Array, V: Array, D: Array | None, gradient: Array) -> Array:
    """Solve for Δ's entries; or by Woodbury's identity for the N products, if those are fewer."""
    rank, count, dim = U.shape
    diagonal = np.ones(n_entries(dim)) if D is None else D[triangle(dim)[:2]]
    if count >= len(diagonal):
        hessian = np.diag(diagonal)
        for first in range(0, count, _LARGEST_FACTORED):
            block = slice(first, first + _LARGEST_FACTORED)
            table = _table(U[:, block], V[:, block], U is V)
            hessian += table.T @ table
        return unpack(positive_solver(hessian)(-pack(gradient)), dim)
    if D is None and rank == 1:
        cross = U[0] @ V[0].T
        inner = cross**2 if U is V else ((U[0] @ U[0].T) * (V[0] @ V[0].T) + cross * cross.T) / 2
    else:
        table = _table(U, V, U is V) / np.sqrt(diagonal)
        inner = table @ table.T
    inner.flat[:: count + 1] += 1
    scale = 1.0 if D is None else D
    shares = positive_solver(inner)(_apply(U, V, gradient / scale))
    return (_adjoint(U, V, shares) - gradient) / scale
