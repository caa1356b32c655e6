"""Determinants of a metric, and the divergences built on φ(t) = t − log t − 1."""

import math

import numpy as np
from scipy.linalg.lapack import dtrtri

from certmetric._numerics import EPS, Array, Enclosure
from certmetric._operators.residuals import TIGHT

# A factor's column that lies this close to the span of the others counts as dependent.
_DEPENDENT = 1e-9


def triangular(factor: Array) -> Array:
    """Return the upper triangular R with RᵀR = FᵀF."""
    return np.asarray(np.linalg.qr(factor, mode="r"))


def full_rank(factor: Array) -> Array:
    """Return `factor`, shape (r, d), or else one with a thin diagonal added if FᵀF is singular."""
    lengths = np.linalg.norm(factor, axis=0)
    if _is_diagonal(factor) and np.all(lengths > 0):
        return factor
    if len(factor) >= factor.shape[1]:
        pivots = np.abs(triangular(factor).diagonal())
        if np.all(pivots > _DEPENDENT * lengths) and np.all(lengths > 0):
            return factor
    return thickened(factor)


def _is_diagonal(factor: Array) -> bool:
    is_square = len(factor) == factor.shape[1]
    return is_square and bool(np.count_nonzero(factor) == np.count_nonzero(factor.diagonal()))


def thickened(factor: Array) -> Array:
    """Add 1e-12 of its diagonal to FᵀF, and return a square factor of that."""
    lengths = np.linalg.norm(factor, axis=0)
    lengths = np.where(lengths > 0, lengths, lengths.max() or 1e6)
    return triangular(np.vstack([factor, np.diag(1e-6 * lengths)]))


def enclose_log_det(factor: Array) -> Enclosure:
    """Enclose logdet FᵀF, whatever the scales of F's columns. The lower end may be −∞.

    The QR factors are exact for columns that are each off by a share ε. That moves logdet R by at
    most −log(1 − x), with x = ε Σ ‖column a of F‖·‖row a of R⁻¹‖.
    """
    count, dim = factor.shape
    lengths = np.linalg.norm(factor, axis=0)
    if count < dim or not lengths.all():
        return Enclosure.between(-math.inf, math.inf)
    upper = triangular(factor)
    inverse, singular = dtrtri(upper / lengths)
    moved = (count + dim + 4) * EPS * float(np.linalg.norm(inverse, axis=1).sum())
    if singular or not moved < 0.5:
        return Enclosure.between(-math.inf, math.inf)
    logs = np.log(np.abs(upper.diagonal()))
    error = 4 * EPS * float(np.abs(logs).sum()) - 2 * math.log1p(-moved)
    return Enclosure.around(2 * math.fsum(logs), error)


def divergence_range(low: Array, high: Array) -> tuple[Array, Array]:
    """Return the least and the most of φ(t) for t between `low` and `high`. φ is ∞ up to 0."""
    nearest = np.minimum(np.maximum(low, 1.0), high)
    ends = np.maximum(np.stack([nearest, low, high]), 0.0)
    with np.errstate(divide="ignore", invalid="ignore"):
        steps, logs = ends - 1, np.log(ends)
        values, errors = steps - logs, 4 * EPS * (np.abs(steps) + np.abs(logs))
        return np.fmax(values[0] - errors[0], 0.0), (values[1:] + errors[1:]).max(axis=0)


def enclose_logdet_divergence(
    factor: Array, inverse_root: Array | None = None, distortion: float = 0.0
) -> Enclosure:
    """Enclose Σ φ(eig A₀⁻¹A) for A = FᵀF, with F of shape (r, d).

    `inverse_root` is W, with (1 − η)I ⪯ WA₀Wᵀ ⪯ (1 + η)I for η = `distortion` ≤ ½, or None for
    A₀ = I. The singular values of FWᵀ keep the error of second order near the prior. Where the
    smallest of them drown, the trace and the determinant are enclosed instead.
    """
    count, dim = factor.shape
    if count < dim:
        return Enclosure.around(math.inf)
    whitened, product_error = factor, 0.0
    if inverse_root is not None:
        whitened = factor @ inverse_root.T
        lengths = np.linalg.norm(factor, axis=0) @ np.linalg.norm(inverse_root, axis=0)
        product_error = (dim + 2) * EPS / 2 * float(lengths)
    blur = 2 * distortion + 4 * EPS
    if _is_diagonal(whitened):
        values, error = np.sort(np.abs(whitened.diagonal()))[::-1], product_error
    else:
        values = np.linalg.svd(whitened, compute_uv=False)
        error = (count + dim + 8) * EPS * values[0] + product_error
    low = np.maximum(values - error, 0.0) ** 2 * (1 - blur)
    high = (values + error) ** 2 * (1 + blur)
    least, most = (float(end.sum()) for end in divergence_range(low, high))
    found = Enclosure.between(least * (1 - dim * EPS), most * (1 + dim * EPS))
    if most - least <= TIGHT * least or values[-1] > values[0] / 100:
        return found
    log_det = enclose_log_det(factor)
    if inverse_root is not None:
        blurred = Enclosure.around(0.0, -dim * math.log1p(-blur))
        log_det += enclose_log_det(inverse_root) + blurred
    trace = Enclosure.between(low.sum() * (1 - dim * EPS), high.sum() * (1 + dim * EPS))
    rest = Enclosure.between(-log_det.upper, -log_det.lower) + Enclosure.around(-dim)
    both = found.narrowed(trace + rest)
    return Enclosure.between(both.lower, both.upper)
