"""Measures how infeasible someone's point is, and finds the feasible point to judge it at."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from certmetric import fast
from certmetric._model import (
    Block,
    Composition,
    EntrySum,
    MappedSum,
    bases_of,
    constraint_numbers,
    find_interior,
)
from certmetric._numerics import TINY, Array, checks, positive_factor, symmetric
from certmetric._operators import Metric, full_rank, summing_to
from certmetric._parts import Bases, Psd
from certmetric.problems import Problem

# Relative violations up to this size are put down to rounding.
FEASIBILITY_TOL = 1e-9
# However loose the tolerance on the gap, a larger violation is a fault.
_LOOSEST = 1e-2


class Inspection(NamedTuple):
    """A point as given, one near it in the domains, and each constraint's relative violation."""

    given: Metric
    feasible: Metric
    violations: dict[str, float]

    def faults(self, allowed: float = FEASIBILITY_TOL) -> str:
        """Put the violations beyond `allowed` in words, which for a feasible point are none."""
        return ", ".join(
            name if name.startswith("singular") else f"{name} by {size:.2g}"
            for name, size in self.violations.items()
            if not size <= allowed or (name.startswith("singular") and size)
        )


def allowed_violation(answer: ArrayLike | None, tol: float | None, given: float | None) -> float:
    """Return `given`, or else what the answer's precision and the tolerance on its gap excuse."""
    if given is not None:
        return checks.nonnegative("feasibility_tol", given)
    kind = getattr(answer, "dtype", None)
    is_float = isinstance(kind, np.dtype) and kind.kind == "f"
    precision = 16 * float(np.finfo(kind).eps) if is_float else 0.0
    return max(FEASIBILITY_TOL, precision, min(tol or 0.0, _LOOSEST))


def inspect(
    problem: Problem,
    point: ArrayLike,
    values: Mapping[str, ArrayLike] | None = None,
    *,
    is_factor: bool = False,
) -> Inspection:
    """Inspect a matrix, its factor or its coefficients, with the `values` of further unknowns."""
    read = _inspect_factor if is_factor else _inspect_array
    if not isinstance(problem, Composition) or not (problem.further or problem.limits):
        found = read(problem, point)
        return found._replace(given=problem.with_values(found.given, values))
    own = read(_alone(problem, problem.block), point)
    given, parts = problem.with_values(own.given, values), [own.feasible]
    violations = own.violations
    for block in problem.further:
        found = _inspect_further(problem, block, (values or {})[block.name])
        violations |= {f"{kind} in {block.name}": size for kind, size in found.violations.items()}
        parts.append(found.feasible)
    feasible = Metric.joined(parts)
    if problem.domain.subspace is not None:
        violations |= _outside_subspace(problem, given, feasible)
    for number, limit in zip(constraint_numbers(problem), problem.limits, strict=True):
        violations[f"outside constraints[{number}]"] = _excess(limit, given)
    return Inspection(given, feasible, violations)


def _alone(problem: Composition, block: Block) -> Composition:
    """Return the problem of one unknown, without losses and constraints."""
    own = tuple(block.logdets)
    return replace(
        problem, rows=block.rows, domain=block.domain, regularisers=own, sums=(), further=()
    )


def _inspect_further(problem: Composition, block: Block, value: ArrayLike) -> Inspection:
    if (box := block.domain).limits is None:
        return _inspect_array(_alone(problem, block), value)
    given = box.as_point(block.checked(value))
    inside = box.repair(given)
    return Inspection(given, inside, {"outside the limits": distance(given, inside)})


def _excess(limit: EntrySum, point: Metric) -> float:
    """Return the largest z, each as a share of its offset or of its distances, if that is more."""
    entries = limit.entries
    if isinstance(limit, MappedSum):
        parts = (abs(W) @ abs(v.at(rows, point.part(k))) for k, rows, W, v in entries.operands)
        mass = sum(parts)
    else:
        plain = replace(entries, scale=abs(entries.scale), offset=0 * entries.offset)
        mass = abs(plain.at(limit.rows, point))
    sizes = np.maximum(np.maximum(mass, abs(entries.offset)), TINY)
    return float(np.max(entries.at(limit.rows, point) / sizes, initial=0.0))


def _outside_subspace(problem: Problem, point: Metric, inside: Metric) -> dict[str, float]:
    """Outside, only the rows' rounding is left to see, so most matrices lose nothing there."""
    with np.errstate(all="ignore"):
        given, judged = problem.objective(point), problem.objective(inside)
    change = abs(given - judged) / max(abs(judged), problem.natural_size)
    return {"outside the subspace": change if given != judged else 0}


def _inspect_array(problem: Problem, values: ArrayLike) -> Inspection:
    array = problem.checked(values)
    if np.abs(array).max() > 1e100:
        raise ValueError("the point has entries above 1e100 in size; its solver has diverged")
    if (bases := bases_of(problem)) is not None:
        return _inspect_coef(problem, bases, array)
    violations = {
        "asymmetric": _in_both_units(problem, array, _asymmetry),
        "indefinite": _in_both_units(problem, array, _negative_part),
    }
    psd = Metric(positive_factor(array))
    inner = _inspect_psd(problem, psd)
    return Inspection(problem.as_point(array), inner.feasible, violations | inner.violations)


