"""Writes and reads what a loss is applied to: a rule, a list, or linear maps of either."""

import numpy as np
from scipy import sparse

from certmetric import _parts as t
from certmetric._formats.fields import Fields, Record, numbered
from certmetric._numerics import Indices, checks
from certmetric._operators import ClassPairs, Entries


def write_entries(z: t.Distances) -> Record:
    if z.rule is not None:
        return _write_pairs(z.rule) | {"scale": z.parts[0][1], "offset": z.offset}
    if not z.mapped:
        entries = z.listed()
        return {
            "pairs": entries.pairs.reshape(-1, 2),
            "scale": entries.scale,
            "offset": entries.offset,
        }
    record: Record = {"offset": np.broadcast_to(z.offset, len(z))}
    for number, (unknown, pairs, matrix, weights) in enumerate(z.all_mapped()):
        W = matrix.tocoo()
        own = {"places": np.column_stack(W.coords), "scale": W.data, "weights": weights}
        own |= _write_pairs(pairs) | {"unknown": unknown and unknown.name}
        record |= {f"part{number}_{name}": value for name, value in own.items()}
    return record


def read_entries(fields: Fields, key: str, n: int, unknowns: dict[str, t.Unknown]) -> t.Distances:
    if f"{key}_rule" in fields:
        z = t.distance(_read_pairs(fields, key, n))
        return fields.number(f"{key}_offset") + fields.number(f"{key}_scale") * z
    offset = fields.floats(f"{key}_offset", None)
    if parts := list(numbered(fields, f"{key}_part")):
        return t.Distances(
            (), offset, tuple(_read_map(fields, part, n, len(offset), unknowns) for part in parts)
        )
    scale = fields.floats(f"{key}_scale", None, len(offset))
    scale = scale if len(offset) else np.empty((1, 0))
    if not len(scale):
        raise ValueError(f"{key}_scale is empty")
    pairs = fields.integers(f"{key}_pairs", scale.size, 2, low=0, high=n)
    return t.Distances.of(Entries(pairs.reshape(*scale.shape, 2), scale, offset))


def read_unknown(fields: Fields, key: str, unknowns: dict[str, t.Unknown]) -> t.Unknown | None:
    name = f"{key}_unknown"
    return unknowns[checks.one_of(name, fields.text(name), unknowns)] if name in fields else None


def _write_pairs(pairs: object) -> Record:
    if not isinstance(pairs, ClassPairs):
        return {"pairs": pairs}
    return {"rule": "same_class" if pairs.same else "other_class", "labels": pairs.codes}


def _read_pairs(fields: Fields, key: str, n: int) -> ClassPairs | Indices:
    if f"{key}_rule" not in fields:
        return fields.integers(f"{key}_pairs", None, 2, low=0, high=n)
    kind = checks.one_of(f"{key}_rule", fields.text(f"{key}_rule"), ("same_class", "other_class"))
    return ClassPairs(fields.integers(f"{key}_labels", n, low=-1, high=n), kind == "same_class")


def _read_map(
    fields: Fields, key: str, n: int, size: int, unknowns: dict[str, t.Unknown]
) -> t.Mapped:
    unknown, pairs, weights = read_unknown(fields, key, unknowns), _read_pairs(fields, key, n), None
    if unknown and unknown.domain.limits and not np.array_equal(t.listed(pairs), [[0, 1]]):
        raise ValueError(f"{key}_pairs must be the first two rows, which stand for a scalar")
    if f"{key}_weights" in fields:
        is_shared = len(fields.floats(f"{key}_weights", None)) == 1
        weights = fields.floats(f"{key}_weights", 1 if is_shared else len(pairs))
        weights = weights.reshape(()) if is_shared else weights
    shape = size, len(pairs) if weights is None else 1
    places = fields.integers(f"{key}_places", None, 2, low=0, high=max(shape))
    matrix = sparse.csr_array((fields.floats(f"{key}_scale", len(places)), places.T), shape=shape)
    if matrix.nnz < len(places):
        raise ValueError(f"{key}_places names a place twice")
    return t.Mapped(unknown, pairs, matrix, weights)
