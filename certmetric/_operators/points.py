"""What a solver proposes: a primal point and dual multipliers."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from certmetric._numerics import Array, Indices, frozen, positive_factor, symmetric


@dataclass(frozen=True, eq=False)
class Metric:
    """The matrix A = Σₖ coefₖ fₖfₖᵀ, kept in that form.

    `vectors` holds the fₖ, shape (r, d). Without `coef`, A = FᵀF is PSD by construction. CDML's
    points have its bases as `vectors`, and a `coef` of shape (r,). `further` holds the values of
    a problem's further unknowns.
    """

    vectors: Array
    coef: Array | None = None
    further: tuple["Metric", ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "vectors", frozen(self.vectors))
        if self.coef is not None:
            object.__setattr__(self, "coef", frozen(self.coef))

    @classmethod
    def from_matrix(cls, matrix: Array) -> "Metric":
        """Write any square matrix's symmetric part in this form, negative eigenvalues included."""
        scale = np.sqrt(np.abs(np.diag(matrix)))
        scale = scale if scale.min() > 0 else np.ones_like(scale)
        values, vectors = np.linalg.eigh(symmetric(matrix) / np.outer(scale, scale))
        return cls(vectors.T * scale, values)

    @property
    def matrix(self) -> Array:
        """A, shape (d, d)."""
        left = self.vectors.T if self.coef is None else self.vectors.T * self.coef
        return symmetric(left @ self.vectors)

    @property
    def factor(self) -> Array:
        """L with LᵀL = Π(A), shape (r, d)."""
        if self.coef is None:
            return self.vectors
        if len(self.vectors) >= self.vectors.shape[1]:
            return positive_factor(self.matrix)
        span, inner = np.linalg.qr(self.vectors.T)
        return np.asarray(positive_factor((inner * self.coef) @ inner.T) @ span.T)

    @classmethod
    def joined(cls, parts: Sequence["Metric"]) -> "Metric":
        """Return the point with one of these values for each block."""
        first, *further = parts
        is_same = len(further) == len(first.further) and all(
            map(operator.is_, further, first.further)
        )
        return first if is_same else cls(first.vectors, first.coef, tuple(further))

    def part(self, block: int) -> "Metric":
        """Return the value of a block. Number 0 is the problem's own A."""
        return self.further[block - 1] if block else self

    @property
    def is_psd(self) -> bool:
        """Whether its form shows that A ⪰ 0."""
        return self.coef is None or bool(self.coef.min(initial=0.0) >= 0)

    def is_finite(self) -> bool:
        """Tell whether the point holds neither NaN nor infinity."""
        parts = [self.vectors] if self.coef is None else [self.vectors, self.coef]
        return all(np.isfinite(x).all() for x in parts) and all(p.is_finite() for p in self.further)

    def times(self, multiple: float) -> "Metric":
        """Return a positive multiple of every block's value."""
        further = tuple(part.times(multiple) for part in self.further)
        if self.coef is None:
            return Metric(np.sqrt(multiple) * self.vectors, further=further)
        return Metric(self.vectors, multiple * self.coef, further)

    def toward(self, other: "Metric", share: float) -> "Metric":
        """Return (1 − share)·self + share·other, for two feasible points of one problem."""
        further = tuple(
            a.toward(b, share) for a, b in zip(self.further, other.further, strict=True)
        )
        if self.coef is not None and other.coef is not None:
            return Metric(self.vectors, (1 - share) * self.coef + share * other.coef, further)
        stacked = np.vstack([np.sqrt(1 - share) * self.vectors, np.sqrt(share) * other.vectors])
        return Metric(np.asarray(np.linalg.qr(stacked, mode="r")), further=further)


@dataclass(frozen=True, eq=False)
class Slopes:
    """A rule for the multipliers of a term with more entries than can be listed.

    With zₖ the entry at `anchor`, αₖ is wₖ times the slope at zₖ − `threshold` of the loss's
    Moreau envelope of this `width`. For a hinge that is wₖ·clip((zₖ − threshold) / width, 0, 1).

    Hinges below the threshold that are named in `codes` take the values in `alpha` instead. With
    `is_merged` the threshold is ∞, and each value is the total over the named hinge's duplicates.
    """

    anchor: Metric
    width: float = 0.0
    threshold: float = 0.0
    codes: Indices = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    alpha: Array = field(default_factory=lambda: np.empty(0))
    is_merged: bool = False


# One term's multipliers: one for each entry, a rule for those, or a regulariser's matrix.
Dual = Array | Slopes


def explicit(dual: Dual | None) -> Array:
    """Return the multipliers that `dual` lists one by one."""
    return np.empty(0) if dual is None else dual.alpha if isinstance(dual, Slopes) else dual


def with_explicit(dual: Dual | None, alpha: Array) -> Dual:
    """Replace those multipliers, and keep the rule for any others."""
    return replace(dual, alpha=alpha) if isinstance(dual, Slopes) else alpha


@dataclass(frozen=True, eq=False)
class Multipliers:
    """A dual point. Problems project it on the dual's domain, so any value gives a true bound.

    `terms` has an entry for each of a problem's summands, in order. One that is None or missing is
    the default: the projection of 0 on the domain of that term's conjugate. On bases, `cone` is R
    for the multiplier Z = RᵀR of A ⪰ 0.
    """

    terms: tuple[Dual | None, ...] = ()
    cone: Array | None = None

    def of(self, number: int) -> Dual | None:
        return self.terms[number] if number < len(self.terms) else None

    def replaced(self, duals: Mapping[int, Dual | None]) -> "Multipliers":
        """Return the same point with other multipliers for the terms of these numbers."""
        count = max(len(self.terms), max(duals, default=-1) + 1)
        return replace(self, terms=tuple(duals.get(k, self.of(k)) for k in range(count)))

    def scaled(self, factor: float) -> "Multipliers":
        """Multiply all that are listed one by one."""
        duals = (d if d is None else with_explicit(d, factor * explicit(d)) for d in self.terms)
        return replace(self, terms=tuple(duals))

    @property
    def is_portable(self) -> bool:
        """Whether it suits a similar problem. A rule's threshold and codes are for one alone."""
        rules = (dual for dual in self.terms if isinstance(dual, Slopes))
        return not any(rule.threshold or len(rule.codes) for rule in rules)
