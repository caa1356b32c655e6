"""When a solver with cheap iterations pays for an evaluation of its gap."""

from collections.abc import Callable, Iterator

from certmetric.fast._driver import Proposal, Step

_BATCH_COST = 1e7


def thinned(offers: Iterator[Callable[[], Proposal]], growth: float = 1.2) -> Iterator[Step]:
    """Evaluate an offer each time the count of iterations has grown by `growth`, and the last."""
    due, pending = 1.0, None
    for iteration, offer in enumerate(offers, start=1):
        if iteration >= due:
            due, pending = growth * iteration, None
            yield offer()
        else:
            pending = offer
            yield offer
    if pending is not None:
        yield pending()


def batched(
    advance: Callable[[int], None], propose: Callable[[], Proposal], step_cost: float
) -> Iterator[Step]:
    """Count single steps, but hand them to `advance` in batches of a few milliseconds.

    `step_cost` is a step's rough number of operations.
    """
    batch, owed = max(1, int(_BATCH_COST / (step_cost + 1e4))), 0

    def settle() -> None:
        nonlocal owed
        if owed:
            advance(owed)
        owed = 0

    def offer() -> Proposal:
        settle()
        return propose()

    def offers() -> Iterator[Callable[[], Proposal]]:
        nonlocal owed
        while True:
            owed += 1
            if owed >= batch:
                settle()
            yield offer

    return thinned(offers())
