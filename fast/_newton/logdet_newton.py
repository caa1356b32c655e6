"""`solver="newton"` for ITML: Newton's method on the objective with its slacks eliminated.

The logdet is its own barrier, so its weight μ is lowered to 1 as in an interior-point method, with
a dual estimate Y ≈ μB⁻¹. Steps are taken in the Nesterov–Todd coordinates, where B = FᵀΛF and
Y = F⁻¹ΛF⁻ᵀ. There the barrier's Hessian is the identity, and a violated pair with image z adds
γ(uᵀΔu)uuᵀ for u = z/√d. That is well conditioned whatever the scales of the features.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from certmetric._core import DivergenceProblem
from certmetric._distances import Multipliers, n_entries, pack, triangle, triangular, unpack
from certmetric._numerics import Array, gram, positive_solver, symmetric
from certmetric.fast._driver import Algorithm, Proposal, Start

# Newton's equations are factorised up to this order, where conjugate gradients would cost more.
_LARGEST_FACTORED = 4000
_MAX_CG_STEPS = 1000

_TO_BOUNDARY = 0.9

_WARM_STEPS = 15
_BARRIER_FALL = 0.1


def logdet_newton(problem: DivergenceProblem, start: Start) -> Iterator[Proposal]:
    if start.point is not None:
        factor = triangular(problem.restrict(start.point))
        yield from islice(_follow(problem, factor, 1.0), _WARM_STEPS)
    # For a large μ every similar pair is violated and no other, and B = μ(I + Σ γzzᵀ/u)⁻¹.
    similar = problem.whitened[problem.pair_labels > 0]
    roots = np.sqrt((problem.weights / problem.targets)[problem.pair_labels > 0])
    upper = triangular(np.vstack([similar * roots[:, None], np.eye(problem.n_features)]))
    mu = 1 + float(problem.weights.sum()) / problem.n_features
    yield from _follow(problem, np.sqrt(mu) * np.linalg.inv(upper).T, mu)


def _follow(problem: DivergenceProblem, factor: Array, mu: float) -> Iterator[Proposal]:
    """Start from B = factorᵀ·factor and Y = μB⁻¹."""
    signs, weights = problem.pair_labels, problem.weights
    factor, spectrum = factor / mu**0.25, np.full(problem.n_features, np.sqrt(mu))
    idle, direction = 0, _Direction()
    while idle < 3:
        images = problem.whitened @ factor.T
        distances = images**2 @ spectrum
        units, ratios = images / np.sqrt(distances)[:, None], distances / problem.targets
        on = signs * (ratios - 1) > 0
        pulls, trace = weights[on] * (ratios[on] - 1), factor @ factor.T
        gradient = symmetric(trace - np.diag(mu / spectrum) + (units[on].T * pulls) @ units[on])
        change = direction(units[on], weights[on], gradient)
        stretch = np.einsum("ij,ij->i", units @ change, units)
        values = np.linalg.eigvalsh(change / np.sqrt(np.outer(spectrum, spectrum)))
        length = _step_length(problem, ratios, stretch, values, float(np.sum(trace * change)), mu)
        factor, spectrum = _rescaled(factor, spectrum, length * change, mu / spectrum, change)
        # The multipliers that the full step predicts leave a gap of only about ‖Δ‖²/2.
        alpha = on * signs * weights * (ratios - 1 + stretch) / distances
        yield Proposal(
            problem.lift(np.sqrt(spectrum)[:, None] * factor), Multipliers(others=(alpha,))
        )
        idle = 0 if length * np.abs(values).max() > 1e-12 else idle + 1
        if mu > 1 and (length > 0.5 or idle):
            mu, idle = max(1.0, _BARRIER_FALL * mu), 0


def _rescaled(
    factor: Array, spectrum: Array, step: Array, centre: Array, change: Array
) -> tuple[Array, Array]:
    """Move B by `step` and Y towards diag(centre) − change, and return the new F and Λ."""
    dual_change = np.diag(centre - spectrum) - change
    lowest = np.linalg.eigvalsh(dual_change / np.sqrt(np.outer(spectrum, spectrum)))[0]
    dual_length = _TO_BOUNDARY / max(-lowest, _TO_BOUNDARY)
    primal = np.linalg.cholesky(np.diag(spectrum) + step)
    dual = np.linalg.cholesky(np.diag(spectrum) + dual_length * dual_change)
    _, spectrum, right = np.linalg.svd(dual.T @ primal)
    return (right @ primal.T / np.sqrt(spectrum)[:, None]) @ factor, spectrum


class _Direction:
    """Solves Δ + Σ γₖ(uₖᵀΔuₖ)uₖuₖᵀ = −gradient, for U of shape (N, d).

    Conjugate gradients serve until they once cost more than a factorisation.
    """

    def __init__(self) -> None:
        self._iterates = True

    def __call__(self, U: Array, weights: Array, gradient: Array) -> Array:
        count, dim = U.shape
        if count == 0:
            return -gradient
        order = min(count, n_entries(dim))
        if order > _LARGEST_FACTORED:
            return _conjugate_gradients(U, weights, gradient, _MAX_CG_STEPS)[0]
        work = order**3 / 3 + order**2 * (count if order < count else dim + 100)
        budget = int(work / (4 * count * dim**2 + 1e6))
        if self._iterates and budget >= 20:
            change, self._iterates = _conjugate_gradients(U, weights, gradient, budget)
            if self._iterates:
                return change
        return _factorised(U, weights, gradient)


def _factorised(U: Array, weights: Array, gradient: Array) -> Array:
    """Solve in the space of the pairs or of the matrix's entries, whichever is smaller."""
    count, dim = U.shape
    if count < n_entries(dim):
        solve = positive_solver((U @ U.T) ** 2 + np.diag(1 / weights))
        shares = solve(np.einsum("ij,ij->i", U @ gradient, U))
        return symmetric((U.T * shares) @ U - gradient)
    rows, columns, factor = triangle(dim)
    hessian = np.eye(len(rows))
    for first in range(0, count, _LARGEST_FACTORED):
        block = slice(first, first + _LARGEST_FACTORED)
        hessian += gram(U[block, rows] * U[block, columns] * factor, weights[block])
    return unpack(positive_solver(hessian)(-pack(gradient)), dim)


