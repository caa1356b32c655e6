"""Any composition, from the arrays of its proof file alone.

Multipliers are only proposals: one outside its conjugate's domain gives −∞.
"""

from itertools import combinations, combinations_with_replacement
from typing import Any

import numpy as np

from certmetric._verification.precise.block import Block, Minorant
from certmetric._verification.precise.digits import (
    NOISE,
    Number,
    Numbers,
    distances,
    eigenvalues,
    inverse,
    log_det,
    mp,
    precise,
    product,
    whitened,
)
from certmetric._verification.precise.losses import Arrays, Hinges, Softmax, Sum, parts


class Composition:
    """A point is its `vectors` and `coef`, and has such a point for each `further` unknown.

    A dual has the multipliers of the `losses`, hinges first, a `cone`, and each block's `slopes`.
    """

    def __init__(self, arrays: Arrays) -> None:
        self.arrays, n, further = arrays, len(arrays["X"]), list(parts(arrays, "unknown"))
        firsts = {None: 0} | {own["name"]: k * n for k, own in enumerate(further, start=1)}
        self.blocks = [
            Block(arrays, own, *place)
            for own, place in zip([arrays, *further], firsts.items(), strict=True)
        ]
        self.losses: list[Sum | Softmax] = [Hinges(arrays)]
        for own in parts(arrays, "loss"):
            self.losses.append(Softmax(own) if own["name"] == "softmax" else Sum(own, firsts))

    def is_feasible(self, point: Any) -> bool:
        """A broken constraint shows in the value, which is then infinite."""
        values = zip(self.blocks, (point, *point.further), strict=True)
        return all(block.is_feasible(value) for block, value in values)

    def value(self, point: Any) -> Number:
        values = zip(self.blocks[1:], point.further, strict=True)
        further = [(block, block.matrices(own)[0], own.coef) for block, own in values]
        first = self.blocks[0]
        return max(self._value([(first, A, point.coef), *further]) for A in first.matrices(point))

    def _value(self, values: list[tuple[Block, Numbers, Any]]) -> Number:
        d, arrays = np.vstack([distances(block.X, A) for block, A, _ in values]), self.arrays
        total = mp.fsum(loss.value(d) for loss in self.losses)
        if "unlabeled" in arrays:
            pairs = (p for p in combinations(range(len(d)), 2) if set(p) & set(arrays["unlabeled"]))
            tents = mp.fsum(max(arrays["margin"] - abs(1 - d[pair]), 0) for pair in pairs)
            total += arrays["unlabeled_weight"] * tents
        return total + mp.fsum(block.penalty(A, coef) for block, A, coef in values)

    def best_bound(self, given: Arrays, default: Arrays) -> Number:
        """Return the best that holds: 0 for terms that are never negative, or either dual point.

        Where `given` breaks the dual's constraints, it is mixed with `default` until it does not.
        """
        is_psd = all(block.is_psd for block in self.blocks)
        is_nonnegative = all(loss.is_nonnegative(is_psd=is_psd) for loss in self.losses)
        floor = mp.fsum(block.floor for block in self.blocks) if is_nonnegative else -mp.inf
        (near, rooms), (far, lefts) = self._minimum(default), self._minimum(given, exactly=True)
        has_near, has_far = all(map(_holds, rooms)), all(map(_holds, lefts))
        if has_far or not has_near:
            return max(floor, near if has_near else floor, far if has_far else floor)
        share = min(_share(*both) for both in zip(rooms, lefts, strict=True) if not _holds(both[1]))
        return max(floor, near, near + share * (far - near) if near > -mp.inf else near)

    def _minimum(self, dual: Arrays, *, exactly: bool = False) -> tuple[Number, list[Numbers]]:
        """Return the dual's value, and each block's room. An equality can be met `exactly`."""
        terms = zip(self.losses, dual["losses"], strict=True)
        gains, runs = zip(*(loss.minorant(own) for loss, own in terms), strict=True)
        links = [link for run in runs for link in run]
        total, rooms = mp.fsum(gains), list[Numbers]()
        for block, slopes in zip(self.blocks, dual["slopes"], strict=True):
            minorant, is_first = block.minorant(links, slopes), block is self.blocks[0]
            value, room = block.minimum(minorant, dual["cone"] if is_first else None)
            if exactly and is_first and block.has_equality and not _holds(room):
                value, room = self._with_equality_met(dual, minorant), precise([0.0])
            total, rooms = total + value, [*rooms, room]
        return total, rooms

    def _with_equality_met(self, dual: Arrays, minorant: Minorant) -> Number:
        """Let each term in turn take the residual exactly, and return the first block's minimum."""
        own, (offset, G, *_) = self.blocks[0], minorant
        U = precise(self.arrays["domain_vectors"])
        R = precise(dual["cone"]) if own.cone == "psd" and dual["cone"] is not None else 0 * G
        Z, total, order = product(R.T, R), own.total, len(G)
        if len(U) > order * (order + 1) // 2:
            # These span all symmetric matrices. Allowing them all can only lower the bound.
            pairs = combinations_with_replacement(own.identity, 2)
            U, total = np.array([a + b for a, b in pairs]), 0
        v = (product(U, G - Z) * U).sum(axis=1)
        level = mp.fsum(v) / len(v) if total else 0
        if offset == -mp.inf:
            return offset
        costs, r = [mp.inf], v - level
        if (c := _solved(product(U, U.T) ** 2, r)) is not None:
            E = product(U.T * c, U)
            costs += [0] * (own.cone == "psd" and log_det(Z + E) > -mp.inf)
            for piece, slope in zip(own.regularisers, dual["slopes"][0], strict=True):
                if slope is not None:
                    S = precise(slope)
                    costs.append(own.conjugate(piece, S - E) - own.conjugate(piece, S))
        if min(costs) > 0:
            costs.append(self._cost_to_losses(dual, U, r, total))
        return offset + level * total - min(costs)

    def _cost_to_losses(self, dual: Arrays, U: Numbers, r: Numbers, total: float) -> Number:
        """Cancel r by the shortest t, where with a total the level moves as well."""
        terms = zip(self.losses, dual["losses"], strict=True)
        rooms = (loss.room(own) for loss, own in terms if not loss.is_mapped)
        costs, runs = zip(*rooms, strict=True)
        images, moves = product(self.blocks[0].X, U.T), [move for run in runs for move in run]
        rows = [sum(w * (images[i] - images[j]) ** 2 for w, i, j in move) for move in moves]
        T, cost = np.array(rows, object).reshape(-1, len(U)), mp.fsum(costs)
        if total:
            share = mp.sqrt(np.sum(T * T)) / len(U) or mp.one
            T, cost = np.vstack([T, np.full(len(U), share)]), cost + share * total
        y = _solved(product(T.T, T), r) if len(T) else None
        most = mp.inf if y is None else max(np.abs(T.dot(y)))
        return most * cost if most <= 1 else mp.inf


def _share(room: Numbers, left: Numbers) -> Number:
    """Return how far from `room` towards `left` the constraint still holds."""
    if room.ndim == 1:
        return min(a / (a - b) for a, b in zip(room, left, strict=True) if b < 0)
    return 1 / (1 - eigenvalues(whitened(left, room))[0])


def _solved(gram: Numbers, right: Numbers) -> Numbers | None:
    """Solve a system, unless it is singular in these digits."""
    if not min(gram.diagonal()) > 0:
        return None
    is_definite = log_det(gram - NOISE * np.diag(gram.diagonal())) > -mp.inf
    return inverse(gram).dot(right) if is_definite else None


def _holds(room: Numbers) -> bool:
    return bool(np.all(room >= 0) if room.ndim == 1 else not room.size or log_det(room) > -mp.inf)
