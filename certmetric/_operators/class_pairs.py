"""All pairs of rows within classes, or across them, visited in tiles and never stored."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from certmetric._numerics import Array, Indices, Mask, map_blocks
from certmetric._operators.embedding import Embedding
from certmetric._operators.lanes import padded
from certmetric._operators.loss_kernels import TILE_COLUMNS
from certmetric._operators.points import Metric
from certmetric._operators.rows import Rows

# A few arrays of one tile fit in a core's cache.
_BLOCK_ROWS = 64

_Result = TypeVar("_Result")


class PairBlock(NamedTuple):
    """Row `first` + i is paired with the rows from starts[i] up to stops[i].

    The other arrays hold all rows in class order, and LANES spare ones. d(i, j) = leftᵢ·rightⱼ to
    within errorsᵢ + errorsⱼ.
    """

    left: Array
    right: Array
    errors: Array
    coords: Array
    squared_norms: Array
    starts: Indices
    stops: Indices
    first: int

    @property
    def own(self) -> slice:
        return slice(self.first, self.first + len(self.starts))

    def tiles(self) -> Iterator[tuple[slice, Mask, Array]]:
        """Yield some columns, which of their table's entries are pairs, and those distances."""
        for low in range(self.starts[0], self.stops[-1], TILE_COLUMNS):
            high = min(low + TILE_COLUMNS, self.stops[-1])
            columns = np.arange(low, high)
            counted = (columns >= self.starts[:, None]) & (columns < self.stops[:, None])
            yield slice(low, high), counted, (self.left[self.own] @ self.right[low:high].T)[counted]

    def scatter(self, degree: Array, pulled: Array) -> Array:
        """Return Σ Uᵢⱼδδᵀ but for symmetry, from the row sums of U + Uᵀ and from U·coords."""
        used = slice(self.first, self.stops[-1])
        squares = (self.coords[used].T * degree[used]) @ self.coords[used]
        return np.asarray(squares - 2 * self.coords[self.own].T @ pulled)


@dataclass(frozen=True, eq=False)
class ClassPairs:
    """Each pair of rows whose `codes`, shape (n,), are the same, or else are not, once.

    A row whose code is negative is unlabelled, and in no pair.
    """

    codes: Indices
    same: bool

    @cached_property
    def _runs(self) -> tuple[Indices, Indices, Indices]:
        """Return the labelled rows in class order, where each one's later partners are one run."""
        order = np.argsort(self.codes, kind="stable")[np.count_nonzero(self.codes < 0) :]
        class_end = np.searchsorted(self.codes[order], self.codes[order], side="right")
        if self.same:
            return order, np.arange(len(order)) + 1, class_end
        return order, class_end, np.full(len(order), len(order))

    @cached_property
    def _ends(self) -> Indices:
        _, start, stop = self._runs
        return np.cumsum(stop - start)

    def __len__(self) -> int:
        return int(self._ends.max(initial=0))

    def take(self, numbers: Indices) -> Indices:
        """Return the pairs with these numbers, shape (count, 2), the lower row first."""
        order, _, stop = self._runs
        first = np.searchsorted(self._ends, numbers, side="right")
        second = stop[first] - (self._ends[first] - numbers)
        ends = order[first], order[second]
        return np.column_stack([np.minimum(*ends), np.maximum(*ends)])

    def listed(self) -> Indices:
        """Return every pair, in the order of `itertools.combinations`."""
        pairs = self.take(np.arange(len(self)))
        return pairs[np.lexsort(pairs.T[::-1])]

    def links(self) -> Indices:
        """Return a few pairs whose differences span those of all."""
        order, start, stop = self._runs
        has_partner = np.flatnonzero(start < stop)
        onward = np.column_stack([order[has_partner], order[start[has_partner]]])
        if self.same or not len(onward):
            return onward
        return np.vstack([onward, np.column_stack([order[0] + 0 * order, order])[start[0] :]])

    def sweep(
        self, rows: Rows, point: Metric, visit: Callable[[PairBlock], _Result]
    ) -> Iterator[_Result]:
        """Yield what `visit` makes of each block, in order, on threads or a cluster."""
        starts = range(0, len(self._runs[0]), _BLOCK_ROWS)
        return map_blocks(_prepare, (self, rows), (point, visit), starts)


def _prepare(
    rule: ClassPairs, rows: Rows, point: Metric, visit: Callable[[PairBlock], _Result]
) -> Callable[[int], _Result]:
    order, start, stop = rule._runs
    embedding = Embedding.of(rows, point)
    left, right = map(padded, embedding.gram_form(order))
    arrays = (embedding.errors, rows.coords, rows.squared_norms)
    errors, coords, norms = (padded(array[order]) for array in arrays)

    def run(first: int) -> _Result:
        own = slice(first, first + _BLOCK_ROWS)
        return visit(PairBlock(left, right, errors, coords, norms, start[own], stop[own], first))

    return run
