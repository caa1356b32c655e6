"""Get a file's bytes within the limits, and word what goes wrong with them."""

import bz2
import gzip
import io
import lzma
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from certmetric.files.limits import check_file_bytes

_CHUNK_BYTES = 2**24
_DECOMPRESSORS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """Return the contents of a file or a pipe, with gzip, bzip2 or xz undone."""
    if os.path.isdir(path):
        raise ValueError("it is a folder; give a file")
    with open(path, "rb") as stream:
        check_file_bytes(os.fstat(stream.fileno()).st_size)
        content = _read_bounded(stream.read)
    for signature, decompressor in _DECOMPRESSORS.items():
        if re.match(signature, content):
            with decompressor(io.BytesIO(content)) as unpacked:
                content = _read_bounded(damage_reported("compressed file")(unpacked.read))
            break
    if not content:
        raise ValueError("the file is empty")
    return content


def _read_bounded(read: Callable[[int], bytes]) -> bytes:
    gathered = io.BytesIO()
    while chunk := read(_CHUNK_BYTES):
        check_file_bytes(gathered.tell() + len(chunk))
        gathered.write(chunk)
    return gathered.getvalue()


@contextmanager
def errors_naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Put the file's name before the message of any ValueError."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from error


@contextmanager
def damage_reported(kind: str) -> Iterator[None]:
    """Turn a parsing library's failure, which can be of any type, into a ValueError."""
    try:
        yield
    except (MemoryError, ImportError):
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0][:120] or type(error).__name__
        raise ValueError(f"the {kind} is damaged or cut short ({cause})") from error
