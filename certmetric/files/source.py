"""Get a file's bytes within the limits, and word what goes wrong with them."""

import bz2
import gzip
import io
import lzma
import os
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, cast

from certmetric.files.delimited import count_cells
from certmetric.files.limits import check_file_bytes, check_text_cells

_CHUNK_BYTES = 2**24
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_BINARY = re.compile(rb"PK\x03\x04|PAR1|\x93NUMPY|MATLAB |\xd0\xcf\x11\xe0")


def read_bytes(path: str | os.PathLike[str], separator: str | None = None) -> bytes:
    """Return the unpacked contents of a file or a pipe. ``separator`` helps to count its cells."""
    if os.path.isdir(path):
        raise ValueError("it is a folder; give a file")
    with open(path, "rb") as file, damage_reported("zip archive")(_unpacked)(file) as stream:
        check_file_bytes(os.fstat(file.fileno()).st_size)
        if file.seekable():
            # Measured first, so that a file past a limit takes no memory.
            size = sum(map(len, _checked_chunks(stream, separator)))
            stream.seek(0)
            content = stream.read(size)
        else:
            content = b"".join(_checked_chunks(stream, separator))
    if not content:
        raise ValueError("the file is empty")
    return content


def _unpacked(file: io.BufferedReader) -> IO[bytes]:
    """Undo gzip, bzip2 or xz, or open a zip archive's only file unless that is an .npz's array."""
    for signature, decompressor in _DECOMPRESSORS.items():
        if re.match(signature, file.peek()):
            return cast(IO[bytes], decompressor(file))
    if file.peek().startswith(b"PK\x03\x04") and file.seekable():
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(file) as archive:
            # Folders do not count, nor the hidden files that macOS adds.
            names = [name for name in archive.namelist() if not re.search(r"(^|/)(\.|$)", name)]
            if len(names) == 1 and not names[0].endswith(".npy"):
                return archive.open(names[0])
        file.seek(0)
    return file


def _checked_chunks(stream: IO[bytes], separator: str | None) -> Iterator[bytes]:
    size, n_cells, is_text = 0, 0, True
    while chunk := damage_reported("file")(stream.read)(_CHUNK_BYTES):
        is_text = is_text if size else not _BINARY.match(chunk)
        check_file_bytes(size := size + len(chunk))
        check_text_cells(n_cells := n_cells + (count_cells(chunk, separator) if is_text else 0))
        yield chunk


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
    # These say nothing about the file. A warning arrives here under `-W error`.
    except (
        MemoryError,
        ImportError,
        KeyboardInterrupt,
        SystemExit,
        DeprecationWarning,
        FutureWarning,
    ):
        raise
    except BaseException as error:  # A panic in Rust is no Exception.
        cause = str(error).partition("\n")[0][:120] or type(error).__name__
        state = "too large" if "limit exceeded" in cause else "damaged or cut short"
        raise ValueError(f"the {kind} is {state} ({cause})") from error
