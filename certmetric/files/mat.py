"""Read MATLAB's .mat files through SciPy, within the size limits."""

import io
import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certmetric.files.limits import check_array_bytes
from certmetric.files.mat_structure import check_structure
from certmetric.files.source import damage_reported

MAT_SIGNATURE = b"MATLAB "
_SKIPPED_CLASSES = ("function", "object", "opaque", "unknown")


def parse_mat(content: bytes) -> dict[str, NDArray[Any]]:
    """Return the numeric and text arrays by name; a struct's fields are named `struct.field`."""
    from scipy.io import loadmat, whosmat

    if content.startswith(b"MATLAB 7.3"):
        raise ValueError("MATLAB's -v7.3 format is not read; save the file with -v7")
    if content.startswith(MAT_SIGNATURE):
        check_structure(content)
    with damage_reported(".mat file"):
        listed = [
            entry for entry in whosmat(io.BytesIO(content)) if entry[2] not in _SKIPPED_CLASSES
        ]
    check_array_bytes(sum(8 * math.prod(map(int, shape)) for _, shape, _ in listed))
    names = [name for name, _, _ in listed]
    with damage_reported(".mat file"), warnings.catch_warnings():
        # SciPy only warns of a variable that it could not read.
        warnings.filterwarnings("error", "Unreadable variable")
        variables = loadmat(io.BytesIO(content), variable_names=names, spmatrix=False)
    return _plain_arrays({name: variables[name] for name in names if name in variables})


def _plain_arrays(variables: dict[str, Any]) -> dict[str, NDArray[Any]]:
    from scipy.sparse import issparse

    arrays: dict[str, NDArray[Any]] = {}
    for name, value in variables.items():
        if issparse(value):
            check_array_bytes(8 * math.prod(value.shape))
            with damage_reported(".mat file"):
                compressed = value.tocsc()
                compressed.check_format()
                # That check skips a matrix without entries, on which toarray would still crash.
                if (np.diff(compressed.indptr) < 0).any():
                    raise ValueError("a sparse matrix's columns overlap")
            arrays[name] = compressed.toarray()
        elif not isinstance(value, np.ndarray):
            continue
        elif value.dtype.names:
            if value.size == 1:
                fields = {f"{name}.{field}": value[field].item() for field in value.dtype.names}
                arrays |= _plain_arrays(fields)
        elif value.dtype.kind == "U":
            # A char matrix pads its rows with spaces.
            arrays[name] = np.char.rstrip(value)
        elif value.dtype.kind != "O":
            arrays[name] = value
        elif all(np.size(cell) <= 1 for cell in value.flat):
            cells = [str(np.ravel(cell)[0]) if np.size(cell) else "" for cell in value.flat]
            arrays[name] = np.array(cells, dtype=str).reshape(value.shape)
    return arrays
