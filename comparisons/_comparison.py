"""What `compare` returns."""

import io

from rich.console import Console

from certmetric.comparisons._engine import Study
from certmetric.comparisons._reports import case_table, records, show


class Comparison:
    """The results of `compare`. Printing it shows the table.

    Attributes
    ----------
    runs : pandas.DataFrame
        One row for each method and split, with the columns of runs.csv.
    complete : bool
        Whether every run succeeded. A failed run has the status ``"failed"`` and a message.
    """

    def __init__(self, study: Study) -> None:
        import pandas as pd

        self._study = study
        figures = (*records.score_columns(study), "objective", "lower_bound", "gap", "step_gap")
        self.runs: pd.DataFrame = pd.DataFrame(records.rows(study)).astype(
            dict.fromkeys(figures, float)
        )
        self.complete = study.is_complete

    def __repr__(self) -> str:
        text = io.StringIO()
        tables = [case_table(case, cells) for case, cells in self._study.by_case().items()]
        show(tables, Console(file=text, width=100, color_system=None, force_jupyter=False))
        return text.getvalue().rstrip()
