"""`solver="newton"`: picks the second-order method that suits the problem's shape."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from certmetric._model import Composition
from certmetric._numerics import Array, require_memory
from certmetric._operators import Slopes, n_entries
from certmetric.fast import _needs as needs
from certmetric.fast._driver import Algorithm, Proposal, Start, Step, evaluated
from certmetric.fast._large import Sizes, merging, screened, solve_sample
from certmetric.fast._newton.augmented import augmented
from certmetric.fast._newton.programs import coefficient_interior, matrix_interior
from certmetric.fast._newton.streamed import streamed
from certmetric.fast._newton.streamed_coefficients import streamed_coefficients

# The interior-point method's cost per step, N·p² + p³, up to which it is tried at all.
_INTERIOR_AFFORDABLE = 5e10
# The cost up to which it is tried even when only rounding error seems to be left.
_INTERIOR_CHEAP = 2e7
# Feature scales further apart than this slow the augmented Lagrangian method down.
_SCALE_SPREAD = 100.0
# With this many times more hinges than a sample has, solving the sample costs less than a sweep.
_SAMPLE_FIRST = 4000
_FEW_HINGES_PER_WEIGHT = 30
_PATIENCE = 5


def _coefficient_steps(problem: Composition, start: Start) -> Iterator[Step]:
    sizes, listed = Sizes.of(problem), Algorithm(coefficient_interior, max_iter=200)
    is_free = not (problem.domain.is_psd or any(need(problem) for need in needs.ON_PLANE))
    if problem.hinges.size > sizes.whole and is_free and len(problem.bases) > 1:
        if start.point is None:
            start = start._replace(point=solve_sample(listed, problem, start, sizes.sample))
        start = yield from streamed_coefficients(problem, start)
    yield from screened(listed, problem, start)


def _matrix_steps(problem: Composition, start: Start) -> Iterator[Step]:
    require_memory(
        240 * problem.rows.dim**2,
        f"a metric in {problem.rows.dim:,} dimensions",
        "reduce the features first, for example with PCA",
    )
    sizes = Sizes.of(problem)
    if problem.hinges.size > sizes.whole and problem.domain.max_trace is None:
        if start.point is None and problem.hinges.size > _SAMPLE_FIRST * sizes.sample:
            start = start._replace(point=solve_sample(_LISTED, problem, start, 4 * sizes.sample))
        start = yield from streamed(problem, start)
    yield from screened(_LISTED, problem, start)


def _listed_steps(problem: Composition, start: Start) -> Iterator[Step]:
    """Try the method that is likely the faster, then the other, then again with a cold start."""
    unknowns = n_entries(problem.rows.dim)
    cost = (problem.hinges.size + unknowns) * unknowns**2
    can_afford = cost <= _INTERIOR_AFFORDABLE
    interior_first = can_afford and not problem.whitening and _is_badly_scaled(problem)
    if interior_first:
        with suppress(np.linalg.LinAlgError):
            yield from matrix_interior(problem, start)
    with suppress(np.linalg.LinAlgError):
        if (yield from augmented(problem, start)) and cost > _INTERIOR_CHEAP:
            return
    if can_afford and not interior_first:
        with suppress(np.linalg.LinAlgError):
            yield from matrix_interior(problem, start)
    if start.point is not None:
        yield from augmented(problem, start._replace(point=None, multipliers=None))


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
    """A multiplier's rounding error grows with the penalty, so further runs start it low again."""
    last: Step = Proposal(None)
    for run in range(3):
        whiten = run > 0 or _is_badly_scaled(problem)
        for last in augmented(problem, start, whiten=whiten, patience=_PATIENCE):
            yield last
        point, multipliers, _ = evaluated(last)
        smooth = {k: s for k, s in enumerate(problem.sums) if s.has_dual and s.loss.smooth}
        if smooth and point is not None and multipliers is not None:
            # An envelope's slope lags far behind where f is nearly vertical, as a root is near 0.
            slopes = {k: term.explicit(Slopes(point)) for k, term in smooth.items()}
            yield Proposal(point, multipliers.replaced(slopes))
        start = start._replace(point=point, multipliers=multipliers, stride=0.01)


AUGMENTED = Algorithm(_any_terms, max_iter=1000, is_rough=True)
_LISTED = Algorithm(_listed_steps, max_iter=300)
_HELD = needs.need(
    "frobenius(), or a positive definite linear term",
    lambda p: p.absorbed.quadratic or p.whitening or _is_definite(p.slope),
)
_COEFFICIENTS = needs.need("bases(), or few hinges on diagonal()", _suits_coefficients)
NEWTON = Algorithm(
    partial(merging, _matrix_steps), max_iter=1000, needs=(needs.MATRIX, needs.HINGES_ALONE, _HELD)
)
COEFFICIENT_NEWTON = Algorithm(
    partial(merging, _coefficient_steps), max_iter=1000, needs=(_COEFFICIENTS, needs.HINGES_ALONE)
)
