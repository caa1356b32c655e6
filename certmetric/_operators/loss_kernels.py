"""Kernels that sum a built-in loss f(a + s·d) over the pairs of a `PairBlock`.

A loss is named by its number in `KERNEL_LOSSES`, and adds only its `_value` and its `_tangent`.
A lane that holds no pair is masked out of every sum.

Values and slopes have a relative error below `KERNEL_ACCURACY`. A row's sum over a tile adds at
most TILE_COLUMNS / LANES terms in each lane, and then the lanes in three steps, so it rounds each
term 67 times. `_ALLOWANCE` covers both, and moves each term outward before it is added.
"""

import math
from typing import Any

import numpy as np

from certmetric._numerics import EPS, Array, Indices, compiled
from certmetric._operators.lanes import (
    LANES,
    bits,
    load,
    log,
    multiply_add,
    power_of_two,
    size,
    sqrt,
    store,
    total,
    where,
    zeros,
)

KERNEL_LOSSES = (
    *("logistic", "exponential", "squared_hinge", "squared", "huber", "absolute"),
    *("hinge", "linear", "negative_root", "constraint", "slack_divergence"),
)
_LOGISTIC, _EXPONENTIAL, _SQUARED_HINGE, _SQUARED, _HUBER, _ABSOLUTE = range(6)
_HINGE, _LINEAR, _NEGATIVE_ROOT, _CONSTRAINT, _DIVERGENCE = range(6, len(KERNEL_LOSSES))

TILE_COLUMNS = 512
KERNEL_ACCURACY = 8 * EPS
_ALLOWANCE = 48 * EPS

# exp is taken as 0 below the first. The second is more than that, or any underflow, takes away.
_LEAST_EXPONENT, _UNDERFLOW = -700.0, 1e-303
# Adding this rounds a small double to a whole number.
_ROUNDER = 1.5 * 2.0**52
# The first part of log 2 has 32 bits, so its product with an exponent is exact.
_LOG_TWO = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_EXP_SERIES = np.array([1 / math.factorial(k) for k in range(13, -1, -1)])
_ATANH_SERIES = 2 / (2 * np.arange(18.0)[::-1] + 1)


@compiled()
def enclose_block(
    kind: int,
    bound: float,
    scale: float,
    offset: float,
    floor: float,
    left: Array,
    right: Array,
    errors: Array,
    starts: Indices,
    stops: Indices,
    first: int,
) -> Array:
    """Return the least and the most of each row's sum in each tile, shape (2, tiles, rows).

    No exact entry is below `floor`, which is 0 or −∞.
    """
    lows = range(starts[0], stops[-1], TILE_COLUMNS)
    sums, places = np.zeros((2, len(lows), len(starts))), np.arange(float(TILE_COLUMNS))
    for tile, low in enumerate(lows):
        distances, width = _distances(left, right, first, len(starts), low, stops[-1])
        for i in range(len(starts)):
            begin, end = float(starts[i] - low), float(stops[i] - low)
            leasts = mosts = zeros()
            for j in range(0, width, LANES):
                z = offset + scale * load(distances, i * width + j)
                error = abs(scale) * (errors[first + i] + load(errors, low + j))
                error += 2 * EPS * abs(offset) + 8 * EPS * size(z)
                least, most = _range(kind, bound, where(z < floor + error, error, z), error)
                # The products with 0 pass on the NaN of an overflow.
                least = _outward(least, -_ALLOWANCE) + 0.0 * error
                most = _outward(most, _ALLOWANCE) + 0.0 * error
                leasts += _masked(least, load(places, j), begin, end)
                mosts += _masked(most, load(places, j), begin, end)
            sums[0, tile, i], sums[1, tile, i] = total(leasts), total(mosts)
    return sums


