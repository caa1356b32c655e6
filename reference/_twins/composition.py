"""Adds up the twins of a composition's parts. Each sees a copy, whose dual is its multiplier."""

import cvxpy as cp
import numpy as np

from certmetric._model import HINGES, Composition, SweptSum
from certmetric._numerics import Array, Indices, positive_factor
from certmetric._operators import Choices, ClassPairs, Multipliers, Slopes
from certmetric._parts import UNIT_ROWS, Box, Distances
from certmetric.reference._distances import distance_differences, hinge_loss, list_hinges
from certmetric.reference._formulation import DualReader, Formulation
from certmetric.reference._twins.domains import Region, domain_twin
from certmetric.reference._twins.parts import loss_twin, regulariser_twin, softmax_pairs


def formulate(problem: Composition) -> Formulation:
    regions = {b.name: domain_twin(b.domain, b.rows.X.shape[1], b.name) for b in problem.blocks}
    region, costs = regions["A"], []
    A, constraints = region.matrix, [c for each in regions.values() for c in each.constraints]
    copies: dict[int, cp.Constraint] = {}
    for number, part in enumerate(problem.sums):
        if part is not problem.hinges:
            entries, needed = _entries(problem.X, part.term.z, regions)
            constraints += needed
            if part.is_constraint:
                copies[number] = entries <= 0
                continue
            z = cp.Variable(entries.shape)
            values, own = loss_twin(part.loss, z)
            costs.append(cp.sum(cp.multiply(part.term.weight, values)))
            copies[number] = entries == z
            constraints += own
        elif part.size:
            hinges = list_hinges(problem.hinges)
            values, needed = distance_differences(problem.X, hinges.index, A)
            cost, copies[number] = hinge_loss(hinges, values)
            costs.append(cost)
            constraints += needed
    pieces = (piece for block in problem.blocks for piece in block.summands)
    for number, piece in enumerate(pieces, start=len(problem.sums)):
        matrix, unknown = regions[piece.unknown][:2]
        if piece.split.price:
            costs.append(piece.split.price * cp.norm1(unknown))
        elif piece.has_dual and not piece.is_opaque:
            copy = cp.Variable(matrix.shape, symmetric=piece.regulariser._is_symmetric)
            costs.append(regulariser_twin(piece.regulariser, copy))
            copies[number] = matrix - copy == 0
        else:
            costs.append(regulariser_twin(piece.regulariser, matrix))

    def multipliers(dual: DualReader) -> Multipliers:
        duals: dict[int, Array | Slopes] = {number: dual(copy) for number, copy in copies.items()}
        for number, part in enumerate(problem.sums):
            if isinstance(part, SweptSum):
                duals[number] = Slopes(problem.as_point(region.values.value))
        if problem.whitening is not None and HINGES in duals:
            anchor, _, far = problem.whitening.groups[list_hinges(problem.hinges).index].T
            duals[HINGES] = dual(copies[HINGES])[anchor == far]
        cone = None if region.cone is None else positive_factor(dual(region.cone))
        return Multipliers(cone=cone).replaced(duals)

    # The backends' tolerances are absolute, and a light divergence makes the optimum small.
    divisor = min(problem.natural_size, 1.0) if problem.logdets else 1.0
    further = {name: each.values for name, each in regions.items() if name != "A"}
    return Formulation(
        cp.sum(costs),
        [*constraints, *copies.values()],
        region.values,
        multipliers,
        divisor,
        further,
    )


def _entries(
    X: Array, z: Distances, regions: dict[str, Region]
) -> tuple[cp.Expression, list[cp.Constraint]]:
    """Return a + Σ W·d, and the constraints that it needs."""
    total, constraints = z.offset, list[cp.Constraint]()
    for unknown, pairs, W, weights in z.all_mapped():
        A = regions["A" if unknown is None else unknown.name].matrix
        rows = UNIT_ROWS if unknown is not None and isinstance(unknown.domain, Box) else X
        listed = pairs if isinstance(pairs, np.ndarray) else _listed(pairs)
        if weights is None:
            d, needed = distance_differences(rows, listed[:, [0, 1, 0]], A)
            constraints += needed
        else:
            differences = rows[listed[:, 0]] - rows[listed[:, 1]]
            d = cp.hstack([cp.sum(cp.multiply((differences.T * weights) @ differences, A))])
        total = W @ d + total
    return total, constraints


def _listed(rule: ClassPairs | Choices) -> Indices:
    if isinstance(rule, Choices):
        return softmax_pairs(rule)
    labeled = np.flatnonzero(rule.codes >= 0)
    pairs = labeled[np.column_stack(np.triu_indices(len(labeled), 1))]
    return np.asarray(pairs[(rule.codes[pairs[:, 0]] == rule.codes[pairs[:, 1]]) == rule.same])
