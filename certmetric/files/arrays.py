"""Pick the matrix and the labels among the named arrays of an .npz or .mat file."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certmetric.files.cells import clean_text
from certmetric.files.raw import RawTable, as_cells, listed, named_columns, quoted, warn

Arrays = dict[str, NDArray[Any]]
_MATRIX_NAMES = ("x", "data", "features", "fea", "samples")
_LABEL_NAMES = ("y", "label", "labels", "target", "targets", "gnd", "class", "classes")
_COLUMNS = re.compile(r"(?i)(feature|col|column|var|variable)_?(names|headers)$|columns$")
_CLASSES = re.compile(r"(?i)target|class|categor|label_?names")


def table_from_arrays(arrays: Arrays, name: str | None, label: str | None) -> RawTable:
    """Return the matrix called ``name`` as a table, with the vector of labels as a last column."""
    name = choose_array(arrays, name, _MATRIX_NAMES, "--sheet")
    matrix = arrays[name]
    if (fields := matrix.dtype.names) and all(matrix[field].ndim == 1 for field in fields):
        return RawTable(named_columns(fields, [as_cells(matrix[field]) for field in fields]))
    if matrix.ndim != 2:
        raise ValueError(f"{describe({name: matrix})} is not a matrix of one row for each sample")
    notes = [f"took the array {quoted(name)}"] if len(arrays) > 1 else []
    others = {key: a for key, a in arrays.items() if key != name}
    headings = [key for key in others if key != label and _holds_names(key, others[key])]
    label = _choose_labels({k: others[k] for k in others if k not in headings}, label, matrix.shape)
    if label is not None and others[label].size != len(matrix):
        matrix = matrix.T
        notes.append(f"took each column of {quoted(name)} as a sample, to match {quoted(label)}")
    fitting = [k for k in headings if others[k].size == matrix.shape[1] and not _CLASSES.search(k)]
    heading = max(fitting, key=lambda key: bool(_COLUMNS.search(key)), default=None)
    given = [""] * matrix.shape[1] if heading is None else as_cells(others[heading].ravel())
    names, has_names = [clean_text(cell) for cell in given], heading is not None
    cells = [as_cells(column) for column in matrix.T]
    if label is None:
        return RawTable(named_columns(names, cells), has_header=has_names, notes=notes)
    columns = named_columns([*names, label], [*cells, as_cells(others[label].ravel())])
    return RawTable(columns, has_header=has_names, label=columns[-1], notes=notes)


def choose_array(arrays: Arrays, name: str | None, usual: Sequence[str], option: str) -> str:
    """Return ``name`` if given, else that of the only matrix, else one of the ``usual`` names."""
    if name is not None:
        if name not in arrays:
            raise ValueError(f"there is no array {quoted(name)}; it holds {describe(arrays)}")
        return name
    matrices = [key for key, value in arrays.items() if value.ndim == 2 and min(value.shape) > 1]
    for found in (_with_names(arrays, usual), matrices, list(arrays)):
        if len(found) == 1:
            return found[0]
    raise ValueError(f"it holds {describe(arrays)}; say which is the matrix with {option}")


def describe(arrays: Arrays) -> str:
    """List the arrays with their shapes, for a message."""
    shapes = [f"{name} ({'×'.join(map(str, a.shape)) or 'scalar'})" for name, a in arrays.items()]
    return listed(shapes) or "no arrays"


def _with_names(arrays: Arrays, names: Sequence[str]) -> list[str]:
    """Return the arrays that have the first of ``names`` that any has, in whatever case."""
    for name in names:
        if found := [key for key in arrays if key.rpartition(".")[2].lower() == name]:
            return found
    return []


def _holds_names(key: str, array: NDArray[Any]) -> bool:
    """Tell names of columns, rows or classes from labels, which repeat or are called so."""
    is_distinct_text = array.dtype.kind in "SU" and len(np.unique(array)) == array.size
    is_label = key.rpartition(".")[2].lower() in _LABEL_NAMES
    return not is_label and (is_distinct_text or _COLUMNS.search(key) is not None)


def _choose_labels(arrays: Arrays, label: str | None, shape: tuple[int, ...]) -> str | None:
    vectors = [key for key, a in arrays.items() if a.size in shape and a.size in a.shape]
    named = [label] if label is not None and label in arrays else _with_names(arrays, _LABEL_NAMES)
    # One distinct number for each column is a wavelength or a mean, and no ground to transpose.
    repeating = [key for key in vectors if len(np.unique(arrays[key])) < arrays[key].size]
    found = named or [key for key in vectors if arrays[key].size == shape[0]] or repeating
    if not found or (label is not None and not named):
        return None
    if len(found) > 1:
        raise ValueError(f"{listed(found)} could each be the labels; choose one with --label")
    if found[0] not in vectors:
        raise ValueError(
            f"the labels {describe({found[0]: arrays[found[0]]})} are not a vector with one entry "
            f"for each of the {shape[0]} rows"
        )
    rivals = [k for k in repeating if k != found[0] and _with_names({k: arrays[k]}, _LABEL_NAMES)]
    if rivals and label is None:
        warn(f"took {found[0]} as the labels, but {listed(rivals)} could be them; give --label")
    return found[0]