@compiled()
def tangent_block(
    kind: int,
    bound: float,
    scale: float,
    offset: float,
    smoothing: float,
    left: Array,
    right: Array,
    coords: Array,
    squared_norms: Array,
    starts: Indices,
    stops: Indices,
    first: int,
) -> tuple[Array, Array, Array, float]:
    """Sum the lines u·a − f*(u) + u·s·d, for the slopes u of f, or of its Moreau envelope.

    Returns the first part for each tile and row, rounded down; with U the table of slopes, each
    row's sum in U + Uᵀ, shape (n,), and U·coords; and Σ |u|(‖xᵢ‖² + ‖xⱼ‖²).
    """
    lows, height = range(starts[0], stops[-1], TILE_COLUMNS), len(starts)
    intercepts, places = np.zeros((len(lows), height)), np.arange(float(TILE_COLUMNS))
    degree, pulled, mass = np.zeros(len(coords)), np.zeros((height, coords.shape[1])), 0.0
    for tile, low in enumerate(lows):
        table, width = _distances(left, right, first, height, low, stops[-1])
        for i in range(height):
            begin, end = float(starts[i] - low), float(stops[i] - low)
            lines = slopes = masses = zeros()
            for j in range(0, width, LANES):
                z = offset + scale * load(table, i * width + j)
                u, value, at = _tangent(kind, bound, z, smoothing)
                lever = size(at) + abs(offset)
                line = value + u * (offset - at) - _ALLOWANCE * (size(value) + size(u) * lever)
                line -= where(size(u) > 0.0, where(lever > 0.0, _UNDERFLOW, zeros()), 0.0)
                lines += _masked(line, load(places, j), begin, end)
                u = _masked(u, load(places, j), begin, end)
                store(table, i * width + j, u)
                store(degree, low + j, load(degree, low + j) + u)
                slopes += u
                masses += size(u) * (squared_norms[first + i] + load(squared_norms, low + j))
            intercepts[tile, i] = total(lines)
            degree[first + i] += total(slopes)
            mass += total(masses)
        pulled += np.dot(table.reshape((height, width)), coords[low : low + width])
    return intercepts, degree, pulled, mass


@compiled(inline=True)
def _range(kind: int, bound: float, z: Any, error: Any) -> tuple[Any, Any]:
    """Return the least and the most of f within `error` of z. It is monotone, or least at 0."""
    if kind <= _EXPONENTIAL and not bits(error > 1e-3):
        # Here 0 ≤ f′ ≤ f, and the logistic slope is at most 1 too.
        value = _value(kind, bound, z)
        change = 1.001 * error * _clip(value, 0.0, 1.0 if kind == _LOGISTIC else 1e308)
        return value - change, value + change + _UNDERFLOW
    below, above = _value(kind, bound, z - error), _value(kind, bound, z + error)
    least, most = where(below < above, below, above), where(below < above, above, below)
    if is_even := _SQUARED <= kind <= _ABSOLUTE:
        least = where(size(z) <= error, 0.0, least)
    if kind > _HUBER:
        return least, most
    # A square that is exactly 0 stays so. Any other value may have underflowed.
    reach = size(z) + error if is_even else z + error if kind == _SQUARED_HINGE else zeros() + 1.0
    return where(least < _UNDERFLOW, 0.0, least), most + where(reach > 0.0, _UNDERFLOW, 0.0)


@compiled(inline=True)
def _value(kind: int, bound: float, z: Any) -> Any:
    if kind == _LOGISTIC:
        return _clip(z, 0.0, np.inf) + _log1p(_exp(0.0 - size(z)))
    if kind == _EXPONENTIAL:
        return _exp(z)
    if kind == _HUBER:
        inner = _clip(z, -1.0, 1.0)
        return inner * (z - 0.5 * inner)
    if kind == _NEGATIVE_ROOT:
        return where(z < 0.0, np.inf, 0.0 - sqrt(z))
    if kind == _CONSTRAINT:
        return where(z > 0.0, np.inf, zeros())
    if kind == _DIVERGENCE:
        # It cancels near 1, by less than a change of z in its last three bits: callers cover that.
        ratio = _clip(where(z > bound, z / bound, 1.0), 0.0, 1e308)
        return where(ratio < 1e308, _clip(ratio - 1.0 - log(ratio), 0.0, np.inf), np.inf)
    z = _clip(z, 0.0, np.inf) if kind in (_HINGE, _SQUARED_HINGE) else z
    return z * z if kind <= _SQUARED else size(z) if kind == _ABSOLUTE else z


