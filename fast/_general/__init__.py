"""Solvers for any composition, and what first-order solvers share."""

from certmetric.fast._general.anderson import Anderson
from certmetric.fast._general.schedule import batched, thinned
from certmetric.fast._general.steps import affordable, pace, steps_in

__all__ = ["Anderson", "affordable", "batched", "pace", "steps_in", "thinned"]
