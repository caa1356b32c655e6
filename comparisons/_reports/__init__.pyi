from . import plots, records
from .html import Plot, Section
from .markup import Table, latex_table, show
from .ranking import Ranking
from .report import summary_sections, write_results
from .statistics import Estimate, advantage
from .summary import main_tables, summary_table
from .tables import (
    TEST_COLUMNS,
    UNDECIDED,
    UNTESTED,
    mean_seconds,
    paired_tests,
    score_column,
    worst_gap,
)

__all__ = [
    "TEST_COLUMNS",
    "UNDECIDED",
    "UNTESTED",
    "Estimate",
    "Plot",
    "Ranking",
    "Section",
    "Table",
    "advantage",
    "latex_table",
    "main_tables",
    "mean_seconds",
    "paired_tests",
    "plots",
    "records",
    "score_column",
    "show",
    "summary_sections",
    "summary_table",
    "worst_gap",
    "write_results",
]
