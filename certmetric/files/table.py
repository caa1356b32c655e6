"""What the reader returns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of numeric features, each with a label or without.

    Attributes
    ----------
    features : ndarray of shape (n_rows, n_features)
        Finite float64 values.
    labels : object ndarray of shape (n_rows,)
        Each row's label as text, or None for an unlabelled row.
    feature_names : tuple of str
        Distinct names. A file without a header gets "1", "2", …, the columns' positions.
    label_name : str or None
        None when the file has no label column.
    row_numbers : ndarray of shape (n_rows,)
        Each row's position among the file's data rows, from 1; dropped rows leave holes.
    has_header : bool
        Whether the names came from the file.
    notes : tuple of str
        What the reader took and decided, one line each, for standard error.
    file_columns : tuple of str
        The file's columns in order, with the label and the dropped ones.
    """

    features: NDArray[np.float64]
    labels: NDArray[np.object_]
    feature_names: tuple[str, ...]
    label_name: str | None
    row_numbers: NDArray[np.intp]
    has_header: bool = True
    notes: tuple[str, ...] = ()
    file_columns: tuple[str, ...] = ()

    @property
    def classes(self) -> tuple[str, ...]:
        """The distinct labels: in numerical order if all are numbers, else alphabetical."""
        distinct = sorted({label for label in self.labels if label is not None})
        try:
            return tuple(sorted(distinct, key=float))
        except ValueError:
            return tuple(distinct)

    @property
    def codes(self) -> NDArray[np.intp]:
        """Each row's index into `classes`, or -1 for an unlabelled row."""
        index = {label: code for code, label in enumerate(self.classes)}
        return np.array([index.get(label, -1) for label in self.labels], dtype=np.intp)
