"""Says why a composition has no optimum, by naming the term."""

import math

from certmetric._core.composition import Composition
from certmetric._distances import Metric
from certmetric._numerics import Enclosure

# Along a ray, the objective is read at these multiples of a point.
_FAR, _FARTHER = 1e8, 1e12


def require_bounded(problem: Composition, point: Metric) -> None:
    """Raise ValueError if the objective falls on and on: up to `point`, or along its ray."""
    falls = problem.value(point) < -_FARTHER * (problem.natural_size or math.inf)
    if not falls:
        far, point = (_along_ray(problem, point, multiple) for multiple in (_FAR, _FARTHER))
        falls = problem.value(point) < 10 * problem.enclose(far).lower < 0
    if falls:
        name = min(_values(problem, point), key=lambda named: named[1].upper)[0]
        raise ValueError(
            f"the problem is unbounded: {name}() falls without limit as the metric grows, and "
            "nothing outgrows it. Lower its weight, add frobenius(), or use psd(max_trace=...)"
        )


def infeasibility(problem: Composition) -> ValueError:
    """Return the error for a problem at none of whose points the objective was finite."""
    values = _values(problem, problem.initial_point())
    names = ", ".join(f"{name}()" for name, value in values if not math.isfinite(value.upper))
    return ValueError(
        f"the problem seems infeasible: {names or 'the objective'} is infinite at every metric "
        "that was tried. Look for pairs of equal rows, and for numbers outside the loss's domain"
    )


def _along_ray(problem: Composition, point: Metric, multiple: float) -> Metric:
    if point.coef is None:
        return problem.repair(Metric(math.sqrt(multiple) * point.vectors))
    return problem.repair(problem.initial_point().toward(point, multiple))


def _values(problem: Composition, point: Metric) -> list[tuple[str, Enclosure]]:
    penalty = problem.regularised
    losses = [(term.loss.name, term.enclose(point)) for term in problem.sums]
    return losses + [
        (piece.name, penalty.enclose_one(piece, point)) for piece in problem.regularisers
    ]
