"""What a method hands to CVXPY."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import NamedTuple

import cvxpy as cp

from certmetric._numerics import Array
from certmetric._operators import Multipliers

# Gives a constraint's dual value, for the objective as written.
DualReader = Callable[[cp.Constraint], Array]


class Formulation(NamedTuple):
    """Minimise `objective` under `constraints`. `variable` is A, or CDML's coefficients.

    `multipliers` reads the duals after a solve. The backends see the objective over `divisor`.
    `further` has the further unknowns.
    """

    objective: cp.Expression
    constraints: list[cp.Constraint]
    variable: cp.Expression
    multipliers: Callable[[DualReader], Multipliers] = lambda dual: Multipliers()
    divisor: float = 1.0
    further: Mapping[str, cp.Expression] = MappingProxyType({})
