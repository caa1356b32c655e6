"""`solver="newton"` for ITML: Newton's method on the objective with its slacks eliminated.

Each step is taken in the coordinates where the present B is the identity, so B + dB = Fᵀ(I + Δ)F.
There the divergence's Hessian is the identity, and a violated pair with unit vector u adds
γ(uᵀΔu)uuᵀ. That is well conditioned whatever the scales of the features.
"""

from collections.abc import Iterator

import numpy as np

from certmetric.fast._driver import Algorithm, Proposal, Start
from certmetric.fast._linear import gram, positive_solver
from certmetric.fast._symmetric import n_entries, pack, triangle, unpack
from certmetric.problems._arrays import Array, symmetric
from certmetric.problems._itml import DivergenceProblem
from certmetric.problems._points import Multipliers

# Newton's equations are factorised up to this order, and left to conjugate gradients above it.
_FACTOR_LIMIT = 400
_MAX_CG_STEPS = 300

# A step changes no eigenvalue by more than this factor: near the boundary, steps get short.
_LARGEST_SHRINK = 5.0


def logdet_newton(problem: DivergenceProblem, start: Start) -> Iterator[Proposal]:
    signs, weights = problem.pair_labels, problem.weights
    identity = np.eye(problem.n_features)
    factor = identity
    if start.point is not None:
        factor = np.linalg.qr(problem.restrict(start.point), mode="r")
    idle = 0
    while idle < 3:
        images = problem.whitened @ factor.T
        distances = np.einsum("ij,ij->i", images, images)
        units, ratios = images / np.sqrt(distances)[:, None], distances / problem.targets
        on = signs * (ratios - 1) > 0
        pulls, gram_matrix = weights[on] * (ratios[on] - 1), factor @ factor.T
        gradient = symmetric(gram_matrix - identity + (units[on].T * pulls) @ units[on])
        change = _direction(units[on], weights[on], gradient)
        stretch = np.einsum("ij,ij->i", units @ change, units)
        values, vectors = np.linalg.eigh(change)
        length = _step_length(problem, ratios, stretch, values, np.vdot(gram_matrix, change))
        factor = (vectors * np.sqrt(1 + length * values)).T @ factor
        # The multipliers that the full step predicts leave a gap of only about ‖Δ‖²/2.
        alpha = on * signs * weights * (ratios - 1 + stretch) / distances
        yield Proposal(problem.lift(factor), Multipliers(alpha))
        idle = 0 if length * np.abs(values).max() > 1e-12 else idle + 1


def _direction(U: Array, weights: Array, gradient: Array) -> Array:
    """Solve Δ + Σ γₖ(uₖᵀΔuₖ)uₖuₖᵀ = −gradient, for U of shape (N, d)."""
    count, dim = U.shape
    if count == 0:
        return -gradient
    if min(count, n_entries(dim)) > _FACTOR_LIMIT or min(count, n_entries(dim)) * count > 2e7:
        return _conjugate_gradients(U, weights, gradient)
    if count < n_entries(dim):
        solve = positive_solver((U @ U.T) ** 2 + np.diag(1 / weights))
        shares = solve(np.einsum("ij,ij->i", U @ gradient, U))
        return symmetric((U.T * shares) @ U - gradient)
    rows, columns, factor = triangle(dim)
    hessian = gram(U[:, rows] * U[:, columns] * factor, weights) + np.eye(len(rows))
    return unpack(positive_solver(hessian)(-pack(gradient)), dim)


def _conjugate_gradients(U: Array, weights: Array, gradient: Array) -> Array:
    change, residual, search = np.zeros_like(gradient), -gradient, -gradient
    size = float(np.vdot(residual, residual))
    goal = min(0.01, np.sqrt(size)) * size
    for _ in range(_MAX_CG_STEPS):
        if not size > goal:
            break
        image = search + (U.T * (weights * np.einsum("ij,ij->i", U @ search, U))) @ U
        length = size / np.vdot(search, image)
        change, residual = change + length * search, residual - length * image
        size, last_size = float(np.vdot(residual, residual)), size
        search = residual + size / last_size * search
    return symmetric(change)


def _step_length(
    problem: DivergenceProblem, ratios: Array, stretch: Array, values: Array, trace_slope: float
) -> float:
    """Minimise along the step, on which distances and eigenvalues move linearly."""

    def slopes(t: float) -> tuple[float, float]:
        growth, bend = 1 + t * stretch, values / (1 + t * values)
        weights = problem.weights * (problem.pair_labels * (ratios * growth - 1) > 0)
        first = trace_slope - bend.sum() + weights @ (stretch * (ratios - 1 / growth))
        return float(first), float(bend @ bend + weights @ (stretch / growth) ** 2)

    first_slope = slopes(0.0)[0]
    if not first_slope < 0:
        return 0.0
    low, high = 0.0, min(1e3, (1 - 1 / _LARGEST_SHRINK) / max(-float(values[0]), 1e-300))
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
