"""The losses that a proof file's arrays state, as docs/proof-files.md describes them."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from certmetric._verification.precise.digits import Number, Numbers, mp, precise
from certmetric._verification.precise.functions import LOSSES, x_log_x

Arrays = Mapping[str, Any]

# (w, i, j) stands for w·d(i, j). Under the k-th further unknown, i counts on from k times the rows.
Link = tuple[Number, Any, Any]

# A term lies above a number plus the sum of these links.
Minorant = tuple[Number, list[Link]]

# Each of these sums of distances may join a minorant, times any t from −1 to 1. That takes at most
# max|t| times the number from it.
Room = tuple[Number, list[list[Link]]]


def parts(arrays: Arrays, prefix: str) -> Iterator[dict[str, Any]]:
    """Yield each numbered part's arrays without their prefix, and its function under "name"."""
    number = 0
    while any(name.partition("_")[0] == f"{prefix}{number}" for name in arrays):
        own = (name.partition("_") for name in arrays)
        yield {z or "name": arrays[a + b + z] for a, b, z in own if a == f"{prefix}{number}"}
        number += 1


class Sum:
    """Σ w·f(a + Σ s·d(i, j))."""

    def __init__(self, own: Arrays, firsts: Mapping[str | None, int]) -> None:
        self.f, self.offset = LOSSES[own["name"]], precise(own["offset"])
        self.is_mapped = "scale" not in own
        if self.is_mapped:
            self.scale, pairs = _mapped(own, firsts)
        else:
            self.scale, pairs = precise(own["scale"]), own["pairs"]
        self.pairs = np.reshape(pairs, (*self.scale.shape, 2))
        self.weight, *self.arguments = (
            precise(np.broadcast_to(own[name], len(self.offset)))
            for name in ("weight", *self.f.arguments)
        )
        has_no_minus = np.all(self.scale >= 0) and np.all(self.offset >= 0)
        self.only_adds = own["name"] == "linear" and has_no_minus

    def is_nonnegative(self, *, is_psd: bool) -> bool:
        return bool(self.f.is_nonnegative or (is_psd and self.only_adds))

    def value(self, d: Numbers) -> Number:
        z = self.offset + np.sum(self.scale * d[self.pairs[..., 0], self.pairs[..., 1]], axis=0)
        return mp.fsum(self.weight * self.f.value(z, *self.arguments))

    def minorant(self, slopes: Any) -> Minorant:
        u = self.f.admitted(precise(slopes), *self.arguments)
        gain = mp.fsum(self.weight * (u * self.offset - self.f.conjugate(u, *self.arguments)))
        signed = (self.scale * (self.weight * u)).ravel()
        return gain, list(zip(signed, *self.pairs.reshape(-1, 2).T, strict=True))

    def room(self, slopes: Any) -> Room:
        return self._room_at(precise(slopes))

    def _room_at(self, u: Numbers) -> Room:
        """Each slope may move half of the way to the nearer end, or by half its size or of 1."""
        if self.f.slopes is None:
            return mp.zero, []
        h = 0 * u
        for k, (slope, *arguments) in enumerate(zip(u, *self.arguments, strict=True)):
            (low, high), reach = self.f.slopes(*arguments), max(abs(slope), 1)
            half = min(slope - low, high - slope, reach) / 2
            h[k] = half if half > 1e-9 * reach else mp.zero
        below, here, above = (self.f.conjugate(u + t * h, *self.arguments) for t in (-1, 0, 1))
        rises = np.maximum(np.maximum(below, above) - here, 0)
        signed = self.scale * (self.weight * h)
        moves = [
            list(zip(signed[:, k], *self.pairs[:, k].T, strict=True)) for k in np.nonzero(h)[0]
        ]
        return mp.fsum(self.weight * (h * abs(self.offset) + rises)), moves


def _mapped(own: Arrays, firsts: Mapping[str | None, int]) -> tuple[Numbers, Any]:
    """Multiply out the linear maps. An entry with fewer links than another is filled with zeros."""
    links: list[list[Link]] = [[] for _ in own["offset"]]
    for part in parts(own, "part"):
        pairs = part["pairs"] if "pairs" in part else _of_rule(part["rule"], part["labels"])
        first = firsts[part.get("unknown")]
        shares = np.broadcast_to(part.get("weights", 1.0), len(pairs))
        for (entry, column), scale in zip(part["places"], precise(part["scale"]), strict=True):
            added = zip(shares, pairs, strict=True) if "weights" in part else [(1, pairs[column])]
            links[entry] += [(scale * mp.mpf(share), first + i, j) for share, (i, j) in added]
    width = max([1, *map(len, links)])
    table = np.array([row + [(mp.zero, 0, 0)] * (width - len(row)) for row in links], object)
    return table[..., 0].T, table[..., 1:].swapaxes(0, 1).astype(int)


def _of_rule(rule: str, y: Any) -> list[tuple[Any, Any]]:
    pairs = combinations(np.flatnonzero(y >= 0), 2)
    return [(i, j) for i, j in pairs if (y[i] == y[j]) == (rule == "same_class")]


