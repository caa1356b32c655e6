"""The loop that both ADMM solvers run: Douglas–Rachford steps, extrapolated, with ρ balanced."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Protocol

import numpy as np

from certmetric._numerics import Array
from certmetric.fast._driver import Proposal
from certmetric.fast._general.anderson import Anderson

# ρ is revised when the residual has fallen to this share, or the count has grown by this factor.
_PROGRESS = 0.2
_PATIENCE = 4 / 3


class SplitProblem(Protocol):
    """A problem split into `parts` of one vector, each with its `rho`. `penalties` are by entry."""

    rho: Array
    penalties: Array

    @property
    def parts(self) -> Sequence[slice]: ...

    def proximal_points(self, state: Array) -> Array: ...

    def fit(self, target: Array) -> Array: ...

    def copies(self, x: Array) -> Array: ...

    def set_rho(self, rho: Array) -> None: ...

    def reweight(self, z: Array, z_change: Array, /) -> None:
        """Choose the entries' penalties within each part, for the next `set_rho`."""

    def proposal(self, state: Array, z: Array, x: Array, /) -> Proposal: ...


def alternate_directions(split: SplitProblem, state: Array) -> Iterator[Callable[[], Proposal]]:
    """Iterate s ← s + copies(fit(2z − s)) − z, with z the proximal points at s."""
    iteration, anchor = 0, None
    while np.isfinite(state).all():
        anderson, first_size = Anderson(np.sqrt(split.penalties)), None
        deadline = max(iteration + 2, _PATIENCE * iteration)
        while True:
            iteration += 1
            z = split.proximal_points(state)
            x = split.fit(2 * z - state)
            yield partial(split.proposal, state, z, x)
            residual = split.copies(x) - z
            size = float(residual**2 @ split.penalties)
            first_size = size if first_size is None else first_size
            if size < _PROGRESS**2 * first_size or iteration >= deadline:
                break
            state = anderson.advance(state, residual)
        y = split.penalties * (state - z)
        if anchor is not None:
            rho = _balanced(split, z - anchor[0], y - anchor[1])
            split.reweight(z, z - anchor[0])
            split.set_rho(rho)
        anchor, state = (z, y), z + y / split.penalties


def _balanced(split: SplitProblem, z_change: Array, y_change: Array) -> Array:
    """Move each ρ towards ‖change in y‖ / ‖change in z‖: of all parts, and less of its own."""
    root = np.sqrt(split.penalties)
    primal = np.array([np.linalg.norm((z_change * root)[part]) for part in split.parts])
    dual = np.array([np.linalg.norm((y_change / root)[part]) for part in split.parts])
    common = np.linalg.norm(dual) / np.linalg.norm(primal)
    # Zero counts: along a flat face z slides while y stands still, and only a lower ρ speeds it up.
    # So does infinity: at a vertex z stands still, and only a higher ρ lets y move it on.
    if np.isnan(common):
        return split.rho
    own = np.clip(np.nan_to_num(dual / primal / common, nan=1.0), 0.1, 10)
    return np.asarray(split.rho * np.clip(np.sqrt(common), 0.1, 10) * own**0.25)
