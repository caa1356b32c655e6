"""Solves a problem whose rows repeat, with one weighted hinge for each set of duplicates."""

from collections.abc import Iterator

import numpy as np

from certmetric._model import HINGES, Composition
from certmetric._operators import Slopes
from certmetric.fast._driver import Proposal, Solver, Start, Step, translated
from certmetric.fast._large.sizes import Sizes


def merging(iterate: Solver, problem: Composition, start: Start) -> Iterator[Step]:
    """Run `iterate` on the distinct hinges if they are few, and else on the problem itself."""
    loss = problem.hinges
    if loss.size <= Sizes.of(problem).whole or (codes := loss.duplicates.distinct) is None:
        return iterate(problem, start)
    merged = problem.with_hinges(loss.merged)

    def for_all_hinges(proposal: Proposal) -> Proposal:
        point, multipliers = proposal[:2]
        if multipliers is None:
            return Proposal(point)
        alpha = merged.hinges.explicit(multipliers.of(HINGES))
        named = codes[alpha > 0], alpha[alpha > 0]
        rule = Slopes(problem.initial_point(), 0.0, np.inf, *named, is_merged=True)
        return Proposal(point, multipliers.replaced({HINGES: rule}))

    steps = iterate(merged, start._replace(multipliers=None))
    return (translated(for_all_hinges, step) for step in steps)
