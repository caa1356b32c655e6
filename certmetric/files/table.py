"""What the reader returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of numeric features, each with a label or without.

    Attributes
    ----------
    features : ndarray of shape (n_rows, n_features)
        Finite float64 values. If the file was read `as_is`, a missing cell or a text is NaN.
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
    texts : dict of int to object ndarray of shape (n_rows,)
        The cells of the features that hold text, by position, with None for a missing one.
    targets : ndarray of shape (n_rows,), or None
        The labels as numbers, with NaN for none, if they were read as a numeric target.
    """

    features: NDArray[np.float64]
    labels: NDArray[np.object_]
    feature_names: tuple[str, ...]
    label_name: str | None
    row_numbers: NDArray[np.intp]
    has_header: bool = True
    notes: tuple[str, ...] = ()
    file_columns: tuple[str, ...] = ()
    texts: dict[int, NDArray[np.object_]] = field(default_factory=dict)
    targets: NDArray[np.float64] | None = None

    @property
    def cells(self) -> Any:
        """The features, numbers and text, as a data frame whose columns are numbered."""
        import pandas as pd

        return pd.DataFrame(dict(enumerate(self.features.T)) | self.texts)

    @property
    def means(self) -> NDArray[np.float64]:
        """Each feature's mean, or 0 where it has no number."""
        return np.asarray(np.ma.masked_invalid(self.features).mean(axis=0).filled(0.0))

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
