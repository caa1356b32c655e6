"""Keeps points exactly feasible under constraints, by mixing them with a strictly feasible one."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from certmetric._model.composition import Composition
from certmetric._model.conflicts import constraint_numbers, require_feasible
from certmetric._numerics import Array
from certmetric._operators import Metric
from certmetric._parts import SquaredHinge

# The search aims this share of each entry's size inside its limit, and then at less.
_MARGINS = (0.1, 1e-3, 1e-6)

# Roughly solves a problem from a point, until a test of its points holds. Returns the last one.
Search = Callable[[Composition, Metric, Callable[[Metric], bool]], Metric | None]


def find_interior(problem: Composition, search: Search) -> None:
    """Give a problem with constraints its `interior` point, or raise ValueError."""
    if not problem.limits or problem.interior:
        return
    first = problem.initial_point()
    # A prior can lie very far from the constraints, which are stated on the rows' own scale.
    centre = Metric.joined([block.domain.centre(block.rows) for block in problem.blocks])
    guesses = [_scaled_inside(problem, point) for point in (first, problem.in_domains(centre))]
    point = next((guess for guess in guesses if _is_inside(problem, guess)), first)
    sizes = [
        _entry_sizes(term.entries.at(term.rows, point), term.entries.offset)
        for term in problem.limits
    ]
    if not np.all(problem.excess(point) < -_MARGINS[0] * np.concatenate(sizes)):
        point = _searched(problem, point, sizes, search)
    if not _is_inside(problem, point):
        raise _failure(problem, point)
    problem.interior.append(_drawn_towards(problem, point, first))


def _is_inside(problem: Composition, point: Metric) -> bool:
    return bool(problem.excess(problem.in_domains(point)).max() < 0)


def _entry_sizes(z: Array, offset: Array) -> Array:
    sizes = np.abs(offset) + np.abs(z - offset)
    return np.where(sizes > 0, sizes, 1.0)


def _scaled_inside(problem: Composition, point: Metric) -> Metric:
    """Return a multiple of an infeasible point that meets the constraints, if there is one."""
    offset = np.concatenate([term.entries.offset for term in problem.limits])
    rate = problem.excess(point) - offset
    with np.errstate(all="ignore"):
        ends = -offset / rate
    low, high = ends[rate < 0].max(initial=0.0), ends[rate > 0].min(initial=np.inf)
    if low < 1 < high or not low < high:
        return point
    middle = np.sqrt(low * high) if low > 0 else 0.0
    multiple = min(2 * low, middle) if low >= 1 else max(high / 2, middle)
    return problem.in_domains(point.times(float(multiple)))


def _searched(problem: Composition, point: Metric, sizes: list[Array], search: Search) -> Metric:
    """Minimise the squared violations of tightened constraints, until a point is inside."""
    further = tuple(replace(block, regularisers=()) for block in problem.further)
    for margin in _MARGINS:
        violations = tuple(
            replace(
                term,
                loss=SquaredHinge(),
                entries=replace(term.entries, offset=term.entries.offset + margin * size),
                weight=1 / (margin * size**2),
            )
            for term, size in zip(problem.limits, sizes, strict=True)
        )
        relaxed = replace(problem, sums=violations, regularisers=(), further=further)
        found = search(relaxed, point, partial(_is_inside, problem)) or point
        if _is_inside(problem, found) or not _is_inside(problem, point):
            point = problem.in_domains(found)
        if _is_inside(problem, point):
            break
    return point


def _drawn_towards(problem: Composition, point: Metric, first: Metric) -> Metric:
    """The search may overshoot to A near 0, where a root or a logarithm is a poor start."""
    inside, outside = problem.excess(point), problem.excess(first)
    if not (is_over := outside > 0).any():
        return point
    share = np.min(inside[is_over] / (inside - outside)[is_over])
    nearer = problem.in_domains(point.toward(first, float(share) / 2))
    return nearer if _is_inside(problem, nearer) else point


def _failure(problem: Composition, point: Metric) -> ValueError:
    """Raise InfeasibleError if a conflict can be proven, and else name the worst constraint."""
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError, OverflowError):
        require_feasible(problem)
    numbers = np.repeat(constraint_numbers(problem), [term.size for term in problem.limits])
    number = numbers[problem.excess(point).argmax()]
    return ValueError(
        f"no point strictly inside all constraints was found; constraints[{number}] fails. "
        "They may conflict. If they hold only with equality, as z <= 1 and z >= 1 do, "
        "no float meets them: widen them by a small margin, or make one a loss, "
        "such as absolute(z - 1, weight)"
    )
