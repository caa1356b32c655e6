"""Runs a solver that lists its terms' entries on problems with too many to list."""

from certmetric.fast._large.sampling import draw_by_importance
from certmetric.fast._large.wrapper import at_any_size, renewing_signs
