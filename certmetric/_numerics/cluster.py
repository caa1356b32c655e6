"""Waits on a Dask cluster without hanging: Dask itself waits for ever for a worker to come back."""

import asyncio
import time
from collections.abc import Coroutine
from concurrent.futures import CancelledError, wait
from typing import Any, TypeVar

_Result = TypeVar("_Result")

_POLL_SECONDS = 0.5
_REPLY_SECONDS = 30.0
_NO_SCHEDULER = "the Dask scheduler was lost, or the work was cancelled there"


class ClusterLost(OSError):
    """The cluster cannot finish the work."""


class WorkersLost(ClusterLost):
    """The scheduler is there, so workers may yet join it."""

    def __init__(self) -> None:
        super().__init__("the Dask cluster has no workers")


def count_threads(client: Any) -> int:
    """Ask the scheduler how many threads its workers have."""
    if client.status != "running":
        raise ClusterLost(_NO_SCHEDULER)
    try:
        return int(sum(client.nthreads(callback_timeout=_REPLY_SECONDS).values()))
    except (OSError, CancelledError):
        raise ClusterLost(_NO_SCHEDULER) from None


def awaited(client: Any, work: Coroutine[Any, Any, _Result], patience: float = 0.0) -> _Result:
    """Run `work` on the client's loop. Give up after `patience` seconds without any worker.

    The caller ends abandoned work by releasing its futures. Cancelling it would make Dask log
    a traceback for each of them.
    """
    pending = asyncio.run_coroutine_threadsafe(work, client.loop.asyncio_loop)
    staffed = time.perf_counter()
    try:
        while not wait([pending], _POLL_SECONDS).done:
            if count_threads(client):
                staffed = time.perf_counter()
            elif time.perf_counter() - staffed >= patience:
                raise WorkersLost
        return pending.result()
    except (OSError, CancelledError) as error:
        raise error if isinstance(error, ClusterLost) else ClusterLost(_NO_SCHEDULER) from None
