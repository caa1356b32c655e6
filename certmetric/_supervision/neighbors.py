"""Euclidean neighbours within and across classes, with ties going to the lower index.

Distances come from exact differences, so that equal distances on a grid compare equal. Memory
grows with the rows.
"""

from typing import NamedTuple

import numpy as np

from certmetric._numerics import Array, Indices, compiled, map_threads

NONE = -1

_BLOCK = 512


class Neighbors(NamedTuple):
    """Row numbers, nearest first; `NONE` where a class has too few members."""

    same: Indices  # (n, n_same)
    other: Indices  # (n, n_other)
    farthest_same: Indices  # (n,)


def class_neighbors(X: Array, codes: Indices, *, n_same: int, n_other: int) -> Neighbors:
    """Find each row's nearest rows in its own and in other classes, and the farthest in its own."""
    # Sorted by class, each class is one run of columns.
    order = np.argsort(codes, kind="stable")
    columns = np.ascontiguousarray(X[order].T)
    run_start = np.searchsorted(codes[order], codes[order], side="left")
    run_stop = np.searchsorted(codes[order], codes[order], side="right")
    found = Neighbors(
        np.full((len(X), n_same), NONE), np.full((len(X), n_other), NONE), np.full(len(X), NONE)
    )

    def search(first: int) -> None:
        _search(columns, order, run_start, run_stop, first, min(first + _BLOCK, len(X)), *found)

    list(map_threads(search, range(0, len(X), _BLOCK)))
    return found


@compiled()
def _search(
    columns: Array,
    order: Indices,
    run_start: Indices,
    run_stop: Indices,
    first: int,
    last: int,
    same: Indices,
    other: Indices,
    farthest: Indices,
) -> None:
    n = len(order)
    same_distance = np.full((last - first, same.shape[1]), np.inf)
    other_distance = np.full((last - first, other.shape[1]), np.inf)
    largest = np.full(last - first, -1.0)
    distance = np.empty(_BLOCK)
    for start in range(0, n, _BLOCK):
        width = min(_BLOCK, n - start)
        for i in range(first, last):
            for j in range(width):
                distance[j] = 0.0
            for feature in range(columns.shape[0]):
                values, own = columns[feature, start : start + width], columns[feature, i]
                for j in range(width):
                    distance[j] += (values[j] - own) ** 2
            row, slot = order[i], i - first
            for j in range(max(start, run_start[i]), min(start + width, run_stop[i])):
                if j != i:
                    value = distance[j - start]
                    if value > largest[slot]:
                        largest[slot], farthest[row] = value, order[j]
                    if same.shape[1] and value <= same_distance[slot, -1]:
                        _insert(same_distance[slot], same[row], value, order[j])
                distance[j - start] = np.inf
            if other.shape[1]:
                limit, closer = other_distance[slot, -1], 0
                for j in range(width):
                    closer += distance[j] <= limit
                for j in range(width if closer else 0):
                    if distance[j] <= other_distance[slot, -1] and distance[j] < np.inf:
                        _insert(other_distance[slot], other[row], distance[j], order[start + j])


@compiled()
def _insert(distances: Array, rows: Indices, distance: float, row: int) -> None:
    """Put (distance, row) into its place in a sorted list, dropping the last."""
    place = len(rows)
    while place and (
        distance < distances[place - 1]
        or (distance == distances[place - 1] and row < rows[place - 1])
    ):
        if place < len(rows):
            distances[place], rows[place] = distances[place - 1], rows[place - 1]
        place -= 1
    if place < len(rows):
        distances[place], rows[place] = distance, row