def within_constraints(problem: Problem, point: Metric) -> Metric:
    """Mix a point of the domains with one strictly inside the constraints, as far as it needs."""
    if not isinstance(problem, Composition) or not problem.limits:
        return point
    if not np.all(problem.excess(point) <= 0):
        find_interior(problem, fast.search_inside)
    return problem.repair(point)


def nearest_feasible(problem: Problem, point: ArrayLike, values: Any = None) -> Metric:
    return within_constraints(problem, inspect(problem, point, values).feasible)


def _inspect_factor(problem: Problem, values: ArrayLike) -> Inspection:
    """Inspect A = LᵀL without forming it."""
    if bases_of(problem) is not None:
        raise ValueError(f"{problem.method} is judged by its coefficients, not by a factor")
    factor = checks.finite_array("factor", values, ndim=2)
    if factor.shape[1] != problem.n_features:
        hint = "; transpose it" if len(factor) == problem.n_features else ""
        raise ValueError(
            f"factor must have one column per feature, {problem.n_features}, for A = LᵀL, "
            f"but its shape is {factor.shape}{hint}"
        )
    if np.abs(factor).max(initial=0.0) > 1e50:
        raise ValueError("factor has entries above 1e50 in size; its solver has diverged")
    return _inspect_psd(problem, Metric(factor))


def distance(first: Metric, second: Metric) -> float:
    """Return ‖A − B‖_F / max(‖A‖_F, ‖B‖_F), computed in the span of the two points' vectors."""
    stacked = np.vstack([first.vectors, second.vectors])
    if not stacked.any():
        return 0.0
    inner = np.asarray(np.linalg.qr(stacked.T, mode="r")).T
    A = Metric(inner[: len(first.vectors)], first.coef).matrix
    B = Metric(inner[len(first.vectors) :], second.coef).matrix
    return _share(np.linalg.norm(A - B), max(np.linalg.norm(A), np.linalg.norm(B)))


def _inspect_psd(problem: Problem, point: Metric) -> Inspection:
    feasible, domain = problem.repair(point), getattr(problem, "domain", Psd())
    if domain.subspace is not None and feasible is not point:
        return Inspection(point, feasible, _outside_subspace(problem, point, feasible))
    if getattr(problem, "logdets", None):
        # The repair is tiny, but the objective at a singular matrix is infinite.
        is_singular = full_rank(point.vectors) is not point.vectors
        if is_singular or feasible is point:
            return Inspection(point, feasible, {"singular": float(is_singular)})
    moved = 0.0 if feasible is point else distance(point, feasible)
    if moved and domain.is_diagonal:
        # An entry that is tiny beside A's norm still counts if it joins wide features.
        spread = problem.rows.centred.std(axis=0)
        moved = max(moved, distance(*(Metric(p.vectors * spread) for p in (point, feasible))))
    return Inspection(point, feasible, {f"outside {problem.method}'s constraints": moved})


def _inspect_coef(problem: Problem, bases: Bases, coef: Array) -> Inspection:
    size, violations = max(float(np.abs(coef).sum()), bases.total or 0.0) or 1.0, {}
    if bases.total is not None:
        wanted = "one" if bases.total == 1 else f"{bases.total:g}"
        violations[f"not summing to {wanted}"] = abs(math.fsum(coef) - bases.total) / size
    if bases.cone == "simplex":
        violations["negative"] = -float(np.minimum(coef, 0.0).sum()) / size + 0.0
    if bases.cone == "psd":
        spanning = Metric(bases.vectors @ bases.psd_cone.whitener, coef)
        violations["indefinite"] = _share(*_negative_part(spanning.matrix))
    inspection = Inspection(bases.as_point(coef), problem.feasible(coef), violations)
    if bases.total is not None and not inspection.faults():
        moved = np.abs(summing_to(coef, bases.total) - coef).max() / size
        if moved > 1e-3 and math.frexp(bases.total)[0] != 0.5:
            raise ValueError(
                "the coefficients are too large to have this sum exactly; "
                "give bases() a total that is a power of 2"
            )
    return inspection


def _in_both_units(
    problem: Problem, matrix: Array, measure: Callable[[Array], tuple[float, float]]
) -> float:
    """A violation that is tiny beside A's norm still counts if it lies along a wide feature."""
    spread = problem.rows.centred.std(axis=0)
    part, whole = measure(matrix * np.outer(spread, spread))
    return max(_share(*measure(matrix)), part / max(whole, 1.0))


def _asymmetry(matrix: Array) -> tuple[float, float]:
    return float(np.abs(matrix - matrix.T).max()) / 2, float(np.abs(matrix).max())


def _negative_part(matrix: Array) -> tuple[float, float]:
    eigenvalues = np.linalg.eigvalsh(symmetric(matrix))
    return max(0.0, -float(eigenvalues[0])), float(np.abs(eigenvalues).max())


def _share(part: float | np.floating, whole: float | np.floating) -> float:
    return float(part / whole) if whole > 0 else 0.0
