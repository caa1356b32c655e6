"""Entries that are any linear map of distances, under any of a problem's unknowns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from certmetric._model.sums import EntrySum, Sum
from certmetric._numerics import EPS, TINY, Array
from certmetric._operators import Entries, Hinges, Metric, Minorant, Rows
from certmetric._parts import Distances, Domain, Mapped, Term


@dataclass(frozen=True, eq=False)
class Total:
    """One number, a `linear` sum of distances, with the methods of `Entries`."""

    linear: Sum

    @cached_property
    def slope(self) -> Minorant:
        return self.linear.minorant(None)

    def factored(self) -> tuple[None, Hinges]:
        return None, Hinges.join([]).with_dense(self.slope.scatter, 0.0, 1.0)

    def at(self, rows: Rows, point: Metric) -> Array:
        return np.array([np.vdot(self.slope.scatter, rows.restrict(point))])

    def enclose(self, rows: Rows, point: Metric) -> tuple[Array, Array]:
        value = self.linear.enclose(point)
        return np.array([value.lower]), np.array([value.upper])

    def adjoint(
        self, rows: Rows, alpha: Array, *, by_feature: bool = False, doubt: Array
    ) -> Minorant:
        G, error = self.slope.scatter, self.slope.spectral_error
        size, off = abs(float(alpha[0])), float(doubt[0])
        return Minorant(0.0, alpha[0] * G, (size + off) * error + off * float(np.linalg.norm(G)))


class Operand(NamedTuple):
    """`matrix`·v, where v is what `source` gives under block number `block`, with its `rows`."""

    block: int
    rows: Rows
    matrix: sparse.csr_array
    source: Entries | Total


@dataclass(frozen=True, eq=False)
class MappedEntries:
    """z = `offset` + Σ `operands`, which are the parts `stated`, bound to rows."""

    stated: tuple[Mapped, ...]
    operands: tuple[Operand, ...]
    offset: Array

    def __len__(self) -> int:
        return len(self.offset)

    def at(self, rows: Rows, point: Metric) -> Array:
        parts = (W @ source.at(own, point.part(k)) for k, own, W, source in self.operands)
        return np.asarray(sum(parts, self.offset))

    def enclose(self, rows: Rows, point: Metric) -> tuple[Array, Array]:
        z, error, mass, count = self.offset, 0.0, np.abs(self.offset), 4
        for block, own, W, source in self.operands:
            low, high = source.enclose(own, point.part(block))
            z, error = z + W @ (low / 2 + high / 2), error + abs(W) @ (high / 2 - low / 2)
            mass, count = mass + abs(W) @ np.maximum(-low, high), count + np.diff(W.indptr)
        error = error + count * (EPS * mass + TINY * (mass > 0))
        return z - error, z + error

    def adjoint(
        self, rows: Rows, alpha: Array, *, by_feature: bool = False, doubt: Array | float = 0.0
    ) -> Minorant:
        parts = []
        for block, own, W, source in self.operands:
            lengths = np.bincount(W.indices, minlength=W.shape[1]) + 40
            off = EPS * lengths * (np.abs(alpha) @ abs(W)) + (doubt + 0 * alpha) @ abs(W)
            linear = source.adjoint(
                own, alpha @ W, by_feature=by_feature and own.basis is None, doubt=off
            )
            parts.append(linear.on_block(block))
        return Minorant.total(parts)


@dataclass(frozen=True, eq=False)
class MappedSum(EntrySum):
    entries: MappedEntries

    is_mapped = True

    def _parts(self) -> list[tuple[int, sparse.csr_array | None, Hinges]]:
        parts = ((block, W, *source.factored()) for block, _, W, source in self.entries.operands)
        return [(block, W if V is None else W @ V, hinges) for block, W, V, hinges in parts]

    @property
    def term(self) -> Term:
        return Term(self.loss, Distances((), self.entries.offset, self.entries.stated), self.weight)

    def is_nonnegative(self, domain: Domain, *, exactly: bool = True) -> bool:
        if self.has_dual:
            return self.loss.nonnegative
        return bool(np.all(self.entries.offset >= 0)) and _only_add(self.entries.stated, domain)


def _only_add(parts: Sequence[Mapped], domain: Domain) -> bool:
    return all(
        (domain if part.unknown is None else part.unknown.domain).is_psd
        and np.all(part.matrix.data >= 0)
        and (part.weights is None or np.all(part.weights >= 0))
        for part in parts
    )
