"""Pick the matrix and the labels among the named arrays of an .npz or .mat file."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certmetric.files.cells import clean_text
from certmetric.files.raw import RawTable, as_cells, listed, named_columns, quoted

Arrays = dict[str, NDArray[Any]]
_MATRIX_NAMES = ("x", "data", "features", "fea", "samples")
_LABEL_NAMES = ("y", "label", "labels", "target", "targets", "gnd", "class", "classes")


def table_from_arrays(arrays: Arrays, name: str | None, label: str | None) -> RawTable:
    """Return the matrix called ``name`` as a table, with the vector of labels as a last column."""
    name = choose_array(arrays, name, _MATRIX_NAMES, "--sheet")
    matrix = arrays[name]
    if (
        matrix.dtype.names
        and matrix.ndim == 1
        and not any(matrix[f].ndim > 1 for f in matrix.dtype.names)
    ):
        fields = matrix.dtype.names
        return RawTable(named_columns(fields, [as_cells(matrix[field]) for field in fields]))
    if matrix.ndim != 2:
        raise ValueError(f"{describe({name: matrix})} is not a matrix of one row for each sample")
    notes = [f"took the array {quoted(name)}"] if len(arrays) > 1 else []
    others = {key: value for key, value in arrays.items() if key not in (name, "feature_names")}
    label = _choose_labels(others, label, matrix.shape)
    if label is not None and others[label].size != len(matrix):
        matrix = matrix.T
        notes.append(f"took each column of {quoted(name)} as a sample, to match {quoted(label)}")
    given = arrays.get("feature_names", np.empty(0)).ravel()
    has_names = len(given) == matrix.shape[1]
    names = [clean_text(cell) for cell in as_cells(given)] if has_names else [""] * matrix.shape[1]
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


def _choose_labels(arrays: Arrays, label: str | None, shape: tuple[int, ...]) -> str | None:
    vectors = [key for key, a in arrays.items() if a.size in shape and a.size in a.shape]
    named = [label] if label is not None and label in arrays else _with_names(arrays, _LABEL_NAMES)
    found = named or [key for key in vectors if arrays[key].size == shape[0]] or vectors
    if not found or (label is not None and not named):
        return None
    if len(found) > 1:
        raise ValueError(f"{listed(found)} could each be the labels; choose one with --label")
    if found[0] not in vectors:
        raise ValueError(
            f"the labels {describe({found[0]: arrays[found[0]]})} are not a vector with one entry "
            f"for each of the {shape[0]} rows"
        )
    return found[0]
