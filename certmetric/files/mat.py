"""Read MATLAB's .mat files through SciPy, within the size limits."""

import io
import math
import struct
import warnings
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certmetric.files.limits import check_array_bytes
from certmetric.files.source import damage_reported

MAT_SIGNATURE = b"MATLAB "
_SKIPPED_CLASSES = ("function", "object", "opaque", "unknown")
_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_DATA_TYPES = frozenset([1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18])
# A matrix has flags, dimensions and a name, then so many parts of data, by its class.
_DATA_PARTS = {4: 1, 5: 3} | dict.fromkeys(range(6, 16), 1)
_COMPLEX_FLAG = 0x800


def parse_mat(content: bytes) -> dict[str, NDArray[Any]]:
    """Return the numeric and text arrays by name; a struct's fields are named `struct.field`."""
    from scipy.io import loadmat, whosmat

    if content.startswith(b"MATLAB 7.3"):
        raise ValueError("MATLAB's -v7.3 format is not read; save the file with -v7")
    if content.startswith(MAT_SIGNATURE):
        _check_structure(content)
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


def _check_structure(content: bytes) -> None:
    """Raise ValueError unless every element has a known type and lies within its parent.

    SciPy trusts the tags of a version 5 file, and a wrong one crashes the process.
    """
    order = ">" if content[126:_HEADER_BYTES] == b"MI" else "<"
    with damage_reported(".mat file"):
        variables = list(_elements(memoryview(content)[_HEADER_BYTES:], order))
        total = sum(_unpacked_size(kind, body, order) for kind, body in variables)
    check_array_bytes(total)
    with damage_reported(".mat file"):
        for kind, body in variables:
            if kind == _COMPRESSED:
                size = 8 + _unpacked_size(kind, body, order)
                unpacker = zlib.decompressobj()
                ((kind, body),) = _elements(memoryview(unpacker.decompress(body, size + 8)), order)
                _require(unpacker.eof)
            _require(kind == _MATRIX)
            _check_matrix(body, order)


def _unpacked_size(kind: int, body: memoryview, order: str) -> int:
    if kind != _COMPRESSED:
        return len(body)
    return int(struct.unpack(f"{order}II", zlib.decompressobj().decompress(body[:4096], 8))[1])


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """Yield each element's type and body. One of up to four bytes shares eight with its tag."""
    at = 0
    while at + 8 <= len(data):
        kind, size = struct.unpack_from(f"{order}II", data, at)
        start = at + 8
        if kind >> 16:
            kind, size, start = kind & 0xFFFF, kind >> 16, at + 4
            _require(size <= 4)
        _require(start + size <= len(data))
        yield kind, data[start : start + size]
        at = start + size if kind == _COMPRESSED else at + (start + size - at + 7) // 8 * 8


def _check_matrix(body: memoryview, order: str) -> None:
    parts = list(_elements(body, order))
    if not parts:
        return
    flags = struct.unpack(f"{order}II", parts[0][1])[0]
    n_data = _DATA_PARTS.get(flags & 0xFF)
    if n_data is not None:
        _require(len(parts) == 3 + n_data + bool(flags & _COMPLEX_FLAG) and len(parts[1][1]) >= 8)
    for kind, part in parts:
        if kind == _MATRIX and n_data is None:
            _check_matrix(part, order)
        else:
            _require(kind in _DATA_TYPES)


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError("an element's type or size is wrong")
