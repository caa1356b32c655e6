"""The one reader behind every command."""

import os
from collections.abc import Sequence

import numpy as np

from certmetric.files.table import Table


def read_table(
    path: str | os.PathLike[str],
    *,
    label: str | None = None,
    drop: Sequence[str] = (),
    **options: object,
) -> Table:
    """Read a comma-separated file with a header."""
    import pandas as pd

    frame = pd.read_csv(path).drop(columns=list(drop))
    label = label or frame.columns[-1]
    labels = np.array([None if pd.isna(cell) else str(cell) for cell in frame.pop(label)], object)
    rows = np.arange(1, len(frame) + 1)
    return Table(frame.to_numpy(float), labels, tuple(frame.columns), label, rows)
