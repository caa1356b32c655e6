"""A progress bar with the time remaining, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

# A log file gets a line this often, in place of a bar.
_LOG_SECONDS = 30.0


@contextmanager
def progress_bar(total: int, stored: int, *, shown: bool) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each of the `total - stored` runs that are still to do."""
    console = Console(stderr=True, quiet=not shown, highlight=False)
    if stored:
        console.print(f"{stored} of {total} runs are already stored")
    columns = (
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}"),
    )
    has_bar = shown and console.is_terminal
    began = logged = time.monotonic()
    done = stored
    with Progress("runs", *columns, console=console, transient=True, disable=not has_bar) as bar:
        line = bar.add_task("", total=total, completed=stored)

        def advance() -> None:
            nonlocal done, logged
            done, now = done + 1, time.monotonic()
            # Slow and quick runs are evenly mixed, so the mean so far predicts the rest.
            left = timedelta(seconds=round((now - began) / (done - stored) * (total - done)))
            bar.update(line, completed=done, description=f"about {left} left")
            if not has_bar and now - logged >= _LOG_SECONDS:
                console.print(f"{done} of {total} runs, about {left} left")
                logged = now

        yield advance
