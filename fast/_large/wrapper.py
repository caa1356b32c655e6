"""The one wrapper that takes a solver of listed terms to problems of any size."""

from collections.abc import Generator, Iterator
from functools import partial

import numpy as np

from certmetric._model import HINGES, Composition, Ledger, SemiSupervisedProblem
from certmetric._numerics import require_memory
from certmetric._operators import n_entries
from certmetric.fast._driver import Algorithm, Proposal, Start, Step, proposals
from certmetric.fast._large.merging import merging
from certmetric.fast._large.rounds import Rounds, large_terms
from certmetric.fast._large.sizes import Sizes
from certmetric.fast._large.working_set import working_set

_MOST_ROUNDS, _MOST_FAILURES = 200, 4
# A first-order solver gets as near to the optimum as a sample's own is within so many steps.
_SAMPLE_STEPS = 150
# A majorant bends more than the objective, and any length below 2 still descends on it.
_MAJORANT_LENGTH = 1.5


def at_any_size(algorithm: Algorithm) -> Algorithm:
    """Merge equal hinges, and give `algorithm` stand-ins for the terms that are still large."""
    return algorithm._replace(iterate=partial(merging, partial(_steps, algorithm)))


def _steps(algorithm: Algorithm, problem: Composition, start: Start) -> Iterator[Step]:
    if problem.block.n_unknowns == n_entries(dim := problem.rows.dim):
        remedy = "reduce the features first, for example with PCA"
        require_memory(240 * dim**2, f"a metric in {dim:,} dimensions", remedy)
    if not (large := large_terms(problem)):
        yield from algorithm.iterate(problem, start)
        return
    first = _from_sample(algorithm, problem, start) if start.point is None else start
    rounds, may_be_sparse = Rounds(algorithm, problem, first), True
    for _ in range(_MOST_ROUNDS):
        yield rounds.proposal()
        if rounds.failures >= _MOST_FAILURES:
            return
        if rounds.here.screened and (sampler := rounds.sampler) and len(large) == 1:
            start = Start(rounds.here.anchor, None, start.tol, start.deadline, rounds.stride)
            if may_be_sparse and sampler.n_on <= rounds.sizes.sparse:
                if (yield from working_set(algorithm, problem, sampler, rounds.sizes, start)):
                    return
                may_be_sparse = False
            if problem.hinges.size <= rounds.size:
                yield from algorithm.iterate(problem, start)
                return
        yield from rounds.advance()


def _from_sample(algorithm: Algorithm, problem: Composition, start: Start) -> Start:
    """Start from the rough solution with a uniform sample in the place of each large term."""
    sums, large, least = list(problem.sums), large_terms(problem), Sizes.of(problem).sample
    # The dearer a sweep, the more a good start is worth.
    size = int(np.clip(wanted := sum(sums[k].size for k in large) / 1000, least, 4 * least))
    if problem.whitening and algorithm.is_second_order and wanted <= 4 * least:
        # So few of LMNN's hinges are on that a small sample knows no more than the centre.
        return start._replace(point=problem.initial_point(), stride=1.0)
    for number in large:
        sums[number] = sums[number].draw(size, np.random.default_rng(number))
    has_hinges = HINGES in large and problem.hinges.families
    multiplicity = problem.hinges.uniform_sample(size, HINGES)[1] if has_hinges else None
    rough = Start(tol=0.0, deadline=start.deadline, multiplicity=multiplicity)
    if not algorithm.is_second_order:
        algorithm = algorithm._replace(max_iter=_SAMPLE_STEPS)
    sample = problem.with_terms(sums)
    ledger, last, values = Ledger(sample, tol=1e-2), Proposal(None), [np.inf] * 2
    for last in proposals(algorithm, sample, rough):
        ledger.offer(last.point, last.multipliers)
        values.append(np.inf if last.point is None else sample.value(last.point))
        has_settled = sample.gap(max(values[-3:]), min(values[-3:])) <= ledger.tol
        if ledger.verdict or (algorithm.is_second_order and has_settled):
            break
    point = ledger.point or problem.initial_point()
    return start._replace(point=point, multipliers=last.multipliers, state=last.state)


def renewing_signs(
    algorithm: Algorithm, problem: SemiSupervisedProblem, start: Start
) -> Generator[Step, None, Start]:
    """Descend with S-RLMM's signs renewed in every sweep, until the gains fade.

    That takes one sweep for each convex step, and proves nothing. Return the best point.
    """
    assert start.point is not None
    step = problem.convex_step(start.point)
    if not large_terms(step) or step.hinges.duplicates.distinct is not None:
        return start
    rounds = Rounds(algorithm, step, start, problem.convex_step)
    least = problem.value(start.point)
    for _ in range(_MOST_ROUNDS):
        yield from rounds.advance(_MAJORANT_LENGTH)
        here, value = rounds.here, problem.value(rounds.here.anchor)
        yield Proposal(here.anchor)
        if not value < least:
            break
        start = start._replace(point=here.anchor, stride=rounds.widths[HINGES] / 2)
        if here.screened or (problem.gap(least, value) <= start.tol and here.slack <= here.allowed):
            break
        least = value
    return start
