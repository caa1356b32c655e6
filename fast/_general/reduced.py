"""Runs a solver on a composition's core, and completes each point."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from certmetric._model import Composition
from certmetric._operators import Multipliers, Slopes
from certmetric.fast._driver import Algorithm, Proposal, Start, Step, translated


def on_core(algorithm: Algorithm) -> Algorithm:
    return algorithm._replace(iterate=partial(_steps, algorithm))


def _steps(algorithm: Algorithm, problem: Composition, start: Start) -> Iterator[Step]:
    def completed(proposal: Proposal) -> Proposal:
        point, multipliers = proposal[:2]
        return Proposal(point and problem.complete(point), multipliers)

    core = problem.core
    if (core.rows.dim == 0 and not core.further) or (
        core.hinges.families and core.hinges.size == 0 and core.rows.skew
    ):
        # No metric changes any hinge, so the least one is as good as any.
        zero = core.rows.lift(np.empty((0, core.rows.dim)))
        yield completed(Proposal(zero, Multipliers((Slopes(zero),) * len(core.sums))))
    elif core is problem:
        yield from algorithm.iterate(problem, start)
    else:
        for step in algorithm.iterate(core, start._replace(point=None)):
            yield translated(completed, step)
