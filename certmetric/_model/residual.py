"""The bound where the dual has an equality, which no multipliers meet in floating point.

On signed bases without `l1`, the minorants add up to o + rᵀx, for a residual r that should be 0.
x is the coefficients, or the packed matrix if they outnumber its entries. Some term must take r
into its own multiplier, and the bound is o less the most that this can cost.

With a total, r is measured from its mean, and o gains the total times that mean. Then rᵀx = ⟨E, A⟩
for a matrix with ‖E‖_F ≤ η = ‖r‖/σ_min(x ↦ A). The cost of cancelling E is

- 0, by the `psd` cone, if its multiplier has Z ⪰ ηI;
- the most that R*(S − E) exceeds R*(S), by `frobenius` or `logdet` with the multiplier S;
- else (‖r‖/σ) Σ w(h|a| + max f*(u ± h) − f*(u)), over the entries whose slopes u can move by ±h
  within dom f*, if ‖r‖ < σ = σ_min(whK). In a softmax, probability moves between each entry and its
  row's likeliest, and the sum is its entropy.

‖r‖ is rounded up, and each σ down.
"""

import math
from collections.abc import Sequence

import numpy as np

from certmetric._model.summand import Summand
from certmetric._numerics import EPS, Array
from certmetric._operators import UNDERFLOW, Frame, Minorant, Multipliers, Rows, n_entries
from certmetric._parts import Bases

# So many of a term's entries are enough to take a residual, for each unknown.
_ENTRIES_PER_UNKNOWN = 100
_LARGEST_TABLE = 2_000_000


def despite_residual(
    summands: Sequence[Summand], rows: Rows, domain: Bases, linear: Minorant, given: Multipliers
) -> float:
    """Return a lower bound, given `linear`, the sum of the minorants of the multipliers `given`."""
    R = np.nan_to_num(given.cone) if domain.cone == "psd" and given.cone is not None else None
    order, total = rows.X.shape[1], domain.total or 0.0
    if rows.basis is None and len(domain.vectors) > n_entries(order):
        # Every symmetric matrix is allowed, which can only lower the bound.
        frame, level, total = Frame.of_congruence(np.eye(order)), 0.0, 0.0
        Z = np.zeros((order, order)) if R is None else R.T @ R
        error = linear.spectral_error + (0.0 if R is None else EPS * (len(R) + 2) * Z.trace())
        size = radius = _norm(linear.scatter - Z) + math.sqrt(order) * error
    else:
        frame, (v, errors) = Frame(domain.vectors, domain.vectors), domain.prices(rows, linear, R)
        level = total * float(np.mean(v - errors))
        size = _norm(np.abs(v - v.mean() if total else v) + errors)
        radius = size / domain.independence if domain.independence else math.inf
    if not size < math.inf:
        return -math.inf
    # rᵀx = ⟨E, A⟩ for some E with ‖E‖_F ≤ radius. The cone takes it for nothing if Z + E ⪰ 0.
    terms = [(term, given.of(k)) for k, term in enumerate(summands) if term.has_dual]
    if R is not None and radius * (1 + 8 * EPS) < _least_singular_value(R) ** 2:
        cost = 0.0
    else:
        cost = min((term.cost_of_shift(dual, radius) for term, dual in terms), default=math.inf)
    if not cost < math.inf:
        rate, full_cost = _growth(summands, given, rows, frame, total)
        cost = size / rate * full_cost if size < rate else math.inf
    value = linear.offset + level - cost - 8 * EPS * (abs(linear.offset) + abs(level) + cost)
    return value if value < math.inf else -math.inf


def _growth(
    summands: Sequence[Summand], given: Multipliers, rows: Rows, frame: Frame, total: float
) -> tuple[float, float]:
    """Return σ and a cost, such that the losses exceed their minorants by σ‖x‖ − cost at least.

    They never fall below them, so the share ‖r‖/σ of that makes up for rᵀx.
    """
    size = len(frame.left)
    most = min(_ENTRIES_PER_UNKNOWN * size, _LARGEST_TABLE // size)
    tables, cost, error = [np.empty((0, size))], 0.0, 0.0
    for k, term in enumerate(summands):
        if term.has_dual and (room := term.room(given.of(k))) is not None:
            kept = np.argsort(-room.widths)[: min(np.count_nonzero(room.widths), most)]
            entries, widths = room.entries.subset(kept), room.widths[kept]
            tables.append(widths[:, None] * entries.table(rows.centred, frame))
            cost += room.cost
            # That bounds the rounding of each entry's products, summed over the entries.
            error += 4 * len(entries.scale) * entries.adjoint(rows, widths).error
    table = np.vstack(tables)
    if total:
        # Σc is known, so any multiple of it may join the rows, at that multiple of the total.
        share = _norm(table) / size or 1.0
        table, cost = np.vstack([table, np.full(size, share)]), cost + share * total
    rate = _least_singular_value(table) - error * _norm(frame.sizes) - UNDERFLOW
    return rate * (1 - 4 * EPS), cost * (1 + EPS * (len(summands) + 4))


def _norm(values: Array) -> float:
    """Return the Euclidean norm, rounded up. No square underflows."""
    return math.hypot(*values.ravel()) * (1 + 8 * EPS)


def _least_singular_value(matrix: Array) -> float:
    """Bound min ‖Mx‖/‖x‖ from below."""
    if len(matrix) < matrix.shape[1] or not np.isfinite(matrix).all():
        return 0.0
    values = np.linalg.svd(matrix, compute_uv=False)
    return max(float(values[-1] - 4 * EPS * (len(matrix) + 2) * values.sum()), 0.0)
