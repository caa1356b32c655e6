"""Solvers for any composition, and what first-order solvers share."""

from certmetric.fast._general.admm import GENERAL_ADMM
from certmetric.fast._general.alternating import alternating
from certmetric.fast._general.margin import Perturbed
from certmetric.fast._general.operator_splitting import alternate_directions
from certmetric.fast._general.reduced import on_core
from certmetric.fast._general.schedule import batched, spacing, thinned
from certmetric.fast._general.space import MatrixSpace
from certmetric.fast._general.splitting import Splitting
from certmetric.fast._general.steps import affordable, step_sizes, steps_in
from certmetric.fast._general.subgradient import GENERAL_SUBGRADIENT
