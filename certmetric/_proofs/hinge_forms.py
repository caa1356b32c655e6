"""Writes and reads the problems whose data term is a sum of hinges."""

from dataclasses import replace
from typing import Any

import numpy as np

from certmetric._core import (
    CONES,
    CoefficientProblem,
    HingeProblem,
    LossProblem,
    NeighborProblem,
    SemiSupervisedProblem,
)
from certmetric._distances import (
    Family,
    Hinges,
    Impostors,
    LabeledPairs,
    Listed,
    Loss,
    Rows,
    split_span,
)
from certmetric._numerics import Indices, checks, frozen, symmetric
from certmetric._proofs.fields import Fields, Record


def write_hinge(problem: HingeProblem, listed: bool) -> Record:
    matrices = {"prior": problem.prior, "linear": problem.linear}
    return {
        **_write_loss(problem, listed),
        **{name: symmetric(matrix) for name, matrix in matrices.items() if matrix is not None},
        "reg": problem.reg,
        "max_trace": problem.max_trace,
    }


def read_hinge(fields: Fields, rows: Rows, **common: Any) -> HingeProblem:
    d = rows.X.shape[1]
    matrices = {name: fields.symmetric(name, d) for name in ("prior", "linear") if name in fields}
    rows = rows if matrices else rows.in_span()
    return HingeProblem(
        rows=rows,
        loss=_read_loss(fields, rows),
        reg=fields.positive("reg"),
        max_trace=fields.positive("max_trace") if "max_trace" in fields else None,
        prior=matrices.get("prior"),
        linear=matrices.get("linear"),
        **common,
    )


def write_semi_supervised(problem: SemiSupervisedProblem, listed: bool) -> Record:
    return {**write_hinge(problem.supervised, listed), "unlabeled": problem.unlabeled}


def read_semi_supervised(fields: Fields, rows: Rows, **common: Any) -> SemiSupervisedProblem:
    supervised = replace(read_hinge(fields, rows, **common), method="rlmm")
    unlabeled = fields.integers("unlabeled", None, low=0, high=len(rows.X))
    if np.any(np.diff(unlabeled) <= 0):
        raise ValueError("unlabeled must be in rising order")
    for name in ("margin", "unlabeled_weight"):
        checks.nonnegative(name, common["params"].get(name))
    return SemiSupervisedProblem(
        rows=supervised.rows, supervised=supervised, unlabeled=unlabeled, **common
    )


def write_coefficient(problem: CoefficientProblem, listed: bool) -> Record:
    own = {"bases": problem.bases, "reg": problem.reg, "cone": problem.cone}
    return _write_loss(problem, listed) | own


def read_coefficient(fields: Fields, rows: Rows, **common: Any) -> CoefficientProblem:
    bases = checks.data_matrix(fields.floats("bases", None, rows.X.shape[1]), "bases", min_rows=1)
    if not bases.any():
        raise ValueError("bases holds only zeros")
    rows = rows.in_span()
    return CoefficientProblem(
        rows=rows,
        loss=_read_loss(fields, rows),
        bases=bases,
        reg=fields.positive("reg"),
        cone=checks.one_of("cone", fields.text("cone"), CONES),
        **common,
    )


def write_neighbor(problem: NeighborProblem, listed: bool) -> Record:
    return {**_write_loss(problem, listed), "target_pairs": problem.target_pairs}


def read_neighbor(fields: Fields, rows: Rows, **common: Any) -> NeighborProblem:
    weight = 1 - checks.positive("push_weight", common["params"].get("push_weight"))
    if weight <= 0:
        raise ValueError("push_weight must be below 1")
    pulled = fields.integers("target_pairs", None, 2, low=0, high=len(rows.X))
    rows, groups, escape = split_span(rows, pulled, weight)
    loss = _read_loss(fields, rows)
    if "labeled_pair_weight" in fields or len(fields.floats("pairs", None, 2)):
        raise ValueError("lmnn has no pair hinges")
    _require_pulled(loss, pulled)
    return NeighborProblem(
        rows=rows,
        loss=loss,
        pull=Hinges.of_pairs(pulled, np.ones(len(pulled)), margin=1.0, weight=weight),
        groups=frozen(groups),
        escape=frozen(escape),
        **common,
    )


