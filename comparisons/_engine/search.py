"""Choose a point of a grid by its score on the validation rows."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

from certmetric.comparisons._engine.recipe import Grid, is_number

Position = tuple[int, ...]


class Search:
    """Scores points of `grid`, each once. Of equal scores, the one nearest to `start` wins.

    A point whose fit raises is left out, and `errors` keeps what was raised.
    """

    def __init__(
        self, grid: Grid, start: Mapping[str, int], score: Callable[[dict[str, Any]], float]
    ) -> None:
        self._grid = grid
        self._axes = list(grid.values())
        self._start = tuple(start[name] for name in grid)
        self._score = score
        self.scores: dict[Position, float] = {}
        self.errors: dict[Position, Exception] = {}

    @property
    def best(self) -> Position:
        def merit(position: Position) -> tuple[float, int]:
            steps = sum(abs(i - j) for i, j in zip(position, self._start, strict=True))
            return self.scores[position], -steps

        return max(sorted(self.scores), key=merit, default=self._start)

    def params(self, position: Position) -> dict[str, Any]:
        return {name: self._grid[name][i] for name, i in zip(self._grid, position, strict=True)}

    def full(self) -> None:
        """Try every point."""
        for position in itertools.product(*(range(len(values)) for values in self._axes)):
            self._try(position)

    def staged(self) -> None:
        """Sweep one parameter at a time over its whole range, then climb to a local maximum."""
        self._try(self._start)
        for axis, values in enumerate(self._axes):
            # Falling order, so that a weakly regularised fit starts from a stronger one's answer.
            stride = 2 if len(values) > 4 and all(map(is_number, values)) else 1
            self._sweep(axis, [*range(len(values) - 1, 0, -stride), 0])
        summit = None
        while summit != self.best:
            summit = self.best
            for axis, values in enumerate(self._axes):
                here = self.best[axis]
                self._sweep(axis, [i for i in (here + 1, here - 1) if 0 <= i < len(values)])

    def _sweep(self, axis: int, indices: list[int]) -> None:
        origin = self.best
        for index in indices:
            self._try((*origin[:axis], index, *origin[axis + 1 :]))

    def _try(self, position: Position) -> None:
        if position in self.scores or position in self.errors:
            return
        try:
            self.scores[position] = self._score(self.params(position))
        except Exception as error:
            self.errors[position] = error


def at_edge(grid: Grid, params: Mapping[str, Any]) -> list[str]:
    """Name the parameters chosen at an end of their range, beyond which a better value may lie.

    Nothing lies below a weight of 0 or a count of 1.
    """
    edges = []
    for name, values in grid.items():
        if len(values) > 1 and all(map(is_number, values)):
            is_floor = values[0] == 0 or (values[0] == 1 and isinstance(values[0], int))
            if params[name] == values[-1] or (params[name] == values[0] and not is_floor):
                edges.append(name)
    return edges
