"""Refuses work that cannot fit in memory, before it starts."""

import os
from functools import cache
from pathlib import Path

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def total_memory() -> float:
    """Return the bytes of memory that this process may use, or infinity where that is unknown."""
    limits = [float("inf")]
    if "SC_PHYS_PAGES" in getattr(os, "sysconf_names", {}):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _CONTAINER_LIMITS:
        try:
            limits.append(int(Path(path).read_text()))
        except (OSError, ValueError):
            continue
    return min(limits)


def require_memory(n_bytes: float, work: str, way_out: str) -> None:
    """Raise MemoryError, with the estimate and `way_out`, if `work` needs more than there is."""
    if n_bytes > total_memory():
        raise MemoryError(
            f"{work} needs about {n_bytes / 1e9:,.1f} GB, and this machine has "
            f"{total_memory() / 1e9:,.1f} GB; {way_out}"
        )
