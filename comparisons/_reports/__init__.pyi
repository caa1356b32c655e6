from . import plots, records
from .html import Plot, Section
from .markup import Table, show
from .report import write_results
from .statistics import LEVEL, Estimate, advantage, holm
from .tables import (
    case_table,
    difference_text,
    mean_seconds,
    p_text,
    score_column,
    worst_gap,
)

__all__ = [
    "LEVEL",
    "Estimate",
    "Plot",
    "Section",
    "Table",
    "advantage",
    "case_table",
    "difference_text",
    "holm",
    "mean_seconds",
    "p_text",
    "plots",
    "records",
    "score_column",
    "show",
    "worst_gap",
    "write_results",
]
