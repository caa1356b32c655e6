"""Writes and reads multipliers. The hinges' go by number, and each other term's by its prefix."""

import numpy as np

from certmetric._formats.fields import Fields, Record, without_none
from certmetric._model import HINGES, Composition, Problem
from certmetric._numerics import Indices
from certmetric._operators import LIST_LIMIT, Dual, Listed, Metric, Multipliers, Slopes, explicit


def convex_part(problem: Problem) -> Composition | None:
    """Return the composition that a problem's multipliers bound. The closed forms have none."""
    convex = getattr(problem, "supervised", problem)
    return convex if isinstance(convex, Composition) else None


def write_multipliers(
    problem: Problem, multipliers: Multipliers | None, prefix: str = ""
) -> Record:
    convex = convex_part(problem)
    if multipliers is None or convex is None:
        return {}
    record = {"cone_factor": multipliers.cone} | _write_hinges(convex, multipliers)
    for number, key in dual_keys(convex).items():
        dual = multipliers.of(number)
        if isinstance(dual, Slopes):
            record |= _write_rule(key, dual)
        elif dual is not None and dual.size:
            record[key] = np.nan_to_num(dual, posinf=0.0, neginf=0.0)
    return without_none(record, prefix)


def read_multipliers(problem: Problem, fields: Fields, prefix: str = "") -> Multipliers | None:
    convex, d = convex_part(problem), problem.n_features
    if convex is None or prefix + "alpha" not in fields:
        return None
    hinges = _read_hinges(convex, fields, prefix)
    duals: dict[int, Dual] = {HINGES: hinges} if convex.hinges.families else {}
    for number, key in dual_keys(convex).items():
        if f"{key}_width" in fields:
            duals[number] = Slopes(*_read_rule(fields, key, d))
        elif key in fields:
            shape = (convex.sums[number].size,) if number < len(convex.sums) else (d, d)
            duals[number] = fields.floats(key, *shape)
    cone = fields.floats("cone_factor", None, d) if "cone_factor" in fields else None
    return Multipliers(cone=cone).replaced(duals)


def dual_keys(problem: Composition) -> dict[int, str]:
    """Name the multipliers of each summand but the hinges, under its number."""
    losses = [k for k, term in enumerate(problem.sums) if term is not problem.hinges]
    keys = {k: f"loss{count}_alpha" for count, k in enumerate(losses)}
    first = len(problem.sums)
    pieces = enumerate(problem.summands[first:])
    return keys | {first + k: f"regulariser{k}_slope" for k, piece in pieces if piece.has_dual}


def _write_rule(key: str, rule: Slopes) -> Record:
    own = {"factor": rule.anchor.vectors, "coef": rule.anchor.coef, "width": rule.width}
    return without_none(own, f"{key}_")


def _read_rule(fields: Fields, key: str, d: int) -> tuple[Metric, float]:
    factor = fields.floats(f"{key}_factor", None, d)
    coef = fields.floats(f"{key}_coef", len(factor)) if f"{key}_coef" in fields else None
    return Metric(factor, coef), fields.nonnegative(f"{key}_width")


def _write_hinges(problem: Composition, multipliers: Multipliers) -> Record:
    """Write the nonzero multipliers by number, and the rule for any others."""
    dual = multipliers.of(HINGES) if problem.hinges.families else None
    rule, alpha = dual if isinstance(dual, Slopes) else None, explicit(dual)
    codes = rule.codes if rule else _all_codes(problem) if len(alpha) else np.empty(0, np.int64)
    codes, (first, kept) = codes[alpha > 0], _kept_triplets(problem)
    record: Record = {
        "alpha": np.minimum(alpha[alpha > 0], np.finfo(np.float64).max),
        "alpha_numbers": np.append(codes[codes < first], kept[codes[codes >= first] - first]),
    }
    if rule is not None and rule.is_merged:
        record["alpha_merged"] = 1
    if rule is not None and rule.threshold < np.inf:
        record |= _write_rule("rule", rule) | {"rule_threshold": rule.threshold}
    return record


def _read_hinges(problem: Composition, fields: Fields, prefix: str) -> Dual:
    """A multiplier whose number names no hinge that the bound uses is left out."""
    numbers = fields.integers(prefix + "alpha_numbers", None, low=0)
    if np.any(np.diff(numbers) <= 0):
        raise ValueError(f"{prefix}alpha_numbers must be in rising order")
    alpha = fields.floats(prefix + "alpha", len(numbers))
    (first, kept), hinges = _kept_triplets(problem), problem.core.hinges
    among_kept = np.where(np.isin(numbers, kept), first + np.searchsorted(kept, numbers), -1)
    codes, is_known = np.where(numbers < first, numbers, among_kept), np.zeros(len(alpha), bool)
    for family, start in zip(hinges.families, hinges.first_codes, strict=False):
        within = (codes >= start) & (codes < start + family.n_codes)
        is_known[within] = family.names_hinge(codes[within] - start)
    codes, alpha = codes[is_known], alpha[is_known]
    is_merged = prefix + "alpha_merged" in fields and bool(fields.number(prefix + "alpha_merged"))
    if prefix + "rule_threshold" in fields and not is_merged:
        anchor, width = _read_rule(fields, prefix + "rule", problem.n_features)
        return Slopes(anchor, width, fields.number(prefix + "rule_threshold"), codes, alpha)
    if is_merged or hinges.size > LIST_LIMIT:
        return Slopes(problem.initial_point(), 0.0, np.inf, codes, alpha, is_merged)
    listed = np.zeros(hinges.size)
    listed[np.searchsorted(_all_codes(problem), codes)] = alpha
    return listed


def _all_codes(problem: Composition) -> Indices:
    hinges = problem.core.hinges
    # Listing them first refuses a problem that is too large for this.
    codes = np.empty(len(hinges.listed), dtype=np.int64)
    runs = [f.all_codes() + s for f, s in zip(hinges.families, hinges.first_codes, strict=False)]
    return np.concatenate(runs, out=codes) if runs else codes


def _kept_triplets(problem: Composition) -> tuple[int, Indices]:
    """A hinge's number is its code in the whole problem, whose core may skip listed triplets.

    Return the first number that can differ from a code, and from there on those in the core.
    """
    whitening, hinges = problem.whitening, problem.hinges
    if whitening is None or not isinstance(family := hinges.families[-1], Listed):
        return int(hinges.first_codes[-1]), np.empty(0, np.int64)
    (anchor, _, far), first = family.hinges.index.T, int(hinges.first_codes[-2])
    return first, first + np.flatnonzero(whitening.groups[anchor] == whitening.groups[far])
