"""What a loss or a constraint is applied to: a linear function of squared distances and scalars."""

from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from certmetric._numerics import Array, Indices, checks, frozen, require_memory
from certmetric._operators import Choices, ClassPairs, Entries
from certmetric._parts.unknowns import Unknown, box, metric

Pairs = Indices | ClassPairs | Choices


class Mapped(NamedTuple):
    """`matrix`·d(`pairs`), with the distances under an `unknown`, or under A if that is None.

    With `weights`, the matrix has one column, which multiplies the total Σ weights·d(pairs).
    """

    unknown: Unknown | None
    pairs: Pairs
    matrix: sparse.csr_array
    weights: Array | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Distances:
    """The entries `offset` + Σ scale·d(pairs) over the `parts` (pairs, scale), + Σ `mapped`.

    Each scale, and the offset, is one number or one for each entry.
    """

    parts: tuple[tuple[Pairs, Array], ...]
    offset: Array
    mapped: tuple[Mapped, ...] = ()

    # An array on the left must leave the arithmetic to this class.
    __array_ufunc__ = None

    def __len__(self) -> int:
        return len(self.parts[0][0]) if self.parts else int(self.mapped[0].matrix.shape[0])

    def __repr__(self) -> str:
        return f"<{len(self):,} entries of {len(self.parts) + len(self.mapped)} distance(s) each>"

    def __add__(self, other: "Distances | ArrayLike") -> "Distances":
        z = self._broadcast(other)
        if not isinstance(other, Distances):
            return Distances(z.parts, z.offset + z.per_entry("a number added", other), z.mapped)
        if len(other := other._broadcast(z)) != len(z):
            raise ValueError(
                f"cannot add or subtract distances of {len(z):,} and of {len(other):,} pairs"
            )
        return Distances(z.parts + other.parts, z.offset + other.offset, z.mapped + other.mapped)

    def __mul__(self, other: ArrayLike) -> "Distances":
        if isinstance(other, Distances):
            raise ValueError("a product of distances is not convex in the metric")
        z = self._broadcast(other)
        factor = z.per_entry("a factor", other)
        parts = tuple((pairs, scale * factor) for pairs, scale in z.parts)
        mapped = (m._replace(matrix=_diagonal(factor, len(z)) @ m.matrix) for m in z.mapped)
        return Distances(parts, z.offset * factor, tuple(mapped))

    __radd__, __rmul__ = __add__, __mul__

    def _broadcast(self, other: Any) -> "Distances":
        """Repeat a single entry as often as `other` has entries."""
        if len(self) != 1 or not (isinstance(other, Distances) or np.ndim(other) == 1):
            return self
        return self if len(other) == 1 else self._times(sparse.csr_array(np.ones((len(other), 1))))

    def __rmatmul__(self, matrix: Any) -> "Distances":
        if not sparse.issparse(matrix):
            matrix = np.atleast_2d(
                checks.finite_array("W in W @ z", matrix, ndim=min(np.ndim(matrix), 2))
            )
        W = sparse.csr_array(matrix, dtype=np.float64)
        if W.ndim != 2 or W.shape[1] != len(self):
            raise ValueError(f"W in W @ z has the shape {W.shape}, but z has {len(self):,} entries")
        return self._total(W.toarray()[0]) if W.shape[0] == 1 else self._times(W)

    def _times(self, W: sparse.csr_array) -> "Distances":
        mapped = tuple(part._replace(matrix=W @ part.matrix) for part in self.all_mapped())
        return Distances((), W @ np.broadcast_to(self.offset, len(self)), mapped)

    def _total(self, weights: Array) -> "Distances":
        """Return Σ weights·z. A rule that has one weight for all its pairs is not listed."""
        one = _diagonal(np.array(1.0), 1)
        totals = [
            Mapped(None, pairs, one, frozen(np.asarray(weights * s))) for pairs, s in self.parts
        ]
        for part in self.mapped:
            row = np.broadcast_to(weights, len(self)) @ part.matrix
            if part.weights is None and len(row) > 1:
                totals.append(part._replace(matrix=one, weights=frozen(row)))
            else:
                totals.append(part._replace(matrix=sparse.csr_array(row[None])))
        terms = np.asarray(weights * self.offset)
        return Distances(
            (), np.array(terms.sum() if terms.ndim else terms * len(self)), tuple(totals)
        )

    def sum(self) -> "Distances":
        """Return the sum of the entries, as one entry."""
        return self._total(np.array(1.0))

    def mean(self) -> "Distances":
        """Return the mean of the entries, as one entry."""
        if not len(self):
            raise ValueError("there is no mean of no pairs")
        return self._total(np.array(1 / len(self)))

    def __le__(self, other: "Distances | ArrayLike") -> "Constraint":
        return Constraint(self - other)

    def __ge__(self, other: "Distances | ArrayLike") -> "Constraint":
        return Constraint(-self + other)

    def __lt__(self, other: object) -> NoReturn:
        raise ValueError("a constraint must be closed: use <= or >=, with a margin if you need one")

    __gt__ = __lt__

    def all_mapped(self) -> tuple[Mapped, ...]:
        """Return every part in the general form."""
        _require_room(len(self) * len(self.parts))
        plain = (Mapped(None, pairs, _diagonal(scale, len(self))) for pairs, scale in self.parts)
        return (*plain, *self.mapped)

    def subset(self, chosen: Indices) -> "Distances":
        if self.mapped:
            return self._times(_diagonal(np.array(1.0), len(self))[chosen])
        return Distances.of(self.listed().subset(chosen))

    def __neg__(self) -> "Distances":
        return self * -1.0

    def __sub__(self, other: "Distances | ArrayLike") -> "Distances":
        return -(-self + other)

    def __rsub__(self, other: ArrayLike) -> "Distances":
        return -self + other

    def __truediv__(self, other: ArrayLike) -> "Distances":
        if isinstance(other, Distances):
            return other.__rtruediv__(self)
        divisor = self._broadcast(other).per_entry("a divisor", other)
        if not divisor.all():
            raise ValueError("cannot divide distances by 0")
        return self * (1 / divisor)

    def __rtruediv__(self, other: object) -> NoReturn:
        raise ValueError("dividing by a distance is not linear in the metric, so no loss takes it")

    def __pow__(self, other: object) -> NoReturn:
        raise ValueError("distances are squared already; for the square of that, use squared()")

    def per_entry(self, name: str, values: ArrayLike) -> Array:
        """Check `values`, which are one number or one for each entry."""
        if isinstance(values, Distances) or hasattr(values, "loss"):
            raise ValueError(f"{name} must be numbers, not {values!r}")
        array = checks.finite_array(name, values, ndim=min(np.ndim(values), 1))
        if array.ndim and len(array) != len(self):
            raise ValueError(f"{name} has {len(array):,} entries, but the pairs are {len(self):,}")
        return frozen(array)

    @property
    def rule(self) -> ClassPairs | None:
        """The one rule that all entries follow with the same numbers, if there is one."""
        if self.mapped or len(self.parts) > 1:
            return None
        ((pairs, scale),) = self.parts
        is_uniform = scale.ndim == self.offset.ndim == 0
        return pairs if isinstance(pairs, ClassPairs) and is_uniform else None

    def listed(self) -> Entries:
        count = len(self)
        if self.mapped:
            raise ValueError(
                "this takes only distances under A, not sums, scalars or further metrics"
            )
        _require_room(count * len(self.parts))
        pairs = [listed(pairs) for pairs, _ in self.parts]
        scales = [np.broadcast_to(scale, count) for _, scale in self.parts]
        return Entries(np.stack(pairs), np.stack(scales), np.broadcast_to(self.offset, count))

    @classmethod
    def of(cls, entries: Entries) -> "Distances":
        """Undo `listed`."""
        return cls(tuple(zip(entries.pairs, entries.scale, strict=True)), entries.offset)


