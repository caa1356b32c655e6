"""Write a file completely or not at all."""

import os
import re
import secrets
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl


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

    A symbolic link is followed, and a replaced file keeps its permissions. Drafts that a killed
    process left for this file are removed.
    """
    check_writable(path)
    if _is_stream(Path(path)):
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    # Beside the target, because a rename is atomic only within one file system.
    stem = target.with_name(f".{target.name[:40]}")
    _clear_abandoned(stem)
    with _new_draft(stem) as draft:
        with open(draft, "wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            draft.chmod(stat.S_IMODE(target.stat().st_mode))
        draft.replace(target)


@contextmanager
def _new_draft(stem: Path) -> Iterator[Path]:
    """Create a draft that is marked as in use by a lock, which ends with this process."""
    with ExitStack() as cleanup:
        while True:
            draft = Path(f"{stem}.{secrets.token_hex(6)}.tmp")
            cleanup.callback(draft.unlink, missing_ok=True)
            holder = cleanup.enter_context(open(draft, "xb"))
            if sys.platform == "win32":
                # An open file cannot be renamed there. Nor can it be removed, which is the lock.
                holder.close()
            else:
                with suppress(OSError):  # A file system without locks: nothing gets cleared.
                    fcntl.flock(holder, fcntl.LOCK_EX)
            # Another writer may have cleared it just before it was locked.
            if draft.exists():
                break
        yield draft


def _clear_abandoned(stem: Path) -> None:
    pattern = re.compile(re.escape(stem.name) + r"\.[0-9a-f]{12}\.tmp")
    with suppress(OSError):
        for name in filter(pattern.fullmatch, os.listdir(stem.parent)):
            with suppress(OSError), ExitStack() as held:
                if sys.platform != "win32":
                    holder = held.enter_context(open(stem.with_name(name), "r+b"))
                    fcntl.flock(holder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                stem.with_name(name).unlink()


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Write ``text`` as UTF-8, atomically."""
    with atomic_writer(path) as stream:
        stream.write(text.encode())


def _is_stream(path: Path) -> bool:
    """Tell whether ``path`` is a device or a pipe, which a rename would destroy."""
    return path.exists() and not path.is_file() and not path.is_dir()