@compiled(inline=True)
def _tangent(kind: int, bound: float, z: Any, smoothing: float) -> tuple[Any, Any, Any]:
    """Return u, v and p with f(·) ≥ v + u·(· − p), which holds wherever p is.

    For a root, p is at least `bound`.
    """
    if kind == _LOGISTIC:
        small = _exp(0.0 - size(z))
        return where(z > 0.0, 1.0, small) / (1.0 + small), _clip(z, 0.0, np.inf) + _log1p(small), z
    if _ABSOLUTE <= kind <= _HINGE or kind == _CONSTRAINT:
        u = z / smoothing if smoothing else where(z > 0.0, 1.0, where(z < 0.0, -1.0, zeros()))
        most = 1.0 if kind != _CONSTRAINT else np.inf if smoothing else 0.0
        return _clip(u, -1.0 if kind == _ABSOLUTE else 0.0, most), zeros(), zeros()
    if kind == _LINEAR:
        return zeros() + 1.0, zeros(), zeros()
    if kind == _NEGATIVE_ROOT:
        z = where(z > bound, z, bound)
    elif kind == _DIVERGENCE:
        step = smoothing / bound / bound
        shifted = z / bound - step
        larger = 0.5 * (size(shifted) + sqrt(shifted * shifted + 4.0 * step))
        ratio = where(shifted > 0.0, larger, step / larger)
        z = where(z > bound, bound * where(ratio > 1e-100, ratio, 1e-12), bound)
    value = _value(kind, bound, z)
    if kind == _EXPONENTIAL:
        return value, value, z
    if kind == _HUBER:
        return _clip(z, -1.0, 1.0), value, z
    if kind == _NEGATIVE_ROOT:
        return 0.5 / value, value, z
    if kind == _DIVERGENCE:
        return (z - bound) / z / bound, value, z
    return 2.0 * (z if kind == _SQUARED else _clip(z, 0.0, np.inf)), value, z


@compiled(inline=True)
def _exp(x: Any) -> Any:
    """eˣ = 2ᵏeʳ with |r| ≤ ½·log 2, where the series' remainder is below 10⁻¹⁷."""
    inside = _clip(x, _LEAST_EXPONENT, 710.0)
    k = (inside * (1 / math.log(2)) + _ROUNDER) - _ROUNDER
    series = _horner(_EXP_SERIES, (inside - k * _LOG_TWO[0]) - k * _LOG_TWO[1])
    return where(x < _LEAST_EXPONENT, 0.0, 2.0 * series * power_of_two(k - 1.0))


@compiled(inline=True)
def _log1p(x: Any) -> Any:
    """2·artanh s for s = x/(2 + x). For 0 ≤ x ≤ 1 the series' remainder is below 10⁻¹⁷ of that."""
    s = x / (2.0 + x)
    return s * _horner(_ATANH_SERIES, s * s)


@compiled(inline=True)
def _horner(coefficients: Array, x: Any) -> Any:
    """Take the odd and the even powers apart, so that neither waits for the other."""
    odd, even, square = zeros(), zeros(), x * x
    for k in range(0, len(coefficients), 2):
        odd = multiply_add(odd, square, coefficients[k])
        even = multiply_add(even, square, coefficients[k + 1])
    return multiply_add(odd, x, even)


@compiled(inline=True)
def _clip(x: Any, low: float, high: float) -> Any:
    return where(x < low, low, where(x > high, high, x))


@compiled(inline=True)
def _outward(x: Any, share: float) -> Any:
    return x * where(x > 0.0, 1.0 + share, zeros() + (1.0 - share))


@compiled(inline=True)
def _masked(x: Any, places: Any, begin: float, end: float) -> Any:
    return where(places < begin, 0.0, where(places < end, x, 0.0))


@compiled()
def _distances(
    left: Array, right: Array, first: int, height: int, low: int, stop: int
) -> tuple[Array, int]:
    """Return a tile, flat, and its width in whole lanes."""
    width = TILE_COLUMNS if stop - low > TILE_COLUMNS else -((low - stop) // LANES) * LANES
    return np.dot(left[first : first + height], right[low : low + width].T).reshape(-1), width
