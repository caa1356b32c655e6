"""Binds terms to rows, in the coordinates that suit them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from certmetric._model.base import Params
from certmetric._model.block import Block
from certmetric._model.composition import Composition
from certmetric._model.hinge_sum import HingeSum
from certmetric._model.mapped import MappedEntries, MappedSum, Operand, Total
from certmetric._model.reductions import Whitening, lives_in_span, pulled_pairs, whitened_by_all
from certmetric._model.softmax_sum import SoftmaxSum
from certmetric._model.sums import ListedSum, Sum
from certmetric._model.swept_sum import SweptSum
from certmetric._numerics import Array, frozen
from certmetric._operators import LIST_LIMIT, Family, Hinges, Listed, Rows, Subspace, split_span
from certmetric._parts import (
    UNIT_ROWS,
    CrossEntropy,
    Distances,
    Domain,
    Hinge,
    Linear,
    Mapped,
    Nonpositive,
    Psd,
    Regulariser,
    Term,
    Unknown,
)

# A family is a hinge term that has a compiled sweep of its own.
Part = Term | Family | Regulariser


def assemble(
    X: Array,
    parts: Iterable[Part],
    domain: Domain,
    *,
    method: str,
    params: Params,
    given: Iterable[Part] | None = None,
    **facts: Any,
) -> Composition:
    """Return the composition of checked parts, with the builder's `facts`.

    The hinges keep their order, which numbers their multipliers in a proof. `given` are the parts
    as a user stated them, if those differ.
    """
    parts = list(parts)
    families, terms, pieces = _sorted(parts)
    regularisers = [piece for piece in pieces if piece._unknown is None]
    rows, whitening, subspace = Rows.of(X), None, None
    further = _further_blocks(rows, terms, pieces)
    if regularisers or domain != Psd() or any(term.loss._is_opaque for term in terms):
        rows = rows.in_span() if lives_in_span(regularisers, domain) else rows
    elif not further and (pull := pulled_pairs(families, terms)):
        rows, groups, escape = split_span(rows, *pull)
        whitening = Whitening(*pull, frozen(groups), frozen(escape))
        families, subspace = _with_one_list(families), Subspace.of(rows, whitening.links, escape)
    else:
        rows, subspace = whitened_by_all(rows, families, terms)
    # A file's own subspace stands, since another machine may find a slightly different one.
    if subspace := domain.subspace or subspace:
        rows, domain = subspace.as_basis(rows), Psd(subspace=subspace)
    hinges = [HingeSum(rows, tuple(families))] if families else []
    return Composition(
        method=method,
        params=params,
        rows=rows,
        sums=(*hinges, *(_bound_to(rows, term, further) for term in terms)),
        regularisers=tuple(regularisers),
        domain=domain,
        whitening=whitening,
        facts=Params(**facts),
        further=tuple(further.values()),
        given=tuple(parts if given is None else given),
    )


def _further_blocks(
    rows: Rows, terms: list[Term], pieces: list[Regulariser]
) -> dict[Unknown, Block]:
    """Give each further unknown a block, in the order of their names."""
    used = {part.unknown for term in terms for part in term.z.mapped} | {r._unknown for r in pieces}
    blocks: dict[Unknown, Block] = {}
    for unknown in sorted(filter(None, used), key=lambda unknown: unknown.name):
        if any(unknown.name == other.name for other in blocks):
            raise ValueError(
                f"two unknowns are named {unknown.name!r}; create each once, and reuse it"
            )
        own, domain = tuple(piece for piece in pieces if piece._unknown is unknown), unknown.domain
        coords = rows.in_span() if lives_in_span(own, domain) else rows
        coords = Rows.of(UNIT_ROWS) if domain.limits else coords
        blocks[unknown] = Block(coords, own, domain, len(blocks) + 1, unknown.name)
    return blocks


def _sorted(parts: Iterable[Part]) -> tuple[list[Family], list[Term], list[Regulariser]]:
    """List the rules that are small, and give the compiled sweeps every hinge that they take."""
    families, terms, regularisers = [], [], []
    for part in parts:
        if isinstance(part, Regulariser):
            regularisers.append(part)
        elif isinstance(part, Family):
            families.append(part)
        elif _is_swept(part):
            terms.append(part)
        else:
            z, weight = part.z, frozen(np.broadcast_to(part.weight, len(part.z)))
            if not weight.all():
                z, weight = z.subset(np.flatnonzero(weight)), weight[weight > 0]
            if z.mapped:
                terms.append(Term(part.loss, z, weight))
                continue
            entries = z.listed()
            if type(part.loss) is Hinge and (hinges := entries.as_hinges(weight)) is not None:
                families += [Listed(hinges)] if len(hinges) else []
            else:
                terms.append(Term(part.loss, Distances.of(entries), weight))
    return families, terms, regularisers


def _is_swept(term: Term) -> bool:
    """A constraint is always listed, so that a point can be made to meet it exactly."""
    is_uniform = term.z.rule is not None and term.weight.ndim == 0 and term.loss._is_uniform
    is_large = is_uniform and len(term.z) > LIST_LIMIT and type(term.loss) is not Nonpositive
    return isinstance(term.loss, CrossEntropy) or is_large


def _with_one_list(families: list[Family]) -> list[Family]:
    """A proof numbers the hinges of a core within one last list."""
    lists = [family.hinges for family in families if isinstance(family, Listed)]
    rules = [family for family in families if not isinstance(family, Listed)]
    return [*rules, Listed(Hinges.join(lists))] if lists else rules


def _operand(rows: Rows, part: Mapped, further: dict[Unknown, Block]) -> Operand:
    block = None if part.unknown is None else further[part.unknown]
    rows, z = (
        block.rows if block else rows,
        Distances(((part.pairs, np.array(1.0)),), np.array(0.0)),
    )
    if part.weights is None:
        return Operand(block.number if block else 0, rows, part.matrix, z.listed())
    total = Term(Linear(), z * part.weights, np.array(1.0))
    if not _is_swept(total):
        total = Term(total.loss, Distances.of(total.z.listed()), np.ones(len(z)))
    return Operand(
        block.number if block else 0, rows, part.matrix, Total(_bound_to(rows, total, {}))
    )


def _bound_to(rows: Rows, term: Term, further: dict[Unknown, Block]) -> Sum:
    if term.z.mapped:
        parts, offset = term.z.all_mapped(), frozen(np.broadcast_to(term.z.offset, len(term.z)))
        operands = tuple(_operand(rows, part, further) for part in parts)
        return MappedSum(rows, term.loss, MappedEntries(parts, operands, offset), term.weight)
    if isinstance(term.loss, CrossEntropy):
        return SoftmaxSum(rows, term.loss)
    if term.z.rule is None:
        return ListedSum(rows, term.loss, term.z.listed(), term.weight)
    numbers = (term.z.parts[0][1], term.z.offset, term.weight)
    return SweptSum(rows, term.loss, term.z.rule, *map(float, numbers))
