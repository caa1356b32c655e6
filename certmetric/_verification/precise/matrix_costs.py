"""The methods that have a closed form, whose `dual` is the optimum itself.

Each takes from the builder only what was drawn or chosen.
"""

from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from certmetric._verification.precise.digits import (
    Number,
    Numbers,
    distances,
    eigenvalues,
    log_det,
    matrix_of,
    mp,
    precise,
    product,
    scatter,
    whitened,
)


class RCA:
    """⟨C, A⟩ with logdet A ≥ 0. The ridge's size is as the builder estimated it."""

    def __init__(self, case: Any) -> None:
        self.problem, self.y, self.params = case.problem, case.y, case.problem.params
        self.X = precise(case.X) - precise(case.X[0])
        self.identity = precise(np.eye(case.X.shape[1]))

    @cached_property
    def groups(self) -> list[Numbers]:
        chunks = self.problem.chunks
        return [self.X[chunks == chunk] for chunk in np.unique(chunks[chunks >= 0])]

    def unridged(self) -> Numbers:
        return np.asarray(sum(map(_spread, self.groups)) / sum(map(len, self.groups)))

    @cached_property
    def cost(self) -> Numbers:
        return np.asarray(self.unridged() + self.identity * self.problem.shift)

    def value(self, point: Any) -> Number:
        return np.sum(self.cost * matrix_of(point))

    def dual(self, multipliers: Any) -> Number:
        return len(self.cost) * mp.exp(log_det(self.cost) / len(self.cost))

    def is_feasible(self, point: Any) -> bool:
        return bool(log_det(matrix_of(point)) >= 0)


class SSmetric(RCA):
    def unridged(self) -> Numbers:
        y, pairs = self.y, list(combinations(np.flatnonzero(self.y >= 0).tolist(), 2))
        parts = (
            (1, self.problem.edges.tolist()),
            (self.params["similar_weight"], [(i, j) for i, j in pairs if y[i] == y[j]]),
            (-self.params["dissimilar_weight"], [(i, j) for i, j in pairs if y[i] != y[j]]),
        )
        terms = ((mp.mpf(total) / len(links), i, j) for total, links in parts for i, j in links)
        return scatter(self.X, terms)


class DCA(RCA):
    """−⟨C_b, A⟩ with 0 ⪯ A ⪯ C_w⁻¹ and ⟨C_w, A⟩ = r. C_w is `cost`."""

    def unridged(self) -> Numbers:
        return np.asarray(sum(_spread(g) / len(g) for g in self.groups) / len(self.groups))

    @cached_property
    def between(self) -> Numbers:
        means = np.array([group.sum(axis=0) / len(group) for group in self.groups])
        pairs = list(combinations(range(len(means)), 2))
        return scatter(means, ((mp.one / len(pairs), a, b) for a, b in pairs))

    def _loads(self, point: Any) -> list[Number]:
        """Return the eigenvalues of C_w·A."""
        F = precise(point.vectors)
        return eigenvalues(product(product(F, self.cost), F.T))

    def value(self, point: Any) -> Number:
        """No float meets the equation, so scale the point down until both constraints hold with ≤.

        As C_b ⪰ 0, what it then lacks could only lower the objective.
        """
        loads = self._loads(point)
        excess = max(1, loads[-1], mp.fsum(loads) / self.params["n_components"])
        return -np.sum(self.between * matrix_of(point)) / excess

    def dual(self, multipliers: Any) -> Number:
        values = eigenvalues(whitened(self.between, self.cost))
        return -mp.fsum(values[-self.params["n_components"] :])

    def is_feasible(self, point: Any) -> bool:
        return point.coef is None


class LFDA(DCA):
    """DCA's problem with Σ W·δδᵀ/n over all pairs, for the paper's two kinds of weight W."""

    @cached_property
    def pairs(self) -> list[tuple[Number, Number, int, int]]:
        """Each pair's weight within classes, its weight between them, and its rows."""
        y, n, squares = self.y, len(self.y), distances(self.X, self.identity)
        classmates = [sorted(squares[i, y == y[i]]) for i in range(n)]
        reach = [mp.sqrt(abs(d[min(self.params["n_neighbors"], len(d) - 1)])) for d in classmates]
        found = []
        for i, j in combinations(range(n), 2):
            scale, size = reach[i] * reach[j], mp.mpf(len(classmates[i]))
            a = mp.exp(-squares[i, j] / scale) if scale else mp.zero
            weights = (a / size, a / n - a / size) if y[i] == y[j] else (0, mp.one / n)
            found.append((weights[0] / n, weights[1] / n, i, j))
        return found

    def unridged(self) -> Numbers:
        return scatter(self.X, ((weight, i, j) for weight, _, i, j in self.pairs))

    @cached_property
    def between(self) -> Numbers:
        return scatter(self.X, ((weight, i, j) for _, weight, i, j in self.pairs))


def _spread(group: Numbers) -> Numbers:
    deviations = group - group.sum(axis=0) / len(group)
    return product(deviations.T, deviations)