@dataclass(frozen=True, eq=False)
class Constraint:
    """z ≤ 0, entry by entry."""

    z: Distances

    def __bool__(self) -> NoReturn:
        raise ValueError("a constraint is neither true nor false; write a <= z <= b as two of them")


def _diagonal(values: Array, size: int) -> sparse.csr_array:
    return sparse.diags_array(np.broadcast_to(values, size), shape=(size, size), format="csr")


def _require_room(count: int) -> None:
    require_memory(
        200 * count,
        f"listing {count:,} distances",
        "a rule is swept, and not listed, only if it stands alone in a loss with single numbers",
    )


def listed(pairs: Pairs) -> Indices:
    """Return the pairs of a list or a rule, shape (N, 2)."""
    if isinstance(pairs, np.ndarray):
        return pairs
    _require_room(len(pairs))
    return pairs.listed()


def scalar(name: str, low: float, high: float) -> Distances:
    """Return a number to learn, such as a threshold. It combines with distances as one entry does.

    Parameters
    ----------
    name : str
        Its key in ``solution.values``.
    low, high : float
        Finite limits. A free number would leave the dual no room for its rounding.
    """
    unknown, one = metric(name, box(low, high)), _diagonal(np.array(1.0), 1)
    return Distances((), np.array(0.0), (Mapped(unknown, frozen(np.array([[0, 1]])), one),))


def distance(pairs: ArrayLike | ClassPairs, *, metric: Unknown | None = None) -> Distances:
    """Return the squared distance of each pair under the metric that is being learned.

    Numbers, and distances of equal length, add and subtract, and numbers multiply. A triplet's
    margin is ``1 + distance(ij) - distance(il)``. ``z.sum()``, ``z.mean()`` and ``W @ z`` combine
    entries, and one entry broadcasts. ``z <= c`` and ``z >= c`` are constraints.

    Parameters
    ----------
    pairs : array of shape (n_pairs, 2), or rule
        Numbers of rows, or `same_class` or `other_class`.
    metric : unknown, optional
        A further matrix from `metric`, in place of the problem's own A.
    """
    if not isinstance(pairs, ClassPairs):
        pairs = frozen(checks.row_indices("pairs", pairs, width=2, n_rows=2**53))
    z = Distances(((pairs, np.array(1.0)),), np.array(0.0))
    if metric is None:
        return z
    if not isinstance(metric, Unknown):
        raise TypeError(f"metric must come from terms.metric(name), not be {metric!r:.80}")
    return Distances((), z.offset, tuple(m._replace(unknown=metric) for m in z.all_mapped()))


def same_class(y: ArrayLike) -> ClassPairs:
    """Return the rule for every pair of rows with equal labels, each pair once.

    Where there are many, they are swept and never listed. Their order, for a weight or a number
    for each pair, is that of ``itertools.combinations``.

    Parameters
    ----------
    y : array of shape (n_rows,)
        Class labels. A row with -1, None or NaN is unlabelled, and in no pair.
    """
    return ClassPairs(rule_codes(y), same=True)


def other_class(y: ArrayLike) -> ClassPairs:
    """Return the rule for every pair of rows with different labels, as `same_class` does."""
    return ClassPairs(rule_codes(y), same=False)


def rule_codes(y: ArrayLike) -> Indices:
    """Number the classes of a rule, with -1 for an unlabelled row."""
    if y is None:
        raise ValueError("y is None, but same_class and other_class need labels")
    return frozen(checks.class_codes(y, np.size(y), allow_unlabeled=True))
