"""Write a file completely or not at all."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise now the error that writing to ``path`` would raise after a long computation."""
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder; give a file name")
    if _is_stream(Path(path)):
        return
    if not target.parent.is_dir():
        folder = Path(path).parent
        raise FileNotFoundError(f"cannot write {path}: the folder {folder} does not exist")
    if not os.access(target.parent, os.W_OK):
        raise PermissionError(f"cannot write {path}: its folder is read-only")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"cannot write {path}: the file is read-only")


@contextmanager
def atomic_writer(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of ``path`` only if the block succeeds.

    A symbolic link is followed, and a replaced file keeps its permissions.
    """
    check_writable(path)
    if _is_stream(Path(path)):
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    # Beside the target, because a rename is atomic only within one file system.
    draft = target.with_name(f".{target.name[:40]}.{secrets.token_hex(6)}.tmp")
    try:
        with open(draft, "xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            draft.chmod(stat.S_IMODE(target.stat().st_mode))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Write ``text`` as UTF-8, atomically."""
    with atomic_writer(path) as stream:
        stream.write(text.encode())


def _is_stream(path: Path) -> bool:
    """Tell whether ``path`` is a device or a pipe, which a rename would destroy."""
    return path.exists() and not path.is_file() and not path.is_dir()
