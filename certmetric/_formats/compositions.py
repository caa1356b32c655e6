"""Writes and reads any composition of the built-in parts. Each part has its own prefix."""

from collections.abc import Sequence
from dataclasses import MISSING, replace
from typing import Any

import numpy as np

from certmetric import _parts as t
from certmetric._formats.entries import read_entries, read_unknown, write_entries
from certmetric._formats.fields import Fields, Record, numbered
from certmetric._formats.hinges import read_hinges, write_hinges
from certmetric._formats.presets import SOURCES, read_sources
from certmetric._model import Composition, SemiSupervisedProblem, assemble
from certmetric._numerics import checks
from certmetric._operators import Choices, ClassChoices, PairChoices, Rows, Subspace


def write_terms(problem: Composition, listed: bool) -> Record:
    """A method without hinges has its pairs or quadruplets in the place of their lists."""
    record = {name: value for name, value in problem.facts.items() if name in SOURCES}
    record = (record or write_hinges(problem, listed)) | _write_part("domain", problem.domain)
    if (subspace := problem.domain.subspace) is not None:
        record |= {"domain_subspace": subspace.vectors, "domain_scale": subspace.scale}
        record["domain_slack"] = subspace.slack
    parts: list[t.Term | t.Regulariser] = [s.term for s in problem.sums if s is not problem.hinges]
    parts += [piece for block in problem.blocks for piece in block.regularisers]
    return record | write_parts(problem, parts)


def write_parts(problem: Composition, parts: Sequence[t.Term | t.Regulariser]) -> Record:
    """Write losses and regularisers, each kind numbered in turn, and the further unknowns."""
    record: Record = {}
    for number, block in enumerate(problem.further):
        record[f"unknown{number}"] = block.name
        record |= _write_part(f"unknown{number}_domain", block.domain)
    for number, term in enumerate(part for part in parts if isinstance(part, t.Term)):
        key = f"loss{number}"
        if isinstance(term.loss, t.CrossEntropy):
            record |= _write_softmax(key, term.loss.choices)
            continue
        record |= _write_part(key, term.loss) | {f"{key}_weight": term.weight}
        record |= {f"{key}_{name}": value for name, value in write_entries(term.z).items()}
    for number, piece in enumerate(part for part in parts if isinstance(part, t.Regulariser)):
        record |= _write_part(f"regulariser{number}", piece)
        record[f"regulariser{number}_unknown"] = piece._unknown and piece._unknown.name
    return record


def read_parts(fields: Fields, n: int) -> tuple[list[t.Term], list[t.Regulariser]]:
    named = ((fields.text(key), f"{key}_domain") for key in numbered(fields, "unknown"))
    unknowns = {name: t.metric(name, _read_part(fields, key, t.Domain)) for name, key in named}
    losses = [_read_loss(fields, key, n, unknowns) for key in numbered(fields, "loss")]
    return losses, [
        t.placed(_read_part(fields, key, t.Regulariser), read_unknown(fields, key, unknowns))
        for key in numbered(fields, "regulariser")
    ]


def read_terms(fields: Fields, rows: Rows, **common: Any) -> Composition:
    (n, d), domain = rows.X.shape, _read_part(fields, "domain", t.Domain)
    losses, pieces = read_parts(fields, n)
    sources = read_sources(fields, common["method"], n)
    families = [] if sources else read_hinges(fields, n)
    checked = t.check_parts([*losses, *pieces], domain, n, d, may_be_empty=bool(families))
    # A loss without entries stays, so that the others keep their numbers.
    regularisers = [piece for piece in checked if isinstance(piece, t.Regulariser)]
    if "domain_subspace" in fields and domain == t.psd() and all(r._unknown for r in regularisers):
        domain = t.Psd(subspace=_read_subspace(fields, d))
    problem = assemble(rows.X, [*families, *losses, *regularisers], domain, **common, **sources)
    subspace = problem.domain.subspace
    if subspace is not None and fields.version >= 3 and "domain_subspace" not in fields:
        raise ValueError(
            "the file lacks domain_subspace: in some direction its pairs differ only by rounding, "
            "and no bound can be proven there"
        )
    if subspace is not None and subspace.slack and problem.whitening is None:
        raise ValueError("domain_slack must be 0, unless the terms are LMNN's")
    return problem


def write_semi_supervised(problem: SemiSupervisedProblem, listed: bool) -> Record:
    return write_terms(problem.supervised, listed) | {"unlabeled": problem.unlabeled}


