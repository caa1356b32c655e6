"""The `--scheduler` option."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from certmetric.cli.options import option

Scheduler = Annotated[
    str | None,
    option("A Dask scheduler to run on, such as tcp://host:8786.", "ADDRESS"),
]
CONNECT_SECONDS = 10.0


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """Yield a Dask client for ``address``, or None without one."""
    if address is None:
        yield None
        return
    from distributed import Client
    from distributed.utils import silence_logging_cmgr

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OSError(f"--scheduler: cannot reach a Dask scheduler at {address}: {error}") from None
    # A loss is reported in one line, where Dask would log its attempts to reconnect as tracebacks.
    with silence_logging_cmgr(logging.CRITICAL), client:
        if not client.nthreads():
            raise ValueError(f"--scheduler: the cluster at {address} has no workers")
        yield client