def _conjugate_gradients(
    U: Array, weights: Array, gradient: Array, budget: int
) -> tuple[Array, bool]:
    """Also tell whether the residual became small enough for a quadratic rate."""
    change, residual, search = np.zeros_like(gradient), -gradient, -gradient
    size = float(np.vdot(residual, residual))
    goal = min(0.01, np.sqrt(size)) * size
    for _ in range(budget):
        if not size > goal:
            break
        image = search + (U.T * (weights * np.einsum("ij,ij->i", U @ search, U))) @ U
        length = size / np.vdot(search, image)
        change, residual = change + length * search, residual - length * image
        size, last_size = float(np.vdot(residual, residual)), size
        search = residual + size / last_size * search
    return symmetric(change), not size > goal


def _step_length(
    problem: DivergenceProblem,
    ratios: Array,
    stretch: Array,
    values: Array,
    trace_slope: float,
    mu: float,
) -> float:
    """Minimise along the step, on which distances and eigenvalues move linearly."""

    def slopes(t: float) -> tuple[float, float]:
        growth, bend = 1 + t * stretch, values / (1 + t * values)
        active = problem.weights * (problem.pair_labels * (ratios * growth - 1) > 0)
        first = trace_slope - mu * bend.sum() + active @ (stretch * (ratios - 1 / growth))
        return float(first), float(mu * bend @ bend + active @ (stretch / growth) ** 2)

    first_slope = slopes(0.0)[0]
    if not first_slope < 0:
        return 0.0
    low, high = 0.0, min(1e3, _TO_BOUNDARY / max(-float(values[0]), 1e-300))
    if slopes(high)[0] <= 0:
        return high
    t = min(1.0, high / 2)
    for _ in range(50):
        slope, curvature = slopes(t)
        if abs(slope) <= -1e-4 * first_slope:
            break
        low, high = (t, high) if slope < 0 else (low, t)
        guess = t - slope / curvature
        t = guess if low < guess < high else (low + high) / 2
    return t


LOGDET_NEWTON = Algorithm(logdet_newton, max_iter=1000)