def _require_pulled(loss: Loss, pulled: Indices) -> None:
    """LMNN's bound leaves out C's null space, so no target may differ from its row there."""
    shape = (len(loss.rows.X),) * 2
    for family in loss.families:
        if isinstance(family, Impostors):
            links = np.nonzero(family.targets >= 0)[0], family.targets[family.targets >= 0]
        else:
            assert isinstance(family, Listed)
            links = family.hinges.index[:, 0], family.hinges.index[:, 1]
        known = np.ravel_multi_index(tuple(pulled.T), shape)
        if not np.isin(np.ravel_multi_index(links, shape), known).all():
            raise ValueError("target_pairs must hold every hinge's row and target")


def _write_loss(problem: LossProblem, listed: bool) -> Record:
    """Write the rule that opens the loss, if there is one, and list the other hinges."""
    record: Record = {}
    rule, *rest = problem.loss.families
    if isinstance(rule, LabeledPairs):
        record = {"labeled_pair_weight": rule.weight, "margin": rule.margin}
    elif isinstance(rule, Impostors):
        record = {"impostor_weight": rule.weight, "targets": rule.targets}
    labels = {"labels": rule.labels} if isinstance(rule, LabeledPairs | Impostors) else {}
    if listed or not record:
        record, rest = {}, list(problem.loss.families)
    hinges = Loss(problem.rows, tuple(rest)).listed if rest else _no_hinges()
    return labels | record | _write_list(hinges, problem.params.get("margin"))


def _write_list(hinges: Hinges, margin: float | None) -> Record:
    """Keep the order: the pairs that lead the list, then every other hinge as a triplet."""
    anchor, near, far = hinges.index.T
    n_pairs, signs = 0, np.empty(0)
    if margin is not None:
        signs = np.where(hinges.offset < margin, 1.0, -1.0)
        is_pair = (np.where(signs > 0, far, near) == anchor) & (hinges.offset == margin - signs)
        n_pairs = int(np.argmin(np.append(is_pair, False)))
    return {
        "pairs": np.column_stack([anchor, near + far - anchor])[:n_pairs],
        "pair_labels": signs[:n_pairs],
        "pair_weights": hinges.weight[:n_pairs],
        "triplets": hinges.index[n_pairs:],
        "triplet_margins": hinges.offset[n_pairs:],
        "triplet_weights": hinges.weight[n_pairs:],
    }


def _read_loss(fields: Fields, rows: Rows) -> Loss:
    n = len(rows.X)
    families: list[Family] = []
    if "labeled_pair_weight" in fields:
        families.append(_read_labeled_pairs(fields, n))
    elif "impostor_weight" in fields:
        families.append(_read_impostors(fields, n))
    hinges = _read_list(fields, n)
    if len(hinges) or not families:
        families.append(Listed(hinges))
    return Loss(rows, tuple(families))


def _read_labeled_pairs(fields: Fields, n: int) -> LabeledPairs:
    labels = fields.integers("labels", n, low=checks.UNLABELED, high=n)
    members = np.flatnonzero(labels != checks.UNLABELED)
    if len(members) < 2:
        raise ValueError("labels must label at least two rows")
    return LabeledPairs(
        members=frozen(members),
        labels=labels,
        margin=fields.nonnegative("margin"),
        weight=fields.positive("labeled_pair_weight"),
    )


def _read_impostors(fields: Fields, n: int) -> Impostors:
    labels = fields.integers("labels", n, low=0, high=n)
    targets = fields.integers("targets", n, None, low=-1, high=n)
    if np.any((targets >= 0) & (labels[targets] != labels[:, None])):
        raise ValueError("targets must be of their row's class")
    weight = fields.positive("impostor_weight")
    return Impostors(labels=labels, groups=np.zeros_like(labels), targets=targets, weight=weight)


def _read_list(fields: Fields, n: int) -> Hinges:
    pairs = fields.integers("pairs", None, 2, low=0, high=n)
    triplets = fields.integers("triplets", None, 3, low=0, high=n)
    signs = fields.signs("pair_labels", len(pairs))
    margin = fields.nonnegative("margin") if len(pairs) else 0.0
    margins = fields.floats("triplet_margins", len(triplets))
    return Hinges.join(
        [
            Hinges.of_pairs(pairs, signs, margin, fields.weights("pair_weights", len(pairs))),
            Hinges(triplets, margins, fields.weights("triplet_weights", len(triplets))),
        ]
    )


def _no_hinges() -> Hinges:
    triplets: Indices = np.empty((0, 3), dtype=np.int64)
    return Hinges.of_triplets(triplets, 0.0)
