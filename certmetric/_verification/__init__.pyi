from . import race
from .cases import Case, mean_squared_distance, near_unit_scale, random_cases
from .certificate import Certificate, certify
from .checks import check_answer, check_bounds
from .parts import check_term
from .race import Run, target_gap
from .trial import Outcome, outcomes

__all__ = [
    "Case",
    "Certificate",
    "Outcome",
    "Run",
    "certify",
    "check_answer",
    "check_bounds",
    "check_term",
    "mean_squared_distance",
    "near_unit_scale",
    "outcomes",
    "race",
    "random_cases",
    "target_gap",
]
