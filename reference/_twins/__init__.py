"""Any composition in CVXPY: one twin for each loss, regulariser and domain.

A twin reads only its part's data, and none of the code that evaluates it.
"""

from certmetric.reference._twins.composition import formulate
from certmetric.reference._twins.parts import loss_twin, regulariser_twin