class Hinges(Sum):
    """The hinges of the rules and the lists. Their multipliers α come by number."""

    def __init__(self, arrays: Arrays) -> None:
        found = np.array(list(_hinges(arrays))).reshape(-1, 6).T
        self.numbers, (anchor, near, far) = found[0], found[3:].astype(int)
        own = {"weight": found[1], "offset": found[2], "scale": np.outer([1, -1], 1 + 0 * far)}
        super().__init__(
            own | {"name": "hinge", "pairs": [np.c_[anchor, near], np.c_[anchor, far]]}, {}
        )

    def minorant(self, slopes: Mapping[int, float]) -> Minorant:
        alpha = precise([slopes.get(number, 0.0) for number in self.numbers])
        if not (np.all(alpha >= 0) and np.all(alpha <= self.weight)):
            return -mp.inf, []
        signed = (self.scale * alpha).ravel()
        links = zip(signed, *self.pairs.reshape(-1, 2).T, strict=True)
        return mp.fsum(alpha * self.offset), [link for link in links if link[0]]

    def room(self, slopes: Mapping[int, float]) -> Room:
        return self._room_at(precise([slopes.get(k, 0.0) for k in self.numbers]) / self.weight)


def _hinges(arrays: Arrays) -> Iterator[tuple[Any, ...]]:
    """Yield the number, w, a, i, j and l of each w[a + d(i, j) − d(i, l)]₊."""
    first, rules, b = 0, list(parts(arrays, "hinges")), arrays.get("margin", 0.0)
    if "labeled_pair_weight" in arrays:
        own = {"labels": arrays["labels"], "weight": arrays["labeled_pair_weight"]}
        rules.append(own | {"offsets": (b - 1, b + 1), "signs": (1, -1)})
    for rule in rules:
        y = rule["labels"]
        members = sorted(np.flatnonzero(y >= 0), key=lambda i: 0 if all(rule["signs"]) else y[i])
        for (p, i), (q, j) in combinations(enumerate(members), 2):
            a, sign = (rule[name][int(y[i] != y[j])] for name in ("offsets", "signs"))
            if sign:
                yield first + p * len(members) + q, rule["weight"], a, i, *(j, i)[:: int(sign)]
        first += len(members) ** 2
    if "impostor_weight" in arrays:
        y, targets = arrays["labels"], arrays["targets"]
        for slot, ((i, _), j) in enumerate(np.ndenumerate(targets)):
            for far in np.flatnonzero((y != y[i]) & (j >= 0)):
                yield first + slot * len(y) + far, arrays["impostor_weight"], 1, i, j, far
        first += targets.size * len(y)
    if "triplets" in arrays:
        pairs = zip(arrays["pair_weights"], arrays["pair_labels"], arrays["pairs"], strict=True)
        listed = [(w, b - y, i, *(j, i)[:: int(y)]) for w, y, (i, j) in pairs]
        listed += np.c_[
            arrays["triplet_weights"], arrays["triplet_margins"], arrays["triplets"]
        ].tolist()
        yield from ((number, *hinge) for number, hinge in enumerate(listed, start=first))


class Softmax:
    """−Σ t·log p. Its multipliers are odds, for each row that has a target and each candidate."""

    is_mapped = False

    def __init__(self, own: Arrays) -> None:
        if "labels" in own:
            y = own["labels"]
            mates = (y[:, None] == y) & (y >= 0) & ~np.eye(len(y), dtype=bool)
            pairs, self.candidates = np.argwhere(mates), np.flatnonzero(y >= 0)
            shares = [mp.mpf(own["weight"]) / int(mates[i].sum()) for i, _ in pairs]
        else:
            pairs, self.candidates = own["pairs"], own["candidates"]
            shares = list(precise(own["weight"]))
        self.targets = [(t, i, j) for t, (i, j) in zip(shares, pairs, strict=True)]
        self.anchors = np.unique(pairs[:, 0])

    def is_nonnegative(self, *, is_psd: bool) -> bool:
        return True

    def value(self, d: Numbers) -> Number:
        logs = {}
        for i in self.anchors:
            own = [d[i, k] for k in self.candidates if k != i]
            # A term below e^−400 is beyond these digits, and slow to form.
            logs[i] = mp.log(mp.fsum(mp.exp(max(min(own) - x, -400)) for x in own)) - min(own)
        return mp.fsum(t * (d[i, j] + logs[i]) for t, i, j in self.targets)

    def minorant(self, odds: Any) -> Minorant:
        """Return Σ w·H(q) and Σ (t − wq)d, for the odds scaled to probabilities q."""
        if odds is None:
            return mp.zero, []
        if np.any(odds < 0):
            return -mp.inf, []
        gain, pushes = mp.zero, []
        for i, row in zip(self.anchors, precise(odds), strict=True):
            weight = mp.fsum(t for t, anchor, _ in self.targets if anchor == i)
            own = [(x, k) for x, k in zip(row, self.candidates, strict=True) if x and k != i]
            total = mp.fsum(x for x, _ in own)
            gain -= weight * mp.fsum(x_log_x(x / total) for x, _ in own)
            pushes += [(-weight * x / total, i, k) for x, k in own]
        return gain, self.targets + pushes

    def room(self, odds: Any) -> Room:
        """Probability may pass between each candidate and the likeliest, for all the entropy."""
        moves = []
        for i, row in () if odds is None else zip(self.anchors, precise(odds), strict=True):
            weight = mp.fsum(t for t, anchor, _ in self.targets if anchor == i)
            row = row * (self.candidates != i)
            shifts = np.minimum(row, row.max() / len(row)) * (weight / (2 * mp.fsum(row)))
            best = self.candidates[row.argmax()]
            moves += [
                [(h, i, k), (-h, i, best)] for h, k in zip(shifts, self.candidates, strict=True)
            ]
        return self.minorant(odds)[0], moves
