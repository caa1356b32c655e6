"""`solver="newton"`: picks the second-order method that suits the problem's shape."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from certmetric.fast._alternating import alternate
from certmetric.fast._driver import Algorithm, Proposal, Start
from certmetric.fast._matrix_form import MatrixProblem
from certmetric.fast._programs import coefficient_interior, matrix_interior
from certmetric.problems._cdml import CoefficientProblem
from certmetric.problems._lmnn import NeighborProblem
from certmetric.problems._points import Multipliers


def newton(problem: MatrixProblem | CoefficientProblem, start: Start) -> Iterator[Proposal]:
    if isinstance(problem, NeighborProblem):
        for point, multipliers, _ in _neighbor_steps(problem.core, start):
            yield Proposal(point and problem.complete(point), multipliers)
    elif isinstance(problem, CoefficientProblem):
        yield from coefficient_interior(problem, start)
    else:
        yield from matrix_interior(problem, start)


def _neighbor_steps(core: NeighborProblem, start: Start) -> Iterator[Proposal]:
    if core.rows.dim == 0 or core.loss.size == 0:
        zero = core.rows.lift(np.empty((0, core.rows.dim)))
        yield Proposal(zero, Multipliers(core.loss.listed.weight))
    else:
        yield from matrix_interior(core, start)


NEWTON = Algorithm(newton, max_iter=1000)
ALTERNATING_NEWTON = Algorithm(partial(alternate, NEWTON), max_iter=1000)