def read_semi_supervised(fields: Fields, rows: Rows, **common: Any) -> SemiSupervisedProblem:
    supervised = replace(read_terms(fields, rows, **common), method="rlmm")
    unlabeled = fields.integers("unlabeled", None, low=0, high=len(rows.X))
    if np.any(np.diff(unlabeled) <= 0):
        raise ValueError("unlabeled must be in rising order")
    for name in ("margin", "unlabeled_weight"):
        checks.nonnegative(name, common["params"].get(name))
    return SemiSupervisedProblem(
        rows=supervised.rows, supervised=supervised, unlabeled=unlabeled, **common
    )


def _read_subspace(fields: Fields, d: int) -> Subspace:
    vectors, scale = fields.floats("domain_subspace", None, d), fields.weights("domain_scale", d)
    subspace = Subspace(vectors, scale, fields.nonnegative("domain_slack"))
    if not np.allclose(subspace.axes @ subspace.axes.T, np.eye(len(vectors)), rtol=0, atol=1e-12):
        raise ValueError("the rows of domain_subspace, times domain_scale, must be orthogonal")
    return subspace


def _write_part(key: str, part: Any) -> Record:
    if not t.is_built_in(part):
        return {key: part}
    own = t.arguments_of(part).items()
    return {key: part.name} | {f"{key}_{k}": int(v) if type(v) is bool else v for k, v in own}


def without_code(record: Record) -> Record:
    """Refuse a user's own part, which only a pickle can hold."""
    for part in record.values():
        if isinstance(part, t.Loss | t.Regulariser):
            raise ValueError(
                f"a file cannot hold {part.name}, which is code of your own: `certmetric check` "
                "could not evaluate it. Only compositions of certmetric's own terms can be saved"
            )
    return record


def _read_loss(fields: Fields, key: str, n: int, unknowns: dict[str, t.Unknown]) -> Any:
    if fields.code(key) is None and fields.text(key) == t.CrossEntropy.name:
        return _read_softmax(fields, key, n)
    z = read_entries(fields, key, n, unknowns)
    return _read_part(fields, key, t.Loss, z, weight=_numbers(fields, f"{key}_weight", len(z)))


def _read_part(fields: Fields, key: str, base: type, *z: Any, **weight: Any) -> Any:
    """Read the arguments that the named class declares, and let its function check them."""
    if (own := fields.code(key)) is not None:
        return t.term(own, *z, **weight) if z else own
    classes = (x for x in vars(t).values() if isinstance(x, type) and issubclass(x, base))
    kinds = {vars(kind)["name"]: kind for kind in classes if kind is not base}
    name, arguments = checks.one_of(key, fields.text(key), kinds), list[Any]()
    for parameter in t.parameters_of(kinds[name]):
        member, kind = f"{key}_{parameter.name}", parameter.type
        if member not in fields:
            arguments.append(None if parameter.default is MISSING else parameter.default)
        elif kind in (str, bool, int, float, float | None):
            arguments.append(fields.text(member) if kind is str else fields.number(member))
        elif z:
            arguments.append(_numbers(fields, member, len(z[0])))
        else:
            arguments.append(fields.floats(member, None, None))
    build = t.stacked_root_hinge if name == "root_hinge" else getattr(t, name)
    return build(*z, *arguments, **weight)


def _numbers(fields: Fields, name: str, size: int = 0) -> Any:
    """Read one number, or one for each of so many entries."""
    values = fields.floats(name, None)
    return values[0] if len(values) == 1 != size else values


def _write_softmax(key: str, choices: Choices) -> Record:
    record: Record = {key: t.CrossEntropy.name}
    if isinstance(choices, ClassChoices):
        return record | {f"{key}_labels": choices.codes, f"{key}_weight": choices.weight}
    assert isinstance(choices, PairChoices)
    own = {"pairs": choices.pairs, "weight": choices.targets, "candidates": choices.candidates}
    return record | {f"{key}_{name}": value for name, value in own.items()}


def _read_softmax(fields: Fields, key: str, n: int) -> t.Term:
    if f"{key}_labels" in fields:
        codes = fields.integers(f"{key}_labels", n, low=checks.UNLABELED, high=n)
        return t.softmax_of(ClassChoices(codes, fields.positive(f"{key}_weight")))
    return t.softmax(
        pairs=fields.integers(f"{key}_pairs", None, 2, low=0, high=n),
        weight=_numbers(fields, f"{key}_weight"),
        candidates=fields.integers(f"{key}_candidates", None, low=0, high=n),
    )
