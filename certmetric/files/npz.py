"""Read .npy and .npz files without unpickling, and within the size limits."""

import io
import math
import zipfile
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from certmetric.files.limits import check_array_bytes
from certmetric.files.source import damage_reported

NPY_SIGNATURE = b"\x93NUMPY"


def parse_npz(content: bytes, kind: str = ".npz file") -> dict[str, NDArray[Any]]:
    """Return the arrays of an .npz file's contents by name. Messages call the file a ``kind``."""
    if not content.startswith(b"PK"):
        raise ValueError(f"this is no {kind}: it is not a NumPy .npz archive")
    with damage_reported(kind):
        archive = zipfile.ZipFile(io.BytesIO(content))
    members = archive.infolist()
    if not members or not all(member.filename.endswith(".npy") for member in members):
        raise ValueError(f"this is no {kind}: it is a zip archive of other files than arrays")
    check_array_bytes(sum(member.file_size for member in members))
    arrays = {}
    for member in members:
        name = member.filename.removesuffix(".npy")
        with damage_reported(kind):
            stream = archive.open(member)
        with stream:
            arrays[name] = _read_array(stream, member.file_size, f"the array {name!r}", kind)
    return arrays


def parse_npy(content: bytes) -> NDArray[Any]:
    """Return the array of an .npy file's contents."""
    return _read_array(io.BytesIO(content), len(content), "the array", ".npy file")


def _read_array(stream: IO[bytes], size: int, subject: str, kind: str) -> NDArray[Any]:
    with damage_reported(kind):
        first_version = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
        shape, _, dtype = read_header(stream)
    if dtype.hasobject:
        raise ValueError(
            f"{subject} holds Python objects, and files are never unpickled; "
            "save it with .astype(float) or .astype(str)"
        )
    # Counted as the float64 values that the array will become.
    check_array_bytes(math.prod(shape) * max(dtype.itemsize, 8))
    with damage_reported(kind):
        # An exact fit also means that the member is read to its end, where its checksum is tested.
        if stream.tell() + math.prod(shape) * dtype.itemsize != size:
            raise ValueError(f"{subject} does not have the size that it declares")
        stream.seek(0)
        return np.asarray(npy.read_array(stream, allow_pickle=False))
