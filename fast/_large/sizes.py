"""How many of a term's entries to hold in memory, which follows from the number of unknowns."""

from typing import NamedTuple

from certmetric._model import Composition
from certmetric._operators import n_entries

_MOST_HINGES = 1_300_000
_MOST_WHOLE = 4_000_000
_MOST_TABLE_ENTRIES = 30_000_000


class Sizes(NamedTuple):
    """Counts of entries. `whole`, `model` and `sparse` are for hinges."""

    whole: int  # a problem up to this size is listed
    sample: int  # enough to estimate the loss's curvature
    model: int  # in the first model
    sparse: int  # with no more on than this, all that are on are listed
    largest: int  # in any list of a problem that is not listed whole

    @classmethod
    def of(cls, problem: Composition) -> "Sizes":
        unknowns, largest = min(n_entries(problem.rows.dim), problem.block.n_unknowns), _MOST_HINGES
        if problem.domain.has_coefficients:
            largest = min(largest, _MOST_TABLE_ENTRIES // problem.block.n_unknowns)
        # Nearly all of LMNN's hinges are off, so leaving them out pays early.
        whole = (20_000 if problem.whitening else 80_000) + unknowns**2 // 3
        most_whole = largest
        if problem.absorbed.quadratic and not problem.domain.is_diagonal:
            # A model that needs a third of the hinges saves less than its further rounds cost.
            most_whole = max(largest, min(180 * unknowns, _MOST_WHOLE))
        return cls(
            whole=min(whole, most_whole),
            sample=min(1_000 + 30 * unknowns, largest // 8),
            model=min(3_000 + 60 * unknowns, largest // 2),
            sparse=min(5_000 + 150 * unknowns, largest // 16),
            largest=largest,
        )
