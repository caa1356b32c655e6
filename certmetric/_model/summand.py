"""What a problem asks of each term of its objective."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from certmetric._model.formula import Line
from certmetric._numerics import Array, Enclosure
from certmetric._operators import Dual, Entries, Metric, Minorant
from certmetric._parts import Domain, Loss, Regulariser


class Listing(NamedTuple):
    """Entries of a term whose multipliers α = weight·`slopes` can be changed one by one.

    The slopes are in the domain of the loss's conjugate. `dual` turns α into the term's own form.
    """

    loss: Loss
    entries: Entries
    weight: Array
    slopes: Array
    dual: Callable[[Array], Dual]


class Room(NamedTuple):
    """A term exceeds its minorant by at least Σ widths·|z − a| − `cost`, over these `entries`.

    That holds if each one's multiplier can move by its width either way.
    """

    entries: Entries
    widths: Array
    cost: float


class Summand(ABC):
    """f(a + K·A): a convex function f of a linear operator K, bound to a problem's rows.

    For a loss K gives distances, from a list or a rule. For a regulariser it is the identity.
    """

    @property
    @abstractmethod
    def name(self) -> str:
        """What messages call f."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of entries that f takes from distances."""

    @property
    @abstractmethod
    def natural_size(self) -> float:
        """What it adds to the size that is typical of the objective."""

    @property
    @abstractmethod
    def has_dual(self) -> bool:
        """Whether it has multipliers. A linear or an absorbed term has none."""

    @property
    def is_constraint(self) -> bool:
        """Whether f is the indicator function of z ≤ 0."""
        return False

    @property
    def is_opaque(self) -> bool:
        """Whether f has only a value and a CVXPY twin."""
        return False

    @abstractmethod
    def enclose(self, point: Metric, beside: float = 0.0) -> Enclosure:
        """Enclose the value at `point`. `beside` is the size of the objective's other terms."""

    @abstractmethod
    def linear_part(self, *, by_feature: bool = False) -> Minorant | None:
        """Return the affine function that it adds whatever the multipliers, if there is one."""

    @abstractmethod
    def minorant(self, dual: Dual | None, *, by_feature: bool = False) -> Minorant:
        """Return uᵀ(a + K·A) − f*(u), for the projection u of `dual`, or of 0, on dom f*.

        `by_feature` bounds each feature's rounding apart, which costs more.
        """

    def listing(self, dual: Dual | None, point: Metric | None = None) -> Listing | None:
        """List the entries that can have multipliers of their own.

        Given a `point`, a rule that names none may be replaced by one that does.
        """
        return None

    def room(self, dual: Dual | None) -> Room | None:
        """Return how far the multipliers are from the edge of their domain, if that is known."""
        return None

    def cost_of_shift(self, dual: Dual | None, radius: float) -> float:
        """Bound what the minorant loses if its slope in A moves by any E, ‖E‖_F ≤ `radius`."""
        return math.inf

    @property
    def dualised(self) -> Regulariser | None:
        """The function of A whose slope is the term's multiplier, if that is a matrix."""
        return None

    @abstractmethod
    def is_nonnegative(self, domain: Domain, *, exactly: bool = True) -> bool:
        """Tell whether it is never below 0 on the domain; unless `exactly`, but for rounding."""

    @abstractmethod
    def lines(self) -> list[Line]:
        """Return its lines of the printed objective."""
