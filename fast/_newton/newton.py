"""`solver="newton"`: picks the second-order method that suits the problem's shape."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from certmetric._model import Composition
from certmetric._numerics import Array
from certmetric._operators import Metric, Slopes, n_entries
from certmetric.fast import _needs as needs
from certmetric.fast._driver import Algorithm, Proposal, Start, Step, evaluated, translated
from certmetric.fast._general import Perturbed
from certmetric.fast._newton.augmented import augmented
from certmetric.fast._newton.programs import coefficient_interior, matrix_interior

# The interior-point method's cost per step, N·p² + p³, up to which it is tried at all.
_INTERIOR_AFFORDABLE = 5e10
# The cost up to which it is tried even when only rounding error seems to be left.
_INTERIOR_CHEAP = 2e7
# Feature scales further apart than this slow the augmented Lagrangian method down.
_SCALE_SPREAD = 100.0
_FEW_HINGES_PER_WEIGHT = 30
_PATIENCE = 5
# Whitening pays with so many entries for each unknown, whose curvature is so many times that of
# ‖A‖². Beside that term it takes general equations, which are cheap only for few unknowns.
_MANY_ENTRIES, _OUTWEIGHED, _FEW_UNKNOWNS = 20, 200.0, 600


def _listed_steps(problem: Composition, start: Start) -> Iterator[Step]:
    """Try the method that is likely the faster, then the other, then again with a cold start."""
    # Beside ‖A‖², whitening would rule out the fast equations for hinges alone.
    whiten = not problem.absorbed.quadratic and _pays_to_whiten(problem)
    if start.forcing:
        yield from augmented(problem, start, whiten=whiten)
        return
    unknowns = n_entries(problem.rows.dim)
    cost = (problem.hinges.size + unknowns) * unknowns**2
    can_afford = cost <= _INTERIOR_AFFORDABLE
    interior_first = can_afford and not problem.whitening and _is_badly_scaled(problem)
    if interior_first:
        with suppress(np.linalg.LinAlgError):
            yield from matrix_interior(problem, start)
    with suppress(np.linalg.LinAlgError):
        if (yield from augmented(problem, start, whiten=whiten)) and cost > _INTERIOR_CHEAP:
            return
    if can_afford and not interior_first:
        with suppress(np.linalg.LinAlgError):
            yield from matrix_interior(problem, start)
    if start.point is not None:
        yield from augmented(problem, start._replace(point=None, multipliers=None, state=None))


def _pays_to_whiten(problem: Composition) -> bool:
    """Whitening evens out the losses' curvature, at the expense of the regularisers'."""
    unknowns, quadratic = problem.block.n_unknowns, problem.absorbed.quadratic
    if problem.whitening or any(term.has_dual for term in problem.block.summands):
        return False
    variance = problem.rows.mean_squared_distance / 2 / max(problem.rows.dim, 1)
    is_outweighed = problem.natural_size * variance**2 > _OUTWEIGHED * quadratic
    is_light = not quadratic or (is_outweighed and unknowns <= _FEW_UNKNOWNS)
    return is_light and sum(term.size for term in problem.sums) >= _MANY_ENTRIES * unknowns


def _suits_coefficients(problem: Composition) -> bool:
    """On a diagonal, the augmented Lagrangian method wins with many hinges, or with ‖A‖²."""
    is_few = problem.hinges.size <= _FEW_HINGES_PER_WEIGHT * problem.rows.dim
    is_linear = problem.domain.is_diagonal and not problem.absorbed.quadratic
    return problem.domain.has_coefficients or (is_linear and is_few)


def _is_definite(matrix: Array) -> bool:
    values = np.linalg.eigvalsh(matrix)
    return bool(len(values) and values[0] > 1e-6 * values[-1])


def _is_badly_scaled(problem: Composition) -> bool:
    spread = problem.rows.coords.std(axis=0)
    return bool(spread.max() > _SCALE_SPREAD * np.median(spread))


def _any_terms(problem: Composition, start: Start) -> Iterator[Step]:
    """A multiplier's rounding error grows with the penalty, so further runs start it low again.

    They also leave the multipliers a margin inside the dual's constraints.
    """
    last: Step = Proposal(None)
    whiten = _pays_to_whiten(problem) or _is_badly_scaled(problem)
    steps: Iterator[Step] = augmented(problem, start, whiten=whiten, patience=_PATIENCE)
    for _ in range(3):
        for last in steps:
            yield last
        point, multipliers = evaluated(last)[:2]
        if start.forcing:
            return
        smooth = {k: s for k, s in enumerate(problem.sums) if s.has_dual and s.loss.smooth}
        if smooth and point is not None and multipliers is not None:
            # An envelope's slope lags far behind where f is nearly vertical, as a root is near 0.
            slopes = {k: term.explicit(Slopes(point)) for k, term in smooth.items()}
            yield Proposal(point, multipliers.replaced(slopes))
        start = start._replace(point=point, multipliers=multipliers, stride=0.01, state=None)
        steps = _with_margin(problem, start, point or problem.initial_point())


def _with_margin(problem: Composition, start: Start, point: Metric) -> Iterator[Step]:
    size = np.nan_to_num(abs(problem.value(point) - problem.constant), posinf=0.0)
    is_tight = problem.bound.can_be_infeasible or problem.bound.has_equality
    perturbed = Perturbed(problem, problem.sums, point, start.tol * size / 4 * is_tight)

    def undone(proposal: Proposal) -> Proposal:
        return Proposal(proposal.point, perturbed.undone(proposal.multipliers))

    for step in augmented(perturbed.problem, start, whiten=True, patience=_PATIENCE):
        yield translated(undone, step)


AUGMENTED = Algorithm(_any_terms, max_iter=1000, is_rough=True, is_second_order=True)
_HELD = needs.need(
    "frobenius(), or a positive definite linear term",
    lambda p: p.absorbed.quadratic or p.whitening or _is_definite(p.slope),
)
_COEFFICIENTS = needs.need("bases(), or few hinges on diagonal()", _suits_coefficients)
NEWTON = Algorithm(
    _listed_steps,
    max_iter=1000,
    is_second_order=True,
    needs=(needs.MATRIX, needs.HINGES_ALONE, _HELD),
)
COEFFICIENT_NEWTON = Algorithm(
    coefficient_interior,
    max_iter=1000,
    is_second_order=True,
    needs=(_COEFFICIENTS, needs.HINGES_ALONE),
)
