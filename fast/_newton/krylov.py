"""Conjugate gradients for Newton's equations, and the choice between them and a factorisation."""

from collections.abc import Callable

import numpy as np

from certmetric._numerics import Array

# Closer solutions save fewer Newton steps than they cost in products.
_ACCURACY = 0.25
_FEWEST_PRODUCTS = 20


class Budget:
    """Takes conjugate gradients while they are cheaper than a factorisation."""

    def __init__(self, most_products: int = 300) -> None:
        self._most_products, self._last_needed = most_products, 0

    def solve(
        self,
        iterate: Callable[[int], tuple[Array, int]],
        factorise: Callable[[], Array],
        products: float | None,
    ) -> Array:
        """A factorisation costs as much as so many `products`; None if there can be none."""
        budget = self._most_products if products is None else int(products)
        if products is None or budget > max(self._last_needed, _FEWEST_PRODUCTS):
            x, used = iterate(budget)
            self._last_needed = used if used < budget else 2 * budget
            if used < budget or products is None:
                return x
        return factorise()


def conjugate_gradients(
    times: Callable[[Array], Array],
    precondition: Callable[[Array], Array],
    B: Array,
    budget: int,
    goal: Callable[[float], float] = lambda first: _ACCURACY**2 * first,
) -> tuple[Array, int]:
    """Return a rough solution of times(X) = B, and the number of products used.

    A residual r has the size ⟨r, precondition(r)⟩. `goal` maps the first size to the last.
    """
    X, residual = np.zeros_like(B), B.copy()
    direction = precondition(residual)
    size = float(np.vdot(residual, direction))
    enough = goal(size)
    for used in range(budget):
        if not size > enough:
            return X, used
        image = times(direction)
        length = size / np.vdot(direction, image)
        X += length * direction
        residual -= length * image
        scaled = precondition(residual)
        size, last_size = float(np.vdot(residual, scaled)), size
        direction = scaled + (size / last_size) * direction
    return X, budget
