"""Newton's equations for the augmented Lagrangian: (diag q + Σ Hessians)·x = b."""

from collections.abc import Callable, Sequence
from typing import TypeGuard

import numpy as np

from certmetric._numerics import Array, positive_solver, product, symmetric
from certmetric._operators import Hinges, pack, unpack
from certmetric._proximal import ConeHessian, Hessian, RowHessian
from certmetric.fast._newton.active_set import ActiveSetSystem
from certmetric.fast._newton.curvature import Curvature
from certmetric.fast._newton.krylov import Budget, conjugate_gradients

_LARGEST_FACTOR = 3000
# Up to this many unknowns, a factorisation costs no more than Python's own overhead.
_ALWAYS_FACTORED = 20
# So many rows of any map can join the active hinges, each as a whole matrix.
_MOST_DENSE = 8


class Equations:
    """Solves in the cone's eigenbasis where all else that is curved is a hinge's row."""

    def __init__(self, curvature: Array) -> None:
        self._is_isotropic = len(curvature) > _ALWAYS_FACTORED and not np.ptp(curvature)
        self._active_set, self._budget = ActiveSetSystem(), Budget()

    def solve(self, hessians: Sequence[Hessian], diagonal: Array, right: Array) -> Array:
        hessians = [hessian for hessian in hessians if hessian.n_rows]
        cones = [h for h in hessians if isinstance(h, ConeHessian) and h.map.span]
        if self._is_isotropic and [cone.map.shape[0] for cone in cones] == [len(right)]:
            rows = [hessian for hessian in hessians if hessian is not cones[0]]
            if _fit_active_set(rows):
                return self._in_eigenbasis(cones[0], rows, diagonal[0], right)
        size, count = len(right), sum(hessian.n_rows for hessian in hessians)

        def iterate(budget: int) -> tuple[Array, int]:
            def times(x: Array) -> Array:
                return sum((hessian(x) for hessian in hessians), diagonal * x)

            precondition = _preconditioner(cones, hessians, diagonal)
            return conjugate_gradients(times, precondition, right, budget)

        def factorise() -> Array:
            return positive_solver(sum((h.matrix() for h in hessians), np.diag(diagonal)))(right)

        factor_cost = count * size**2 + size**3 / 2 + 200 * count * size
        product_cost = 1000 * count + 2e6 * (1 + len(hessians))
        can_factor = size <= _LARGEST_FACTOR
        return self._budget.solve(
            iterate, factorise, factor_cost / product_cost if can_factor else None
        )

    def _in_eigenbasis(
        self, cone: ConeHessian, rows: Sequence[RowHessian], ridge: float, right: Array
    ) -> Array:
        Q = cone.vectors
        B = product(product(Q.T, unpack(right, len(Q))), Q)
        rotated = self._active_set.solve(_active_set(rows, Q), ridge + cone.weights, B)
        return pack(symmetric(product(product(Q, rotated), Q.T)))


def _fit_active_set(hessians: Sequence[Hessian]) -> TypeGuard[Sequence[RowHessian]]:
    """Tell whether all rows are hinges' or are few, and form one group at most."""
    rows = [h for h in hessians if isinstance(h, RowHessian)]
    fitting = [h for h in rows if h.map.as_hinges is not None or h.n_rows <= _MOST_DENSE]
    n_groups = sum(1 + int(np.ptp(h.groups)) for h in rows if h.groups is not None)
    return len(fitting) == len(hessians) and n_groups <= 1


def _active_set(hessians: Sequence[RowHessian], Q: Array) -> Curvature:
    """Join the active rows of several pieces in the basis Q, with the dense ones last."""
    coords, lists = Q, []
    for hessian in hessians:
        chosen, index = hessian.active, np.empty((0, 3), np.int64)
        if hessian.map.as_hinges is None:
            dense = unpack(hessian.map.rows(chosen), len(Q))
        else:
            hinges, coords = hessian.map.as_hinges
            n_listed = chosen.searchsorted(len(hinges.index))
            index = hinges.index.take(chosen[:n_listed], axis=0)
            dense = hinges.dense[chosen[n_listed:] - len(hinges.index)]
        # An offset does not bend anything, so it can mark the group through the join.
        marks = np.full(len(chosen), float(hessian.groups is not None))
        lists.append(Hinges(index, marks, hessian.weights, dense))
    active = Hinges.join(lists)
    return Curvature(active.transformed(Q), product(coords, Q), active.offset.nonzero()[0])


def _preconditioner(
    cones: Sequence[ConeHessian], hessians: Sequence[Hessian], diagonal: Array
) -> Callable[[Array], Array]:
    """Invert each cone's Hessian plus a diagonal for all else, in that cone's eigenbasis."""
    by_span = {cone.map.span.start: cone for cone in cones if cone.map.span}
    others = [h for h in hessians if not any(h is cone for cone in by_span.values())]
    sizes = sum((hessian.diagonal() for hessian in others), diagonal)
    blocks = [
        (c.map.span, c.vectors, c.weights + sizes[c.map.span].mean()) for c in by_span.values()
    ]

    def precondition(r: Array) -> Array:
        x = r / np.maximum(sizes, 1e-100)
        for span, Q, weights in blocks:
            x[span] = pack(Q @ (Q.T @ unpack(r[span], len(Q)) @ Q / weights) @ Q.T)
        return np.asarray(x)

    return precondition
