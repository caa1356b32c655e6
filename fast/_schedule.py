"""When a solver with cheap iterations pays for an evaluation of its gap."""

from collections.abc import Callable, Iterator

from certmetric.fast._driver import Proposal, Step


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
