"""Newton's equations for active hinges: D∘X + Σ sₖ⟨Gₖ, X⟩Gₖ = B, for X of shape (k, k)."""

from collections.abc import Callable

import numpy as np

from certmetric._numerics import Array, gram, positive_solver
from certmetric._operators import n_entries, pack, triangle, unpack
from certmetric._proximal import hinge_diagonal
from certmetric.fast._newton.curvature import Curvature, RoughCurvature
from certmetric.fast._newton.krylov import Budget, conjugate_gradients

_LARGEST_FACTOR = 5000
_LARGEST_TABLE = 4e7


class ActiveSetSystem:
    def __init__(self) -> None:
        self._budget, self._is_single_enough = Budget(), True

    def solve(self, active: Curvature, D: Array, B: Array) -> Array:
        order, count, size, coords = len(D), len(active.weights), n_entries(len(D)), active.coords
        if count == 0:
            return B / D
        smaller = min(count, size)
        # Both costs are in floating-point operations at the speed of a matrix product.
        factor_cost = smaller * count * size + smaller**3 / 2 + 200 * count * size
        product_cost = 2 * min(len(coords), 3 * count) * order**2 + 10 * count * order + 1e6
        can_factor = smaller <= _LARGEST_FACTOR and count * size <= _LARGEST_TABLE
        return self._budget.solve(
            lambda budget: self._iterate(active, D, B, budget),
            lambda: _factorised(active, D, B),
            factor_cost / product_cost if can_factor else None,
        )

    def _iterate(self, exact: Curvature, D: Array, B: Array, budget: int) -> tuple[Array, int]:
        """Use single precision until a solution misses ⟨X, HX⟩ = ⟨X, B⟩, which each must meet."""
        # Fewer active hinges than unknowns leave most directions with D's curvature alone.
        share = min(len(exact.active) / n_entries(len(D)), 1.0) ** 3
        inverse = 1 / (D + share * hinge_diagonal(exact.active, exact.coords, exact.weights, 300))

        def solve(curvature: Callable[[Array], Array]) -> tuple[Array, int]:
            return conjugate_gradients(lambda X: D * X + curvature(X), inverse.__mul__, B, budget)

        if self._is_single_enough:
            X, used = solve(RoughCurvature(exact))
            gain = np.vdot(X, B)
            if abs(exact.along(X) + np.vdot(X, D * X) - gain) <= 0.01 * gain:
                return X, used
            self._is_single_enough = False
        return solve(exact)


def _factorised(active: Curvature, D: Array, B: Array) -> Array:
    """Factor the smaller of the two Gram matrices of T = diag(weights)^½ · G · diag(D)^-½."""
    rows, columns, _ = triangle(len(D))
    scale = D[rows, columns] ** -0.5
    table, weights = active.table(), active.weights
    table *= scale
    right = pack(B) * scale
    if len(table) >= len(right):
        matrix = gram(table, weights)
        matrix.flat[:: len(matrix) + 1] += 1
        return unpack(scale * positive_solver(matrix)(right), len(D))
    matrix = table @ table.T
    matrix.flat[:: len(matrix) + 1] += 1 / weights
    invert = positive_solver(matrix)
    x = right - invert(table @ right) @ table
    error = right - x - (weights * (table @ x)) @ table
    return unpack(scale * (x + error - invert(table @ error) @ table), len(D))
