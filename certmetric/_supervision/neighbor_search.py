"""The search for neighbours among many rows.

A product in single precision bounds each pair's distance from below. Only a pair whose bound could
put it on a list is measured exactly, so the lists are those that exact distances alone would give.
"""

from functools import partial
from math import isqrt

import numpy as np
from numpy.typing import NDArray

from certmetric._numerics import Array, Indices, compiled, map_threads

NONE = -1

_Singles = NDArray[np.float32]

# A tile of bounds stays in a core's first cache.
_TILE_ROWS = 32
_TILE_COLUMNS = 256


def search(
    X: Array, codes: Indices, n_same: int, n_other: int, sign: float
) -> tuple[Indices, Indices]:
    """Return the rows j with the least sign·‖xᵢ − xⱼ‖², in row i's class and outside it."""
    # Sorted by class, each class is one run of rows.
    n, order = len(X), np.argsort(codes, kind="stable")
    points = np.ascontiguousarray(X[order], dtype=np.float64)
    run_stop = np.searchsorted(codes[order], codes[order], side="right")
    left, right, scale = _bounding_factors(points, sign)
    same, other = (
        (np.full((n, count), np.inf), np.full((n, count), NONE), np.full(n, np.inf, np.float32))
        for count in (n_same, n_other)
    )
    height = max(2 * _TILE_COLUMNS, 8 * isqrt(n))
    n_blocks = -(-n // height)

    def join(total: int, block: int) -> None:
        first, start = block * height, (total - block) % n_blocks * height
        last, stop = min(first + height, n), min(start + height, n)
        tile, flags = np.empty(_TILE_ROWS * _TILE_COLUMNS, np.float32), np.zeros(_TILE_COLUMNS, "?")
        data = (points, order, run_stop, sign, scale, tile, flags, flags.view(np.uint64))
        for column in range(
            start, stop if n_other else min(stop, run_stop[last - 1]), _TILE_COLUMNS
        ):
            columns = right[column : min(column + _TILE_COLUMNS, stop)].T.copy()
            for lists, is_same in ((same, True), (other, False)):
                if lists[0].size:
                    _join(left, first, last, columns, column, is_same, *data, *lists)

    # A pair is offered to both its rows. Pairs of blocks whose numbers have the same sum, modulo
    # their count, share no row, so they can run side by side.
    for total in range(n_blocks):
        blocks = [block for block in range(n_blocks) if block <= (total - block) % n_blocks]
        list(map_threads(partial(join, total), blocks))
    places = np.argsort(order)
    return same[1][places], other[1][places]


def _bounding_factors(X: Array, sign: float) -> tuple[_Singles, _Singles, float]:
    """Return P, Q and s with Pᵢ·Qⱼ ≤ sign·s²‖xᵢ − xⱼ‖², however the two sides are rounded."""
    centred = X - np.median(X, axis=0)
    # The floor keeps what underflows in an exact distance below what underflows here.
    scale = 1 / max(float(np.abs(centred).max()), 1e-100)
    centred *= scale
    lengths, ones = np.einsum("ij,ij->i", centred, centred), np.ones(len(X))
    # The d + 2 terms add up to at most 2(‖xᵢ‖² + ‖xⱼ‖²) in size, so rounding them and their sum
    # costs (d + 4)·eps of the two lengths, to first order. Twice that covers the rest.
    single = np.finfo(np.float32)
    shifts = sign * lengths - 2 * (X.shape[1] + 4) * (single.eps * lengths + single.tiny)
    left = np.column_stack([-2 * sign * centred, shifts, ones])
    right = np.column_stack([centred, ones, shifts])
    return left.astype(np.float32, order="C"), right.astype(np.float32), scale


@compiled()
def _join(
    left: _Singles,
    first: int,
    last: int,
    columns: _Singles,
    start: int,
    is_same: bool,
    points: Array,
    names: Indices,
    run_stop: Indices,
    sign: float,
    scale: float,
    tile: _Singles,
    flags: NDArray[np.bool_],
    flag_words: NDArray[np.uint64],
    distances: Array,
    neighbors: Indices,
    limits: _Singles,
) -> None:
    """Offer the pairs first ≤ i < last, i < j, with j among the `columns` from `start` on.

    `is_same` chooses the pairs within a class or those across. Each row has a sorted list of
    `distances` and `neighbors`; `limits` holds its last distance in the units of the bounds.
    """
    width, end = columns.shape[1], distances.shape[1] - 1
    their_limits = limits[start : start + width]
    for top in range(first, last, _TILE_ROWS):
        bottom = top + _TILE_ROWS if top + _TILE_ROWS < last else last
        earliest = top + 1 if is_same else run_stop[top]
        if earliest >= start + width or (is_same and run_stop[bottom - 1] <= start):
            continue
        bounds = tile[: (bottom - top) * width].reshape((bottom - top, width))
        np.dot(left[top:bottom], columns, bounds)
        for i in range(top, bottom):
            low, high = (i + 1, run_stop[i]) if is_same else (run_stop[i], len(points))
            low, high = low - start, (high - start if high < start + width else width)
            row, limit = i - top, limits[i]
            for column in range(width):
                bound = bounds[row, column]
                flags[column] = (bound <= limit) | (bound <= their_limits[column])
            # Few flags are set, so they are read eight at a time.
            for word in range(low // 8 if low > 0 else 0, (high + 7) // 8):
                if not flag_words[word]:
                    continue
                for column in range(8 * word, 8 * word + 8):
                    if not (flags[column] and low <= column < high):
                        continue
                    j, bound = start + column, bounds[row, column]
                    if bound > limits[i] and bound > limits[j]:
                        continue
                    distance = 0.0
                    for feature in range(points.shape[1]):
                        difference = points[i, feature] - points[j, feature]
                        distance += difference * difference
                    for own, partner in ((i, j), (j, i)):
                        if bound <= limits[own]:
                            _insert(distances, neighbors, own, sign * distance, names[partner])
                            limits[own] = distances[own, end] * scale * scale


@compiled()
def _insert(distances: Array, neighbors: Indices, row: int, distance: float, name: int) -> None:
    """Put (distance, name) into its place in a row's sorted list, dropping the last."""
    count = distances.shape[1]
    for place in range(count - 1, -1, -1):
        held = distances[row, place]
        if held < distance or (held == distance and neighbors[row, place] < name):
            break
        if place + 1 < count:
            distances[row, place + 1], neighbors[row, place + 1] = held, neighbors[row, place]
        distances[row, place], neighbors[row, place] = distance, name
