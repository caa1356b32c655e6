"""Hinge arguments with a bound on their error, however far a metric flings the rows."""

from collections.abc import Callable

import numpy as np

from certmetric._numerics import EPS, TINY, Array, Enclosure, Indices
from certmetric._operators import extended
from certmetric._operators.embedding import Embedding
from certmetric._operators.hinges import Hinges
from certmetric._operators.points import Metric
from certmetric._operators.rows import Rows

# A relative error above this is narrowed in extended precision.
TIGHT = 1e-9
# Where that is slow, as with this many products for the images, this error is accepted instead.
TIGHT_ENOUGH = 3e-8
_MANY_PRODUCTS = 1e7

# The least and the most that each term can be, for an argument between `low` and `high`. It must
# cover its own rounding beyond an ulp or two.
TermRange = Callable[[Array, Array], tuple[Array, Array]]


def enclose(hinges: Hinges, rows: Rows, point: Metric) -> tuple[Array, Array]:
    """Return r and e, each of shape (N,), with |aₖ + ⟨Gₖ, A⟩ − rₖ| ≤ eₖ.

    An e above 1e-9 of |r| + |a| is narrowed in extended precision.
    """
    embedding, hinges = _embed(hinges, rows, point)
    residuals, error = _plain(hinges, embedding)
    loose = np.flatnonzero(~(error <= TIGHT * (np.abs(residuals) + np.abs(hinges.offset))))
    _sharpen(hinges, embedding, loose, residuals, error)
    return residuals, error


def enclose_sum(
    hinges: Hinges, rows: Rows, point: Metric, terms: TermRange, beside: float = 0.0
) -> Enclosure:
    """Enclose Σ wₖf(aₖ + ⟨Gₖ, A⟩), given f's range.

    Where the width would exceed 1e-9 of the sum plus `beside`, the size of the objective's other
    terms, the hinges that cause it are evaluated again in extended precision.
    """
    embedding, hinges = _embed(hinges, rows, point)
    residuals, error = _plain(hinges, embedding)
    least, most = terms(residuals - error, residuals + error)
    rough = weighted_sum(hinges.weight, least, most)
    share = TIGHT if embedding.left.size * rows.X.shape[1] < _MANY_PRODUCTS else TIGHT_ENOUGH
    allowed = share * (max(rough.lower, -rough.upper, 0.0) + beside)
    if rough.upper - rough.lower <= allowed or not len(hinges):
        return rough
    with np.errstate(invalid="ignore"):  # Outside a loss's domain both ends are infinite.
        loose = np.flatnonzero(~(hinges.weight * (most - least) <= allowed / (2 * len(hinges))))
    _sharpen(hinges, embedding, loose, residuals, error)
    return rough.narrowed(weighted_sum(hinges.weight, *terms(residuals - error, residuals + error)))


def weighted_sum(weight: Array, least: Array, most: Array) -> Enclosure:
    """Enclose Σ wₖtₖ for terms between `least` and `most`."""
    lower, upper = float(weight @ least), float(weight @ most)
    if least.min(initial=0.0) >= 0:
        below, above = lower, upper
    else:
        below, above = float(weight @ np.abs(least)), float(weight @ np.abs(most))
    share = (len(weight) / 2 + 4) * EPS
    underflow = len(weight) * TINY if above or most.any() else 0.0
    return Enclosure.between(lower - share * below - underflow, upper + share * above + underflow)


def _embed(hinges: Hinges, rows: Rows, point: Metric) -> tuple[Embedding, Hinges]:
    """Embed only the rows that the hinges name, if those are few."""
    if 3 * len(hinges) < len(rows.X) and len(hinges.index) and not len(hinges.dense):
        used, index = np.unique(hinges.index, return_inverse=True)
        rows, hinges = rows.subset(used), Hinges(index.reshape(-1, 3), hinges.offset, hinges.weight)
    return Embedding.of(rows, point), hinges


def _plain(hinges: Hinges, embedding: Embedding) -> tuple[Array, Array]:
    """Dense hinges belong to a solver's model, which proves nothing, so their error is left out."""
    error = EPS * np.abs(hinges.offset)
    error[: len(hinges.index)] += embedding.errors.take(hinges.index) @ _TIMES_USED
    return hinges.residuals_in(embedding), error


_TIMES_USED = np.array([2.0, 1.0, 1.0])


def _sharpen(
    hinges: Hinges, embedding: Embedding, chosen: Indices, residuals: Array, error: Array
) -> None:
    """Evaluate the `chosen` hinges in twice the precision, and overwrite their entries."""
    chosen = chosen[chosen < len(hinges.index)]
    if not len(chosen):
        return
    rows, point, offset = embedding.rows, embedding.point, hinges.offset[chosen]
    count, dim = point.vectors.shape
    used, index = np.unique(hinges.index[chosen], return_inverse=True)
    index, coef = index.reshape(-1, 3), np.ones(count) if point.coef is None else point.coef.copy()
    origin = int(np.argmin(embedding.reach))
    high, low = extended.images(rows.X[used], rows.X[origin].copy(), point.vectors.T.copy())
    values, masses = extended.hinge_arguments(index, offset, high, low, coef)
    # Each difference of images is off by F, which moves its distance by 2F·√mass + F².
    reach = ((dim + 4) * EPS) ** 2 * (embedding.reach[used] + embedding.reach[origin])
    off = (reach[index[:, :1]] + reach[index[:, 1:]]) * (index[:, :1] != index[:, 1:])
    moved = off * (2 * np.sqrt(masses) + off) + ((2 * count + 8) * EPS) ** 2 * masses
    # A pair's a = b − y is itself rounded.
    rounded = EPS * (np.abs(values) + np.abs(offset))
    residuals[chosen], error[chosen] = values, moved.sum(axis=1) + rounded + embedding.underflow
