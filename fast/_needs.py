"""What a solver may need of a problem's domain and terms. Each need names what is missing."""

from collections.abc import Callable

from certmetric._model import Composition, Summand

# Returns None if the need is met, and else words that follow "it needs".
Need = Callable[[Composition], str | None]


def need(words: str, is_met: Callable[[Composition], object]) -> Need:
    return lambda problem: None if is_met(problem) else words


def losses(words: str, can: Callable[[Summand], object]) -> Need:
    """Need every term with multipliers to be one that `can`, as the `words` describe."""

    def missing(problem: Composition) -> str | None:
        unfit = (term for term in problem.summands if term.has_dual and not can(term))
        return next((f"{words}, and cannot take {term.name}()" for term in unfit), None)

    return missing


def _hinges_alone(problem: Composition) -> str | None:
    if not problem.hinges.families or problem.logdets:
        return "hinges of pairs or triplets, and no logdet()"
    return losses("hinges of pairs or triplets", lambda term: term is problem.hinges)(problem)


ONE_MATRIX = need(
    "plain distances under one matrix, whose trace is not fixed",
    lambda p: not (p.further or p.domain.trace or any(s.is_mapped for s in p.sums)),
)
HINGES_ALONE: Need = _hinges_alone
MATRIX = need("the domain psd()", lambda p: not (p.domain.has_coefficients or p.domain.is_diagonal))
UNCAPPED = need("no cap on the trace", lambda p: p.domain.max_trace is None)
STRONGLY_CONVEX = need("frobenius()", lambda p: p.absorbed.quadratic)
NO_LINEAR_TERM = need("no linear term or prior", lambda p: not p.bound.fixed)
# CDML's problem.
ON_PLANE = (
    need("the domain bases() with total=1", lambda p: p.domain.total == 1),
    need("l1()", lambda p: p.absorbed.price),
    HINGES_ALONE,
    NO_LINEAR_TERM,
)
