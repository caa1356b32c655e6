"""Writes hinges on a matrix, or on coefficients, as programs for the interior-point method."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from certmetric._model import HINGES, Composition
from certmetric._numerics import Array, Table, gram, require_memory
from certmetric._operators import (
    Hinges,
    Multipliers,
    pack,
)
from certmetric._proximal import Identity, Outer
from certmetric.fast._driver import Proposal, Start, Step, Throttle
from certmetric.fast._general import MatrixSpace
from certmetric.fast._newton import interior
from certmetric.fast._newton.bases_table import SAMPLE_PER_BASE, BasesTable

# N·p², up to which a careful step takes a few milliseconds.
_CAREFUL_UP_TO = 2e7
# N·p, up to which the table stays in the cache.
_DIRECT_UP_TO = 400_000
# Keeps a step finite in directions that a sample does not see.
_RIDGE = 1e-12


def matrix_interior(problem: Composition, start: Start) -> Iterator[Proposal]:
    """Solve in whitened coordinates, where the identity is a fair guess."""
    hinges, space = _with_cap(problem), MatrixSpace(problem, problem.block, whiten=True)
    curvature = 2 * problem.absorbed.quadratic * space.squares
    program = interior.Program(
        table=Table(space.of_hinges(hinges).table),
        offset=hinges.offset,
        weight=hinges.weight,
        root=np.diag(np.sqrt(curvature))[curvature > 0],
        slope=space.gradient(problem.slope),
        start=pack(np.eye(problem.rows.dim)),
        cone=Identity(space.size),
        careful=len(hinges) * space.size**2 <= _CAREFUL_UP_TO,
    )
    for x, alpha, _, _ in interior.iterate(program):
        yield Proposal(space.point(x), Multipliers((alpha[: problem.hinges.size],)))


def _with_cap(problem: Composition) -> Hinges:
    """List the hinges. For a cap η, w[tr A/η − 1]₊ is an exact penalty once w > f(0) − min f."""
    hinges, order = problem.hinges.listed, problem.rows.dim
    if (cap := problem.domain.max_trace) is None:
        return hinges
    zero = problem.rows.lift(np.empty((0, order)))
    weight = 2 * (problem.value(zero) - problem.lower_bound()) + problem.natural_size
    return hinges.with_dense(np.eye(order) / cap, -1.0, weight)


def coefficient_interior(problem: Composition, start: Start) -> Iterator[Step]:
    """Solve for the coefficients of bases or of a diagonal; and if need be, once more with care."""
    latest, throttle, weight = Proposal(None), Throttle(start.tol), problem.absorbed.price
    with suppress(np.linalg.LinAlgError):
        for latest, gap in _coefficient_steps(problem, start, weight, careful=False):
            yield throttle(latest, gap)
    if start.forcing:
        return
    # A lower weight leaves the multipliers room for the bound's rounding allowance.
    error = problem.hinges.minorant((latest.multipliers or Multipliers()).of(HINGES)).error
    room = 4 * error * np.sum(problem.domain.directions(problem.rows) ** 2, axis=1).max()
    lower = max(weight - room, weight / 2) if weight else -room
    for latest, _ in _coefficient_steps(problem, start, lower, careful=True):
        yield latest


def _coefficient_steps(
    problem: Composition, start: Start, l1_weight: float, *, careful: bool
) -> Iterator[tuple[Proposal, float]]:
    """Write λ‖c‖₁ as λΣc + Σ 2λ[−cᵢ]₊, one more hinge per base. A high weight there keeps c ≥ 0."""
    hinges, domain = problem.hinges.listed, problem.domain
    U = domain.directions(problem.rows)
    n_bases, cone = len(U), "simplex" if domain.is_diagonal else problem.cone
    require_memory(
        16 * (len(hinges) + n_bases) * n_bases,
        f"a table of {len(hinges):,} hinges by {n_bases:,} coefficients",
        "use fewer of either",
    )
    rows = hinges.along(problem.rows.coords, U)
    slope = np.einsum("ij,ij->i", U @ problem.slope, U) + (0.0 if domain.total else l1_weight)
    root, anchor = _smoothed_hinges(problem, start, U)
    slope = slope - root @ anchor @ root
    # The most that the objective's slope in each coefficient can be, at c = 0.
    steepest = np.abs(slope) + np.abs(root) @ np.abs(anchor) @ np.abs(root)
    for k in range(0, len(rows), 256):
        steepest += hinges.weight[k : k + 256] @ np.abs(rows[k : k + 256])
    # No multiplier of c ≥ 0 exceeds the spread of those, so at this weight no cᵢ is negative.
    prohibitive = 4 * float(np.max(steepest)) or 1.0
    sign_weight = prohibitive if cone == "simplex" else min(max(2 * l1_weight, 0.0), prohibitive)
    # The method needs some hinge, and smoothed ones are none.
    sign_weight = sign_weight or (0.0 if len(hinges) else _RIDGE * prohibitive)
    has_cone, n_signs = cone == "psd" and sign_weight < prohibitive, n_bases if sign_weight else 0
    sign_weights: Array = np.full(n_signs, sign_weight)
    if domain.total:
        # Short distances call for large coefficients of both signs, as far as their weight allows.
        size = problem.natural_size / (float(np.mean(steepest)) + sign_weight or 1.0)
        first = np.full(n_bases, max(domain.total, size))
    else:
        steepest = np.where(steepest > 0, steepest, prohibitive)
        first = (problem.natural_size or 1.0) / steepest
        # Without a total, each coefficient has a scale of its own.
        sign_weights = 4 * steepest if cone == "simplex" else sign_weights
    # Where c ≥ 0, most coefficients end at 0, and the sample is that much smaller.
    least_sampled = SAMPLE_PER_BASE * n_bases * (0.5 if cone == "simplex" else 2)
    is_small = rows.size < _DIRECT_UP_TO or len(rows) < least_sampled
    whitener = problem.on_bases.psd_cone.whitener if has_cone else np.empty(0)
    program = interior.Program(
        table=Table(np.vstack([rows, -np.eye(n_signs, n_bases)]))
        if careful or is_small or not n_signs
        else BasesTable(rows, hinges, problem.rows.coords, U),
        offset=np.append(hinges.offset, np.zeros(n_signs)),
        weight=np.append(hinges.weight, sign_weights),
        root=root,
        slope=slope,
        start=first / n_bases,
        cone=Outer(problem.bases @ whitener if has_cone else np.empty((n_bases, 0))),
        total=domain.total,
        careful=careful,
    )
    for coef, alpha, cone_factor, gap in interior.iterate(program):
        multipliers = Multipliers(
            (alpha[: len(hinges)],), cone_factor @ whitener.T if has_cone else None
        )
        point = domain.near(np.diag(coef) if domain.is_diagonal else coef)
        yield Proposal(point, multipliers), gap


def _smoothed_hinges(problem: Composition, start: Start, U: Array) -> tuple[Array, Array]:
    """Return R and c₀, so that a subproblem's smoothed hinges are ‖R(c − c₀)‖²/2 near its start."""
    if not start.forcing or (point := start.point) is None:
        return np.empty((0, len(U))), np.zeros(len(U))
    term = problem.sums[HINGES]
    ((_, _, hinges),), _, weight, _ = term.affine()
    active = np.flatnonzero(term.loss.curvature(hinges.residuals(problem.rows, point)))
    table = hinges.subset(active).along(problem.rows.coords, U)
    values, vectors = np.linalg.eigh(gram(table, weight[active]))
    root = (vectors * np.sqrt(np.maximum(values, _RIDGE * values[-1]))).T
    return root, point.matrix.diagonal() if point.coef is None else point.coef
